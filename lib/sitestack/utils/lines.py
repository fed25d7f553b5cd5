"""Lists of strings stored as one string, with a line break after each item."""

from collections.abc import Iterable


def join_lines(items: Iterable[str]) -> str:
    """Return `items` as one string, with a line break after each."""
    return "\n".join([*items, ""])


def split_lines(lines: str | None) -> list[str]:
    """Return the items that `join_lines` stored in `lines`. None gives an empty list."""
    return lines.split("\n")[:-1] if lines else []
