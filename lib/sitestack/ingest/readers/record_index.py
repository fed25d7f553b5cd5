"""Fetches the archive records that the rows of a record index, such as Common Crawl's, point to."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from sitestack.errors import UnreadableFileError
from sitestack.ingest.inputs import get_base_location, resolve_relative_path
from sitestack.ingest.readers.base import ReadOptions
from sitestack.ingest.site_filter import NOT_IN_UNITS, SiteFilter
from sitestack.io.http_files import MAX_CONNECTIONS
from sitestack.io.input_files import read_range
from sitestack.io.string_table import find_columns_by_role
from sitestack.web.captures import Capture, CorruptRange, ReadResult, RecordSkippedError
from sitestack.web.urls import parse_address
from sitestack.web.warc.archives import read_archive

# Any table may be an index, in which a row of a few bytes causes a whole page to be fetched and parsed.
MIN_INDEX_SPLIT_BYTES = 1 << 15

_REQUIRED_ROLES = ("filename", "offset", "length")
_COLUMN_NAMES_BY_ROLE = {
    "filename": ("warcfilename", "filename"),
    "offset": ("warcrecordoffset", "offset"),
    "length": ("warcrecordlength", "length"),
    "url": ("url",),
    "url_host_name": ("urlhostname",),
}
_MAX_HEADER_BYTES = 1 << 17
_BATCH_ROW_COUNT = 1 << 16
_MAX_PENDING_FETCHES = 2 * MAX_CONNECTIONS


def find_index_columns(column_names: Iterable[str]) -> dict[str, str] | None:
    """Map each role in a record index to the one of `column_names` that has it.

    Return None if the table is not an index: it lacks a required role, or holds the pages' content itself.
    """
    columns_by_role = find_columns_by_role(column_names, {**_COLUMN_NAMES_BY_ROLE, "page": ("html", "text")})
    is_index = columns_by_role.keys() >= set(_REQUIRED_ROLES) and "page" not in columns_by_role
    return columns_by_role if is_index else None


class RecordFetcher:
    """Fetches the records listed in the index at `index_path`, for the sites of `options.site_filter`."""

    def __init__(self, index_path: str, options: ReadOptions) -> None:
        self._base_location = get_base_location(index_path, options.base_url)
        self._site_filter = options.site_filter
        self._max_page_bytes = options.max_page_bytes

    def read_parquet(
        self,
        parquet_file: pq.ParquetFile,
        columns_by_role: Mapping[str, str],
        split_index: int,
        split_count: int,
    ) -> Iterator[ReadResult]:
        """Like `read_batches`, for the index `parquet_file`. The splits take whole row groups if they can."""
        group_indexes = range(parquet_file.num_row_groups)
        if len(group_indexes) >= split_count:
            group_indexes = group_indexes[split_index::split_count]
            split_index, split_count = 0, 1
        for group_index in group_indexes:
            # Common Crawl's index is sorted by host, so the host column alone excludes most row groups.
            if self._site_filter and "url_host_name" in columns_by_role:
                hosts = parquet_file.read_row_group(group_index, [columns_by_role["url_host_name"]]).column(0)
                if not _select_hosts(hosts, self._site_filter):
                    yield RecordSkippedError(NOT_IN_UNITS, len(range(split_index, len(hosts), split_count)))
                    continue
            batches = parquet_file.iter_batches(
                _BATCH_ROW_COUNT, [group_index], list(columns_by_role.values())
            )
            yield from self.read_batches(batches, columns_by_role, split_index, split_count)

    def read_batches(
        self,
        batches: Iterable[pa.RecordBatch],
        columns_by_role: Mapping[str, str],
        split_index: int = 0,
        split_count: int = 1,
    ) -> Iterator[ReadResult]:
        """Fetch concurrently the records of the rows `split_index::split_count` of each of `batches`.

        `columns_by_role` is the result of `find_index_columns`.
        """
        pending_fetches: deque[Future[list[ReadResult]]] = deque()
        with ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
            for batch in batches:
                table = pa.table({role: batch[column] for role, column in columns_by_role.items()})
                split_rows = table.take(pa.array(range(split_index, len(table), split_count), pa.int64()))
                selected_rows = self._select_rows(split_rows)
                yield RecordSkippedError(NOT_IN_UNITS, len(split_rows) - len(selected_rows))
                for row in selected_rows:
                    pending_fetches.append(pool.submit(self._fetch_record, row))
                    if len(pending_fetches) > _MAX_PENDING_FETCHES:
                        yield from pending_fetches.popleft().result()
            while pending_fetches:
                yield from pending_fetches.popleft().result()

    def _select_rows(self, rows: pa.Table) -> list[dict[str, Any]]:
        if not self._site_filter or "url" not in rows.column_names:
            return list(rows.to_pylist())
        origins = pc.replace_substring_regex(rows["url"], r"^(\w+://[^/?#]*).*", r"\1")
        selected_origins = pa.array(_select_hosts(origins, self._site_filter), origins.type)
        candidate_rows = rows.filter(pc.is_in(origins, selected_origins)).to_pylist()
        return [
            row
            for row in candidate_rows
            if (address := parse_address(row["url"])) and address in self._site_filter
        ]

    def _fetch_record(self, row: Mapping[str, Any]) -> list[ReadResult]:
        file_name, offset_text, length_text = (str(row[role] or 0).strip() for role in _REQUIRED_ROLES)
        if not (row["filename"] and offset_text.isdecimal() and length_text.isdecimal() and int(length_text)):
            return [RecordSkippedError("malformed_index_row")]
        length = int(length_text)
        if length > self._max_page_bytes + _MAX_HEADER_BYTES:
            return [RecordSkippedError("too_large")]
        offset = int(offset_text)
        path = resolve_relative_path(file_name, self._base_location)
        try:
            data = read_range(path, offset, length)
        except UnreadableFileError as error:
            raise UnreadableFileError(
                f"it points to {path}, and {error}; `base_url` sets the base of its relative paths"
            ) from None
        try:
            results = list(read_archive(io.BytesIO(data), self._max_page_bytes))
        except UnreadableFileError:
            return [CorruptRange(offset, f"no whole record in {file_name}")]
        return [
            replace(result, offset=offset) if isinstance(result, Capture | CorruptRange) else result
            for result in results
        ]


def _select_hosts(hosts: pa.ChunkedArray, site_filter: SiteFilter) -> list[str]:
    return [host for host in hosts.drop_null().unique().to_pylist() if site_filter.matches_host(host)]
