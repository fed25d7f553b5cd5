"""What views require of a crawl: stored columns, text length and HTML."""

from collections.abc import Collection

from sitestack.config import ViewConfig
from sitestack.views.fields.base import load_fields
from sitestack.views.home_page import PROSE_COLUMNS
from sitestack.views.images.page_images import IMAGE_SOURCE_COLUMNS, uses_images
from sitestack.views.page_selection import MAX_BM25_CHARACTERS


def list_required_columns(views: Collection[ViewConfig]) -> list[str]:
    """Return the sorted names of the stored page columns that building `views` reads."""
    column_names = {*PROSE_COLUMNS, "language", "role", "leads_to"}
    for field in load_fields(views):
        column_names.update(field.stored_columns)
    if any(map(uses_images, views)):
        column_names.update(IMAGE_SOURCE_COLUMNS)
    return sorted(column_names)


def compute_required_characters(views: Collection[ViewConfig], min_characters: int) -> int:
    """Return the length to which page text can be truncated for `views` and the `min_characters` check."""
    return max(MAX_BM25_CHARACTERS, min_characters, *(view.max_characters for view in views))


def needs_html(view: ViewConfig) -> bool:
    """Return whether `view` has no source of text in a crawl that was ingested as plain text."""
    return not view.columns and all(field.needs_html for field in load_fields([view]))
