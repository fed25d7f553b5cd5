"""Reads input files on the executors, and commits their rows to the `records` table in batches."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.config import IngestConfig
from sitestack.ingest import schema
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.file_splits import ReadTask, plan_commits
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.readers import read_split
from sitestack.ingest.readers.base import ReadOptions
from sitestack.ingest.records import RecordBuilder
from sitestack.ingest.site_filter import IngestScope, SiteFilter
from sitestack.ingest.summaries import FileIngestSummary, build_marker, build_truncation_summary
from sitestack.spark import transfer
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.ingest_tables import build_table_file, read_table_records
from sitestack.spark.stages.truncation import is_truncated_copy
from sitestack.spark.workspace import Workspace
from sitestack.utils.hashing import compute_fingerprint
from sitestack.utils.progress import log_step


class CrawlWriter:
    """Writes the records, summaries and markers of one ingest.

    Args:
        workspace: The workspace to write to.
        crawl: The crawl's name.
        files: The input files.
        tables: The input tables, by location or name.
        config: The config of the `RecordBuilder`.
        options: The options of the readers. Each pass sets its own `site_filter`.

    Attributes:
        catalog: The workspace's catalog, which is read again after each pass and each marker.
    """

    def __init__(
        self,
        workspace: Workspace,
        crawl: str,
        files: list[InputFile],
        tables: dict[str, DataFrame],
        config: IngestConfig,
        options: ReadOptions,
    ) -> None:
        self._workspace = workspace
        self._crawl = crawl
        self._config = config
        self._options = options
        self._started_at = datetime.now(timezone.utc)
        self._has_committed = False
        self.catalog = read_catalog(workspace)
        self._is_marked_unfinished = self.catalog.is_unfinished(crawl)
        outdated_fingerprints = self.catalog.find_outdated_fingerprints(crawl)

        def refresh_fingerprint(file: InputFile) -> InputFile:
            if file.fingerprint in outdated_fingerprints:
                return file.derive_version(schema.EXTRACTOR_VERSION)
            return file

        self._files = list(map(refresh_fingerprint, files))
        self._tables = {
            refresh_fingerprint(build_table_file(name, table, self._started_at)): table
            for name, table in tables.items()
        }

    def get_summaries(self) -> list[FileIngestSummary]:
        """Return the latest summary of each input, whether this ingest or an earlier one read it."""
        fingerprints = {file.fingerprint for file in [*self._files, *self._tables]}
        return self.catalog.find_summaries(self._crawl, fingerprints)

    def inspect_crawl(self) -> CrawlSelection:
        """Return the crawl as it has been written so far."""
        return self.catalog.inspect_crawls([self._crawl])

    def ingest_sites(self, site_filter: SiteFilter | None) -> int:
        """Store the records of the sites in `site_filter`, and return the count of inputs that were read.

        An input whose records for these sites are already stored is not read.
        """
        spark = self._workspace.spark
        scope = IngestScope.from_site_filter(site_filter)
        options = replace(self._options, site_filter=site_filter)
        builder = RecordBuilder(self._crawl, datetime.now(timezone.utc), self._config, site_filter)
        finished_fingerprints = self.catalog.find_finished_fingerprints(self._crawl, scope)
        files = [file for file in self._files if file.fingerprint not in finished_fingerprints]
        table_files = [file for file in self._tables if file.fingerprint not in finished_fingerprints]
        earlier_summaries = {
            summary.file: summary for summary in self.catalog.get_latest_summaries([self._crawl])
        }

        # This is sent to the executors, so it must not refer to `self`.
        def read_task(splits: ReadTask) -> transfer.Batches:
            return builder.iter_batches((split.file, read_split(split, options)) for split in splits)

        commits = plan_commits(files, transfer.get_parallelism(spark))
        if len(commits) + len(table_files) > 1:
            # A kill between two commits must not leave a partial crawl as the default.
            self._mark_unfinished()
        for commit_number, tasks in enumerate(commits, 1):
            with log_step(f"Reading files, batch {commit_number} of {len(commits)}"):
                rows = transfer.build_task_frame(spark, tasks, read_task, schema.RECORDS_SCHEMA)
                self._commit_records(rows, {split.file for splits in tasks for split in splits}, scope)
        for file in table_files:
            with log_step(f"Reading {file.name}"):
                rows = read_table_records(file, self._tables[file], builder, options)
                self._commit_records(rows, {file}, scope)
        if files or table_files:
            self.catalog = read_catalog(self._workspace)
        if files and not scope.hop:
            self._mark_truncated_copies(files, earlier_summaries)
        return len(files) + len(table_files)

    def mark_failed(self) -> None:
        """Mark the crawl as unfinished, if this ingest has committed any records."""
        if self._has_committed:
            self._mark_unfinished()

    def mark_succeeded(self) -> None:
        """Make this the default crawl. An ingest of one commit has done so already, and needs no marker."""
        is_latest = self.catalog.last_crawl == self.catalog.last_attempted_crawl == self._crawl
        if self._is_marked_unfinished or not is_latest:
            self._append_summaries(
                [build_marker(self._crawl, datetime.now(timezone.utc), has_succeeded=True)]
            )

    def _mark_unfinished(self) -> None:
        if not self._is_marked_unfinished:
            # Dated before this ingest's summaries, so that it applies to them.
            marked_at = self._started_at - timedelta(microseconds=1)
            self._append_summaries([build_marker(self._crawl, marked_at, has_succeeded=False)])
            self._is_marked_unfinished = True

    def _commit_records(self, rows: DataFrame, files: set[InputFile], scope: IngestScope) -> None:
        """Append `rows` idempotently: if concurrent ingests read the same `files`, Delta keeps the first."""
        fingerprints = sorted(file.fingerprint for file in files)
        transaction_id = compute_fingerprint(self._crawl, scope.stored_repr, fingerprints)
        transaction_version = self.catalog.count_passes(self._crawl, {file.name for file in files})
        self._workspace.append_rows(
            "records", _add_content_hash(rows), transaction=(transaction_id, transaction_version)
        )
        self._has_committed = True

    def _mark_truncated_copies(
        self, files: list[InputFile], earlier_summaries: dict[str, FileIngestSummary]
    ) -> None:
        changed_summaries = [
            summary
            for summary in self.catalog.find_summaries(self._crawl, {file.fingerprint for file in files})
            if summary.file in earlier_summaries and not summary.error and not summary.damage
        ]
        truncation_summaries = [
            build_truncation_summary(summary)
            for summary in changed_summaries
            if is_truncated_copy(
                self._workspace.read_table("records"), summary, earlier_summaries[summary.file]
            )
        ]
        if truncation_summaries:
            self._append_summaries(truncation_summaries)

    def _append_summaries(self, summaries: list[FileIngestSummary]) -> None:
        table = pa.Table.from_pylist([summary.to_row() for summary in summaries], schema.RECORDS_SCHEMA)
        rows = transfer.to_frame(self._workspace.spark, table)
        self._workspace.append_rows("records", _add_content_hash(rows))
        self.catalog = read_catalog(self._workspace)


def _add_content_hash(rows: DataFrame) -> DataFrame:
    """Add `content`, a hash of a page's URL and fields, by which prediction detects unchanged pages."""
    return rows.withColumn("content", F.xxhash64("url", *schema.PAGE_FIELDS.names))
