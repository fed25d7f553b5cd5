"""Builds pages and images for tests, without Spark."""

import io
from datetime import datetime, timezone

import polars as pl
import pyarrow as pa
from PIL import Image, ImageDraw, ImageFont

from sitestack.views.site_batches import iter_site_batches
from sitestack.web.html.extraction import extract_html_page

FETCH_TIME = datetime(2026, 3, 1, tzinfo=timezone.utc)


def build_page_rows(pages_by_site):
    """Return the rows that `read_pages` would give for `pages_by_site`, a dict {site: {url: html}}."""
    rows = []
    for site, html_by_url in pages_by_site.items():
        for url in sorted(html_by_url, key=lambda url: (url.rstrip("/").count("/"), url)):
            page = extract_html_page(html_by_url[url].encode(), url)
            rows.append({"site": site, "url": url, "fetched_at": FETCH_TIME, "content": 0, **page})
    # These columns may be null in every row, which leaves no type to infer.
    column_types = {"language": pl.String, "role": pl.String, "leads_to": pl.List(pl.String)}
    return pl.DataFrame(rows, schema_overrides=column_types, infer_schema_length=None)


def build_site_pages(pages_by_site):
    """Return `pages_by_site`, a dict {site: {url: html}}, as one input batch for `build_views`."""
    batches = build_page_rows(pages_by_site).to_arrow().to_batches()
    return pl.concat(iter_site_batches(batches, max_pages=1000))


def attach_rows(pages, attachment, site, rows):
    """Return `pages` with the tuples `rows` as the `attachment` of `site`, in its first row as Spark does."""
    structs = [dict(zip(attachment.row_schema.names, row, strict=True)) for row in rows]
    values = [None] * len(pages)
    values[pages["site"].index_of(site)] = structs
    return pages.with_columns(pl.Series(attachment.column_name, pa.array(values, attachment.data_type)))


def render_text_image(text, size=28, margin=12, color="black", background="white", format="PNG"):
    """Return the bytes of an image of `text` at font `size`. A `background` of None is transparent."""
    font = ImageFont.load_default(size)
    _, _, width, height = font.getbbox(text)
    mode = "RGBA" if background is None else "RGB"
    image = Image.new(mode, (width + 2 * margin, height + 2 * margin), background)
    ImageDraw.Draw(image).text((margin, margin), text, color, font)
    file = io.BytesIO()
    image.save(file, format)
    return file.getvalue()
