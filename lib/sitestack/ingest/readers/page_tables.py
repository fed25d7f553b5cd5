"""Converts the rows of a page table, the output of a crawler that writes no WARC, to captures."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pyarrow as pa

from sitestack.datasets.tables.column_names import TEXT_COLUMN_NAMES
from sitestack.errors import UnreadableFileError
from sitestack.errors.messages import format_truncated_list
from sitestack.ingest.readers.fetch_times import parse_fetch_time
from sitestack.io.cells import format_cell
from sitestack.io.string_table import find_columns_by_role, normalize_column_name
from sitestack.web.captures import Capture, ReadResult, RecordSkippedError, skip_on_failure
from sitestack.web.text_rows import TextRowAddressGenerator

BATCH_ROW_COUNT = 256

_HTTP_STATUS = re.compile(r"(?:HTTP\S* )?(-?\d+(?:[.,]\d+)?(?:e\+?\d\d?)?)(?:[ :].*)?", re.IGNORECASE)
_FAILURE_STATUS = re.compile(
    r"error|fail|time.?out|timed out|not.?found|forbidden|blocked|unreachable", re.IGNORECASE
)
_HTTP_STATUS_COLUMN_NAMES = ("httpstatus", "statuscode")
_COLUMN_NAMES_BY_ROLE = {
    "url": ("url", "pageurl", "uri", "website", "site", "domain"),
    "html": ("html", "rawhtml"),
    "text": ("text", "pagetext"),
    "title": ("title",),
    "description": ("description",),
    "fetched_at": ("fetchedat", "fetchtime", "crawledat", "timestamp"),
    "status": (*_HTTP_STATUS_COLUMN_NAMES, "status"),
}


def find_page_columns(column_names: Collection[str]) -> dict[str, str]:
    """Map each role in a page table, such as "url" or "html", to the one of `column_names` that has it.

    Raises:
        UnreadableFileError: If no column holds the pages' content.
    """
    columns_by_role = find_columns_by_role(column_names, _COLUMN_NAMES_BY_ROLE)
    if "url" in columns_by_role and columns_by_role.keys() & {"html", "text"}:
        return columns_by_role
    text_columns = find_columns_by_role(column_names, {"text": TEXT_COLUMN_NAMES})
    if "url" in columns_by_role or not text_columns:
        raise UnreadableFileError(
            f"a table needs `text`, or `url` and `html`, and it has {format_truncated_list(column_names)}"
        )
    # Only the text of a table without URLs is read, because its other columns may leak the label.
    return text_columns


def is_http_status_column(column_name: str) -> bool:
    """Return whether `column_name` denotes an HTTP status. Plain "status" may describe the company."""
    return normalize_column_name(column_name) in _HTTP_STATUS_COLUMN_NAMES


def read_page_batches(
    batches: Iterable[pa.RecordBatch], first_row_index: int = 0, day_first: bool | None = None
) -> Iterator[ReadResult]:
    """Yield one result for each row of a page table.

    Args:
        batches: Consecutive rows of the table.
        first_row_index: The index of the first of them in the table. A capture's offset is its row index.
        day_first: Whether a date such as 01/02/2025 starts with the day. If None, it is unreadable.
    """
    address_generator = TextRowAddressGenerator()
    for batch in batches:
        columns_by_role = find_page_columns(batch.schema.names)
        table = pa.table({role: batch[column] for role, column in columns_by_role.items()})
        has_http_status = is_http_status_column(columns_by_role.get("status", ""))
        for row_index, row in enumerate(_convert_rows(table), first_row_index):
            if isinstance(row, RecordSkippedError):
                yield row
                continue
            if "url" not in columns_by_role:
                row["url"] = address_generator.generate_address(str(row["text"] or ""))
            yield _build_capture(row_index, row, has_http_status, day_first)
        first_row_index += batch.num_rows


def _convert_rows(table: pa.Table) -> list[dict[str, Any] | RecordSkippedError]:
    """Return the rows as dicts, with an error in place of each that has invalid UTF-8 or an invalid time."""
    try:
        with skip_on_failure():
            return list(table.to_pylist())
    except RecordSkippedError as error:
        if len(table) == 1:
            return [error]
        return [row for index in range(len(table)) for row in _convert_rows(table.slice(index, 1))]


def _build_capture(
    row_index: int, row: dict[str, Any], has_http_status: bool, day_first: bool | None
) -> Capture | RecordSkippedError:
    url = str(row["url"] or "").strip()
    content = row.get("html") or row.get("text") or ""
    status = _parse_status(format_cell(row.get("status")), has_http_status)
    if status is None:
        return RecordSkippedError("failed_status")
    time_text = format_cell(row.get("fetched_at"))
    fetched_at = parse_fetch_time(time_text, day_first) if time_text else None
    return Capture(
        offset=row_index,
        url=url if "://" in url else f"http://{url}",
        fetched_at=fetched_at,
        content=content if isinstance(content, bytes) else str(content),
        content_type="text/html" if row.get("html") else "text/plain",
        status=status,
        title=str(row.get("title") or ""),
        description=str(row.get("description") or ""),
        warning="unreadable_fetched_at" if time_text and not fetched_at else None,
    )


def _parse_status(text: str, is_http_status: bool) -> int | None:
    """Return the HTTP status in `text`, None for a failure without one, or 200 for any other text.

    A number outside the range of HTTP statuses is a failure only if `is_http_status`.
    """
    if match := _HTTP_STATUS.fullmatch(text):
        code = float(match[1].replace(",", "."))
        if 100 <= code < 600:
            return int(code)
        if is_http_status:
            return None
    return None if _FAILURE_STATUS.search(text) else 200
