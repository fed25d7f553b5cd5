"""The field `image_text`: the text that OCR recognized in a page's images and screenshot."""

import polars as pl

from sitestack.views.fields.base import FieldContext, PageField
from sitestack.views.images.page_images import aggregate_page_values, join_image_readings


class ImageTextField(PageField):
    """The distinct OCR texts of each page, truncated to `max_characters` separately from its other fields."""

    needs_html = True
    is_appended = True
    counts_as_site_text = True

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Series:
        view = context.view
        if not view.images.ocr:
            return pl.repeat("", len(pages), eager=True)
        images = join_image_readings(pages, context.image_readings, view.images.ocr)
        texts = aggregate_page_values(images.filter(pl.col("value") != ""), len(pages))
        return texts.str.head(view.max_characters)
