"""The `predict` command."""

import logging
from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame, SparkSession

from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.datasets.labels import Columns
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.ingest.catalog import CrawlSelection
from sitestack.io.storage import Location
from sitestack.model.model import Model
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.outputs import check_output
from sitestack.spark.stages.prediction import build_prediction_context, load_checked_model, store_predictions
from sitestack.spark.stages.prediction_tables import (
    build_optional_columns,
    select_site_predictions,
    select_unit_predictions,
    sort_by_site,
)
from sitestack.spark.stages.publication import PredictionCounts, check_scored_share, publish_predictions
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step

logger = logging.getLogger(__name__)

MAX_TOP_TERMS = 100


def predict(
    spark: SparkSession | None,
    *,
    workspace: Location,
    model: Location | Sequence[Location],
    crawl: str | Sequence[str] = (),
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    out: Location | None = None,
    top_terms: int = 0,
    top_classes: bool = False,
    min_scored: float = 0,
) -> DataFrame:
    """Score every site of a crawl with each model, and store the predictions in the workspace.

    A site that has not changed since an earlier prediction by the same model is not scored again.

    Args:
        spark: The Spark session. None uses the running session, or starts a local one.
        workspace: The directory or `catalog.schema` that holds the crawl.
        model: The directory of a model, or a list of directories.
        crawl: The name of the crawl, or several names to read as one crawl. Defaults to the crawl that
            was ingested last.
        units: A table of units. If given, the result has a row for each unit instead of each site.
        columns: The column names and read options of `units`.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write the result to.
        top_terms: How many of the terms that contribute most to each label to list in the column
            `top_terms`, from 0 to 100.
        top_classes: Whether to add the three most probable classes and their probabilities.
        min_scored: The minimum share of the sites, or of the units with a URL, that must get a label.
            Below it, nothing is stored or written.

    Returns:
        One row for each model and site, or for each model and unit, with its `status`, `label` and
        class probabilities.

    Raises:
        InputError: An argument is invalid, the scored share is below `min_scored`, or `out` exists and
            no site got a label.
    """
    store = Workspace(workspace, spark)
    with record_run(store, "predict", model=model, crawl=crawl, units=units, out=out) as run_record:
        if out is not None:
            check_output(out, store, [units])
        models_by_id: dict[str, Model] = {}
        for model_directory in ensure_list(model):
            loaded_model = load_checked_model(model_directory, store)
            models_by_id[loaded_model.id] = loaded_model
        if not 0 <= min_scored <= 1:
            raise InputError(f"`min_scored` must be a share from 0 to 1, not {min_scored:g}.")
        if not 0 <= top_terms <= MAX_TOP_TERMS:
            raise InputError(f"`top_terms` must be from 0 to {MAX_TOP_TERMS}, not {top_terms}.")
        if not models_by_id:
            raise InputError("`model` must name at least one model.")
        loaded_units = read_units(units, columns, store)
        run_record["models"] = list(models_by_id)
        crawls = read_catalog(store).select_crawls(ensure_list(crawl))
        return predict_and_publish(
            store, crawls, list(models_by_id.values()), loaded_units, out, top_terms, top_classes, min_scored
        )


def predict_and_publish(
    workspace: Workspace,
    crawls: CrawlSelection,
    models: Sequence[Model],
    units: Units | None,
    out: Location | None,
    top_terms: int = 0,
    top_classes: bool = False,
    min_scored: float = 0,
) -> DataFrame:
    """Run `predict` on arguments that are already loaded and validated, and return its result."""
    context = build_prediction_context(workspace, crawls, models, units)
    model_ids = [model.id for model in models]
    classes = [class_name for model in models for class_name in model.classes]
    optional_columns = build_optional_columns(models, top_classes=top_classes, top_terms=top_terms > 0)
    check_rows = partial(check_scored_share, context, models, min_scored) if min_scored else None
    with log_step("Predicting"):
        stored_rows = store_predictions(context, models, top_terms, check_rows)
        # The units given to `ingest` are in `context` too, but only the argument `units` sets the layout.
        if units:
            output_rows = select_unit_predictions(context, stored_rows, model_ids, classes, optional_columns)
        else:
            output_rows = sort_by_site(
                select_site_predictions(stored_rows, classes, optional_columns), crawls
            )
        counts = publish_predictions(context, stored_rows, output_rows, model_ids, out)
    _log_counts(counts, models, "units" if units else "sites")
    if out is None:
        logger.info("To save the predictions, run `export(table='predictions')` with `workspace` and `out`.")
    else:
        logger.info(f"Written to {out}")
    return output_rows


def _log_counts(counts: PredictionCounts, models: Sequence[Model], row_noun: str) -> None:
    if counts.reused_site_count:
        logger.info(
            f"{counts.reused_site_count:,} of {counts.site_count:,} sites had not changed, and kept their "
            "predictions."
        )
    for model in models:
        outcomes = counts.outcomes_by_model[model.id]
        row_count = sum(count for _, count in outcomes)
        summary = ", ".join(f"{outcome} {count:,}" for outcome, count in outcomes)
        logger.info(f"Predictions by {model.id} for {row_count:,} {row_noun}: {summary}.")
        if model.audit is None:
            logger.info("  This model has no audit/ directory, so its training sites cannot be identified.")
