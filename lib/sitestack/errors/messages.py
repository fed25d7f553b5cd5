"""Formats lists and suggestions for error messages."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_ITEM_LENGTH = 120
_MAX_CHOICE_COUNT = 30


def format_truncated_list(items: Iterable[object], limit: int = 8) -> str:
    """Return the first `limit` of `items`, separated by commas, and the count of the others."""
    texts = [str(item)[:_MAX_ITEM_LENGTH] for item in items]
    suffix = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + suffix


def format_suggestion(invalid_name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names` to `invalid_name`, or else lists them."""
    choices = list(valid_names)
    if matches := get_close_matches(invalid_name.lower(), choices, n=1):
        return f"Did you mean '{matches[0]}'?"
    return f"Choose from: {format_truncated_list(choices, _MAX_CHOICE_COUNT)}."
