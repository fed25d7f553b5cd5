"""Builds the `views` table of the training sites on the executors, and summarizes it on the driver."""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.config import Config, ViewConfig
from sitestack.ensemble.training_set import SiteSummary
from sitestack.spark import transfer
from sitestack.views.site_batches import iter_site_batches
from sitestack.views.training_rows import VIEWS_SCHEMA, iter_view_rows, list_class_variants


def list_training_views(config: Config) -> dict[str, ViewConfig]:
    """Return the views of `config` and their class variants, by name."""
    return {**config.views, **list_class_variants(config.views)}


def build_views_table(pages: DataFrame, config: Config, positive_sites: Collection[str] = ()) -> DataFrame:
    """Return one row for each site in `pages` and each view of `config`.

    A view with `fitting_pages` has a second row, whose page count depends on whether the site is in
    `positive_sites`.
    """

    def build_rows(batches: transfer.Batches) -> transfer.Batches:
        for site_pages in iter_site_batches(batches, config.sites.max_pages):
            yield from iter_view_rows(site_pages, config, positive_sites)

    return transfer.map_batches(pages, build_rows, VIEWS_SCHEMA)


def collect_site_summary(views: DataFrame) -> SiteSummary:
    """Return the per-site values in the table `views`, and each view's size in bytes."""
    summary = SiteSummary({}, {}, {}, {}, {})
    rows = views.select(
        "site", "site_status", "site_digest", "site_language", "site_minhash", "view", F.octet_length("text")
    )
    for site, status, digest, language, signature, view_name, text_bytes in rows.collect():
        summary.statuses[site] = status
        summary.digests[site] = digest
        summary.languages[site] = language
        summary.view_bytes[view_name] = summary.view_bytes.get(view_name, 0) + text_bytes
        if signature is not None:
            summary.signatures[site] = bytes(signature)
    return summary
