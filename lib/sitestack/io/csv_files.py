"""Serializes tables as CSV that is safe to open in a spreadsheet."""

import io
import json
import re

import polars as pl
import pyarrow as pa

# Spreadsheets evaluate a cell that starts with one of these characters as a formula. A plain number is safe.
_FORMULA_PATTERN = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER_PATTERN = r"^[+-]?\d+([.,]\d+)?$"


def serialize_csv(table: pa.Table, header: bool = True) -> bytes:
    """Return `table` as UTF-8 CSV, with a row of column names if `header` is true.

    A cell that would be a formula is prefixed with an apostrophe. Lists and maps are written as JSON.
    """
    column_names = _escape_formulas(pl.Series(table.column_names)).to_list()
    frame = pl.DataFrame(
        {name: _convert_column(column) for name, column in zip(column_names, table.columns, strict=True)}
    )
    sink = io.BytesIO()
    frame.write_csv(sink, include_header=header, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return sink.getvalue()


def strip_formula_escape(cell: str) -> str:
    """Return `cell` without the apostrophe that `serialize_csv` puts before a formula."""
    return cell[1:] if cell.startswith("'") and re.search(_FORMULA_PATTERN, cell[1:]) else cell


def _convert_column(column: pa.ChunkedArray) -> pl.Series:
    if pa.types.is_nested(column.type):
        is_map = pa.types.is_map(column.type)
        return pl.Series([_format_json(value, is_map) for value in column.to_pylist()], dtype=pl.String)
    cells = pl.Series(column)
    return _escape_formulas(cells) if cells.dtype == pl.String else cells


def _format_json(value: list | dict | None, is_map: bool) -> str | None:
    if value is None:
        return None
    return json.dumps(dict(value) if is_map else value, ensure_ascii=False, default=str)


def _escape_formulas(texts: pl.Series) -> pl.Series:
    """Prefix each formula with an apostrophe. Empty strings become null, which Polars writes unquoted."""
    text = pl.first()
    is_formula = text.str.contains(_FORMULA_PATTERN) & ~text.str.contains(_NUMBER_PATTERN)
    escaped_text = pl.when(is_formula).then("'" + text).when(text != "").then(text)
    return texts.to_frame().select(escaped_text).to_series()
