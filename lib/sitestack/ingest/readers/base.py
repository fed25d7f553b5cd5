"""The interface of an input reader."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from sitestack.datasets.tables.formats import DEFAULT_TABLE_OPTIONS, TableOptions
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.site_filter import SiteFilter
from sitestack.web.captures import ReadResult


@dataclass(frozen=True)
class FileSplit:
    """The share of `file` that one task reads: split `index` (0-based) of `split_count`."""

    file: InputFile
    index: int = 0
    split_count: int = 1


@dataclass(frozen=True)
class ReadOptions:
    """The options of an ingest that readers use.

    Attributes:
        max_page_bytes: The size above which a record is skipped.
        base_url: The location that an index's relative paths start from. None means the index's directory.
        site_filter: The sites to keep, or None for all. A reader may use it to avoid reading other sites'
            records, but need not, because `RecordBuilder` applies it too.
        table_options: The encoding and the sheet of table files.
    """

    max_page_bytes: int
    base_url: str | None = None
    site_filter: SiteFilter | None = None
    table_options: TableOptions = DEFAULT_TABLE_OPTIONS


class InputReader(ABC):
    """Reads one file format.

    Attributes:
        min_split_bytes: The target size of a split is never below this.
        uses_table_options: Whether the results depend on `ReadOptions.table_options`. If so, a file is
            ingested again when they change.
    """

    min_split_bytes = 1 << 22
    uses_table_options = False

    @abstractmethod
    def accepts_file(self, path: str, first_bytes: bytes | None) -> bool:
        """Return whether this reader reads the file at `path`.

        `first_bytes` is up to 512 bytes from the start of the file. It is None on the driver, which plans the
        splits without opening any file.
        """

    @abstractmethod
    def read_split(self, stream: IO[bytes], split: FileSplit, options: ReadOptions) -> Iterator[ReadResult]:
        """Yield a result for each record of `split`. Each record of a file must be in exactly one split.

        `stream` is the whole file, seekable and at position 0. Raise `UnreadableFileError` if it is not
        valid in this format.
        """
