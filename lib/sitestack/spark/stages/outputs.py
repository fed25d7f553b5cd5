"""Validates the `out` argument, and writes a DataFrame to one CSV or Parquet file or to a catalog table."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.io.csv_files import serialize_csv
from sitestack.reporting.output_guard import are_output_columns, check_output_file
from sitestack.spark import transfer
from sitestack.spark.workspace import TABLE_NAMES, Workspace, is_table_name, quote_table_name


def is_output_file(out: storage.Location) -> bool:
    """Return whether `out` names a CSV or Parquet file."""
    return str(out).lower().endswith((".csv", ".parquet"))


def is_existing_output(out: storage.Location, spark: SparkSession) -> bool:
    """Return whether the file or catalog table `out` exists."""
    if is_output_file(out):
        return storage.is_present(out)
    return spark.catalog.tableExists(quote_table_name(str(out)))


def check_output(out: storage.Location, workspace: Workspace, inputs: Iterable[object] = ()) -> None:
    """Raise InputError unless `out` is a new file or table, or an earlier output.

    `out` may not be one of the command's `inputs`, or part of `workspace` or of other stored data.
    """
    if is_output_file(out):
        check_output_file(out, inputs)
    elif is_table_name(out, parts=3):
        _check_output_table(str(out), workspace)
    else:
        raise InputError(
            f"`out` takes a file that ends in .csv or .parquet, or a catalog.schema.table, not {out}."
        )


def _check_output_table(out: str, workspace: Workspace) -> None:
    """Reject a catalog table that belongs to a workspace, or that exists and is not an earlier output."""
    spark = workspace.spark
    schema_name, _, table_name = out.lower().rpartition(".")
    is_current_schema = workspace.in_catalog and workspace.location.lower() == schema_name
    if table_name in TABLE_NAMES and (is_current_schema or _is_workspace_schema(spark, schema_name)):
        raise InputError(f"`out='{out}'` is a table of the workspace {schema_name}. Use another table.")
    quoted_name = quote_table_name(out)
    if spark.catalog.tableExists(quoted_name) and not are_output_columns(spark.table(quoted_name).columns):
        raise InputError(
            f"`out='{out}'` exists, and its columns are not those of an output of sitestack. Writing would "
            "overwrite it. Use another table, or drop this one."
        )


def _is_workspace_schema(spark: SparkSession, schema_name: str) -> bool:
    try:
        return Workspace(schema_name, spark).find_table("records") is not None
    except InputError:
        return False


def write_output(frame: DataFrame, out: storage.Location) -> None:
    """Replace the file or catalog table `out` with the rows of `frame`."""
    if is_output_file(out):
        _write_file(frame, out)
    else:
        _write_table(frame, str(out))


def _write_table(frame: DataFrame, table_name: str) -> None:
    # Column mapping allows the spaces and brackets that class names and the units' column names may contain.
    options = {"overwriteSchema": "true", "delta.columnMapping.mode": "name"}
    frame.write.format("delta").mode("overwrite").options(**options).saveAsTable(quote_table_name(table_name))


def _write_file(frame: DataFrame, out: storage.Location) -> None:
    schema = to_arrow_schema(frame.schema)
    # Spark's Arrow conversion parses column names, so the batches are transferred with positional names.
    renamed_frame = frame.toDF(*(f"c{index}" for index in range(len(schema))))
    tables = (
        pa.table(batch.columns, schema.names).cast(schema) for batch in transfer.stream_batches(renamed_frame)
    )
    with storage.open_atomic(out) as file:
        if str(out).lower().endswith(".csv"):
            file.write(serialize_csv(schema.empty_table()))
            for table in tables:
                file.write(serialize_csv(table, header=False))
        else:
            with pq.ParquetWriter(file, schema, compression="zstd") as writer:
                for table in tables:
                    writer.write_table(table)
