"""The `compare` command."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileType
from pyspark.sql import DataFrame, SparkSession

from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list
from sitestack.api._training_inputs import load_training_config, read_training_inputs
from sitestack.config import Config
from sitestack.config.loader import Overrides
from sitestack.datasets.labels import Columns
from sitestack.errors import InputError
from sitestack.ingest.catalog import DEFAULT_CRAWL
from sitestack.io import storage
from sitestack.io.storage import Location
from sitestack.model.directory import check_outside_stored_data
from sitestack.reporting.html_report import REPORT_FILE, check_report_output
from sitestack.spark.nlp.pipelines import resolve_pipelines
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.comparison import ComparisonResult, compare_stacks
from sitestack.spark.stages.ingest import IngestInputs, check_crawl_name, ingest_inputs
from sitestack.spark.stages.outputs import check_output, is_output_file, write_output
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.stages.training import train_base_models
from sitestack.spark.stages.training_data import prepare_training_data
from sitestack.spark.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes:
        metrics: The metrics that `train` would store, and the rank tests under `significance`.
        table: The nested metrics of each compared model, and of each model and feature count of a sweep.
        report: The absolute location of the HTML report.
        config: The config that was trained, without the views that are empty in the crawl.
        rules: The rules of the SLAD base models, with the columns of the `rules` table. None without any.
        rows: The content of `table` as dictionaries, which can be read after the workspace is deleted.
        correlation_matrix: The correlations of the base models' nested errors, in the order of
            `config.base_models`. Shape (base models, base models).
    """

    metrics: dict[str, Any]
    table: DataFrame
    report: str
    config: Config = field(repr=False)
    rules: pa.Table | None = field(repr=False)
    rows: list[dict[str, Any]] = field(repr=False)
    correlation_matrix: np.ndarray = field(repr=False)


def compare(
    spark: SparkSession | None,
    inputs: Location | Sequence[Location] = (),
    *,
    workspace: Location,
    labels: TableSource | None = None,
    out: Location | None = None,
    report: Location | None = None,
    crawl: str | Sequence[str] = (),
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    base_url: str | None = None,
    config: Location | Config = "default",
    overrides: Overrides = (),
) -> Comparison:
    """Evaluate a config's base models and alternative stacks on the same nested folds. No model is saved.

    Args:
        spark: The session to use, or None to use the active one or start a local one.
        inputs: Archives, directories, glob patterns, lists of paths or tables of pages to ingest first.
        workspace: A directory or a `catalog.schema` for the Delta tables.
        labels: A file, catalog table or DataFrame of web addresses or unit ids, and their labels.
            With None, `inputs` must be one table that holds both texts and labels.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write the table of metrics to.
        report: The path of the HTML report. The default is report.html in the first available of the
            directory of `out`, the workspace directory and the working directory.
        crawl: With `inputs`, the one crawl to add them to, by default `main`. Otherwise the crawls to read,
            by default the one that was ingested last.
        units: A file, catalog table or DataFrame of companies. Without `inputs`, the default is the units
            that were ingested with the crawl, if any.
        columns: The column names, positive class, encoding and sheets of the tables. Those that are not
            set are detected.
        base_url: The prefix of the relative paths in a list of paths.
        config: The name of a preset, the path of a YAML file, or a `Config`.
        overrides: Config values to replace, as `{"folds": 3}` or `["folds=3"]`.

    Returns:
        The metrics of every compared model, and the location of the report.

    Raises:
        InputError: An argument, the config or an input file is invalid.
        SetupError: A required program or library, such as Java, is missing.
    """
    store = Workspace(workspace, spark)
    input_locations = ensure_list(inputs)
    crawl_names = ensure_list(crawl)
    with record_run(
        store, "compare", inputs=inputs, labels=labels, config=config, set=overrides
    ) as run_record:
        config = load_training_config(config, overrides)
        _check_inputs(input_locations, labels, crawl_names)
        label_source = input_locations[0] if labels is None else labels
        parsed_labels, parsed_units = read_training_inputs(
            label_source, units, columns, None if input_locations else crawl_names, config, store
        )
        if out is not None:
            check_output(out, store, [labels, units, *input_locations])
        report = report or get_default_report_path(out, None if store.in_catalog else store.location)
        check_report_output(report)
        check_outside_stored_data(report)
        config = resolve_pipelines(config, store)

        if input_locations:
            crawl_name = crawl_names[0] if crawl_names else DEFAULT_CRAWL
            check_crawl_name(crawl_name)
            input_files = IngestInputs.from_locations(input_locations, base_url, store, columns.input_options)
            input_files = input_files.exclude_files([labels, units, out, report])
            crawls = ingest_inputs(store, input_files, crawl_name, parsed_units, config.ingest)
        else:
            crawls = read_catalog(store).select_crawls(crawl_names)
        data = prepare_training_data(store, crawls, parsed_labels, parsed_units, config)
        result = compare_stacks(data, train_base_models(data))
        _write_outputs(result, out, report)
        run_record.update(result.training_result.metrics)
    return Comparison(
        metrics=result.training_result.metrics,
        table=result.table,
        report=storage.make_absolute(report),
        config=data.config,
        rules=result.training_result.rules,
        rows=result.rows,
        correlation_matrix=result.correlation_matrix,
    )


def get_default_report_path(out: Location | None, workspace_directory: str | None) -> str:
    """Return the path of report.html beside the file `out`, else in `workspace_directory`, else relative."""
    directory = workspace_directory
    if out is not None and is_output_file(out):
        directory = storage.make_absolute(out).rpartition("/")[0]
    return REPORT_FILE if directory is None else f"{directory}/{REPORT_FILE}"


def _check_inputs(inputs: list[Location], labels: TableSource | None, crawl_names: list[str]) -> None:
    if labels is None and (len(inputs) != 1 or storage.get_file_info(inputs[0]).type == FileType.Directory):
        raise InputError("Give `labels`, unless `inputs` is one table of texts and labels.")
    if inputs and len(crawl_names) > 1:
        raise InputError(f"With `inputs`, `crawl` takes one name, and {len(crawl_names)} were given.")


def _write_outputs(result: ComparisonResult, out: Location | None, report: Location) -> None:
    if out is not None:
        write_output(result.table, out)
        logger.info(f"Written to {out}")
    with storage.open_atomic(report) as file:
        file.write(result.report)
    logger.info(f"Report: {report}")
