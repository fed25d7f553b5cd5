"""Reads a Delta or catalog table, of pages or of record locations, as an input of an ingest."""

from datetime import datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.errors import InputError, UnreadableFileError
from sitestack.errors.credentials import redact_location
from sitestack.ingest import schema
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.readers.base import ReadOptions
from sitestack.ingest.readers.page_tables import find_page_columns, is_http_status_column, read_page_batches
from sitestack.ingest.readers.record_index import RecordFetcher, find_index_columns
from sitestack.ingest.records import RecordBuilder
from sitestack.spark import transfer
from sitestack.utils.hashing import compute_fingerprint


def build_table_file(name: str, table: DataFrame, started_at: datetime) -> InputFile:
    """Return the `InputFile` that represents `table`, which is called `name`, in the catalog.

    Its fingerprint covers the table's data files. If there are none, it covers the ingest's start time
    `started_at` instead, so that every ingest reads the table.
    """
    fingerprint = compute_fingerprint(redact_location(name), sorted(table.inputFiles()) or started_at)
    return InputFile(name, 0, started_at, fingerprint)


def read_table_records(
    file: InputFile, table: DataFrame, builder: RecordBuilder, options: ReadOptions
) -> DataFrame:
    """Return the rows that `builder` makes of `table`, which `file` represents. An index uses `options`."""
    index_columns = find_index_columns(table.columns)
    try:
        columns_by_role = index_columns or find_page_columns(table.columns)
    except UnreadableFileError as error:
        raise InputError(f"Can't read {file.path}: {error}.") from None
    aliases = {role: role for role in columns_by_role}
    if is_http_status_column(columns_by_role.get("status", "")):
        # `read_page_batches` interprets a status by its column's name.
        aliases["status"] = "http_status"
    fetcher = RecordFetcher(file.path, options)

    def read_partition(batches: transfer.Batches) -> transfer.Batches:
        results = fetcher.read_batches(batches, aliases) if index_columns else read_page_batches(batches)
        return builder.iter_batches([(file, results)])

    if index_columns:
        partition_key = F.col("offset")
    elif "url" in columns_by_role:
        partition_key = F.col("url")
    else:
        # The generated URLs number duplicate texts, so those must be in one partition.
        partition_key = F.trim("text")
    rows = table.select(
        *(F.col(f"`{column}`").alias(aliases[role]) for role, column in columns_by_role.items())
    )
    partitioned_rows = rows.repartition(transfer.get_parallelism(table.sparkSession), partition_key)
    return transfer.map_batches(partitioned_rows, read_partition, schema.RECORDS_SCHEMA)
