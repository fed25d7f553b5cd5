"""Formats the result of `estimate` as text."""

from collections.abc import Mapping, Sequence
from typing import Any

from sitestack.reporting.text_table import format_table

MAX_DISPLAYED_ROWS = 100


def format_estimates(estimates: Sequence[Mapping[str, Any]], group_column: str | None) -> str:
    """Return a table of the first `MAX_DISPLAYED_ROWS` estimates, followed by notes.

    Args:
        estimates: All rows of the output of `estimate`, in order. Of two classes, only the positive one
            is listed.
        group_column: The name of the column that defines the groups, or None.
    """
    classes = [row["class"] for row in estimates if row["group"] is None]
    if len(classes) == 2:
        estimates = [row for row in estimates if row["class"] == classes[1]]
    is_random_sample = estimates[0]["sampled"] is not None
    header = [group_column or "", "class", "units", "estimate (95% interval)"]
    if is_random_sample:
        header += ["sampled", "survey alone"]
    header.append("counting labels")
    lines = [
        format_table(header, [_format_row(row, is_random_sample) for row in estimates[:MAX_DISPLAYED_ROWS]])
    ]
    if len(estimates) > MAX_DISPLAYED_ROWS:
        lines.append(f"`out` also receives the other {len(estimates) - MAX_DISPLAYED_ROWS:,} rows.")
    if any(row["share"] is None for row in estimates):
        requirement = "two sampled units" if is_random_sample else "a prediction"
        lines.append(f"A group needs {requirement} for an estimate.")
    lines.append("Counting predicted labels is biased, and is shown only for comparison.")
    return "\n".join(lines)


def _format_row(row: Mapping[str, Any], is_random_sample: bool) -> list[str]:
    cells = [row["group"] or "(all)", row["class"], f"{row['units']:,}", _format_interval(row)]
    if is_random_sample:
        cells += [f"{row['sampled']:,}", _format_interval(row, "survey_")]
    cells.append("-" if row["counted_share"] is None else f"{row['counted_share']:.1%}")
    return cells


def _format_interval(row: Mapping[str, Any], prefix: str = "") -> str:
    if row[f"{prefix}share"] is None:
        return "-"
    return f"{row[f'{prefix}share']:.1%} ({row[f'{prefix}low']:.1%} to {row[f'{prefix}high']:.1%})"
