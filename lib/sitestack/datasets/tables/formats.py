"""Chooses the reader for a file, and the sheet of a workbook."""

import io
import json
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from sitestack.datasets.tables.cell_values import get_link_target, looks_like_address
from sitestack.datasets.tables.delimited import read_delimited_rows
from sitestack.datasets.tables.header import (
    SAMPLE_ROWS,
    build_table,
    count_filled_cells,
    count_known_column_names,
)
from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion, format_truncated_list
from sitestack.io.cells import NumberedRows, NumberText, format_cell
from sitestack.io.string_table import StringTable, normalize_column_name
from sitestack.io.text_files import decode_text
from sitestack.io.workbooks import OLE_MAGIC, ZIP_MAGIC, read_workbook

_PARQUET_MAGIC = b"PAR1"
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_READSTAT_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    *_JSON_LINES_SUFFIXES,
    *_READSTAT_READERS,
)


@dataclass(frozen=True)
class TableOptions:
    """Options for reading a table file that cannot be inferred from its content.

    Attributes:
        encoding: Encoding of a file that is not valid UTF-8.
        sheet: Title of the workbook sheet to read. None selects the only sheet that contains a table.
        is_sheet_required: Whether a workbook without `sheet` is an error. If False, such a workbook is read
            as if `sheet` were None.
        sheet_parameter: The API parameter that sets `sheet`, for error messages.
        encoding_parameter: The API parameter that sets `encoding`, for error messages.
    """

    encoding: str | None = None
    sheet: str | None = None
    is_sheet_required: bool = False
    sheet_parameter: str = "columns.sheet"
    encoding_parameter: str = "columns.encoding"


DEFAULT_TABLE_OPTIONS = TableOptions()


def get_suffix(name: str) -> str:
    """Return the lower-case suffix of the path or URL `name`, ignoring a URL's query string."""
    path = name.partition("?")[0] if "://" in name else name
    return "." + path.rpartition(".")[2].lower()


def parse_table(name: str, data: bytes, options: TableOptions = DEFAULT_TABLE_OPTIONS) -> StringTable:
    """Read `data`, the content of the CSV, workbook, Parquet, JSON Lines, SPSS, Stata or SAS file `name`."""
    suffix = get_suffix(name)
    if data.startswith((_PARQUET_MAGIC, ZIP_MAGIC, OLE_MAGIC)) or suffix in _READSTAT_READERS:
        try:
            return _parse_binary_file(name, data, options)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            # The third-party readers raise many exception types for a corrupt file.
            raise InputError(f"{name} can't be read as a table: {error}") from None
    if suffix in _JSON_LINES_SUFFIXES:
        return _parse_json_lines(name, decode_text(data, name, remedy="JSON must be UTF-8."))
    rows = read_delimited_rows(name, _decode_table(name, data, options))
    return build_table(name, rows, is_delimited=True)


def convert_arrow_table(name: str, table: pa.Table) -> StringTable:
    """Return the Arrow `table` as a `StringTable` called `name`, with rows numbered from 1."""
    columns = {column: list(map(format_cell, table[column].to_pylist())) for column in table.column_names}
    return StringTable(name, columns, list(range(1, table.num_rows + 1)))


def _decode_table(name: str, data: bytes, options: TableOptions) -> str:
    remedy = (
        f"Save it as CSV UTF-8, or specify its encoding: `{options.encoding_parameter}='windows-1252'` for "
        "Western Europe, windows-1250 for Central Europe, windows-1251 for Cyrillic."
    )
    try:
        return decode_text(data, name, remedy=remedy)
    except InputError:
        # `options.encoding` applies to all files of a command, so it is only a fallback for invalid UTF-8.
        if options.encoding is None:
            raise
        return decode_text(data, name, options.encoding, remedy)


def _parse_binary_file(name: str, data: bytes, options: TableOptions) -> StringTable:
    if data.startswith(_PARQUET_MAGIC):
        return convert_arrow_table(name, pq.read_table(pa.BufferReader(data)))
    if get_suffix(name) in _READSTAT_READERS:
        return _parse_statistical_file(name, data, options)
    return build_table(name, _select_sheet(name, read_workbook(name, data), options), is_delimited=False)


def _parse_json_lines(name: str, text: str) -> StringTable:
    rows = {}
    for line_number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                # A code such as 1.10 must not become 1.1.
                rows[line_number] = dict(json.loads(line, parse_float=NumberText))
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"Line {line_number} of {name} is not a JSON object.") from None
    keys = dict.fromkeys(key for row in rows.values() for key in row)
    columns = {key: [_replace_surrogates(format_cell(row.get(key))) for row in rows.values()] for key in keys}
    return StringTable(name, columns, list(rows))


def _replace_surrogates(cell: str) -> str:
    """Replace unpaired surrogates, which JSON can escape but Arrow cannot store."""
    return cell if cell.isascii() else cell.encode(errors="replace").decode()


def _parse_statistical_file(name: str, data: bytes, options: TableOptions) -> StringTable:
    """Read an SPSS, Stata or SAS file, applying its value labels and user-defined missing values."""
    import pyreadstat

    read_file = getattr(pyreadstat, _READSTAT_READERS[get_suffix(name)])
    try:
        values, metadata = read_file(io.BytesIO(data), output_format="dict")
    except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
        if options.encoding is None:
            raise ValueError(
                f"{error}. If its text is in another encoding, specify `{options.encoding_parameter}`"
            ) from None
        values, metadata = read_file(io.BytesIO(data), output_format="dict", encoding=options.encoding)
    columns = {}
    for column, cells in values.items():
        value_labels = metadata.variable_value_labels.get(column, {})
        if len(set(value_labels.values())) < len(value_labels):
            # Codes that share a label would be merged, so this column keeps its codes.
            value_labels = {}
        columns[column] = [format_cell(value_labels.get(cell, cell)) for cell in cells]
    row_count = len(next(iter(columns.values()), []))
    return StringTable(name, columns, list(range(1, row_count + 1)))


def _select_sheet(name: str, sheets: dict[str, NumberedRows], options: TableOptions) -> NumberedRows:
    """Return `options.sheet`, or else the only sheet with addresses, default column names, or data."""
    if options.sheet is not None:
        if options.sheet in sheets:
            return sheets[options.sheet]
        for title, rows in sheets.items():
            if normalize_column_name(title) == normalize_column_name(options.sheet):
                return rows
        if options.is_sheet_required:
            raise InputError(
                f"{name} has no sheet '{options.sheet}'. {format_suggestion(options.sheet, sheets)}"
            )
    for is_candidate in (_has_address_rows, _has_known_header, _has_several_columns, bool):
        titles = [title for title, rows in sheets.items() if is_candidate(rows[:SAMPLE_ROWS])]
        if len(titles) > 1:
            raise InputError(
                f"{name} has tables on several sheets ({format_truncated_list(titles)}). "
                f"Choose with `{options.sheet_parameter}`."
            )
        if titles:
            return sheets[titles[0]]
    return []


def _has_address_rows(rows: NumberedRows) -> bool:
    """Return whether at least two rows contain an address. A codebook or cover sheet may quote one."""
    address_row_count = sum(any(looks_like_address(get_link_target(cell)) for cell in row) for _, row in rows)
    return address_row_count > 1


def _has_known_header(rows: NumberedRows) -> bool:
    return any(count_known_column_names(row) > 1 for _, row in rows[:-1])


def _has_several_columns(rows: NumberedRows) -> bool:
    return len(rows) > 1 and any(count_filled_cells(row) > 1 for _, row in rows)
