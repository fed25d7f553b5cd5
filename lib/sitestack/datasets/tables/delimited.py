"""Splits CSV and other delimited text into rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from sitestack.datasets.tables.header import MAX_TITLE_ROWS, SAMPLE_ROWS, count_known_column_names
from sitestack.errors import InputError
from sitestack.io.cells import NumberedRows, enumerate_filled_rows

_SEPARATORS = "\t;,|"
# The ASCII unit separator does not occur in user text, so splitting on it yields a single column.
_NO_SEPARATOR = "\x1f"
_BINARY_SAMPLE_LENGTH = 4096


def _split_rows(text: str, separator: str, **dialect: Any) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, **dialect)


class _SeparatorScore(NamedTuple):
    """How well a separator fits a sample of rows. Scores are compared field by field."""

    known_name_count: int  # default column names in the best header candidate; 0 if fewer than two
    split_share: float  # share of rows with more than one cell
    modal_width_share: float  # share of rows with the most frequent cell count above one


def _score_separator(rows: list[list[str]]) -> _SeparatorScore:
    known_name_count = max(map(count_known_column_names, rows[:MAX_TITLE_ROWS]))
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    return _SeparatorScore(
        known_name_count=known_name_count if known_name_count > 1 else 0,
        split_share=width_counts.total() / len(rows),
        modal_width_share=max(width_counts.values(), default=0) / len(rows),
    )


def _sample_rows(text: str, separator: str) -> list[list[str]]:
    filled_rows = filter(any, _split_rows(text, separator))
    return list(islice(filled_rows, SAMPLE_ROWS)) or [[""]]


def _infer_separator(text: str) -> str:
    samples = {separator: _sample_rows(text, separator) for separator in _SEPARATORS}
    scores = {separator: _score_separator(rows) for separator, rows in samples.items()}
    separator = max(scores, key=scores.__getitem__)
    first_row, score = samples[separator][0], scores[separator]
    # In a single column of addresses or texts, commas are part of the cells.
    is_single_column = (
        len(first_row) == 1
        and not score.known_name_count
        and (count_known_column_names(first_row) > 0 or score.split_share < 1 / 3)
    )
    return _NO_SEPARATOR if is_single_column else separator


def _count_rows_strictly(text: str, separator: str) -> tuple[int, str]:
    """Return the number of rows before the first quoting error, and that error's message or ""."""
    row_count = 0
    try:
        for _ in _split_rows(text, separator, strict=True):
            row_count += 1
    except csv.Error as error:
        return row_count, str(error)
    return row_count, ""


def _is_unquoted_tsv(text: str, row_count: int, has_parse_error: bool) -> bool:
    """Return whether every line has the same number of tabs, but CSV quoting fails or joins lines.

    Many programs write TSV without quoting, so quotation marks in such a file are literal text.
    """
    lines = list(io.StringIO(text, newline=None))
    tab_counts = {line.count("\t") for line in lines if line != "\n"}
    return (has_parse_error or row_count != len(lines)) and len(tab_counts) == 1


def read_delimited_rows(name: str, text: str) -> NumberedRows:
    """Return the non-empty rows of `text`, the content of the file `name`, with their row numbers."""
    if "\0" in text[:_BINARY_SAMPLE_LENGTH]:
        raise InputError(f"{name} is not a table that sitestack reads. Save it as CSV (UTF-8) or Excel.")
    csv.field_size_limit(2**31 - 1)
    # Remove a Markdown code fence. Its line break stays, so that row numbers do not shift.
    if text.startswith("```"):
        text = re.sub(r"\A```\w*|```\s*\Z", "", text)
    # Excel declares the separator in a first line such as `sep=;`.
    if declaration := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        separator = declaration[1]
        text = text[declaration.end() :]
    else:
        separator = _infer_separator(text)
    row_count, parse_error = _count_rows_strictly(text, separator)
    if separator == "\t" and _is_unquoted_tsv(text, row_count, bool(parse_error)):
        return enumerate_filled_rows(_split_rows(text, separator, quoting=csv.QUOTE_NONE))
    if "end of data" in parse_error:
        raise InputError(f"Row {row_count + 1} of {name} opens a quotation mark that is never closed.")
    return enumerate_filled_rows(_split_rows(text, separator))
