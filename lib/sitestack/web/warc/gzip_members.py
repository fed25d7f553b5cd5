"""Decompresses archives whose gzip members may be truncated or corrupt.

A gzip file is a sequence of members, each with its own checksum. An archive normally has one member per
record, so reading can start, or resume after corruption, at any member. Some have a single member instead.
"""

import math
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from isal import isal_zlib
from isal.igzip_lib import IsalError

from sitestack.web.captures import CorruptRange

GZIP_MAGIC = b"\x1f\x8b\x08"
# zlib's `wbits` for the gzip container with the maximum window size.
_GZIP_WBITS = 16 + zlib.MAX_WBITS
_GZIP_READ_BYTES = 1 << 16
_PLAIN_READ_BYTES = 1 << 20
# A member's output is buffered until its checksum is verified. Beyond this size, the member is assumed to
# hold the whole archive, and its output is yielded unverified.
_MAX_BUFFERED_BYTES = 1 << 25
# The maximum size of a stored (uncompressed) deflate block.
_MAX_STORED_BLOCK_BYTES = 1 << 16
# How far `has_small_members` searches for a second member.
_MAX_FIRST_MEMBER_BYTES = 1 << 22
# How many compressed bytes of a candidate member are decompressed to check for `_RECORD_PREFIXES`.
_PROBE_BYTES = 4096
_RECORD_PREFIXES = (b"WARC/", b"http", b"dns:")
_MAX_RECORD_PREFIX_LENGTH = max(map(len, _RECORD_PREFIXES))
# The first line of a WARC or ARC record that is not at the start of the data.
_SUBSEQUENT_RECORD_START = re.compile(rb"\n(WARC/[01]\.|https?:\S+ [\d.]+ \d{14} )")
_PADDING_BYTES = b"\0\r\n"


class Chunk(NamedTuple):
    """Uncompressed bytes of an archive.

    Attributes:
        offset: The file offset of `data`. In a gzip file, the offset of the member plus the position of
            `data` in the member's output.
        data: The bytes.
    """

    offset: int
    data: bytes


def iter_plain_chunks(file: IO[bytes]) -> Iterator[Chunk | CorruptRange]:
    """Yield all of the uncompressed `file` in chunks."""
    offset = file.seek(0)
    while data := file.read(_PLAIN_READ_BYTES):
        yield Chunk(offset, data)
        offset += len(data)


def iter_gzip_chunks(
    file: IO[bytes], start: int = 0, end: float = math.inf
) -> Iterator[Chunk | CorruptRange]:
    """Yield the output of the members of `file` whose offsets are in [`start`, `end`).

    For a truncated or corrupt member, yield a `CorruptRange` and resume at the next member.
    """
    offset = file.seek(start)
    read_ahead = b""
    while offset < end:
        read_ahead = read_ahead or file.read(_GZIP_READ_BYTES)
        if not read_ahead:
            return
        remainder = yield from _decompress_member(file, offset, read_ahead)
        if remainder is not None:
            offset, read_ahead = remainder
            continue
        next_offset = _find_next_member(file, offset + 1)
        if next_offset is None:
            return
        offset = file.seek(next_offset)
        read_ahead = b""


def has_small_members(file: IO[bytes]) -> bool:
    """Return whether `file` starts with several gzip members, as it does with one member per record."""
    file.seek(0)
    if file.read(len(GZIP_MAGIC)) != GZIP_MAGIC:
        return False
    return _find_next_member(file, 1, _MAX_FIRST_MEMBER_BYTES) is not None


def find_verified_member(file: IO[bytes], start: int) -> float:
    """Return the offset of the first top-level member of `file` at or after `start`, or infinity.

    If a record's payload is itself a gzipped archive, its members may occur verbatim in `file`, but only
    within one stored deflate block. A run of valid members that is longer than such a block is top-level.
    """
    offset = _find_next_member(file, start)
    while offset is not None:
        chunks = iter_gzip_chunks(file, offset, offset + _MAX_STORED_BLOCK_BYTES)
        if all(isinstance(chunk, Chunk) for chunk in chunks):
            return offset
        offset = _find_next_member(file, offset + 1)
    return math.inf


def _decompress_member(
    file: IO[bytes], start: int, data: bytes
) -> Generator[Chunk | CorruptRange, None, tuple[int, bytes] | None]:
    """Yield the output of the member at offset `start`, of which `data` has already been read from `file`.

    Return the offset of the next member and the bytes already read of it, or None if this member is corrupt.
    """
    if not data.strip(_PADDING_BYTES):
        return start + len(data), b""
    decompressor = isal_zlib.decompressobj(_GZIP_WBITS)
    output = bytearray()
    yielded_size = consumed_size = 0
    try:
        while data:
            consumed_size += len(data)
            output += decompressor.decompress(data)
            if decompressor.eof:
                yield Chunk(start + yielded_size, bytes(output))
                return start + consumed_size - len(decompressor.unused_data), decompressor.unused_data
            if len(output) > _MAX_BUFFERED_BYTES:
                yield Chunk(start + yielded_size, bytes(output))
                yielded_size += len(output)
                output.clear()
            data = file.read(_GZIP_READ_BYTES)
        reached_end_of_file = True
    except IsalError:  # type: ignore[misc]
        output = _decompress_until_error(file, start, yielded_size)
        reached_end_of_file = False
    # The output has no verified checksum. If it has several records, `framing` keeps those that end at a
    # record boundary. A single record may be garbled, so it is kept only if the file is merely truncated.
    is_single_record = yielded_size == 0 and not _SUBSEQUENT_RECORD_START.search(output)
    if is_single_record:
        is_file_truncated = reached_end_of_file and _find_next_member(file, start + 1) is None
        if not is_file_truncated:
            output.clear()
    yield Chunk(start + yielded_size, bytes(output))
    yield CorruptRange(start, "cut off" if reached_end_of_file else "corrupt gzip data")
    return None


def _decompress_until_error(file: IO[bytes], start: int, skip_size: int) -> bytearray:
    """Return the output of the member at `start` up to the error, without its first `skip_size` bytes."""
    file.seek(start)
    decompressor = zlib.decompressobj(_GZIP_WBITS)
    output = bytearray()
    has_failed = False
    while not has_failed and not decompressor.eof and (data := file.read(_GZIP_READ_BYTES)):
        checkpoint = decompressor.copy()
        try:
            output += decompressor.decompress(data)
        except zlib.error:
            has_failed = True
            # A call that fails returns no output, so repeat it one byte at a time.
            with suppress(zlib.error):
                for position in range(len(data)):
                    output += checkpoint.decompress(data[position : position + 1])
        discard_size = min(skip_size, len(output))
        del output[:discard_size]
        skip_size -= discard_size
    return output


def _find_next_member(file: IO[bytes], start: int, end: float = math.inf) -> int | None:
    """Return the offset of the first member at or after `start` that begins with a record, or None.

    The search stops after the first window that starts beyond `end`.
    """
    while True:
        file.seek(start)
        window = file.read(_GZIP_READ_BYTES + _PROBE_BYTES)
        position = window.find(GZIP_MAGIC)
        while 0 <= position < _GZIP_READ_BYTES:
            if _is_record_member(window[position : position + _PROBE_BYTES]):
                return start + position
            position = window.find(GZIP_MAGIC, position + 1)
        if len(window) <= _GZIP_READ_BYTES or start > end:
            return None
        start += _GZIP_READ_BYTES


def _is_record_member(data: bytes) -> bool:
    """Return whether `data` decompresses to the start of a record. `GZIP_MAGIC` also occurs by chance."""
    try:
        prefix = zlib.decompressobj(_GZIP_WBITS).decompress(data, _MAX_RECORD_PREFIX_LENGTH)
    except zlib.error:
        return False
    return prefix.startswith(_RECORD_PREFIXES)
