"""Lays out stored predictions by site or by unit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.redirect_resolution import NOT_CRAWLED, SiteResolution
from sitestack.model.model import Model
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.web.urls import Address

_MAX_TOP_CLASSES = 3
_SITES_PER_PARTITION = 200_000


def expand_map_column(column_name: str, prefix: str, keys: Sequence[str]) -> list[Column]:
    """Return a column named `prefix + key` for each of the `keys` of the map column `column_name`.

    Spark's column names are case-insensitive, so keys that differ only in case, such as the classes of two
    models, share a column.
    """
    spellings_by_key = defaultdict(list)
    for key in dict.fromkeys(keys):
        spellings_by_key[key.lower()].append(key)
    columns = []
    for spellings in spellings_by_key.values():
        values = [F.try_element_at(column_name, F.lit(key)) for key in spellings]
        columns.append(F.coalesce(*values).alias(f"{prefix}{spellings[0]}"))
    return columns


def build_optional_columns(models: Sequence[Model], *, top_classes: bool, top_terms: bool) -> list[Column]:
    """Return `class_<rank>` and `probability_<rank>` if `top_classes`, and `top_terms` if `top_terms`."""
    columns = []
    if top_classes:
        class_count = max(len(model.classes) for model in models)
        columns += _build_top_class_columns(min(_MAX_TOP_CLASSES, class_count))
    if top_terms:
        columns.append(F.array_join("top_terms", "; ").alias("top_terms"))
    return columns


def _build_top_class_columns(class_count: int) -> list[Column]:
    # Probabilities are negated, so that an ascending sort ranks them and breaks ties by class name.
    entries = F.transform(
        F.map_entries("probabilities"),
        lambda entry: F.struct((-entry["value"]).alias("negated_probability"), entry["key"].alias("name")),
    )
    columns = []
    for rank in range(1, class_count + 1):
        entry = F.try_element_at(F.array_sort(entries), F.lit(rank))
        columns.append(entry["name"].alias(f"class_{rank}"))
        columns.append((-entry["negated_probability"]).alias(f"probability_{rank}"))
    return columns


def select_site_predictions(
    predictions: DataFrame, classes: Sequence[str], optional_columns: Sequence[Column] = ()
) -> DataFrame:
    """Select the output columns of `predictions`, with `p_<class>` for `classes`, and `optional_columns`."""
    return predictions.select(
        "site",
        "status",
        "label",
        "probability",
        *expand_map_column("probabilities", "p_", classes),
        *optional_columns,
        "n_pages",
        "last_seen",
        "in_training",
        "model",
        "crawl",
    )


def sort_by_site(predictions: DataFrame, crawls: CrawlSelection) -> DataFrame:
    """Sort `predictions` by site and model, in partitions sized from the page count of `crawls`."""
    partition_count = crawls.sum_counts("pages") // _SITES_PER_PARTITION + 1
    return transfer.sort_in_partitions(predictions, partition_count, "site", "model")


def select_unit_predictions(
    context: CrawlContext,
    predictions: DataFrame,
    model_ids: Sequence[str],
    classes: Sequence[str] = (),
    optional_columns: Sequence[Column] = (),
) -> DataFrame:
    """Return a row for each unit of `context` and each of `model_ids`, in the order of the units.

    The units' columns come first, followed by those of `select_site_predictions`, which takes the other
    arguments. A unit without a prediction has the reason as its `status`.
    """
    units, resolution = context.units, context.resolution
    assert units is not None
    sites = [resolution.get_site(address) if address else None for address in units.addresses]
    fallback_statuses = [
        _get_fallback_status(address, raw_address, resolution)
        for address, raw_address in zip(units.addresses, units.raw_addresses, strict=True)
    ]
    # The units' column names may contain any character, so positional names keep them from Spark's parser.
    unit_columns = {f"cell_{index}": cells for index, cells in enumerate(units.columns.values())}
    unit_table = pa.table(
        {
            "row": range(len(sites)),
            "site": pa.array(sites, pa.string()),
            "fallback_status": fallback_statuses,
            **unit_columns,
        }
    )
    # A unit whose URL failed gets a null join key, even if its site has a prediction.
    join_site = F.when(F.col("fallback_status") == NOT_CRAWLED, F.col("site"))
    unit_rows = (
        transfer.to_frame(predictions.sparkSession, unit_table)
        .withColumn("model", F.explode(F.lit(list(model_ids))))
        .withColumns({"unit_site": F.col("site"), "site": join_site})
    )
    site_rows = select_site_predictions(predictions, classes, optional_columns)
    joined_rows = unit_rows.join(site_rows, ["site", "model"], "left").orderBy("row", "model")
    filled_columns = {
        "site": F.col("unit_site"),
        "status": F.coalesce("status", "fallback_status"),
        "crawl": F.lit(context.crawls.key),
    }
    output_names = _deduplicate_column_names(units.columns, site_rows.columns)
    return joined_rows.withColumns(filled_columns).select(
        *(F.col(name).alias(alias) for name, alias in zip(unit_columns, output_names, strict=True)),
        *(F.col(f"`{name.replace('`', '``')}`") for name in site_rows.columns),
    )


def _get_fallback_status(address: Address | None, raw_address: str, resolution: SiteResolution) -> str:
    """Return the status that a unit gets if no prediction joins to it."""
    if address:
        return resolution.failure_statuses.get(address, NOT_CRAWLED)
    return "malformed_address" if raw_address else "no_address"


def _deduplicate_column_names(column_names: Iterable[str], reserved_names: Sequence[str]) -> list[str]:
    """Prefix each of `column_names` with `unit_` until it is unique, ignoring case."""
    used_names = {name.lower() for name in reserved_names}
    unique_names = []
    for name in column_names:
        while name.lower() in used_names:
            name = f"unit_{name}"
        used_names.add(name.lower())
        unique_names.append(name)
    return unique_names
