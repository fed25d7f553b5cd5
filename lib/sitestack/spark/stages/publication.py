"""Validates, counts and writes the output of `predict`."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.storage import Location
from sitestack.model.model import Model
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.stages.outputs import is_existing_output, write_output
from sitestack.spark.stages.prediction_tables import select_unit_predictions
from sitestack.views.builder import STATUS_OK


@dataclass(frozen=True)
class PredictionCounts:
    """Row counts for the summary of `predict`.

    Attributes:
        outcomes_by_model: For each model id, `(outcome, row_count)` pairs by descending count. An outcome
            is a label, or the status of rows without a label.
        site_count: The number of sites in the crawl.
        reused_site_count: The number of sites whose earlier prediction by the first model was reused.
    """

    outcomes_by_model: dict[str, list[tuple[str, int]]]
    site_count: int
    reused_site_count: int


def check_scored_share(
    context: CrawlContext, models: Sequence[Model], min_scored: float, predictions: DataFrame
) -> None:
    """Raise InputError if one of `models` has scored a smaller share of `predictions` than `min_scored`.

    The share is of the units with a URL if `context` has units, and otherwise of the crawled sites.
    """
    row_noun = "crawled sites"
    if context.units:
        row_noun = "units with an address"
        predictions = select_unit_predictions(context, predictions, [model.id for model in models])
    count_rows = predictions.where(F.col("site").isNotNull()).groupBy("model", "status").count().collect()
    for model in models:
        status_counts = Counter(
            {status: count for model_id, status, count in count_rows if model_id == model.id}
        )
        scored_share = status_counts[STATUS_OK] / max(status_counts.total(), 1)
        if scored_share < min_scored:
            other_statuses = format_truncated_list(
                f"{status} {count:,}" for status, count in status_counts.most_common() if status != STATUS_OK
            )
            raise InputError(
                f"{model.name} could score {status_counts[STATUS_OK]:,} of {status_counts.total():,} "
                f"{row_noun} "
                f"({scored_share:.1%}), and `min_scored` is {min_scored:g}. The other statuses are: "
                f"{other_statuses}. Nothing was published."
            )


def publish_predictions(
    context: CrawlContext,
    stored_rows: DataFrame,
    output_rows: DataFrame,
    model_ids: Sequence[str],
    out: Location | None,
) -> PredictionCounts:
    """Write `output_rows` to `out` unless that is None, and count them.

    Args:
        context: The crawl that was scored.
        stored_rows: The rows of the `predictions` table for this crawl and `model_ids`.
        output_rows: The same predictions, laid out by site or by unit.
        model_ids: The ids of the models that scored the crawl.
        out: The output file or table.

    Raises:
        InputError: `out` exists, and no row of `output_rows` has a label.
    """
    outcome_counts = output_rows.groupBy("model", "status", "label").count()
    reuse_counts = stored_rows.where(F.col("model") == model_ids[0]).groupBy("is_reused").count()
    # The three actions run concurrently, because each leaves cores idle while Spark plans it.
    with ThreadPoolExecutor() as pool:
        outcome_future = pool.submit(outcome_counts.collect)
        reuse_future = pool.submit(reuse_counts.collect)
        if out is not None:
            _check_replacement_has_labels(context, output_rows, out)
            write_output(output_rows, out)
        outcome_rows = outcome_future.result()
        site_counts = {row.is_reused: row["count"] for row in reuse_future.result()}
    outcomes_by_model: dict[str, list[tuple[str, int]]] = {model_id: [] for model_id in model_ids}
    for row in sorted(outcome_rows, key=lambda row: (-row["count"], row.label or "")):
        outcomes_by_model[row.model].append((row.label or row.status, row["count"]))
    return PredictionCounts(outcomes_by_model, sum(site_counts.values()), site_counts.get(True, 0))


def _check_replacement_has_labels(context: CrawlContext, output_rows: DataFrame, out: Location) -> None:
    if not is_existing_output(out, output_rows.sparkSession):
        return
    if output_rows.where(F.col("status") == STATUS_OK).isEmpty():
        raise InputError(
            f"No site of the crawl '{context.crawls.key}' got a label, so {out} was not replaced."
        )
