"""Reads a workspace's catalog of crawls from the file summaries in its `records` table."""

from pyspark.sql import functions as F

from sitestack.ingest import schema
from sitestack.ingest.catalog import Catalog
from sitestack.spark.workspace import Workspace


def read_catalog(workspace: Workspace) -> Catalog:
    """Return the catalog of `workspace`. It is empty if nothing has been ingested."""
    records = workspace.find_table("records")
    if records is None:
        return Catalog(workspace.location, [])
    # Collected as an integer, because PySpark converts a timestamp to the driver's local time.
    ingested_at = F.unix_micros("summary.ingested_at").alias("ingested_at_micros")
    summaries = records.where(F.col("kind") == schema.FILE).select(
        "crawl", "file", "fingerprint", "summary", ingested_at
    )
    return Catalog(workspace.location, (row.asDict(recursive=True) for row in summaries.collect()))
