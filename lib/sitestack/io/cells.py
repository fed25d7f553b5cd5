"""Converts typed cell values to text."""

import datetime
import re
from collections.abc import Iterable, Sequence

NumberedRows = list[tuple[int, list[str]]]

# Number formats that only add zeros and separators: 00.00, 00000, 00\.00, 00"-"0.
_DECIMAL_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_LITERAL = re.compile(r'\\(.)|"(.)"|([- ])')


class NumberText(str):
    """A fractional number from a typed format. Its point is known to be a decimal point."""


class LinkText(str):
    """The text of a cell that has a hyperlink to `target`."""

    target: str


def attach_link(text: str, target: str) -> LinkText:
    """Return a cell that links to `target` and displays `text`, or `target` if `text` is empty."""
    cell = LinkText(text or target)
    cell.target = target
    return cell


def format_cell(value: object) -> str:
    """Return `value` as text. Whole numbers lose their `.0`, and missing values are empty."""
    if isinstance(value, str):
        return value if isinstance(value, NumberText | LinkText) else value.strip()
    if value is None or value != value:  # NaN differs from itself.
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else NumberText(value)
    if isinstance(value, datetime.datetime) and not value.tzinfo and value.time() == datetime.time():
        return value.date().isoformat()
    return value.isoformat() if isinstance(value, datetime.date) else str(value).strip()


def apply_number_format(value: object, number_format: str | None) -> object:
    """Return `value` as displayed if `number_format` pads it with zeros, as for a code. Never round it."""
    if type(value) not in (int, float) or not number_format or not number_format.startswith("0"):
        return value
    assert isinstance(value, int | float)
    if match := _DECIMAL_FORMAT.fullmatch(number_format):
        formatted_value = f"{value:0{len(number_format)}.{len(match[2] or '')}f}"
        return NumberText(formatted_value) if float(formatted_value) == value else value
    is_template = not _LITERAL.sub("", number_format).strip("0") and number_format.endswith("0")
    digits = format_cell(value).zfill(number_format.count("0"))
    if not is_template or not digits.isdecimal() or len(digits) > number_format.count("0"):
        return value
    remaining_digits = iter(digits)
    template = _LITERAL.sub(r"\1\2\3", number_format)
    return "".join(next(remaining_digits) if character == "0" else character for character in template)


def enumerate_filled_rows(rows: Iterable[Sequence[object]]) -> NumberedRows:
    """Return the non-empty `rows` as text, each with its 1-based row number."""
    text_rows = (list(map(format_cell, row)) for row in rows)
    return [(row_number, row) for row_number, row in enumerate(text_rows, 1) if any(row)]
