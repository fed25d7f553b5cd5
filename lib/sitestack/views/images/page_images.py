"""Lists the images of each page, and joins the stored readings to them."""

import polars as pl

from sitestack.config import ViewConfig
from sitestack.ingest.images import SCREENSHOT_PREFIX
from sitestack.utils.lines import split_lines
from sitestack.web.urls import resolve_urls

# The stored columns from which `add_page_images` derives PAGE_IMAGES_COLUMN.
IMAGE_SOURCE_COLUMNS = ("base_url", "image_urls", "image_alts")
# For each page, the absolute URL (`source`) and `alt` text of its screenshot and of its first images.
PAGE_IMAGES_COLUMN = "page_images"
_PAGE_IMAGES_TYPE = pl.List(pl.Struct({"source": pl.String, "alt": pl.String}))
MAX_PAGE_IMAGES = 100


def uses_images(view: ViewConfig) -> bool:
    """Return whether `view` detects logos or runs OCR."""
    return bool(view.images.logos or view.images.ocr)


def add_page_images(pages: pl.DataFrame) -> pl.DataFrame:
    """Return `pages` with the column `PAGE_IMAGES_COLUMN`."""
    images = [_list_images(*row) for row in pages.select("url", *IMAGE_SOURCE_COLUMNS).rows()]
    return pages.with_columns(pl.Series(PAGE_IMAGES_COLUMN, images, _PAGE_IMAGES_TYPE))


def _list_images(
    url: str, base_url: str | None, image_urls: str | None, image_alts: str | None
) -> list[dict[str, str]]:
    images = [{"source": SCREENSHOT_PREFIX + url, "alt": ""}]
    distinct_images = dict.fromkeys(zip(split_lines(image_urls), split_lines(image_alts), strict=True))
    for image_url, alt in list(distinct_images)[:MAX_PAGE_IMAGES]:
        source = next(iter(resolve_urls(base_url or url, [image_url])), "")
        images.append({"source": source, "alt": alt})
    return images


def merge_duplicate_page_images(pages: pl.DataFrame) -> pl.DataFrame:
    """Return `pages` where each page has the images of all pages of its site with the same `digest`.

    De-duplication keeps only the first of those pages, and would otherwise lose the images of the others.
    """
    distinct_images = pl.col(PAGE_IMAGES_COLUMN).explode(empty_as_null=False).unique(maintain_order=True)
    # The screenshot does not count toward MAX_PAGE_IMAGES.
    merged_images = pages.group_by("site", "digest").agg(distinct_images.head(MAX_PAGE_IMAGES + 1))
    return pages.drop(PAGE_IMAGES_COLUMN).join(merged_images, ["site", "digest"], maintain_order="left")


def explode_page_images(pages: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each image of `pages`, with `page_index`, `site`, `source` and `alt`."""
    return (
        pages.select("site", PAGE_IMAGES_COLUMN)
        .with_row_index("page_index")
        .explode(PAGE_IMAGES_COLUMN, empty_as_null=False)
        .unnest(PAGE_IMAGES_COLUMN)
    )


def join_image_readings(pages: pl.DataFrame, readings: pl.DataFrame, reader: str) -> pl.DataFrame:
    """Return the exploded images of `pages`, with the `value` that `readings` has for `reader`, or null."""
    values = readings.filter(pl.col("reader") == reader).unique("source")
    return explode_page_images(pages).join(values, "source", "left", maintain_order="left")


def aggregate_page_values(rows: pl.DataFrame, page_count: int) -> pl.Series:
    """Return `page_count` texts: for each `page_index` in `rows`, its distinct `value`s, one per line."""
    texts = rows.group_by("page_index").agg(pl.col("value").unique(maintain_order=True).str.join("\n"))
    return pl.repeat("", page_count, eager=True).scatter(texts["page_index"], texts["value"])
