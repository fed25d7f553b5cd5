"""Opens a table that the user gives as a file, a Delta directory, a catalog table or a DataFrame."""

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from sitestack.datasets.labels import DATAFRAME_NAME
from sitestack.datasets.tables.formats import (
    DEFAULT_TABLE_OPTIONS,
    TableOptions,
    convert_arrow_table,
    parse_table,
)
from sitestack.datasets.tables.summary_rows import drop_summary_rows
from sitestack.errors import InputError
from sitestack.errors.credentials import redact_location
from sitestack.io import storage
from sitestack.io.http_files import is_http_url
from sitestack.io.string_table import StringTable
from sitestack.spark import transfer
from sitestack.spark.workspace import Workspace, is_table_name, quote_table_name

TableSource = storage.Location | DataFrame

# A missing file such as crawl.warc.gz has the form of catalog.schema.table, but is not looked up as one.
_FILE_SUFFIXES = (".gz", ".csv", ".parquet", ".warc")


def find_spark_table(location: storage.Location, workspace: Workspace) -> DataFrame | None:
    """Return the catalog or Delta table at `location`, in the session of `workspace`, or else None."""
    if is_table_name(location, parts=3) and not str(location).endswith(_FILE_SUFFIXES):
        try:
            frame = workspace.spark.table(quote_table_name(str(location)))
            return frame if frame.columns else None
        except AnalysisException:
            raise InputError(f"There is no file or table {location}.") from None
    if not is_http_url(str(location)) and storage.is_present(f"{location}/_delta_log"):
        return workspace.spark.read.format("delta").load(storage.make_absolute(location))
    return None


def read_string_table(
    source: TableSource, workspace: Workspace, options: TableOptions = DEFAULT_TABLE_OPTIONS
) -> StringTable:
    """Read `source` as text, without summary rows. `options` apply to files, and `workspace` to tables."""
    if isinstance(source, storage.PATH_TYPES):
        name = redact_location(str(source))
        frame = find_spark_table(source, workspace)
        if frame is None:
            return drop_summary_rows(parse_table(name, storage.read_bytes(source), options))
    else:
        name = DATAFRAME_NAME
        frame = source
    batches = list(transfer.stream_batches(frame))
    if not batches:
        raise InputError(f"{name} is empty.")
    return drop_summary_rows(convert_arrow_table(name, pa.Table.from_batches(batches)))
