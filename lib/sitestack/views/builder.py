"""Builds the views of a batch of whole sites."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from sitestack.config import ViewConfig
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.views.annotations import build_annotation_terms
from sitestack.views.attachments import ANNOTATIONS, IMAGE_READINGS
from sitestack.views.fields.base import FieldContext, load_fields
from sitestack.views.home_page import PROSE_COLUMNS
from sitestack.views.images.page_images import uses_images
from sitestack.views.page_selection import clean_pages, select_view_pages
from sitestack.views.page_texts import add_field_texts, add_shared_columns, build_body_text, build_page_texts
from sitestack.web.html.page_types import NOTICE_PAGE_TYPES, REFRESH
from sitestack.web.text_rows import TEXT_ROW_SUFFIX

STATUS_OK = "ok"
TOO_LITTLE_TEXT = "too_little_text"

# Increment this when the same pages would give a view a different text.
VIEWS_VERSION = 2
# The fields whose text differs in version 1, which kept the scheme and `www.` of URLs.
VERSION_1_URL_FIELDS = frozenset(["url", "link_urls", "image_urls", "markup"])


@dataclass(frozen=True)
class SiteViews:
    """The views of a batch of sites. Row i of every frame and series is the same site.

    Attributes:
        sites: The columns `site`, `n_pages`, `content`, `last_seen`, `character_count`, `notice_status`,
            `digest` and `language`.
        views: By view name, the `text` and the `urls` of the selected pages.
        extra_character_counts: By view name, the length of its fields that have `counts_as_site_text`.
            Views without such a field are omitted.
    """

    sites: pl.DataFrame
    views: dict[str, pl.DataFrame]
    extra_character_counts: dict[str, pl.Series]

    def compute_statuses(self, view_names: Iterable[str], min_characters: int) -> pl.Series:
        """Return each site's `status`: `ok`, or the reason that it is neither trained on nor labeled.

        A site needs `min_characters` of text, including the largest extra count among `view_names`.
        """
        extra_counts = [
            pl.lit(self.extra_character_counts[name])
            for name in view_names
            if name in self.extra_character_counts
        ]
        character_count = pl.col("character_count") + pl.max_horizontal(0, *extra_counts)
        is_text_row = pl.col("site").str.ends_with(TEXT_ROW_SUFFIX)
        is_too_short = (character_count < min_characters) & ~is_text_row
        status = pl.coalesce(
            "notice_status", pl.when(is_too_short).then(pl.lit(TOO_LITTLE_TEXT)), pl.lit(STATUS_OK)
        )
        return self.sites.select(status=status)["status"]


def check_unit_columns(columns: Sequence[str], units: Units | None) -> None:
    """Raise InputError unless `units` has all of `columns`, the unit columns that views read."""
    if not columns:
        return
    if units is None:
        raise InputError(
            f"A view reads the column {format_truncated_list(columns)}. "
            "Pass `units`, a list of sites that has this column."
        )
    for column_name in columns:
        units.get_texts(column_name)


def build_views(pages: pl.DataFrame, views: Mapping[str, ViewConfig]) -> SiteViews:
    """Return the text of each of `views` for each site in `pages`.

    `pages` is a batch from `iter_site_batches`, with the attachments that the views need.
    """
    annotations = ANNOTATIONS.read_rows(pages)
    image_readings = IMAGE_READINGS.read_rows(pages)
    pages = clean_pages(pages, views.values(), with_images=any(map(uses_images, views.values())))
    pages = add_shared_columns(pages, load_fields(views.values()))

    site_texts = {}
    extra_counts = {}
    for view, view_pages in select_view_pages(pages, views.values()).items():
        fields = load_fields([view])
        view_pages = add_field_texts(view_pages, fields, FieldContext(view, image_readings))
        view_pages = view_pages.with_columns(text=build_body_text(view))
        site_texts[view] = _build_site_texts(view_pages, view, annotations)
        counted_columns = {field.text_column for field in fields if field.counts_as_site_text}
        if counted_columns:
            extra_counts[view] = _count_site_characters(view_pages, counted_columns)
    return SiteViews(
        _summarize_sites(pages),
        {name: site_texts[view] for name, view in views.items()},
        {name: extra_counts[view] for name, view in views.items() if view in extra_counts},
    )


def _summarize_sites(pages: pl.DataFrame) -> pl.DataFrame:
    prose_length = pl.sum_horizontal(pl.col(PROSE_COLUMNS).str.len_chars().cast(pl.Int64))
    # The text of a refresh page ("If you are not redirected, click here") does not describe the company.
    refresh_length = pl.when(pl.col("role") == REFRESH).then(pl.col("text").str.len_chars()).otherwise(0)
    home_page_type = pl.col("role").first()
    return pages.group_by("site", maintain_order=True).agg(
        pl.col("n_pages", "content", "last_seen").first(),
        character_count=(prose_length - refresh_length).sum(),
        notice_status=pl.when(home_page_type.is_in(NOTICE_PAGE_TYPES)).then(home_page_type),
        digest=pl.col("digest").bitwise_xor(),
        language=pl.col("language").drop_nulls().first(),
    )


def _build_site_texts(pages: pl.DataFrame, view: ViewConfig, annotations: pl.DataFrame) -> pl.DataFrame:
    """Return each site's `text` and `urls`. `pages` has each page's body in `text`."""
    sites = (
        pages.with_columns(text=build_page_texts(pages, view))
        .group_by("site", maintain_order=True)
        .agg(pl.col("text").str.join("\n"), urls="url")
    )
    text = pl.col("text")
    if view.nlp:
        annotation_terms = [
            pl.lit(build_annotation_terms(pages, name, annotator, annotations))
            for name, annotator in sorted(view.nlp.items())
        ]
        text = pl.concat_str(text, *annotation_terms, separator="\n")
    return sites.select(text.str.strip_chars(), "urls")


def _count_site_characters(pages: pl.DataFrame, column_names: Iterable[str]) -> pl.Series:
    page_length = pl.sum_horizontal(pl.col(name).str.len_chars() for name in column_names)
    return pages.group_by("site", maintain_order=True).agg(length=page_length.sum())["length"]
