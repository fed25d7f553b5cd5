"""Searches a crawl for sites to label, reads their excerpts, and records them in the `reviews` table."""

from collections.abc import Collection

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.analysis.review import select_smallest_margins, select_uncertain_sites
from sitestack.model.model import Model
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.stages.pages import URL_ORDER_COLUMNS, build_url_order_columns, read_pages
from sitestack.spark.workspace import Workspace
from sitestack.utils.arrays import from_arrow_maps
from sitestack.views.builder import STATUS_OK

_REVIEWS_TABLE = "reviews"
_MAX_EXCERPT_CHARACTERS = 300


def collect_uncertain_sites(
    predictions: DataFrame, model: Model, excluded_sites: Collection[str], count: int
) -> pl.DataFrame:
    """Apply `select_uncertain_sites` to the `predictions` of `model`, and return up to `count` sites.

    Training sites and `excluded_sites` are not candidates.
    """
    decision_rule = model.stack.meta_classifier.rule
    class_count = len(model.classes)

    def select_partition_candidates(batches: transfer.Batches) -> transfer.KeyedObjects:
        is_excluded = pl.col("site").is_in(list(excluded_sites))
        candidates = None
        for batch in batches:
            margins = decision_rule.compute_margins(from_arrow_maps(batch["probabilities"], class_count))
            rows = pl.DataFrame(batch.drop_columns("probabilities")).with_columns(margin=margins)
            rows = rows.filter(~is_excluded)
            if candidates is not None:
                rows = pl.concat([candidates, rows])
            candidates = select_smallest_margins(rows, count)
        if candidates is not None:
            yield 0, candidates

    unlabeled_sites = predictions.where((F.col("status") == STATUS_OK) & ~F.col("in_training")).select(
        "site", F.col("label").alias("suggested"), "probability", "probabilities"
    )
    results = transfer.collect_objects(transfer.map_partitions(unlabeled_sites, select_partition_candidates))
    return select_uncertain_sites([candidates for _, candidates in results], count)


def collect_excerpts(context: CrawlContext, sites: list[str]) -> list[str | None]:
    """Return the title and first text of the shallowest page of each of `sites`, or None without pages."""
    pages = read_pages(
        context.workspace,
        context.crawls,
        context.resolution.site_keys,
        ["title", "text"],
        sites,
        max_characters=_MAX_EXCERPT_CHARACTERS,
    )
    page_excerpt = F.concat_ws(" ", "title", F.substring("text", 1, _MAX_EXCERPT_CHARACTERS))
    site_excerpt = F.min_by(page_excerpt, F.struct(*URL_ORDER_COLUMNS))
    rows = pages.withColumns(build_url_order_columns("url")).groupBy("site").agg(site_excerpt).collect()
    excerpts = {site: " ".join(text.split())[:_MAX_EXCERPT_CHARACTERS] for site, text in rows}
    return [excerpts.get(site) for site in sites]


def store_suggested_sites(workspace: Workspace, model_id: str, sites: list[str]) -> None:
    """Record that a review of the model `model_id` suggested labeling `sites`."""
    if sites:
        rows = pa.table({"model": [model_id] * len(sites), "site": sites})
        workspace.append_rows(_REVIEWS_TABLE, transfer.to_frame(workspace.spark, rows))


def read_suggested_sites(workspace: Workspace) -> set[str]:
    """Return the sites that any review in `workspace` has suggested labeling."""
    table = workspace.find_table(_REVIEWS_TABLE)
    if table is None:
        return set()
    return {row.site for row in table.select("site").collect()}
