"""Removes table rows that are not units: totals, footnotes and isolated cells."""

import logging
import re

from sitestack.datasets.tables.column_names import ADDRESS_COLUMN_NAMES, TEXT_COLUMN_NAMES
from sitestack.errors.messages import format_truncated_list
from sitestack.io.string_table import StringTable

logger = logging.getLogger(__name__)

# A single cell that is more than this many rows below the previous row is not part of the table.
MAX_ROW_GAP = 1000
_TOTAL = re.compile(
    r"((grand|sub)[- ]?)?(total(s|e|en|t|i)?|sum(me|a|ma)?|totaal|(ins)?gesamt(summe|ergebnis)?|razem|ogółem"
    r"|celkem|spolu|összesen|yhteensä|i alt|итого|всего)( (général|general|generale|complessivo))?\W*"
    r"(\(?\d[\d ,.]*\w*\)?)?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(
    r"(sources?|notes?|quelle|fonte|fuente|źródło|bron|anmerkung(en)?|uwag[ai]|nota)\s*:.*|[*©#] ?.* .*"
    r"|(exported|generated|created|printed|extracted) (on|at|by|from) .*"
    r"|\(?\d+ rows?( affected| selected)?\W*",
    re.IGNORECASE | re.DOTALL,
)
_NUMERIC_CELL = re.compile(r"[^A-Za-z]*\d[^A-Za-z]*|[-–x.]?")


def _starts_with_measurement_units(table: StringTable) -> bool:
    """Return whether the first row contains only words such as `EUR`, each above a column of numbers."""
    filled_columns = [cells for cells in table.columns.values() if len(cells) > 2 and cells[0]]
    return bool(filled_columns) and all(
        not any(map(str.isdigit, cells[0]))
        and all(map(_NUMERIC_CELL.fullmatch, cells[1:]))
        and any(cells[1:])
        for cells in filled_columns
    )


def drop_summary_rows(table: StringTable) -> StringTable:
    """Return `table` without totals, footnotes and isolated cells, and log the numbers of those rows."""
    if table.find_column(*TEXT_COLUMN_NAMES) and not table.find_column(*ADDRESS_COLUMN_NAMES):
        # Any row of a table of plain texts may resemble a footnote.
        return table
    summary_indexes = {0} if _starts_with_measurement_units(table) else set()
    for index, row in enumerate(zip(*table.columns.values(), strict=True)):
        first_cell, *other_cells = [cell for cell in row if cell] or [""]
        is_total = _TOTAL.fullmatch(first_cell) and all(map(_NUMERIC_CELL.fullmatch, other_cells))
        is_distant = index > 0 and table.row_numbers[index] - table.row_numbers[index - 1] > MAX_ROW_GAP
        is_note = not other_cells and (is_distant or _FOOTNOTE.fullmatch(first_cell))
        if is_total or is_note:
            summary_indexes.add(index)
    if not summary_indexes:
        return table
    row_numbers = [table.row_numbers[index] for index in sorted(summary_indexes)]
    logger.warning(
        f"Skipped as totals, notes or stray cells in {table.name}: row {format_truncated_list(row_numbers)}."
    )
    return table.select_rows(
        [index for index in range(len(table.row_numbers)) if index not in summary_indexes]
    )
