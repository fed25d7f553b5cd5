"""The `train` command."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list
from sitestack.api._training_inputs import load_training_config, read_training_inputs
from sitestack.config import Config
from sitestack.config.loader import Overrides
from sitestack.datasets.labels import Columns
from sitestack.io import storage
from sitestack.io.storage import Location
from sitestack.model.persistence import check_model_destination
from sitestack.model.training_records import EXCLUDED_ROWS_FILE
from sitestack.reporting.html_report import REPORT_FILE
from sitestack.spark.nlp.pipelines import resolve_pipelines
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.model_training import train_stack
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.stages.training import train_base_models
from sitestack.spark.stages.training_data import TrainingData, prepare_training_data
from sitestack.spark.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """The result of `train`.

    Attributes:
        model: The absolute location of the model directory.
        metrics: The content of metrics.json, with the nested metrics of the stack under `nested`.
        meta: The out-of-fold scores of each base model for each training site.
        config: The config that was trained, without the views that are empty in the crawl.
        rules: The rules of the SLAD base models, with the columns of the `rules` table. None without any.
    """

    model: str
    metrics: dict[str, Any]
    meta: DataFrame
    config: Config = field(repr=False)
    rules: pa.Table | None = field(repr=False)


def train(
    spark: SparkSession | None,
    *,
    workspace: Location,
    labels: TableSource,
    model: Location,
    crawl: str | Sequence[str] = (),
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    config: Location | Config = "default",
    overrides: Overrides = (),
) -> Trained:
    """Train a stack on the labeled sites of a crawl, evaluate it by nested cross-validation, and save it.

    Args:
        spark: The session to use, or None to use the active one or start a local one.
        workspace: The directory or `catalog.schema` that the crawl was ingested into.
        labels: A file, catalog table or DataFrame of web addresses or unit ids, and their labels.
        model: The directory to save the model in. An earlier model in it is replaced.
        crawl: The name of one or more crawls. The default is the crawl that was ingested last.
        units: A file, catalog table or DataFrame of companies. The default is the units that were ingested
            with the crawl, if any.
        columns: The column names, positive class, encoding and sheets of the tables. Those that are not
            set are detected.
        config: The name of a preset, the path of a YAML file, or a `Config`.
        overrides: Config values to replace, as `{"folds": 3}` or `["folds=3"]`.

    Returns:
        The model's location, its nested metrics and its out-of-fold scores.

    Raises:
        InputError: An argument, the config or an input file is invalid.
        SetupError: A required program or library, such as Java, is missing.
    """
    store = Workspace(workspace, spark)
    crawl_names = ensure_list(crawl)
    with record_run(
        store, "train", labels=labels, model=model, crawl=crawl, config=config, set=overrides
    ) as run_record:
        config = load_training_config(config, overrides)
        check_model_destination(model)
        parsed_labels, parsed_units = read_training_inputs(labels, units, columns, crawl_names, config, store)
        config = resolve_pipelines(config, store)
        crawls = read_catalog(store).select_crawls(crawl_names)
        data = prepare_training_data(store, crawls, parsed_labels, parsed_units, config, model)
        trained = train_and_save(data, model)
        run_record.update(trained.metrics)
    return trained


def train_and_save(data: TrainingData, model_directory: Location) -> Trained:
    """Train the base models and the stack on `data`, and save the model in `model_directory`."""
    result, meta = train_stack(data, train_base_models(data), model_directory)
    note = f" ({EXCLUDED_ROWS_FILE} lists the excluded rows)" if data.labels.excluded_rows else ""
    logger.info(f"Model: {model_directory}{note}")
    logger.info(f"Report: {model_directory}/{REPORT_FILE}")
    return Trained(storage.make_absolute(model_directory), result.metrics, meta, data.config, result.rules)
