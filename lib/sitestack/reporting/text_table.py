"""Formats rows as an aligned text table."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sitestack.utils.control_characters import replace_control_characters

# Wide enough that no cell is wrapped.
_CONSOLE_WIDTH = 10_000


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return `rows` under `header` as aligned text, with one line for each row.

    The first column is left-aligned and the others are right-aligned. Floats have three decimals, and control
    characters are replaced.
    """
    table = Table(box=None, pad_edge=False)
    for index, column_name in enumerate(header):
        table.add_column(_format_cell(column_name), justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(_format_cell, row))
    buffer = io.StringIO()
    Console(file=buffer, width=_CONSOLE_WIDTH, color_system=None, force_jupyter=False).print(table)
    return buffer.getvalue().removesuffix("\n")


def _format_cell(value: object) -> Text:
    return Text(f"{value:.3f}" if isinstance(value, float) else replace_control_characters(str(value)))
