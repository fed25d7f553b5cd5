"""Drops the pages that no view reads, and selects each view's pages from the rest."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from sitestack.config import ViewConfig
from sitestack.text.bm25 import compute_bm25_scores
from sitestack.views.home_page import PROSE_COLUMNS, move_home_page_first
from sitestack.views.images.page_images import add_page_images, merge_duplicate_page_images
from sitestack.views.unit_texts import list_unit_columns, list_unit_text_attachments
from sitestack.web.html.page_types import NOTICE_PAGE_TYPES, PARKED, REFRESH

# BM25 reads this many characters of each page.
MAX_BM25_CHARACTERS = 100_000


class _PageSelection(NamedTuple):
    page_count: int
    query: tuple[str, ...]
    matching_only: bool

    @classmethod
    def from_view(cls, view: ViewConfig) -> "_PageSelection":
        return cls(view.pages, view.query, view.matching_only)


def clean_pages(pages: pl.DataFrame, views: Collection[ViewConfig], *, with_images: bool) -> pl.DataFrame:
    """Return each site's pages with the home page first, and without duplicates and redundant notices.

    Args:
        pages: A batch from `iter_site_batches`.
        views: The views to be built. Their unit texts are repeated in every row, like `n_pages` and
            `content`, because a site's first row may be moved or dropped.
        with_images: Whether to add the column `PAGE_IMAGES_COLUMN`.
    """
    if with_images:
        pages = add_page_images(pages)
    unit_texts = list_unit_text_attachments(list_unit_columns(views))
    pages = pages.with_columns(
        pl.col("n_pages", "content").first().over("site"),
        *(attachment.broadcast_value() for attachment in unit_texts),
    )
    pages = _filter_notices(move_home_page_first(pages))
    if with_images:
        pages = merge_duplicate_page_images(pages)
    # One page under several URLs would otherwise fill a view with copies.
    return pages.filter(pl.struct("site", "digest").is_first_distinct())


def _filter_notices(pages: pl.DataFrame) -> pl.DataFrame:
    """Drop error and parking pages, unless the home page is parked or the site has no content.

    A site that has notices and no content keeps only its notices, so that the first one gives its status.
    """
    is_notice = pl.col("role").is_in(NOTICE_PAGE_TYPES).fill_null(False)
    has_notices = is_notice.any().over("site")
    has_content = (~is_notice & pl.col("role").ne_missing(REFRESH)).any().over("site")
    is_parked = pl.col("role").first().over("site").eq_missing(PARKED)
    return pages.filter(pl.when(has_content | ~has_notices).then(~is_notice | is_parked).otherwise(is_notice))


def select_view_pages(pages: pl.DataFrame, views: Collection[ViewConfig]) -> dict[ViewConfig, pl.DataFrame]:
    """Return the rows of `pages` that each of `views` reads, in their order and with their `rank` (from 1).

    `pages` comes from `clean_pages`. Every site keeps at least one page.
    """
    # A page too short for language detection gets the first language detected on its site.
    site_language = pl.col("language").drop_nulls().first().over("site")
    pages = pages.with_columns(pl.coalesce("language", site_language))
    selections = {view: _PageSelection.from_view(view) for view in views}
    selected_pages = {selection: _select_pages(pages, selection) for selection in set(selections.values())}
    return {view: selected_pages[selection] for view, selection in selections.items()}


def _select_pages(pages: pl.DataFrame, selection: _PageSelection) -> pl.DataFrame:
    pages = pages.with_columns(score=_score_pages(pages, selection))
    if selection.matching_only:
        is_home_page = pl.col("site").is_first_distinct()
        pages = pages.with_columns(score=pl.when(is_home_page).then(float("inf")).otherwise("score"))
        pages = pages.filter(pl.col("score") > 0)
    # Pages are ordered by depth, and an ordinal rank breaks ties in that order.
    rank = pl.col("score").rank("ordinal", descending=True).over("site")
    return pages.with_columns(rank=rank).filter(pl.col("rank") <= selection.page_count)


def _score_pages(pages: pl.DataFrame, selection: _PageSelection) -> pl.Series:
    """Return each page's BM25 score, or 0 on a site whose pages are all selected regardless of it."""
    scores = pl.zeros(len(pages), eager=True)
    if not selection.query:
        return scores
    guaranteed_page_count = 1 if selection.matching_only else selection.page_count
    needs_score = pages.select(pl.len().over("site") > guaranteed_page_count).to_series()
    if not needs_score.any():
        return scores
    candidates = pages.filter(needs_score)
    prose = pl.concat_str(PROSE_COLUMNS, separator="\n", ignore_nulls=True)
    texts = candidates.select(prose.str.head(MAX_BM25_CHARACTERS)).to_series()
    site_indices = candidates["site"].rle_id().to_numpy()
    return scores.scatter(needs_score.arg_true(), compute_bm25_scores(texts, site_indices, selection.query))
