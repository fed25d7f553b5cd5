"""The interface of page fields, and the loading of registered implementations."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from sitestack.config import ViewConfig
from sitestack.config.fields import FIELDS
from sitestack.utils.imports import import_class


@dataclass(frozen=True)
class FieldContext:
    """The `view` being built, and `image_readings`, the batch's rows of the attachment `IMAGE_READINGS`."""

    view: ViewConfig
    image_readings: pl.DataFrame


class PageField(ABC):
    """One kind of text that a view can extract from each page.

    A new field usually subclasses `DerivedField`. Subclass this class if the text depends on the view.

    Attributes:
        name: The field's key in `FIELDS`.
        stored_columns: The columns of the `records` table that the field reads, besides `site` and `url`.
        needs_html: Whether the field is empty for pages that were ingested as plain text.
        is_appended: Whether the text is appended after the page is truncated to the view's `max_characters`,
            so that it survives on long pages. Spark NLP annotators do not read appended fields.
        counts_as_site_text: Whether the length of the text counts toward `sites.min_characters`, in addition
            to the stored title, description and text.
    """

    stored_columns: tuple[str, ...] = ()
    needs_html = False
    is_appended = False
    counts_as_site_text = False

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def text_column(self) -> str:
        """The name of the column for the field's text, distinct from every stored column."""
        return f"field:{self.name}"

    def add_shared_columns(self, pages: pl.DataFrame) -> pl.DataFrame:
        """Return `pages` with any columns that views share. Runs once per batch, before page selection."""
        return pages

    @abstractmethod
    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Expr | pl.Series:
        """Return a string, or null, for each of `pages`, the pages that `context.view` selected."""


class DerivedField(PageField):
    """A field that is computed from `stored_columns`, once per batch however many views read it."""

    @abstractmethod
    def compute_texts(self, pages: pl.DataFrame) -> pl.Expr | pl.Series:
        """Return a string, or null, for each row of `pages`."""

    def add_shared_columns(self, pages: pl.DataFrame) -> pl.DataFrame:
        return pages.with_columns(self.compute_texts(pages).alias(self.text_column))

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Expr:
        return pl.col(self.text_column)


def load_fields(views: Iterable[ViewConfig]) -> list[PageField]:
    """Return an instance of the registered class for each name in the `fields` of `views`, in order."""
    return [import_class(FIELDS[name].path)(name) for view in views for name in view.fields]
