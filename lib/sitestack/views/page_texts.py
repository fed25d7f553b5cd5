"""Concatenates the fields of a view into one text for each page."""

from collections.abc import Iterable

import polars as pl

from sitestack.config import ViewConfig
from sitestack.text.lemmas import normalize_texts
from sitestack.views.attachments import get_unit_text_attachment
from sitestack.views.fields.base import FieldContext, PageField, load_fields


def add_shared_columns(pages: pl.DataFrame, fields: Iterable[PageField]) -> pl.DataFrame:
    """Return `pages` with the columns that views share, computed once for each distinct field in `fields`."""
    for field in {field.name: field for field in fields}.values():
        pages = field.add_shared_columns(pages)
    return pages


def add_field_texts(pages: pl.DataFrame, fields: Iterable[PageField], context: FieldContext) -> pl.DataFrame:
    """Return one view's `pages` with the text of each of `fields` in that field's `text_column`."""
    return pages.with_columns(**{field.text_column: field.extract_texts(pages, context) for field in fields})


def build_body_text(view: ViewConfig) -> pl.Expr:
    """Return an expression for each page's body: its text in `view`, without the appended fields.

    The unit texts come first, on each site's first page only. The body is truncated to `view.max_characters`.
    The expression applies to the result of `add_field_texts`.
    """
    is_first_page = pl.col("site").is_first_distinct()
    parts: list[pl.Expr] = [
        pl.when(is_first_page).then(pl.col(get_unit_text_attachment(unit_column).column_name))
        for unit_column in view.columns
    ]
    parts += [pl.col(field.text_column) for field in load_fields([view]) if not field.is_appended]
    body = pl.concat_str(parts or [pl.lit("")], separator="\n", ignore_nulls=True)
    return body.str.head(view.max_characters)


def build_page_texts(pages: pl.DataFrame, view: ViewConfig) -> pl.Series:
    """Return each page's final text: its body and appended fields, normalized as `view` specifies.

    `pages` comes from `add_field_texts`, with the body in `text`.
    """
    if not view.words:
        return pl.repeat("", len(pages), eager=True)
    appended_columns = [field.text_column for field in load_fields([view]) if field.is_appended]
    texts = pages["text"]
    if appended_columns:
        appended = [pl.when(pl.col(name) != "").then(pl.col(name)) for name in appended_columns]
        texts = pages.select(pl.concat_str("text", *appended, separator="\n", ignore_nulls=True)).to_series()
    if view.lemmas or view.dictionary or view.drop_stop_words:
        return normalize_texts(texts, pages["language"], view)
    return texts
