"""The `review` command."""

import logging
from collections.abc import Sequence

import polars as pl
from pyspark.sql import DataFrame, SparkSession

from sitestack.analysis.review import (
    append_group_column,
    build_review_table,
    rank_by_label_error,
    split_labels_by_task,
)
from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.datasets.labels import Columns
from sitestack.errors import InputError
from sitestack.io.storage import Location
from sitestack.model.persistence import read_labels_record, read_model_table, read_training_sites
from sitestack.reporting.review_file import check_review_output, write_review_file
from sitestack.spark import transfer
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.prediction import ensure_predictions, load_checked_model
from sitestack.spark.stages.review import collect_excerpts, collect_uncertain_sites, store_suggested_sites
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step

logger = logging.getLogger(__name__)

MAX_SUGGESTED_SITES = 100_000


def review(
    spark: SparkSession | None,
    *,
    workspace: Location,
    model: Location,
    out: Location | None = None,
    count: int = 100,
    crawl: str | Sequence[str] = (),
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
) -> DataFrame:
    """List the training labels that are most likely wrong, and the sites that are most useful to label.

    Missing or stale predictions are computed first. The suggested sites are recorded in the workspace, so
    that `estimate` can detect their labels in a sample.

    Args:
        spark: The Spark session. None uses the running session, or starts a local one.
        workspace: The directory or `catalog.schema` that holds the crawl.
        model: The model's directory, which must contain `audit/`.
        out: A new .xlsx or .csv file to write the result to, with the model's group column if it has one.
            After editing, it can be passed to `train` as `labels`.
        count: The number of unlabeled sites to suggest, from 0 to 100,000.
        crawl: The name of the crawl, or several names to read as one crawl. Defaults to the crawl that
            was ingested last.
        units: A table of units. Defaults to the units given to `ingest`.
        columns: The column names and read options of `units`.

    Returns:
        The columns `site`, `review_task`, `label`, `suggested`, `probability` and `excerpt`. The labels to
        check come first, by descending likelihood of error, then the sites to label, then all other labels.

    Raises:
        InputError: An argument is invalid, `out` exists, or the model has no `audit/` directory.
    """
    store = Workspace(workspace, spark)
    with record_run(store, "review", model=model, crawl=crawl, count=count, out=out):
        if out is not None:
            check_review_output(out)
        if not 0 <= count <= MAX_SUGGESTED_SITES:
            raise InputError(f"`count` must be from 0 to {MAX_SUGGESTED_SITES:,}, not {count}.")
        loaded_model = load_checked_model(model, store)
        loaded_units = read_units(units, columns, store)
        crawls = read_catalog(store).select_crawls(ensure_list(crawl))
        if loaded_model.audit is None:
            raise InputError(
                f"The model {loaded_model.name} has no audit/ directory, which holds the labels to review."
            )
        ranked_labels = rank_by_label_error(read_training_sites(model), loaded_model.classes)
        unused_labels = read_model_table(model, "audit/unused_labels.parquet")
        labels_to_check, labels_to_keep = split_labels_by_task(ranked_labels, unused_labels)

        scored_crawl = ensure_predictions(store, crawls, loaded_model, loaded_units)
        with log_step("Choosing sites"):
            sites_to_label = collect_uncertain_sites(
                scored_crawl.predictions, loaded_model, set(unused_labels["site"]), count
            )
            task_rows = pl.concat([labels_to_check, sites_to_label], how="diagonal")
            excerpts = collect_excerpts(scored_crawl.context, task_rows["site"].to_list())
        table = build_review_table(task_rows, excerpts, labels_to_keep)
        store_suggested_sites(store, loaded_model.id, sites_to_label["site"].to_list())

        logger.info(
            f"Labels to check: {len(labels_to_check):,}, the most likely errors first. Sites to label: "
            f"{len(sites_to_label):,}. Other labels: {len(labels_to_keep):,}."
        )
        if out is not None:
            write_review_file(
                append_group_column(table, read_labels_record(model)), loaded_model.classes, out
            )
            logger.info(
                f"Correct and fill in the column 'label' of {out}, and pass that file to `train()` as "
                "`labels`."
            )
        return transfer.to_frame(store.spark, table)
