"""Finds the address and id columns of a table of units or labels."""

from sitestack.datasets.addresses import MAX_ADDRESS_LENGTH, repair_addresses
from sitestack.datasets.tables.cell_values import get_link_target, looks_like_address
from sitestack.datasets.tables.column_names import ADDRESS_COLUMN_NAMES, ID_COLUMN_NAMES, TEXT_COLUMN_NAMES
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.string_table import StringTable
from sitestack.web.text_rows import TextRowAddressGenerator
from sitestack.web.urls import parse_address

_MAX_SAMPLE_CELLS = 200


def find_address_column(
    table: StringTable, column_name: str | None, parameter_name: str = "columns.site"
) -> str | None:
    """Return the name of the column of web addresses, or None if there is none.

    Args:
        table: The table to search.
        column_name: The column that the user specified. None selects a column with a default name that
            contains addresses, or else the only column that consists mostly of addresses.
        parameter_name: The API parameter that sets `column_name`, for error messages.

    Raises:
        InputError: `column_name` is absent, several columns qualify, or `table` has no header.
    """
    if column_name:
        return table.require_column(column_name)
    default_columns = list(filter(None, map(table.find_column, ADDRESS_COLUMN_NAMES)))
    shares = [
        _measure_address_share(repair_addresses(_sample_cells(table, name))) for name in default_columns
    ]
    # A register may have addresses for few of its units, so any positive share is accepted second.
    for min_share in (0.5, 0):
        for column, share in zip(default_columns, shares, strict=True):
            if share > min_share:
                return table.require_column(column)
    candidates = [name for name in table.columns if _measure_address_share(_sample_cells(table, name)) > 0.5]
    if not candidates:
        return table.find_column(*ADDRESS_COLUMN_NAMES)
    if len(candidates) > 1:
        raise InputError(
            f"{table.name} has web addresses in {format_truncated_list(candidates)}. "
            f"Choose with `{parameter_name}`."
        )
    if looks_like_address(candidates[0]):
        raise InputError(
            f"{table.name} has no header: its first row contains {candidates[0]}. Add a header row."
        )
    return candidates[0]


def find_optional_column(table: StringTable, column_name: str | None) -> str | None:
    """Return the column of `table` that matches `column_name`, or None if it is unspecified or absent.

    One `Columns` object applies to both the labels and the units, so either may lack a column that it names.
    """
    return table.find_column(column_name) if column_name else None


def generate_text_row_addresses(table: StringTable) -> list[str] | None:
    """Return the synthetic address that ingest gives each row of `table`, or None without a text column."""
    text_column = table.find_column(*TEXT_COLUMN_NAMES)
    if text_column is None:
        return None
    generator = TextRowAddressGenerator()
    return [generator.generate_address(text) if text else "" for text in table.columns[text_column]]


def find_id_column(table: StringTable, column_name: str | None) -> str | None:
    """Return the column `column_name`, which must exist, or else any column with a default id name."""
    return table.require_column(column_name) if column_name else table.find_column(*ID_COLUMN_NAMES)


def normalize_id(raw_id: str) -> str:
    """Remove a zero fraction from `raw_id`: pandas writes 17 as 17.0 in a column with missing values."""
    integer_part, _, fraction = raw_id.partition(".")
    return integer_part if fraction in ("0", "00") and integer_part.isdecimal() else raw_id


def _sample_cells(table: StringTable, column_name: str) -> list[str]:
    """Return distinct non-empty cells, so that a frequent placeholder counts once. Links become targets."""
    cells: dict[str, None] = {}
    for cell in filter(None, table.columns[column_name]):
        cells[get_link_target(cell)] = None
        if len(cells) == _MAX_SAMPLE_CELLS:
            break
    return list(cells)


def _measure_address_share(cells: list[str]) -> float:
    filled_cells = list(filter(None, cells))
    address_count = sum(
        len(cell) < MAX_ADDRESS_LENGTH and parse_address(cell) is not None for cell in filled_cells
    )
    return address_count / max(len(filled_cells), 1)
