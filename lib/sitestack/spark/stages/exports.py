"""Reads the workspace's tables in the layout that `export` returns."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion, format_truncated_list
from sitestack.ingest import schema
from sitestack.ingest.catalog import CrawlSelection, build_files_table
from sitestack.io import storage
from sitestack.model.cache_keys import compute_basis_prefix
from sitestack.model.directory import is_model_directory
from sitestack.model.model import Model
from sitestack.model.persistence import load_model
from sitestack.spark import transfer
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.model_names import OWNER_COLUMN, find_model_name, list_model_directories
from sitestack.spark.stages.pages import read_current_records, read_pages, split_list_fields
from sitestack.spark.stages.prediction import load_checked_model, refresh_predictions
from sitestack.spark.stages.prediction_tables import expand_map_column, select_site_predictions, sort_by_site
from sitestack.spark.stages.units import read_stored_units
from sitestack.spark.workspace import Workspace
from sitestack.web.urls import SiteKeys

# For each table that training writes, the columns that order its rows within one model.
_TRAINING_SORT_COLUMNS = {
    "views": ["site", "view"],
    "features": ["site", "recipe"],
    "terms": ["base_model", "rank"],
    "rules": ["base_model", "rank"],
    "meta": ["site", "base_model"],
    "searches": ["search", "generation", "held_out_fold", "genes"],
    "comparisons": ["row"],
}
_PAGES_PER_PARTITION = 2_000
_TEXT_BYTES_PER_PARTITION = 32 << 20
EXPORT_TABLE_NAMES = ("predictions", "pages", "files", "units", *_TRAINING_SORT_COLUMNS, "runs")


def check_table_name(table_name: str) -> None:
    """Raise InputError unless `table_name` is one of `EXPORT_TABLE_NAMES`."""
    if table_name not in EXPORT_TABLE_NAMES:
        suggestion = format_suggestion(table_name, EXPORT_TABLE_NAMES)
        raise InputError(f"There is no table '{table_name}'. {suggestion}")


def read_export_table(
    workspace: Workspace,
    table_name: str,
    crawl_names: Sequence[str],
    model: storage.Location | None,
    allow_stale: bool = False,
) -> DataFrame:
    """Return the rows of a table, selected and ordered for export.

    Args:
        workspace: The workspace to read.
        table_name: One of `EXPORT_TABLE_NAMES`.
        crawl_names: The crawls to select in `predictions`, `pages`, `files` and `units`. If empty, the
            latest crawl.
        model: The directory or name of the model to select in `predictions` and the training tables.
        allow_stale: Whether to return stale predictions as stored, instead of recomputing them.
    """
    if table_name == "runs":
        return workspace.read_table("runs").orderBy("started_at")
    if table_name in _TRAINING_SORT_COLUMNS:
        return _read_training_table(workspace, table_name, model)
    catalog = read_catalog(workspace)
    if table_name == "files" and not crawl_names and catalog.last_attempted_crawl:
        # `files` explains why an ingest failed, so its default includes a crawl whose ingest failed.
        crawl_names = [catalog.last_attempted_crawl]
    crawls = catalog.inspect_crawls(crawl_names)
    if table_name == "predictions":
        return _read_predictions(workspace, crawls, model, allow_stale)
    if table_name == "units":
        return workspace.read_table("units").where(F.col("crawl").isin(crawls.names)).orderBy("crawl", "row")
    if table_name == "files":
        return transfer.to_frame(workspace.spark, build_files_table(crawls.files))
    return _read_sorted_pages(workspace, crawls)


def _read_sorted_pages(workspace: Workspace, crawls: CrawlSelection) -> DataFrame:
    units = read_stored_units(workspace, crawls.names_by_age)
    site_keys = units.site_keys if units else SiteKeys()
    field_names = [name for name in schema.PAGE_FIELDS.names if name != "digest"]
    pages = read_pages(workspace, crawls, site_keys, field_names)
    pages = pages.select("site", "url", *field_names, "fetched_at")
    partition_count = crawls.sum_counts("pages") // _PAGES_PER_PARTITION
    partition_count += _count_text_partitions(read_current_records(workspace, crawls))
    return split_list_fields(transfer.sort_in_partitions(pages, partition_count, "site", "url"))


def _count_text_partitions(rows: DataFrame) -> int:
    """Size partitions by the bytes in `text`, because the driver holds one partition at a time."""
    text_bytes = rows.agg(F.sum(F.octet_length("text"))).collect()[0][0]
    return int(text_bytes or 0) // _TEXT_BYTES_PER_PARTITION + 1


def _collect_class_names(rows: DataFrame, map_column_name: str) -> list[str]:
    """Return the distinct keys of a map column, keeping each model's class order."""
    key_lists = rows.select(F.map_keys(map_column_name)).dropna().distinct().collect()
    return list(dict.fromkeys(name for (names,) in sorted(key_lists) for name in names))


def _read_training_table(workspace: Workspace, table_name: str, model: storage.Location | None) -> DataFrame:
    rows = workspace.read_table(table_name).drop("training", "site_minhash", OWNER_COLUMN)
    if model is not None:
        model_name = find_model_name(workspace, model)
        rows = rows.where(F.col("model_name") == model_name)
        if rows.isEmpty():
            raise InputError(f"No model called {model_name} was trained in this workspace.")
    sort_columns = ["model_name", *_TRAINING_SORT_COLUMNS[table_name]]
    if table_name == "views":
        return transfer.sort_in_partitions(rows, _count_text_partitions(rows), *sort_columns)
    rows = rows.orderBy(*sort_columns)
    if table_name != "meta":
        return rows
    classes = _collect_class_names(rows, "log_odds")
    class_columns = [
        *expand_map_column("log_odds", "log_odds_", classes),
        *expand_map_column("probabilities", "p_", classes),
    ]
    return rows.select("model_name", "site", "fold", "label", "base_model", *class_columns)


def _read_predictions(
    workspace: Workspace, crawls: CrawlSelection, model: storage.Location | None, allow_stale: bool
) -> DataFrame:
    crawl_rows = workspace.read_table("predictions").where(F.col("crawl") == crawls.key)
    model_ids = _find_latest_model_ids(crawl_rows, crawls, model)
    is_selected = (F.col("crawl") == crawls.key) & F.col("model").isin(model_ids)
    if not allow_stale:
        is_current = F.col("basis").startswith(compute_basis_prefix(crawls))
        stale_models = crawl_rows.where(is_selected & ~is_current).select("model").distinct()
        if stale_ids := sorted(row.model for row in stale_models.collect()):
            _refresh_stale_predictions(workspace, crawls, stale_ids, model_ids, model)
    rows = workspace.read_table("predictions").where(is_selected)
    return sort_by_site(select_site_predictions(rows, _collect_class_names(rows, "probabilities")), crawls)


def _find_latest_model_ids(
    crawl_rows: DataFrame, crawls: CrawlSelection, model: storage.Location | None
) -> list[str]:
    """Return the ids of the models that predicted last, among those that match `model` if it is given."""
    prediction_times = dict(map(tuple, crawl_rows.groupBy("model").agg(F.max("predicted_at")).collect()))
    if not prediction_times:
        raise InputError(f"The crawl '{crawls.key}' has no predictions. Run `predict()` first.")
    model_ids = list(prediction_times)
    if model is not None:
        id_or_name = load_model(model).id if is_model_directory(model) else str(model)
        model_ids = [
            model_id for model_id in model_ids if id_or_name in (model_id, _get_model_name(model_id))
        ]
        if not model_ids:
            raise InputError(
                f"The crawl '{crawls.key}' has predictions by "
                f"{format_truncated_list(sorted(prediction_times))}, and none by {id_or_name}."
            )
    latest_time = max(prediction_times[model_id] for model_id in model_ids)
    return [model_id for model_id in model_ids if prediction_times[model_id] == latest_time]


def _get_model_name(model_id: str) -> str:
    return model_id.rpartition("@")[0]


def _refresh_stale_predictions(
    workspace: Workspace,
    crawls: CrawlSelection,
    stale_ids: list[str],
    model_ids: list[str],
    model: storage.Location | None,
) -> None:
    """Predict again with `model_ids`, loaded from `model` or from the directories trained in `workspace`."""
    directories: list[storage.Location] = [model] if model else []
    directories += list_model_directories(workspace, set(map(_get_model_name, model_ids)))
    models_by_id: dict[str, Model] = {}
    for directory in directories:
        if is_model_directory(directory) and not models_by_id.keys() >= set(model_ids):
            loaded_model = load_checked_model(directory, workspace)
            models_by_id[loaded_model.id] = loaded_model
    if missing_ids := [model_id for model_id in model_ids if model_id not in models_by_id]:
        raise InputError(
            f"The predictions by {format_truncated_list(stale_ids)} were made before the last ingest into "
            f"'{crawls.key}', or by another version of sitestack, and the model "
            f"{format_truncated_list(missing_ids)} was not found. Run `predict()`, or pass "
            "`allow_stale=True` to export the rows as they are stored."
        )
    refresh_predictions(workspace, crawls, [models_by_id[model_id] for model_id in model_ids])
