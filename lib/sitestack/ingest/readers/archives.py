"""The reader of WARC, WET, ARC and WACZ archives."""

from collections.abc import Iterator
from typing import IO

from sitestack.ingest.readers.base import FileSplit, InputReader, ReadOptions
from sitestack.web.captures import ReadResult
from sitestack.web.warc.archives import read_archive


class ArchiveReader(InputReader):
    """Accepts every file, because `read_archive` detects the format and reports why a file is no archive."""

    def accepts_file(self, path: str, first_bytes: bytes | None) -> bool:
        return True

    def read_split(self, stream: IO[bytes], split: FileSplit, options: ReadOptions) -> Iterator[ReadResult]:
        return read_archive(stream, options.max_page_bytes, split.index, split.split_count)
