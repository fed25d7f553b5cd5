"""The `export` command."""

import logging
from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from sitestack.api._arguments import ensure_list
from sitestack.io.storage import Location
from sitestack.spark.stages.exports import check_table_name, read_export_table
from sitestack.spark.stages.outputs import check_output, write_output
from sitestack.spark.stages.runs import record_run
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step

logger = logging.getLogger(__name__)


def export(
    spark: SparkSession | None,
    table: str,
    *,
    workspace: Location,
    out: Location | None = None,
    crawl: str | Sequence[str] = (),
    model: Location | None = None,
    allow_stale: bool = False,
) -> DataFrame:
    """Return one of the workspace's tables, and optionally write it to a file or a catalog table.

    Args:
        spark: The Spark session. None uses the running session, or starts a local one.
        table: "predictions", "pages", "files", "units", "runs", or a training table: "views", "features",
            "terms", "rules", "meta", "searches" or "comparisons".
        workspace: The directory or `catalog.schema` that holds the table.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write the result to.
        crawl: For "predictions", "pages", "files" and "units", the name of the crawl, or several names to
            read as one crawl. Defaults to the crawl that was ingested last.
        model: The directory or name of the model whose rows to return. Defaults to the models of the
            crawl's latest `predict` for "predictions", and to all models for a training table.
        allow_stale: Whether to return predictions that predate the last ingest or a sitestack upgrade as
            they are stored. By default they are recomputed.

    Returns:
        The selected rows of the table.

    Raises:
        InputError: `table`, `crawl` or `model` is unknown, `out` may not be replaced, or the predictions
            are stale and their model cannot be found.
    """
    store = Workspace(workspace, spark)
    check_table_name(table)
    if out is None:
        return read_export_table(store, table, ensure_list(crawl), model, allow_stale)
    with record_run(store, "export", table=table, crawl=crawl, model=model, out=out):
        check_output(out, store)
        rows = read_export_table(store, table, ensure_list(crawl), model, allow_stale)
        with log_step(f"Exporting {table}"):
            write_output(rows, out)
    logger.info(f"Written to {out}")
    return rows
