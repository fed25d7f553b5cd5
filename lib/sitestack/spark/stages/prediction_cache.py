"""Reuses the prediction of a site that a model has already scored from identical pages, in any crawl.

A prediction's `signature` is its site's `content` hash XORed with its model's salt.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.spark.site_joins import SiteJoin
from sitestack.spark.workspace import Workspace
from sitestack.views.attachments import PREDICTION_SIGNATURES

_CACHE_KEY = ["site", "model", "signature"]
# These columns describe the current crawl and run, so they are never taken from the cache.
_UNCACHED_COLUMNS = ["n_pages", "last_seen", "is_reused"]


def find_cached_predictions(workspace: Workspace, model_ids: list[str]) -> DataFrame | None:
    """Return the predictions of `model_ids` in all crawls of `workspace`, or None if there are none."""
    table = workspace.find_table("predictions")
    if table is None:
        return None
    predictions = table.where(F.col("model").isin(model_ids))
    return None if predictions.isEmpty() else predictions


def build_signature_join(cached_predictions: DataFrame) -> SiteJoin:
    """Return each site's distinct signatures in `cached_predictions`."""
    signatures = F.collect_set("signature").alias(PREDICTION_SIGNATURES.column_name)
    return SiteJoin(cached_predictions.groupBy("site").agg(signatures), (PREDICTION_SIGNATURES,))


def fill_cached_predictions(predictions: DataFrame, cached_predictions: DataFrame) -> DataFrame:
    """Return `predictions`, with the results of each `is_reused` row taken from `cached_predictions`."""
    result_columns = [name for name in predictions.columns if name not in (*_CACHE_KEY, *_UNCACHED_COLUMNS)]
    cache = cached_predictions.dropDuplicates(_CACHE_KEY).select(
        *_CACHE_KEY, F.struct(*result_columns).alias("cached")
    )
    results = {
        name: F.when(F.col("is_reused"), F.col("cached")[name]).otherwise(F.col(name))
        for name in result_columns
    }
    return predictions.join(cache, _CACHE_KEY, "left").withColumns(results).select(predictions.columns)
