"""Reads WARC, WET, ARC and WACZ files, detecting the format from the content and not from the file name."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from itertools import islice
from typing import IO

from sitestack.errors import FileAccessError, UnreadableFileError
from sitestack.io.seekable_file import SeekableFile
from sitestack.web.captures import Capture, CorruptRange, ReadResult, RecordSkippedError
from sitestack.web.warc.framing import Record, iter_records
from sitestack.web.warc.gzip_members import (
    GZIP_MAGIC,
    Chunk,
    find_verified_member,
    has_small_members,
    iter_gzip_chunks,
    iter_plain_chunks,
)

_FILE_PREFIX_BYTES = 512
_UNSUPPORTED_COMPRESSION_BY_MAGIC = {
    b"\x04\x22\x4d\x18": "LZ4",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x5d\x2a\x4d\x18": "Zstandard",
    b"\xfd7zX": "xz",
    b"BZh": "bzip2",
}
# How many splits share a file that must be read from its start.
_MAX_SEQUENTIAL_READERS = 8

_ZIP_MAGIC = b"PK\x03\x04"
# What `zipfile` raises for corrupt data. A failed read raises `FileAccessError` or `SetupError` instead.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
# The lengths of the file name and the extra field, and their offset in a zip member's local header.
_ZIP_FIELD_LENGTHS = struct.Struct("<HH")
_ZIP_FIELD_LENGTHS_OFFSET = 26
_ARCHIVE_SUFFIX = re.compile(r"\.w?arc(\.gz)?$")

_CAPTURE_RECORD_TYPES = ("response", "resource", "conversion")
_SKIPPED_RECORD_TYPES = ("request", "revisit", "metadata", "warcinfo", "continuation")
# ISO 8601, as in WARC, or 14 digits, as in ARC.
_TIMESTAMP = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)[T ]?(\d\d):?(\d\d):?(\d\d)(?:\.(?P<fraction>\d{1,6}))?")

_ChunkReader = Callable[[IO[bytes]], Iterator[Chunk | CorruptRange]]


def read_archive(
    file: IO[bytes], max_page_bytes: int, split_index: int = 0, split_count: int = 1
) -> Iterator[ReadResult]:
    """Read one split of an archive. Together, the splits yield each result of the file exactly once.

    Args:
        file: A seekable WARC, WET, ARC or WACZ file, uncompressed or gzipped.
        max_page_bytes: Records with a larger block are skipped as `too_large`.
        split_index: The split to read, from 0 to `split_count - 1`.
        split_count: The number of splits into which the file is divided.

    Yields:
        A `Capture` or a `RecordSkippedError` for each record, and each `CorruptRange`.

    Raises:
        UnreadableFileError: The file is empty, has an unsupported compression, or has no complete record.
    """
    if split_count == 1:
        yield from _read_whole_file(file, max_page_bytes)
    elif has_small_members(file):
        yield from _read_gzip_split(file, max_page_bytes, split_index, split_count)
    else:
        # The only known record boundary is offset 0, so each reader reads the whole file and takes every
        # n-th result. That still distributes HTML parsing, which is most of the work.
        reader_count = min(split_count, _MAX_SEQUENTIAL_READERS)
        if split_index < reader_count:
            yield from islice(_read_whole_file(file, max_page_bytes), split_index, None, reader_count)


def _read_gzip_split(
    file: IO[bytes], max_page_bytes: int, split_index: int, split_count: int
) -> Iterator[ReadResult]:
    file_size = file.seek(0, io.SEEK_END)
    start = find_verified_member(file, file_size * split_index // split_count) if split_index else 0
    end = find_verified_member(file, file_size * (split_index + 1) // split_count)
    if start < end:
        for record in iter_records(iter_gzip_chunks(file, int(start), end), max_page_bytes):
            yield record if isinstance(record, CorruptRange) else _convert_record(record)


def _read_whole_file(file: IO[bytes], max_page_bytes: int) -> Iterator[ReadResult]:
    file.seek(0)
    prefix = file.read(_FILE_PREFIX_BYTES)
    if not prefix:
        raise UnreadableFileError("it is empty")
    for magic, compression in _UNSUPPORTED_COMPRESSION_BY_MAGIC.items():
        if prefix.startswith(magic):
            raise UnreadableFileError(f"it is compressed with {compression}; unpack it, or pack it with gzip")
    if prefix.startswith(_ZIP_MAGIC):
        yield from _read_wacz(file, max_page_bytes)
    else:
        yield from _read_records(file, prefix, max_page_bytes)


def _read_records(file: IO[bytes], prefix: bytes, max_page_bytes: int) -> Iterator[ReadResult]:
    """Read `file`, which starts with `prefix`, with the first chunk reader that finds a record."""
    has_record = False
    first_corrupt_range = None
    for iter_chunks in _choose_chunk_readers(prefix):
        for record in iter_records(iter_chunks(file), max_page_bytes):
            if isinstance(record, CorruptRange):
                first_corrupt_range = first_corrupt_range or record
                yield record
            else:
                has_record = True
                yield _convert_record(record)
        if has_record:
            return
    if prefix.lstrip().startswith(b"<"):
        raise UnreadableFileError("it is an HTML or XML page, perhaps the error of a failed download")
    detail = f" ({first_corrupt_range})" if first_corrupt_range else ""
    raise UnreadableFileError(f"it holds no whole WARC or ARC record{detail}")


def _choose_chunk_readers(prefix: bytes) -> list[_ChunkReader]:
    if prefix.startswith(GZIP_MAGIC):
        return [iter_gzip_chunks]
    if prefix.startswith((b"WARC/", b"filedesc:")):
        return [iter_plain_chunks]
    # The prefix itself may be corrupt.
    return [iter_gzip_chunks, iter_plain_chunks]


def _read_wacz(file: IO[bytes], max_page_bytes: int) -> Iterator[ReadResult]:
    try:
        zip_file = zipfile.ZipFile(file)
        members = _list_archive_members(zip_file)
    except _ZIP_ERRORS as error:
        # The central directory is at the end of a zip file, so truncation destroys it first. The archives
        # are usually stored without zip compression, so their records can still be found by scanning.
        yield CorruptRange(0, f"a faulty zip file ({error})")
        try:
            yield from _read_records(file, b"", max_page_bytes)
        except UnreadableFileError:
            raise UnreadableFileError(f"it is a zip file with no WARC that can be read ({error})") from None
        return
    for member in members:
        try:
            with _open_zip_member(file, zip_file, member) as archive:
                yield from read_archive(archive, max_page_bytes)
        except FileAccessError:
            raise
        except (UnreadableFileError, *_ZIP_ERRORS) as error:
            yield CorruptRange(member.header_offset, f"{member.filename}: {error}")


def _list_archive_members(zip_file: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return the WARC and ARC members of `zip_file` sorted by name, after validating their local headers."""
    members = [member for member in zip_file.infolist() if _ARCHIVE_SUFFIX.search(member.filename)]
    if not members:
        raise zipfile.BadZipFile("it lists no WARC")
    members.sort(key=lambda member: member.filename)
    for member in members:
        zip_file.open(member).close()
    return members


def _open_zip_member(file: IO[bytes], zip_file: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.compress_type == zipfile.ZIP_STORED:
        return io.BufferedReader(_StoredZipMember(file, member))
    return zip_file.open(member)


class _StoredZipMember(SeekableFile):
    """An uncompressed zip member, read without the CRC check, whose failure would discard intact records."""

    def __init__(self, file: IO[bytes], member: zipfile.ZipInfo) -> None:
        file.seek(member.header_offset + _ZIP_FIELD_LENGTHS_OFFSET)
        name_length, extra_length = _ZIP_FIELD_LENGTHS.unpack(file.read(_ZIP_FIELD_LENGTHS.size))
        self._file = file
        self._data_offset = file.tell() + name_length + extra_length
        self.size = member.compress_size

    def read_at(self, size: int, position: int) -> bytes:
        self._file.seek(self._data_offset + position)
        return self._file.read(size)


def _convert_record(record: Record) -> Capture | RecordSkippedError:
    record_type = record.headers.get("warc-type", "").lower()
    if record_type in _SKIPPED_RECORD_TYPES:
        return RecordSkippedError(f"{record_type}_record")
    if record_type not in _CAPTURE_RECORD_TYPES:
        return RecordSkippedError("unknown_record")
    if record.block is None:
        return RecordSkippedError("too_large")
    return Capture(
        offset=record.offset,
        url=record.headers.get("warc-target-uri", "").strip("<>"),
        fetched_at=_parse_timestamp(record.headers.get("warc-date", "")),
        content=record.block,
        content_type=record.headers.get("content-type", ""),
        is_http=record_type == "response",
    )


def _parse_timestamp(text: str) -> datetime | None:
    match = _TIMESTAMP.match(text)
    if match is None:
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    microsecond = int((match["fraction"] or "").ljust(6, "0"))
    try:
        return datetime(year, month, day, hour, minute, second, microsecond, timezone.utc)
    except ValueError:
        return None
