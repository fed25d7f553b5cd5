"""The reader of page tables and record indexes in CSV, JSON Lines, workbook and statistical formats."""

from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa

from sitestack.datasets.tables.formats import TABLE_SUFFIXES, get_suffix, parse_table
from sitestack.errors import InputError, UnreadableFileError
from sitestack.ingest.readers.base import FileSplit, InputReader, ReadOptions
from sitestack.ingest.readers.fetch_times import infer_column_day_first, is_ambiguous_date
from sitestack.ingest.readers.page_tables import BATCH_ROW_COUNT, find_page_columns, read_page_batches
from sitestack.ingest.readers.record_index import MIN_INDEX_SPLIT_BYTES, RecordFetcher, find_index_columns
from sitestack.io.string_table import StringTable
from sitestack.web.captures import ReadResult

# These formats are parsed in memory, as a whole.
MAX_TABLE_BYTES = 1 << 29
_MAX_SPLITTABLE_BYTES = 1 << 26


class TableFileReader(InputReader):
    """Reads a table file by its suffix.

    Each split parses the whole file, and the splits take its rows in turn. So a file larger than
    `_MAX_SPLITTABLE_BYTES` is read by its first split alone.
    """

    min_split_bytes = MIN_INDEX_SPLIT_BYTES
    uses_table_options = True

    def accepts_file(self, path: str, first_bytes: bytes | None) -> bool:
        return get_suffix(path) in TABLE_SUFFIXES

    def read_split(self, stream: IO[bytes], split: FileSplit, options: ReadOptions) -> Iterator[ReadResult]:
        file = split.file
        if file.size > _MAX_SPLITTABLE_BYTES:
            if split.index > 0:
                return
            split = FileSplit(file)
        if file.size > MAX_TABLE_BYTES:
            raise UnreadableFileError(
                f"it is over {MAX_TABLE_BYTES >> 20} MB; split it, or save it as Parquet"
            )
        try:
            table = parse_table(file.path, stream.read(), options.table_options)
        except InputError as error:
            raise UnreadableFileError(str(error)) from None
        batches = pa.table(table.columns).to_batches(BATCH_ROW_COUNT)
        if index_columns := find_index_columns(table.columns):
            fetcher = RecordFetcher(file.path, options)
            yield from fetcher.read_batches(batches, index_columns, split.index, split.split_count)
        else:
            results = read_page_batches(batches, day_first=_infer_table_day_first(table))
            yield from islice(results, split.index, None, split.split_count)


def _infer_table_day_first(table: StringTable) -> bool | None:
    """Return whether the fetch times start with the day. Raise if that is both unknown and needed."""
    time_column = find_page_columns(table.columns).get("fetched_at")
    if time_column is None:
        return None
    cells = table.columns[time_column]
    day_first = infer_column_day_first(cells)
    if day_first is None and (ambiguous_date := next(filter(is_ambiguous_date, cells), None)):
        raise UnreadableFileError(
            f"its fetch time '{ambiguous_date}' could start with the day or the month; write it as 2025-01-31"
        )
    return day_first
