"""Detects the header row of a table, and converts the rows below it to columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sitestack.datasets.tables.cell_values import looks_like_address
from sitestack.datasets.tables.column_names import (
    ADDRESS_COLUMN_NAMES,
    ID_COLUMN_NAMES,
    LABEL_COLUMN_NAMES,
    TEXT_COLUMN_NAMES,
)
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.cells import NumberedRows
from sitestack.io.string_table import StringTable, normalize_column_name

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 20
_MAX_COLUMN_NAME_LENGTH = 39
# `y` is excluded because it is also a common label value.
_KNOWN_COLUMN_NAMES = {
    normalize_column_name(name)
    for name in (*ADDRESS_COLUMN_NAMES, *ID_COLUMN_NAMES, *LABEL_COLUMN_NAMES, *TEXT_COLUMN_NAMES, "html")
} - {"y"}
_NUMBER = re.compile(r"[-+]?[\d.,]+")


def count_known_column_names(row: Sequence[str]) -> int:
    """Return the number of distinct default column names, such as `website` or `label`, in `row`."""
    names = {normalize_column_name(cell) for cell in row if len(cell) <= _MAX_COLUMN_NAME_LENGTH}
    return len(names & _KNOWN_COLUMN_NAMES)


def count_filled_cells(row: Sequence[str]) -> int:
    """Return the number of non-empty cells in `row`."""
    return sum(map(bool, row))


def _has_data_values(row: Sequence[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) or looks_like_address(cell) for cell in row)


def _find_header_index(rows: NumberedRows) -> int:
    """Return the index of the header in `rows`. The rows before it are title rows."""
    sample = [row for _, row in rows[:SAMPLE_ROWS]]
    fill_counts = Counter(index for row in sample for index, cell in enumerate(row) if cell)
    dense_columns = [index for index, count in fill_counts.items() if 2 * count >= len(sample)]
    widths = list(map(count_filled_cells, sample))
    is_single_column = len(dense_columns) < 2 and max(widths[:5]) < 2
    min_width = 1 if is_single_column else 2
    # R and pandas leave the name of their index column, the first one, empty.
    required_columns = [index for index in dense_columns if index > 0 or is_single_column]

    def is_full_width(row: list[str]) -> bool:
        return count_filled_cells(row) >= min_width and all(
            index < len(row) and row[index] for index in required_columns
        )

    candidates: list[int] = []
    has_data_begun = False
    for index, row in enumerate(sample[:MAX_TITLE_ROWS]):
        if _has_data_values(row):
            follows_header = bool(candidates) or (index > 0 and is_full_width(sample[index - 1]))
            if follows_header and is_full_width(row):
                has_data_begun = True
            continue
        # A data row may contain one default column name, such as the label `web`.
        min_known_names = 2 if has_data_begun else 1
        if count_known_column_names(row) >= min_known_names and widths[index] >= min_width:
            candidates.append(index)
    if candidates:
        return max(candidates, key=lambda index: (count_known_column_names(sample[index]), widths[index]))
    return next((index for index, row in enumerate(sample) if is_full_width(row)), 0)


def _infer_text_label_header(rows: NumberedRows) -> list[str] | None:
    """Return a header for a headerless table of texts and labels, or None for any other table.

    Such a table has two columns: one mostly of sentences, and one of few distinct values, in which the value
    of the first row recurs.
    """
    sample = [row for _, row in rows[:SAMPLE_ROWS]]
    if any(len(row) < 2 or any(row[2:]) for row in sample):
        return None
    (_, first_row), *other_rows = rows
    for header in (["text", "label"], ["label", "text"]):
        text_index = header.index("text")
        label_index = header.index("label")
        is_prose = 2 * sum(" " in row[text_index] for row in sample) > len(sample)
        labels = {row[label_index] for _, row in other_rows if len(row) > 1 and row != first_row}
        if (
            is_prose
            and first_row[label_index] in labels
            and 2 * len(labels) <= len(other_rows)
            and normalize_column_name(first_row[text_index]) not in TEXT_COLUMN_NAMES
        ):
            return header
    return None


def _build_columns(
    header: list[str], body: NumberedRows, overflow_rows: Iterable[list[str]]
) -> dict[str, list[str]]:
    """Return the cells by column name. Unnamed columns are kept only if they contain data."""
    overflow_indexes = {
        index for row in overflow_rows for index in range(len(header), len(row)) if row[index]
    }
    columns: dict[str, list[str]] = {}
    name_counts: Counter[str] = Counter()
    for index in [*range(len(header)), *sorted(overflow_indexes)]:
        cells = [row[index] if index < len(row) else "" for _, row in body]
        is_named = index < len(header) and bool(header[index])
        if not is_named and not any(cells):
            continue
        column_name = str(header[index]) if is_named else f"column {index + 1}"
        name_counts[column_name] += 1
        if name_counts[column_name] > 1:
            column_name = f"{column_name} ({name_counts[column_name]})"
        columns[column_name] = cells
    return columns


def build_table(name: str, rows: NumberedRows, is_delimited: bool) -> StringTable:
    """Build the table `name` from a file's non-empty `rows`, without title rows and repeated headers.

    If `is_delimited`, a row with more cells than the header indicates an unquoted separator and raises
    `InputError`. In a workbook, the extra cells become unnamed columns.
    """
    if not rows:
        raise InputError(f"{name} is empty.")
    rows = rows[_find_header_index(rows) :]
    if inferred_header := _infer_text_label_header(rows):
        rows = [(0, inferred_header), *rows]
    header_row_number, header = rows[0]
    body = [(row_number, row) for row_number, row in rows[1:] if row != header]
    overflow_rows = {row_number: row for row_number, row in body if any(row[len(header) :])}
    if overflow_rows and is_delimited:
        raise InputError(
            f"{name} has more cells than its header (row {header_row_number}) in row "
            f"{format_truncated_list(overflow_rows)}. Put quotation marks around cells that contain the "
            "separator."
        )
    columns = _build_columns(header, body, overflow_rows.values())
    return StringTable(name, columns, [row_number for row_number, _ in body])
