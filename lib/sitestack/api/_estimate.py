"""The `estimate` command."""

import logging
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from sitestack.analysis.population.sample import parse_sampling_method, read_sample
from sitestack.analysis.population.table import read_groups
from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.datasets.labels import Columns
from sitestack.datasets.survey_design import SurveyColumns
from sitestack.errors import InputError
from sitestack.io.storage import Location
from sitestack.spark import transfer
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.estimation import estimate_population_shares
from sitestack.spark.stages.outputs import check_output, write_output
from sitestack.spark.stages.prediction import ensure_predictions, load_checked_model
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource, read_string_table
from sitestack.spark.stages.units import read_stored_units
from sitestack.spark.workspace import Workspace

logger = logging.getLogger(__name__)

_DEFAULT_SURVEY_COLUMNS = SurveyColumns()


def estimate(
    spark: SparkSession | None,
    *,
    workspace: Location,
    model: Location,
    labels: TableSource,
    sample: str,
    units: TableSource | None = None,
    by: str | None = None,
    design: SurveyColumns = _DEFAULT_SURVEY_COLUMNS,
    crawl: str | Sequence[str] = (),
    columns: Columns = DEFAULT_COLUMNS,
    out: Location | None = None,
    labels_crawl: str | None = None,
) -> DataFrame:
    """Estimate each class's share of a population and of its groups, with 95% confidence intervals.

    Counting predicted labels is biased, so the predictions are corrected with a labeled sample. Missing or
    stale predictions are computed first.

    Args:
        spark: The Spark session. None uses the running session, or starts a local one.
        workspace: The directory or `catalog.schema` that holds the crawl.
        model: The model's directory, which must contain `audit/`.
        labels: A table of the sample's labels, as they were drawn.
        sample: How `labels` were drawn: "random" from all units, or "by-class", at random within each
            class.
        units: The population. Defaults to the units given to `ingest`, or else to the crawl's sites.
        by: The name of a column of the units whose values define the groups.
        design: The columns that hold the weights and strata of a random sample.
        crawl: The name of the crawl, or several names to read as one crawl. Defaults to the crawl that
            was ingested last.
        columns: The column names and read options of `labels` and `units`.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write the result to.
        labels_crawl: The name of the crawl whose time the labels describe. By default, labels that match
            the model's training labels describe its training crawl, and other labels describe `crawl`.

    Returns:
        One row for each `group` and `class`; `group` is null for the whole population. `share`, `low` and
        `high` are the estimate and its interval. `survey_share`, `survey_low` and `survey_high` are those
        from a random sample alone, and `counted_share` is the share of predicted labels. `units`, `scored`
        and `sampled` count the group's units.

    Raises:
        InputError: An argument is invalid, the model has no `audit/` directory, or the labels come from a
            review, describe another crawl, or do not match the population.
    """
    store = Workspace(workspace, spark)
    with record_run(
        store, "estimate", model=model, labels=labels, sample=sample, by=by, crawl=crawl, out=out
    ):
        method = parse_sampling_method(sample)
        if out is not None:
            check_output(out, store, [labels, units])
        loaded_model = load_checked_model(model, store)
        labels_table = read_string_table(labels, store, columns.labels_options)
        loaded_units = read_units(units, columns, store)
        if loaded_model.audit is None:
            raise InputError(
                f"The model {loaded_model.name} has no audit/ directory. Without it, the predictions for "
                "training sites would not be out-of-fold, and the estimate would be biased."
            )
        labeled_sample = read_sample(
            labels_table,
            model,
            loaded_model.classes,
            method=method,
            columns=columns,
            survey_columns=design,
            crawl_name=labels_crawl,
        )
        if loaded_units and by:
            # Reject an unknown column before Spark starts.
            loaded_units.get_column(by)

        crawls = read_catalog(store).select_crawls(ensure_list(crawl))
        loaded_units = loaded_units or read_stored_units(store, crawls.names_by_age)
        groups = read_groups(loaded_units, by)
        scored_crawl = ensure_predictions(store, crawls, loaded_model, loaded_units)
        estimates_table, summary = estimate_population_shares(scored_crawl, model, labeled_sample, groups)
        estimates = transfer.to_frame(store.spark, estimates_table)
        if out is not None:
            write_output(estimates, out)
            logger.info(f"Written to {out}")
        logger.info(summary)
        return estimates
