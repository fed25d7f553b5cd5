"""Splits the uncompressed bytes of a WARC or ARC file into records, and resynchronizes after corruption.

A record is a header, followed by a block of the length that the header declares. That length is accepted only
if a record boundary follows the block. Otherwise the reader reports a `CorruptRange` and searches for the
next record's first line. Other readers stop at the first error, or return a truncated record as if complete.

A segment is a run of chunks that no `CorruptRange` interrupts. No record spans two segments.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from sitestack.web.captures import CorruptRange
from sitestack.web.warc.gzip_members import Chunk
from sitestack.web.warc.headers import parse_headers

# The first line of a record. In ARC, it is the whole header.
_WARC_START = re.compile(rb"WARC/[01]\.\d+\r?\n")
_ARC_START = re.compile(
    rb"^(?P<url>[a-z]+:[^\r\n]{0,4096}?) [\d.a-f:-]+ (?P<date>\d{14}) (?P<type>\S+) "
    rb".{0,2048}?(?P<length>\d{1,18})\r?\n",
    re.MULTILINE,
)
_WARC_OR_ARC_START = re.compile(_WARC_START.pattern + b"|" + _ARC_START.pattern, re.MULTILINE)
_BLANK_LINE_OR_WARC_START = re.compile(rb"\r?\n\r?\n|" + _WARC_START.pattern)
_NON_REPEATABLE_FIELD = re.compile(
    rb"^(?:warc-(?:type|date|record-id|target-uri)|content-length):", re.MULTILINE
)
_CONTENT_LENGTH = re.compile(r"[0-9]{1,18}")
_LINE_BREAKS = re.compile(rb"[\r\n]*")
# Line breaks, NULs, spaces and UTF-8 byte order marks between records are not reported as corruption.
_PADDING_BYTES = b"\r\n\0 \xef\xbb\xbf"
_MAX_HEADER_BYTES = 1 << 16
# Some writers declare a length that is off by a few bytes, although the record is complete.
_LENGTH_TOLERANCE_BYTES = 64
_UNEXPECTED_BYTES_CAUSE = "bytes that are no record"


@dataclass(frozen=True)
class Record:
    """A WARC or ARC record.

    Attributes:
        offset: The file offset of the record, as `Chunk` defines it.
        headers: The header fields, keyed by lowercase WARC name for both formats.
        block: The content block, or None if it exceeds the size limit.
    """

    offset: int
    headers: dict[str, str]
    block: bytes | None


class _SegmentBuffer:
    """A sliding window over the next segment of `chunks`.

    Attributes:
        data: The bytes that have been read and not yet discarded.
        is_exhausted: Whether the end of the segment has been read.
        corrupt_range: What ended the segment, if it was not the end of `chunks`.
    """

    def __init__(self, chunks: Iterator[Chunk | CorruptRange]) -> None:
        self.data = bytearray()
        self.is_exhausted = False
        self.corrupt_range: CorruptRange | None = None
        self._chunks = chunks
        self._discarded_size = 0
        # The position in the segment and the file offset of each chunk in the window.
        self._chunk_starts: deque[tuple[int, int]] = deque([(0, 0)])

    def fill_to(self, size: int) -> None:
        """Read chunks until `data` has at least `size` bytes or the segment ends."""
        while len(self.data) < size and not self.is_exhausted:
            chunk = next(self._chunks, None)
            if isinstance(chunk, Chunk):
                self._chunk_starts.append((self._discarded_size + len(self.data), chunk.offset))
                self.data += chunk.data
            else:
                self.is_exhausted = True
                self.corrupt_range = chunk

    def discard_bytes(self, size: int) -> None:
        """Remove the first `size` bytes of `data`."""
        del self.data[:size]
        self._discarded_size += size

    def get_file_offset(self) -> int:
        """Return the file offset of the first byte of `data`."""
        while len(self._chunk_starts) > 1 and self._chunk_starts[1][0] <= self._discarded_size:
            self._chunk_starts.popleft()
        chunk_position, chunk_offset = self._chunk_starts[0]
        return chunk_offset + self._discarded_size - chunk_position

    def skip_to_record(self, start_pattern: re.Pattern[bytes]) -> tuple[bool, bool]:
        """Discard the bytes before the next match of `start_pattern`.

        Return whether there is a match, and whether anything other than padding was discarded.
        """
        has_skipped_content = False
        while True:
            self.fill_to(2 * _MAX_HEADER_BYTES)
            match = start_pattern.search(self.data)
            if match:
                skip_size = match.start()
            elif self.is_exhausted:
                skip_size = len(self.data)
            else:
                # Keep the tail, since a first line may continue in the next chunk.
                skip_size = len(self.data) - _MAX_HEADER_BYTES
            has_skipped_content |= bool(self.data[:skip_size].strip(_PADDING_BYTES))
            self.discard_bytes(skip_size)
            if match or self.is_exhausted:
                self.fill_to(_MAX_HEADER_BYTES)
                return match is not None, has_skipped_content


def iter_records(
    chunks: Iterator[Chunk | CorruptRange], max_block_bytes: int
) -> Iterator[Record | CorruptRange]:
    """Yield the records and corrupt ranges of `chunks` in order.

    A record that declares more than `max_block_bytes` is yielded without its block.
    """
    start_pattern = None
    while True:
        buffer = _SegmentBuffer(chunks)
        if start_pattern is None:
            # The start of the file may be corrupt, so the first recognizable record determines the format.
            has_record, has_skipped_content = buffer.skip_to_record(_WARC_OR_ARC_START)
            if has_skipped_content:
                yield CorruptRange(0, _UNEXPECTED_BYTES_CAUSE)
            if has_record:
                start_pattern = _WARC_START if _WARC_START.match(buffer.data) else _ARC_START
        if start_pattern is not None:
            yield from _iter_segment_records(buffer, start_pattern, max_block_bytes)
        if buffer.corrupt_range is None:
            return
        yield buffer.corrupt_range


def _iter_segment_records(
    buffer: _SegmentBuffer, start_pattern: re.Pattern[bytes], max_block_bytes: int
) -> Iterator[Record | CorruptRange]:
    # True while the previous record's block is still in the buffer. Skipping it is not a further error.
    has_unread_block = False
    while True:
        offset = buffer.get_file_offset()
        has_record, has_skipped_content = buffer.skip_to_record(start_pattern)
        if has_skipped_content and not has_unread_block:
            yield CorruptRange(offset, _UNEXPECTED_BYTES_CAUSE)
        if not has_record:
            return

        offset = buffer.get_file_offset()
        parse_header = _parse_arc_header if start_pattern is _ARC_START else _parse_warc_header
        headers, header_length = parse_header(buffer.data)
        buffer.discard_bytes(header_length)
        has_unread_block = True
        if not _CONTENT_LENGTH.fullmatch(headers.get("content-length", "")):
            yield CorruptRange(offset, "a record with a broken header")
            continue
        declared_length = int(headers["content-length"])
        if declared_length > max_block_bytes:
            # The block is skipped by searching for the next record, so a wrong length loses no record.
            yield Record(offset, headers, None)
            continue

        block_length = _find_block_length(buffer, start_pattern, declared_length)
        if block_length is not None:
            yield Record(offset, headers, bytes(buffer.data[:block_length]))
            buffer.discard_bytes(block_length)
            has_unread_block = False
        elif buffer.corrupt_range is None or start_pattern.search(buffer.data):
            # Otherwise `buffer.corrupt_range` truncated this record, and `iter_records` reports it.
            yield CorruptRange(offset, "a record that is cut off or has a wrong length")


def _parse_arc_header(data: bytearray) -> tuple[dict[str, str], int]:
    """Return the fields of the header at the start of `data`, under their WARC names, and its length."""
    header_line = _ARC_START.match(data)
    assert header_line is not None
    fields = {name: value.decode(errors="replace") for name, value in header_line.groupdict().items()}
    headers = {
        "warc-type": "warcinfo" if fields["url"].startswith("filedesc:") else "response",
        "warc-target-uri": fields["url"],
        "warc-date": fields["date"],
        "content-type": fields["type"],
        "content-length": fields["length"],
    }
    return headers, header_line.end()


def _parse_warc_header(data: bytearray) -> tuple[dict[str, str], int]:
    """Return the fields of the header at the start of `data` (none if it is corrupt), and its length."""
    version_line = _WARC_START.match(data)
    assert version_line is not None
    # Stopping at the next version line keeps the time linear for a file that has only version lines.
    terminator = _BLANK_LINE_OR_WARC_START.search(data, 1, _MAX_HEADER_BYTES)
    if terminator is None or terminator[0].startswith(b"WARC"):
        return {}, version_line.end()
    header_bytes = bytes(data[version_line.end() : terminator.start()])
    field_names = _NON_REPEATABLE_FIELD.findall(header_bytes.lower())
    if len(field_names) != len(set(field_names)):
        # Corruption has merged two headers, which would pair one record's block with the other's URL.
        return {}, terminator.end()
    return parse_headers(header_bytes), terminator.end()


def _find_block_length(
    buffer: _SegmentBuffer, start_pattern: re.Pattern[bytes], declared_length: int
) -> int | None:
    """Return the length of the buffer's first block, or None if no boundary is near `declared_length`."""
    buffer.fill_to(declared_length + _MAX_HEADER_BYTES)
    data = buffer.data

    # The length is exact: only line breaks precede the next record or the end of the segment.
    if declared_length <= len(data):
        line_breaks = _LINE_BREAKS.match(data, declared_length)
        assert line_breaks is not None
        if line_breaks.end() == len(data) or start_pattern.match(data, line_breaks.end()):
            return declared_length

    # The length is slightly wrong: a blank line and a record boundary are within the tolerance.
    search_start = max(declared_length - _LENGTH_TOLERANCE_BYTES, 0)
    next_record = start_pattern.search(data, search_start, declared_length + _MAX_HEADER_BYTES)
    boundary = next_record.start() if next_record else len(data)
    is_within_tolerance = abs(boundary - declared_length) <= _LENGTH_TOLERANCE_BYTES
    if is_within_tolerance and data.endswith((b"\r\n\r\n", b"\n\n"), 0, boundary):
        return boundary

    # The next record is the corrupt one: this block is terminated correctly and contains no record start.
    terminator = b"\n" if start_pattern is _ARC_START else b"\r\n\r\n"
    if data.startswith(terminator, declared_length) and not start_pattern.search(data, 0, declared_length):
        return declared_length
    return None
