"""Regroups a stream of pages, sorted by site, into batches of whole sites."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, TypeVar

import polars as pl
import pyarrow as pa

from sitestack.config import ViewConfig

Consumer = TypeVar("Consumer")

_TARGET_BATCH_BYTES = 1 << 23
# Once a site's pages hold this much text, the rest are dropped, even below `max_pages`.
MAX_SITE_BYTES = 1 << 26


class LimitedView(NamedTuple):
    """A `view`, with its config's `sites.max_pages`: the number of a site's pages that it selects from."""

    max_pages: int
    view: ViewConfig


def iter_site_batches(batches: Iterable[pa.RecordBatch], max_pages: int) -> Iterator[pl.DataFrame]:
    """Yield the pages in `batches` as frames of whole sites, each truncated to its first `max_pages` pages.

    Three columns summarize all pages of a site, including those dropped: `n_pages` (their count) and
    `content` (the XOR of their hashes) in the site's first row, and `last_seen` (the latest `fetched_at`) in
    every row.
    """
    # The last site of a batch may continue in the next one.
    last_site_pages = None
    for batch in batches:
        if not batch.num_rows:
            continue
        pages = pl.DataFrame(batch).with_columns(n_pages=pl.lit(1, pl.Int64), last_seen=pl.col("fetched_at"))
        if last_site_pages is not None:
            pages = pl.concat([last_site_pages, pages])
        pages = _truncate_sites(pages, max_pages)
        is_last_site = pages["site"] == pages["site"][-1]
        last_site_pages = pages.filter(is_last_site)
        yield from _split_by_text_size(pages.filter(~is_last_site))
    if last_site_pages is not None:
        yield last_site_pages


def iter_limited_site_batches(
    batches: Iterable[pa.RecordBatch], consumers: Collection[tuple[int, Consumer]]
) -> Iterator[tuple[pl.DataFrame, list[Consumer]]]:
    """Yield each batch of whole sites once for each distinct `max_pages`, truncated to that page count.

    Args:
        batches: Pages, sorted by site.
        consumers: Pairs of `max_pages` and a consumer of pages, such as a view or a model.

    Yields:
        The pages, and the consumers with that `max_pages`.
    """
    limits = {max_pages for max_pages, _ in consumers}
    for pages in iter_site_batches(batches, max(limits)):
        for limit in limits:
            limited_pages = pages
            if len(limits) > 1:
                limited_pages = pages.filter(pl.int_range(pl.len()).over("site") < limit)
            yield limited_pages, [consumer for max_pages, consumer in consumers if max_pages == limit]


def _truncate_sites(pages: pl.DataFrame, max_pages: int) -> pl.DataFrame:
    # `n_pages` and `content` are 0 outside a site's first row, so they can be aggregated again with the
    # site's pages from the next batch.
    page_index = pl.int_range(pl.len()).over("site")
    text_bytes = pl.col("text").str.len_bytes().cast(pl.Int64)
    preceding_bytes = (text_bytes.cum_sum() - text_bytes).over("site")
    return pages.with_columns(
        n_pages=pl.when(page_index == 0).then(pl.col("n_pages").sum().over("site")).otherwise(0),
        last_seen=pl.col("last_seen").max().over("site"),
        content=pl.when(page_index == 0).then(pl.col("content").bitwise_xor().over("site")).otherwise(0),
    ).filter((page_index < max_pages) & (preceding_bytes < MAX_SITE_BYTES))


def _split_by_text_size(pages: pl.DataFrame) -> list[pl.DataFrame]:
    """Split `pages` at site boundaries into frames with about `_TARGET_BATCH_BYTES` of text."""
    if pages.is_empty():
        return []
    offsets = pages.select("site", end_offset=pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum())
    batch_index = offsets.select(pl.col("end_offset").first().over("site") // _TARGET_BATCH_BYTES).to_series()
    return pages.with_columns(batch_index=batch_index).partition_by("batch_index", include_key=False)
