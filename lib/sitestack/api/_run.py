"""The `run` command."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sitestack.analysis.label_history import check_same_task
from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.api._predict import predict_and_publish
from sitestack.api._train import train_and_save
from sitestack.api._training_inputs import load_training_config, read_training_inputs
from sitestack.config import Config
from sitestack.config.loader import Overrides
from sitestack.datasets.labels import Columns
from sitestack.ingest.catalog import DEFAULT_CRAWL
from sitestack.io.storage import Location
from sitestack.model.persistence import check_model_destination, load_model
from sitestack.spark.nlp.pipelines import resolve_pipelines
from sitestack.spark.stages.ingest import IngestInputs, check_crawl_name, ingest_inputs
from sitestack.spark.stages.model_names import get_default_directory
from sitestack.spark.stages.outputs import check_output
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.stages.training_data import prepare_training_data
from sitestack.spark.workspace import Workspace
from sitestack.web.text_rows import is_text_row


@dataclass(frozen=True)
class RunResult:
    """The result of `run`.

    Attributes:
        model: The absolute location of the model directory.
        metrics: The content of metrics.json, with the nested metrics of the stack under `nested`.
        meta: The out-of-fold scores of each base model for each training site.
        predictions: The status, label and probabilities of each site, or of each unit if there are units.
        config: The config that was trained, without the views that are empty in the crawl.
        rules: The rules of the SLAD base models, with the columns of the `rules` table. None without any.
    """

    model: str
    metrics: dict[str, Any]
    meta: DataFrame
    predictions: DataFrame
    config: Config = field(repr=False)
    rules: pa.Table | None = field(repr=False)


def run(
    spark: SparkSession | None,
    inputs: Location | Sequence[Location],
    *,
    workspace: Location,
    labels: TableSource,
    model: Location | None = None,
    out: Location | None = None,
    crawl: str = DEFAULT_CRAWL,
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    base_url: str | None = None,
    config: Location | Config = "default",
    overrides: Overrides = (),
) -> RunResult:
    """Ingest a crawl, train a model on its labeled sites, and predict every site.

    Args:
        spark: The session to use, or None to use the active one or start a local one.
        inputs: Archives, directories, glob patterns, lists of paths or tables of pages.
        workspace: A directory or a `catalog.schema` for the Delta tables.
        labels: A file, catalog table or DataFrame of web addresses or unit ids, and their labels.
        model: The directory to save the model in. The default is `<workspace>/models/<label column>`, or
            `<workspace>-models/<label column>` for a workspace in a catalog.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write the predictions to.
        crawl: The name of the crawl to add the pages to.
        units: A file, catalog table or DataFrame of companies. Only their sites are stored, and the
            predictions have one row for each unit.
        columns: The column names, positive class, encoding and sheets of the tables. Those that are not
            set are detected.
        base_url: The prefix of the relative paths in a list of paths.
        config: The name of a preset, the path of a YAML file, or a `Config`.
        overrides: Config values to replace, as `{"folds": 3}` or `["folds=3"]`.

    Returns:
        The model's location, its nested metrics, its out-of-fold scores and the predictions.

    Raises:
        InputError: An argument, the config or an input file is invalid.
        SetupError: A required program or library, such as Java, is missing.
    """
    store = Workspace(workspace, spark)
    input_locations = ensure_list(inputs)
    with record_run(
        store, "run", inputs=inputs, labels=labels, model=model, config=config, set=overrides
    ) as run_record:
        config = load_training_config(config, overrides)
        check_crawl_name(crawl)
        input_files = IngestInputs.from_locations(input_locations, base_url, store, columns.input_options)
        input_files = input_files.exclude_files([labels, units, out])
        parsed_labels, parsed_units = read_training_inputs(labels, units, columns, None, config, store)
        model_directory = model or _get_default_model_directory(store, parsed_labels.column)
        check_model_destination(model_directory)
        if model is None:
            check_same_task(model_directory, parsed_labels)
        if out is not None:
            check_output(out, store, [labels, units, *input_locations])
        config = resolve_pipelines(config, store)

        crawls = ingest_inputs(store, input_files, crawl, parsed_units, config.ingest)
        data = prepare_training_data(store, crawls, parsed_labels, parsed_units, config, model_directory)
        trained = train_and_save(data, model_directory)
        if parsed_units is None and input_locations == [labels] and is_text_row(parsed_labels.sites[0].site):
            # The rows of a table of texts have generated site keys, so predictions are joined to the rows.
            parsed_units = read_units(labels, columns, store)
        predictions = predict_and_publish(store, crawls, [load_model(model_directory)], parsed_units, out)
        run_record.update(trained.metrics)
    return RunResult(trained.model, trained.metrics, trained.meta, predictions, trained.config, trained.rules)


def _get_default_model_directory(workspace: Workspace, label_column: str) -> str:
    """The directory is named after `label_column`, so that models of other columns do not replace it."""
    model_name = re.sub(r"\W+", "-", label_column).strip("-") or "model"
    return get_default_directory(workspace, model_name)
