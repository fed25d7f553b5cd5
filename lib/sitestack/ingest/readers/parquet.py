"""The reader of page tables and record indexes in Parquet."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from sitestack.datasets.tables.formats import get_suffix
from sitestack.errors import UnreadableFileError
from sitestack.ingest.readers.base import FileSplit, InputReader, ReadOptions
from sitestack.ingest.readers.page_tables import BATCH_ROW_COUNT, find_page_columns, read_page_batches
from sitestack.ingest.readers.record_index import MIN_INDEX_SPLIT_BYTES, RecordFetcher, find_index_columns
from sitestack.web.captures import ReadResult

_PARQUET_MAGIC = b"PAR1"


class ParquetReader(InputReader):
    """Reads a Parquet file, whatever its suffix. The splits take its row groups in turn."""

    min_split_bytes = MIN_INDEX_SPLIT_BYTES

    def accepts_file(self, path: str, first_bytes: bytes | None) -> bool:
        if first_bytes is None:
            return get_suffix(path) == ".parquet"
        return first_bytes.startswith(_PARQUET_MAGIC)

    def read_split(self, stream: IO[bytes], split: FileSplit, options: ReadOptions) -> Iterator[ReadResult]:
        try:
            parquet_file = pq.ParquetFile(stream)
            if index_columns := find_index_columns(parquet_file.schema_arrow.names):
                fetcher = RecordFetcher(split.file.path, options)
                yield from fetcher.read_parquet(parquet_file, index_columns, split.index, split.split_count)
            else:
                yield from _read_pages(parquet_file, split)
        except pa.ArrowInvalid as error:
            raise UnreadableFileError(f"it is a damaged Parquet file ({error})") from None


def _read_pages(parquet_file: pq.ParquetFile, split: FileSplit) -> Iterator[ReadResult]:
    columns_by_role = find_page_columns(parquet_file.schema_arrow.names)
    column_names = list(columns_by_role.values())
    if "url" not in columns_by_role:
        # The generated URLs number duplicate texts, so one split must read all rows.
        if split.index == 0:
            yield from read_page_batches(parquet_file.iter_batches(BATCH_ROW_COUNT, columns=column_names))
        return
    first_row_index = 0
    for group_index in range(parquet_file.num_row_groups):
        if group_index % split.split_count == split.index:
            batches = parquet_file.iter_batches(BATCH_ROW_COUNT, [group_index], column_names)
            yield from read_page_batches(batches, first_row_index)
        first_row_index += parquet_file.metadata.row_group(group_index).num_rows
