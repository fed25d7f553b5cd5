"""Reads pages and redirects from the `records` table, de-duplicated by URL and with their site."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import or_

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sitestack.ingest import schema
from sitestack.ingest.catalog import CrawlSelection
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.site_joins import SiteJoin, list_attached_columns
from sitestack.spark.workspace import Workspace
from sitestack.views.attachments import REDIRECTS
from sitestack.web.redirects import GONE_STATUS_CODES
from sitestack.web.urls import SiteKeys

# The chain from a site's root to its home page has few redirects, and they are among the shallowest.
_MAX_SITE_REDIRECTS = 30
# The sort key of a site's pages. `build_url_order_columns` adds all columns but `url`.
URL_ORDER_COLUMNS = ("depth", "length", "bare_url", "url")
_SITE_URL_ORDER_COLUMNS = ("site", *URL_ORDER_COLUMNS)
_TRUNCATED_COLUMNS = ("title", "description", "headings", "text")


def build_site_column(url_column: str, site_keys: SiteKeys) -> Column:
    """Return the site key of each URL in `url_column`. Only that column is sent to Python, in batches."""

    def get_sites(urls: pd.Series) -> pd.Series:
        return urls.map(site_keys.get_site_from_url)

    # Spark would evaluate a deterministic UDF once for a filter and again for the column.
    return F.pandas_udf(get_sites, "string").asNondeterministic()(url_column)  # type: ignore[call-overload]


def build_url_order_columns(url_column: str) -> dict[str, Column]:
    """Return the columns that sort the URLs in `url_column` by depth and then by length.

    The scheme, `www.` and a final `index.*` or `default.*` are ignored. A query adds one level of depth.
    """
    bare_url = F.regexp_replace(url_column, r"^https?://(www\d*\.)?|(?i)(?<=/)(index|default)\.\w+$", "")
    return {
        "depth": F.regexp_count(bare_url, F.lit(r"/[^/?]|\?")),
        "length": F.length(bare_url),
        "bare_url": bare_url,
    }


def read_current_records(workspace: Workspace, crawls: CrawlSelection) -> DataFrame:
    """Return the records of `crawls` in `workspace`, except those from superseded versions of a file."""
    conditions = []
    for crawl_name, superseded_fingerprints in crawls.superseded_fingerprints.items():
        is_current = F.col("crawl") == crawl_name
        if superseded_fingerprints:
            is_current &= ~F.col("fingerprint").isin(superseded_fingerprints)
        conditions.append(is_current)
    return workspace.read_table("records").where(reduce(or_, conditions))


def read_pages(
    workspace: Workspace,
    crawls: CrawlSelection,
    site_keys: SiteKeys,
    column_names: Sequence[str],
    sites: Collection[str] | None = None,
    joins: Sequence[SiteJoin] = (),
    max_characters: int | None = None,
) -> DataFrame:
    """Return the newest successful capture of each URL, unless a newer capture reports the page as gone.

    Each site's pages are contiguous in one partition, sorted by `URL_ORDER_COLUMNS`. That takes one shuffle,
    which the de-duplication shares.

    Args:
        workspace: The workspace that stores the crawls.
        crawls: The crawls to read.
        site_keys: Maps each URL to its site.
        column_names: The stored columns to return, besides `site`, `url`, `fetched_at` and `digest`.
        sites: The sites to read, or None for all.
        joins: The attachments to add to the first page of each site.
        max_characters: The length to which text columns are truncated before the shuffle, if any.
    """
    is_page = F.col("kind") == schema.PAGE
    page_columns = list(dict.fromkeys(["url", "fetched_at", "digest", *column_names]))
    captures = (
        read_current_records(workspace, crawls)
        .where(is_page | F.col("http_status").isin(*GONE_STATUS_CODES))
        .select(build_site_column("url", site_keys).alias("site"), is_page.alias("is_page"), *page_columns)
    )
    if max_characters is not None:
        text_columns = [name for name in _TRUNCATED_COLUMNS if name in page_columns]
        captures = captures.withColumns({name: _truncate_text(name, max_characters) for name in text_columns})
    if sites is not None:
        captures = _filter_sites(captures, sites)
    newest_first = [F.desc("fetched_at"), F.desc("is_page"), F.col("digest")]
    pages = _deduplicate_urls(captures, newest_first).where(F.col("is_page"))

    for join in joins:
        pages = pages.join(join.frame, "site", "left")
    if joins:
        pages = pages.withColumn("is_first_page", _rank_site_urls() == 1)
    attached_columns = [
        F.when(F.col("is_first_page"), F.col(name)).alias(name) for name in list_attached_columns(joins)
    ]
    return pages.sortWithinPartitions(*_SITE_URL_ORDER_COLUMNS).select(
        "site", *page_columns, *attached_columns
    )


def split_list_fields(pages: DataFrame) -> DataFrame:
    """Return `pages` as exported, with an array for each column stored as newline-terminated items."""
    arrays = {}
    for name in schema.HTML_ONLY_FIELDS:
        lines = F.split(name, "\n")
        arrays[name] = F.slice(lines, 1, F.size(lines) - 1)
    return pages.withColumns(arrays)


def read_redirect_nodes(
    workspace: Workspace, crawls: CrawlSelection, site_keys: SiteKeys, sites: Collection[str]
) -> DataFrame:
    """Return `site`, `url`, `http_status`, `role` and `leads_to` for each URL of `sites` in `crawls`.

    The values are from the newest capture that is not a transient error, or else from the newest capture.
    Rows are partitioned and sorted as by `read_pages`.
    """
    leads_to = F.when(F.col("kind") == schema.REDIRECT, F.array("location")).otherwise(F.col("leads_to"))
    is_transient_error = (F.col("kind") == schema.FAILED) & ~F.col("http_status").isin(*GONE_STATUS_CODES)
    captures = (
        read_current_records(workspace, crawls)
        .where(~F.col("kind").isin(schema.FILE, schema.IMAGE))
        .select(
            build_site_column("url", site_keys).alias("site"),
            "url",
            "http_status",
            "role",
            "fetched_at",
            leads_to.alias("leads_to"),
            is_transient_error.alias("is_transient_error"),
        )
    )
    best_first = [F.col("is_transient_error"), F.desc("fetched_at"), F.col("http_status"), F.col("leads_to")]
    return (
        _deduplicate_urls(_filter_sites(captures, sites), best_first)
        .sortWithinPartitions(*_SITE_URL_ORDER_COLUMNS)
        .select("site", "url", "http_status", "role", "leads_to")
    )


def build_redirect_join(context: CrawlContext) -> SiteJoin | None:
    """Return the shallowest redirects of each site in `context`, or None if the crawl has only pages."""
    if not context.crawls.has_redirects_or_errors:
        return None
    site = build_site_column("url", context.resolution.site_keys)
    redirects = (
        read_current_records(context.workspace, context.crawls)
        .where(F.col("kind") == schema.REDIRECT)
        .groupBy("url")
        .agg(F.max(F.struct("fetched_at", "location"))["location"].alias("location"))
        .withColumns({"site": site, **build_url_order_columns("url")})
        .withColumn("rank", _rank_site_urls())
        .where(F.col("rank") <= _MAX_SITE_REDIRECTS)
    )
    return SiteJoin.from_rows(redirects, REDIRECTS, sort=True)


def _deduplicate_urls(captures: DataFrame, preference_order: Sequence[Column]) -> DataFrame:
    """Return the first capture of each URL in `preference_order`, with order columns, partitioned by site."""
    # The window's partition key starts with `site`, so it needs no shuffle besides the repartitioning.
    url_window = Window.partitionBy(*_SITE_URL_ORDER_COLUMNS).orderBy(*preference_order)
    return (
        captures.withColumns(build_url_order_columns("url"))
        .repartition(transfer.get_parallelism(captures.sparkSession), "site")
        .withColumn("capture_rank", F.row_number().over(url_window))
        .where(F.col("capture_rank") == 1)
    )


def _rank_site_urls() -> Column:
    return F.row_number().over(Window.partitionBy("site").orderBy(*URL_ORDER_COLUMNS))


def _filter_sites(captures: DataFrame, sites: Collection[str]) -> DataFrame:
    site_column = F.explode(F.split(F.lit("\n".join(sites)), "\n")).alias("site")
    selected_sites = captures.sparkSession.range(1).select(site_column)
    return captures.join(F.broadcast(selected_sites), "site", "left_semi")


def _truncate_text(column_name: str, max_characters: int) -> Column:
    # The byte length is stored, whereas counting characters scans the whole text.
    is_long = F.octet_length(column_name) > max_characters
    return F.when(is_long, F.substring(column_name, 1, max_characters)).otherwise(F.col(column_name))
