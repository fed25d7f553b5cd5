"""Profiles a crawl's stored predictions, and compares the labels of two crawls."""

import logging
from collections import Counter

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.analysis.drift import (
    COVERAGE_PREFIX,
    PROFILE_COLUMNS,
    CrawlProfile,
    compute_profile,
    sum_profiles,
)
from sitestack.model.model import Model
from sitestack.spark import transfer
from sitestack.spark.stages.prediction import CrawlPredictions
from sitestack.spark.stages.prediction_tables import expand_map_column, select_unit_predictions

logger = logging.getLogger(__name__)


def collect_profile(scored_crawl: CrawlPredictions, model: Model, has_units: bool) -> CrawlProfile:
    """Return the profile of `scored_crawl` under `model`.

    If `has_units`, the measure `statuses` counts the units with a URL instead of the sites with pages.
    """
    view_names = [analyzer.view for analyzer in model.config.drift_analyzers]
    coverage_columns = expand_map_column("coverage", COVERAGE_PREFIX, view_names)
    sites = scored_crawl.predictions.select(*PROFILE_COLUMNS, *coverage_columns)
    partition_profiles = transfer.collect_objects(transfer.map_partitions(sites, _compute_partition_profile))
    profile = sum_profiles(partition_profile for _, partition_profile in partition_profiles)
    if has_units:
        unit_rows = select_unit_predictions(scored_crawl.context, scored_crawl.predictions, [model.id])
        status_counts = unit_rows.where(F.col("site").isNotNull()).groupBy("status").count().collect()
        profile["statuses"] = Counter(dict(map(tuple, status_counts)))
    return profile


def _compute_partition_profile(batches: transfer.Batches) -> transfer.KeyedObjects:
    yield 0, sum_profiles(compute_profile(pl.DataFrame(batch)) for batch in batches)


def find_label_changes(earlier: CrawlPredictions, current: CrawlPredictions) -> DataFrame:
    """Return the sites whose label differs between `earlier` and `current`, and log a summary."""
    column_names = ["site", "label", "probability"]
    earlier_labels = earlier.predictions.select(column_names).toDF(
        "site", "label_before", "probability_before"
    )
    current_labels = current.predictions.select(column_names)
    sites = earlier_labels.dropna().join(current_labels.dropna(), "site", "outer")
    label_before, label = F.col("label_before"), F.col("label")
    conditions = {
        "changed label": label_before != label,
        "kept it": label_before == label,
        "lost it": label.isNull(),
        "are new": label_before.isNull(),
    }
    counts = sites.agg(*(F.count(F.when(condition, 1)) for condition in conditions.values())).collect()[0]
    summary = ", ".join(f"{count:,} {outcome}" for outcome, count in zip(conditions, counts, strict=True))
    logger.info(f"Sites since the crawl '{earlier.context.crawls.key}': {summary}.")
    return sites.where(label_before != label).orderBy("site")
