"""A workspace: Delta tables under a path or in a `catalog.schema`."""

import logging
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F

from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.spark import transfer
from sitestack.spark.session import apply_batch_settings, get_session

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# The format version is in the metadata of each table's first column, which any catalog gives without a query.
_FORMAT_KEY = "sitestack.format"
_WRITE_CONFLICT = re.compile(
    r"(Concurrent(Append|Delete\w+|Transaction|Write)|(Protocol|Metadata)Changed)Exception|TABLE_OR_VIEW_ALREADY_EXISTS"
)
_MAX_WRITE_ATTEMPTS = 5
_WRITE_OPTIONS = {
    # Queries filter on the first two columns only, and statistics for more would scan every page's text.
    "delta.dataSkippingNumIndexedCols": "2",
    # A table from an earlier release gains the columns added since, which are null in its old rows.
    "mergeSchema": "true",
}
TABLE_NAMES = frozenset(
    """records units views annotations images images_wanted features terms rules meta searches comparisons
    predictions predictions_unchecked reviews runs""".split()
)


def is_table_name(location: storage.Location, parts: int) -> bool:
    """Return whether `location` is a catalog name of `parts` dotted identifiers, and not an existing path."""
    pattern = r"\.".join([r"[A-Za-z_][\w-]*"] * parts)
    return (
        isinstance(location, str) and bool(re.fullmatch(pattern, location)) and not os.path.exists(location)
    )


def quote_table_name(name: str) -> str:
    """Return the dotted `name` with each identifier quoted for SQL."""
    return ".".join(f"`{part}`" for part in name.split("."))


def _format_sql_literal(text: str) -> str:
    """Return `text` as a SQL expression. Hexadecimal needs no escaping for any crawl or model name."""
    return f"CAST(X'{text.encode().hex()}' AS STRING)"


class Workspace:
    """Reads and writes the Delta tables of a workspace.

    Args:
        location: A directory, an object store URL or a `catalog.schema`.
        spark: The session to use. With None, one is obtained on first use, so that invalid arguments are
            rejected before Spark starts.
    """

    def __init__(self, location: storage.Location, spark: SparkSession | None = None) -> None:
        self.in_catalog = is_table_name(location, parts=2)
        self.location = str(location) if self.in_catalog else storage.make_absolute(location)
        self._session = spark
        self._command_scope: ExitStack | None = None
        self._opened_tables: set[str] = set()
        if not self.in_catalog and os.path.isfile(self.location):
            raise InputError(f"The workspace {self.location} is a file. Use a directory or a catalog.schema.")

    @cached_property
    def spark(self) -> SparkSession:
        """The Spark session, which is started on first access if necessary."""
        spark = self._session or get_session(persistent_catalog=self.in_catalog)
        if self._command_scope is not None:
            self._command_scope.enter_context(apply_batch_settings(spark))
        return spark

    @contextmanager
    def limit_batches(self) -> Iterator[None]:
        """Apply the batch size settings from the first access to `spark` until the end of the block."""
        with ExitStack() as self._command_scope:
            yield

    @property
    def is_open(self) -> bool:
        """Whether this object has found or written a table."""
        return bool(self._opened_tables)

    def find_table(self, table: str) -> DataFrame | None:
        """Return the table named `table`, or None if it does not exist. Reject a newer format version."""
        try:
            if self.in_catalog:
                frame = self.spark.table(self._get_table_location(table))
            else:
                frame = self.spark.read.format("delta").load(self._get_table_location(table))
            version = frame.schema[0].metadata.get(_FORMAT_KEY)
        except AnalysisException as error:
            if re.search(r"NOT_FOUND|DOES_NOT_EXIST|DELTA_MISSING_DELTA_TABLE", str(error)):
                return None
            raise
        if version is None:
            raise InputError(
                f"{self._get_table_location(table)} is not sitestack's table. Use another workspace."
            )
        if version > FORMAT_VERSION:
            raise InputError(
                f"The workspace {self.location} has format {version}, and this sitestack reads up to "
                f"format {FORMAT_VERSION}. Upgrade sitestack."
            )
        self._opened_tables.add(table)
        return frame

    def read_table(self, table: str) -> DataFrame:
        """Return the table named `table`. Raise InputError if it does not exist."""
        frame = self.find_table(table)
        if frame is None:
            raise InputError(f"The workspace {self.location} has no {table} table yet.")
        return frame

    def append_rows(self, table: str, rows: DataFrame, transaction: tuple[str, int] | None = None) -> None:
        """Append `rows` to `table`, which is created if necessary.

        `transaction` is a Delta application id and version. If it was committed, nothing is written.
        """
        options = {"txnAppId": transaction[0], "txnVersion": str(transaction[1])} if transaction else {}
        self._commit_write(table, self._create_writer(table, rows).mode("append").options(**options))

    def replace_partitions(self, table: str, rows: DataFrame, **partition: str | list[str]) -> None:
        """Replace some partitions of `table` with `rows`, in one commit.

        Each keyword in `partition` is a partition column. A string value is added to `rows` as that column.
        With a list of values, `rows` must have the column already.
        """
        constant_columns, conditions = [], []
        for column, value in partition.items():
            if isinstance(value, str):
                constant_columns.append(F.lit(value).alias(column))
            values = [value] if isinstance(value, str) else value
            conditions.append(f"{column} IN ({', '.join(map(_format_sql_literal, values))})")
        writer = self._create_writer(table, rows.select(*constant_columns, "*")).mode("overwrite")
        self._commit_write(
            table, writer.partitionBy(*partition).option("replaceWhere", " AND ".join(conditions))
        )

    @contextmanager
    def materialize_rows(self, table: str, rows: DataFrame) -> Iterator[DataFrame]:
        """Compute `rows` once into the scratch table `table`, yield them, and delete them after the block.

        This replaces `cache()`, which serverless Spark Connect does not support.
        """
        work_id = uuid.uuid4().hex
        self.replace_partitions(table, rows, work=work_id)
        stored_rows = self.read_table(table).where(F.col("work") == work_id).drop("work")
        try:
            yield stored_rows
        finally:
            self.replace_partitions(table, stored_rows.limit(0), work=work_id)

    def _get_table_location(self, table: str) -> str:
        return quote_table_name(f"{self.location}.{table}") if self.in_catalog else f"{self.location}/{table}"

    def _create_writer(self, table: str, rows: DataFrame) -> DataFrameWriter:
        if table not in self._opened_tables and self.find_table(table) is None:
            if self.in_catalog:
                self._create_schema()
            elif storage.is_local(self.location):
                self._restrict_access(table)
        versioned_rows = rows.withMetadata(rows.columns[0], {_FORMAT_KEY: FORMAT_VERSION})
        return versioned_rows.write.format("delta").options(**_WRITE_OPTIONS)

    def _commit_write(self, table: str, writer: DataFrameWriter) -> None:
        """Retry on a conflict with a concurrent command that creates `table` or replaces the same rows."""
        save = writer.saveAsTable if self.in_catalog else writer.save
        for attempts_left in reversed(range(_MAX_WRITE_ATTEMPTS)):
            try:
                save(self._get_table_location(table))
                break
            except Exception as error:
                if not attempts_left or not _WRITE_CONFLICT.search(f"{type(error).__name__} {error}"):
                    raise
        self._opened_tables.add(table)

    def _restrict_access(self, table: str) -> None:
        """Restrict a new workspace to its owner, unless the executors then cannot write to it.

        A directory that already holds other files keeps its mode, and each table in it is restricted instead.
        If `records` is accessible to others, the workspace is shared, and new tables follow the umask.
        """
        root = Path(self.location)
        with suppress(OSError):
            if (root / "records").stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                return
        directory = root if storage.is_absent_or_empty(root) else root / table
        # The path may exist only on the cluster's filesystem.
        with suppress(OSError):
            original_mode = stat.S_IMODE(directory.stat().st_mode) if directory.exists() else None
            storage.create_private_directory(directory)
            if not self._can_executors_write(str(directory)):
                if original_mode is None:
                    directory.rmdir()
                else:
                    directory.chmod(original_mode)
                logger.warning(
                    f"The executors cannot write to a private {directory}, so it keeps the default "
                    "permissions. It holds labels and page text: restrict it to a group shared with them."
                )

    def _can_executors_write(self, directory: str) -> bool:
        if transfer.is_local_mode(self.spark):
            return True
        return all(
            transfer.run_tasks(self.spark, [directory], lambda path: os.access(path, os.W_OK | os.X_OK))
        )

    def _create_schema(self) -> None:
        try:
            if not self.spark.catalog.databaseExists(quote_table_name(self.location)):
                self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {quote_table_name(self.location)}")
        except AnalysisException:
            raise InputError(
                f"The workspace {self.location} is interpreted as catalog.schema, but that schema cannot be "
                f"found or created. For a directory of that name, write ./{self.location}"
            ) from None
