"""Produces readings: the values that readers extract from images, as stored in the `images` table.

A reader is `HASH_READER`, or Tesseract's language codes joined by `+`.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import polars as pl
import pyarrow as pa

from sitestack.config import ViewConfig
from sitestack.config.views import HASH_READER
from sitestack.errors import UnreadableFileError
from sitestack.ingest.images import MAX_IMAGE_BYTES, extract_image_bytes, hash_image
from sitestack.io.input_files import open_input
from sitestack.views.images.decoding import READ_TIMEOUT_SECONDS, check_ocr, read_image
from sitestack.views.images.isolation import run_isolated
from sitestack.views.images.page_images import explode_page_images
from sitestack.views.page_selection import clean_pages, select_view_pages
from sitestack.web.captures import Capture, RecordSkippedError
from sitestack.web.warc.archives import read_archive

IMAGE_REQUESTS_SCHEMA = pa.schema([("site", pa.string()), ("source", pa.string()), ("reader", pa.string())])
IMAGE_BYTES_SCHEMA = pa.schema([("digest", pa.int64()), ("data", pa.binary())])
# `outcome` is "read", or the reason that `value` is null.
READINGS_SCHEMA = pa.schema(
    [("digest", pa.int64()), ("reader", pa.string()), ("outcome", pa.string()), ("value", pa.string())]
)


def iter_image_requests(pages: pl.DataFrame, views: Collection[ViewConfig]) -> Iterator[pl.DataFrame]:
    """Yield the readings that `views` need for `pages`, as frames of `site`, `source` and `reader`."""
    image_views = [view for view in views if view.images.readers]
    if not image_views:
        return
    pages = clean_pages(pages, image_views, with_images=True)
    for view, view_pages in select_view_pages(pages, image_views).items():
        sources = explode_page_images(view_pages).select("site", "source").unique()
        for reader in view.images.readers:
            yield sources.with_columns(reader=pl.lit(reader))


def load_image_bytes(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield rows of `IMAGE_BYTES_SCHEMA` for `batches`, whose rows have an archive `file` and its `digests`.

    An image that is no longer in its file yields no row.
    """
    for batch in batches:
        for row in batch.to_pylist():
            yield from _load_archive_images(row["file"], row["digests"])


def _load_archive_images(path: str, digests: Iterable[int]) -> Iterator[pa.RecordBatch]:
    pending_digests = set(digests)
    with suppress(UnreadableFileError), open_input(path) as file:
        for record in read_archive(file, 2 * MAX_IMAGE_BYTES):
            data = extract_image_bytes(record) if isinstance(record, Capture) else None
            if data and (digest := hash_image(data)) in pending_digests:
                pending_digests.remove(digest)
                yield pa.record_batch([[digest], [data]], schema=IMAGE_BYTES_SCHEMA)
            if not pending_digests:
                break


def compute_readings(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Yield a row of `READINGS_SCHEMA` for each row of `batches`, which has `digest`, `reader` and `data`."""
    for batch in batches:
        readers = batch["reader"].to_pylist()
        # An executor without Tesseract must fail the task, and not store the images as unreadable.
        for languages in set(readers) - {HASH_READER}:
            check_ocr(languages)
        rows = []
        for digest, reader, data in zip(batch["digest"].to_pylist(), readers, batch["data"], strict=True):
            row = {"digest": digest, "reader": reader, "outcome": "read"}
            try:
                row["value"] = run_isolated(READ_TIMEOUT_SECONDS, read_image, data.as_py(), reader)
            except RecordSkippedError as error:
                row["outcome"] = str(error)
            rows.append(row)
        yield pa.RecordBatch.from_pylist(rows, READINGS_SCHEMA)


def group_files(image_counts: dict[str, int], group_size: int) -> list[list[str]]:
    """Split the files in `image_counts` into consecutive groups, each ending once it has `group_size`."""
    groups: list[list[str]] = []
    remaining_count = 0
    for path, image_count in image_counts.items():
        if remaining_count <= 0:
            groups.append([])
            remaining_count = group_size
        groups[-1].append(path)
        remaining_count -= image_count
    return groups
