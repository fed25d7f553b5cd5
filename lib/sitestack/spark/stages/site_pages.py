"""Reads pages with all the attachments that their views need. Training and prediction both start here."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.config import ViewConfig
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.site_joins import SiteJoin, drop_missing_joins, list_attached_columns
from sitestack.spark.stages.annotations import open_annotation_join
from sitestack.spark.stages.images import open_image_join
from sitestack.spark.stages.pages import build_redirect_join, read_pages
from sitestack.views.requirements import compute_required_characters, list_required_columns
from sitestack.views.site_batches import LimitedView
from sitestack.views.unit_texts import aggregate_unit_texts, list_unit_columns, list_unit_text_attachments


@contextmanager
def open_site_pages(
    context: CrawlContext,
    limited_views: Collection[LimitedView],
    sites: Collection[str] | None = None,
    cache_joins: Sequence[SiteJoin] = (),
    min_characters: int = 0,
) -> Iterator[DataFrame]:
    """Yield the pages from which `limited_views` can be built. The frame is valid only inside the block.

    Images and texts that have no stored readings or annotations are processed on entry.

    Args:
        context: The crawl to read.
        limited_views: The views, each with its `max_pages`.
        sites: The sites to read, or None for all.
        cache_joins: Further attachments, which do not affect the `content` hash.
        min_characters: The largest `sites.min_characters` that will be checked. Page text is truncated to
            what the views and that check read.
    """
    views = [limited_view.view for limited_view in limited_views]
    content_joins = drop_missing_joins(_build_unit_text_join(context, views), build_redirect_join(context))
    read_joined_pages = partial(
        read_pages,
        context.workspace,
        context.crawls,
        context.resolution.site_keys,
        [*list_required_columns(views), "content"],
        sites,
        joins=content_joins,
        max_characters=compute_required_characters(views, min_characters),
    )
    with (
        open_image_join(context, read_joined_pages, limited_views) as image_join,
        open_annotation_join(context.workspace, read_joined_pages, limited_views) as annotation_join,
    ):
        pages = read_joined_pages(
            joins=drop_missing_joins(*content_joins, *cache_joins, image_join, annotation_join)
        )
        # xxhash64 skips nulls, so a site without redirects has the same hash whether or not they are joined.
        yield pages.withColumn("content", F.xxhash64("content", *list_attached_columns(content_joins)))


def _build_unit_text_join(context: CrawlContext, views: Collection[ViewConfig]) -> SiteJoin | None:
    unit_columns = list_unit_columns(views)
    if context.units is None or not unit_columns:
        return None
    texts = aggregate_unit_texts(context.units, unit_columns, context.resolution)
    attachments = tuple(list_unit_text_attachments(unit_columns))
    return SiteJoin(transfer.to_frame(context.workspace.spark, texts), attachments)
