"""The fields that read the stored column of the same name."""

import polars as pl

from sitestack.views.fields.base import FieldContext, PageField
from sitestack.web.text_rows import TEXT_ROW_SUFFIX

# The scheme and `www.` describe how a site is served or was crawled, not the company.
_URL_PREFIX_PATTERN = r"(?i-u)\bhttps?(?::|%3A)(?://|%2F%2F)(?:www\d*\.)?|\bwww\d*\."


class StoredField(PageField):
    """A stored text column, unchanged."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.stored_columns = (name,)

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Expr:
        return pl.col(self.name)


class ListField(StoredField):
    """A list extracted from HTML, which is stored with a newline after each item."""

    needs_html = True

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Expr:
        return pl.col(self.name).str.strip_suffix("\n")


class UrlListField(ListField):
    """A list whose items contain URLs, without their scheme and `www.`."""

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Expr:
        return _strip_url_prefixes(pl.col(self.name)).str.strip_suffix("\n")


class PageUrlField(StoredField):
    """The page's URL without its scheme and `www.`. It is null for a text row, whose URL is synthetic."""

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Expr:
        is_text_row = pl.col("site").str.ends_with(TEXT_ROW_SUFFIX)
        return pl.when(~is_text_row).then(_strip_url_prefixes(pl.col(self.name)))


def _strip_url_prefixes(texts: pl.Expr) -> pl.Expr:
    return texts.str.replace_all(_URL_PREFIX_PATTERN, "")
