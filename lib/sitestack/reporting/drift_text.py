"""Formats the result of `drift` as text."""

from collections.abc import Iterable

from sitestack.analysis.drift import Shift
from sitestack.reporting.text_table import format_table


def format_shifts(shifts: Iterable[Shift], max_distance: float) -> str:
    """Return a table of `shifts`, in which those that are drift at `max_distance` are marked DRIFT."""
    rows = []
    for shift in shifts:
        marker = "DRIFT" if shift.is_drift(max_distance) else ""
        rows.append([shift.measure, shift.distance, f"{shift.p_value:.2g}", marker, shift.largest_change])
    return format_table(["measure", "distance", "p", "", "largest change"], rows)
