"""Parses the fetch times of a table of pages."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from dateutil import parser

_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?\d\d(\d\d)?\b")
_EPOCH = re.compile(r"(\d{10})(\d{3}|\d{6}|\d{9})?(\.\d+)?")
# A spreadsheet's serial day number, from 1982 to 2064.
_SERIAL_DATE = re.compile(r"[3-5]\d{4}([.,]\d+)?")
_COMPACT_DATE = re.compile(r"\d{8}(\d{4}|\d{6})?")


def _infer_day_first(text: str) -> bool | None:
    """Return whether a date such as 31/01/2025 starts with the day, or None if that is undetermined."""
    if (match := _NUMERIC_DATE.match(text)) is None:
        return None
    if int(match[3]) > 12:
        return False
    return True if int(match[1]) > 12 or match[2] == "." else None


def infer_column_day_first(cells: Iterable[str]) -> bool | None:
    """Return whether the dates in `cells` start with the day, or None unless they imply exactly one order."""
    orders = set(map(_infer_day_first, cells)) - {None}
    return orders.pop() if len(orders) == 1 else None


def is_ambiguous_date(text: str) -> bool:
    """Return whether `text` is a date such as 01/02/2025."""
    match = _NUMERIC_DATE.match(text)
    return match is not None and int(match[1]) != int(match[3]) and _infer_day_first(text) is None


def parse_fetch_time(text: str, day_first: bool | None = None) -> datetime | None:
    """Return the time in `text` in UTC, or None if it is unreadable, or ambiguous while `day_first` is None.

    A time without a zone is taken as UTC.
    """
    with suppress(ValueError, OverflowError):
        time = _parse_time(text, day_first)
        return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)
    return None


def _parse_time(text: str, day_first: bool | None) -> datetime:
    if epoch := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(int(epoch[1]), timezone.utc)
    if _SERIAL_DATE.fullmatch(text):
        return datetime(1899, 12, 30) + timedelta(days=float(text.replace(",", ".")))
    if not _COMPACT_DATE.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.replace("Z", "+00:00"))
    if len(text) > 100 or (day_first is None and is_ambiguous_date(text)):
        raise ValueError(text)
    starts_with_day = bool(_NUMERIC_DATE.match(text) and (_infer_day_first(text) or day_first))
    # dateutil takes missing parts from the default, so two defaults reveal an incomplete date.
    time = parser.parse(text, dayfirst=starts_with_day, default=datetime(4, 4, 4))
    if time != parser.parse(text, dayfirst=starts_with_day, default=datetime(8, 8, 8)):
        raise ValueError(text)
    return time
