"""Reads and writes the `units` table."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from pyspark.sql import functions as F

from sitestack.datasets.units import Units
from sitestack.spark import transfer
from sitestack.spark.workspace import Workspace


def read_stored_units(workspace: Workspace, crawl_names: Sequence[str]) -> Units | None:
    """Return the union of the units given to `ingest` for `crawl_names`, which are in the order of ingest."""
    table = workspace.find_table("units")
    if table is None:
        return None
    rows_by_crawl: dict[str, list[dict[str, Any]]] = {name: [] for name in crawl_names}
    selected_rows = table.where(F.col("crawl").isin(list(crawl_names))).orderBy("crawl", "row")
    for batch in transfer.stream_batches(selected_rows):
        for row in batch.to_pylist():
            rows_by_crawl[row["crawl"]].append(row)
    unit_lists = [Units.from_stored_rows(rows) for rows in rows_by_crawl.values() if rows]
    return reduce(Units.merge_units, unit_lists) if unit_lists else None


def store_units(workspace: Workspace, crawl_name: str, units: Units) -> None:
    """Replace the stored units of the crawl `crawl_name` with `units`."""
    workspace.replace_partitions(
        "units", transfer.to_frame(workspace.spark, units.to_arrow()), crawl=crawl_name
    )
