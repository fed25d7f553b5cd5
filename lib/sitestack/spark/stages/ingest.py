"""Ingests input files and tables into a crawl of a workspace."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from sitestack.config import IngestConfig
from sitestack.datasets.tables.formats import DEFAULT_TABLE_OPTIONS, TableOptions
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.inputs import InputFile, expand_location
from sitestack.ingest.outcome import check_ingest_outcome, format_ingest_summary
from sitestack.ingest.readers import apply_table_options
from sitestack.ingest.readers.base import ReadOptions
from sitestack.ingest.site_filter import NOT_IN_UNITS, SiteFilter
from sitestack.io import storage
from sitestack.spark.stages.ingest_writer import CrawlWriter
from sitestack.spark.stages.redirects import resolve_sites
from sitestack.spark.stages.table_sources import find_spark_table
from sitestack.spark.stages.units import read_stored_units, store_units
from sitestack.spark.workspace import Workspace
from sitestack.web.urls import Address

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestInputs:
    """The inputs of an ingest.

    Attributes:
        files: The files that an `InputReader` reads, sorted by path.
        tables: The Delta and catalog tables, by location or name.
        base_url: The base of the relative paths in path lists and record indexes.
        table_options: The encoding and the sheet of table files.
    """

    files: list[InputFile]
    tables: dict[str, DataFrame]
    base_url: str | None
    table_options: TableOptions

    @classmethod
    def from_locations(
        cls,
        locations: Sequence[storage.Location],
        base_url: str | None,
        workspace: Workspace,
        options: TableOptions = DEFAULT_TABLE_OPTIONS,
    ) -> "IngestInputs":
        """Return the files and tables of `locations` outside `workspace`, with the table `options`."""
        files: dict[str, InputFile] = {}
        tables = {}
        for location in locations:
            table = find_spark_table(location, workspace)
            if table is not None:
                name = storage.make_absolute(location) if storage.is_present(location) else str(location)
                tables[name] = table
                continue
            for file in expand_location(location, base_url):
                if not file.path.startswith(f"{workspace.location}/"):
                    files[file.path] = apply_table_options(file, options)
        if not files and not tables:
            raise InputError("Name at least one file or directory to ingest, outside the workspace.")
        return cls([files[path] for path in sorted(files)], tables, base_url, options)

    def exclude_files(self, sources: Sequence[object]) -> "IngestInputs":
        """Return these inputs without the files among `sources`, unless no file would remain.

        Labels, units and earlier results are often stored in the crawl's directory.
        """
        excluded_paths = {
            storage.make_absolute(source) for source in sources if isinstance(source, storage.PATH_TYPES)
        }
        remaining_files = [file for file in self.files if file.path not in excluded_paths]
        return replace(self, files=remaining_files or self.files)


def check_crawl_name(crawl: str) -> None:
    """Raise `InputError` if `crawl` is not a valid name for a crawl."""
    if not re.fullmatch(r"[\w.-]{1,100}", crawl):
        raise InputError(
            f"A crawl's name must be 1 to 100 letters, digits, '.', '_' or '-', and '{crawl}' is not."
        )


def ingest_inputs(
    workspace: Workspace, inputs: IngestInputs, crawl: str, units: Units | None, config: IngestConfig
) -> CrawlSelection:
    """Read `inputs` into the crawl `crawl` of `workspace`, make it the default crawl, and return it.

    If `units` are given, they are added to the crawl's stored units, and only the sites of all those and
    their redirect targets are kept.

    Raises:
        InputError: If `inputs` hold no pages, or over `config.max_unreadable_share` of them are unreadable.
    """
    options = ReadOptions(config.max_page_bytes, inputs.base_url, table_options=inputs.table_options)
    writer = CrawlWriter(workspace, crawl, inputs.files, inputs.tables, config, options)
    stored_units = read_stored_units(workspace, [crawl]) if units else None
    all_units = stored_units.merge_units(units) if units and stored_units else units
    try:
        units_filter = SiteFilter(filter(None, all_units.addresses)) if all_units else None
        new_file_count = writer.ingest_sites(units_filter)
        check_ingest_outcome(writer.get_summaries(), config.max_unreadable_share)
        if all_units and units_filter:
            _ingest_redirect_targets(workspace, writer, all_units, units_filter)
            store_units(workspace, crawl, all_units)
    except Exception:
        # A failure to write the marker must not hide the original error.
        with suppress(Exception):
            writer.mark_failed()
        raise
    writer.mark_succeeded()

    summaries = writer.get_summaries()
    lines = [f"Crawl '{crawl}'. {format_ingest_summary(summaries)}"]
    if unchanged_file_count := len(summaries) - new_file_count:
        lines.append(f"  Read before: {unchanged_file_count:,} files")
    if units and all_units and len(all_units.ids) > len(units.ids):
        lines.append(
            f"  Units: {len(units.ids):,} given, and {len(all_units.ids):,} with those stored before"
        )
    logger.info("\n".join(lines))
    return writer.catalog.select_crawls([crawl])


def _ingest_redirect_targets(
    workspace: Workspace, writer: CrawlWriter, units: Units, units_filter: SiteFilter
) -> None:
    """Ingest the sites that `units` redirect to, with one more pass over the inputs for each hop."""
    if not any(summary.skipped[NOT_IN_UNITS] for summary in writer.get_summaries()):
        return
    site_filters = [units_filter]

    def ingest_targets(hop: int, targets: list[Address]) -> CrawlSelection:
        new_targets = [
            target for target in targets if not any(target in site_filter for site_filter in site_filters)
        ]
        if new_targets:
            hop_filter = SiteFilter(new_targets, hop, units_filter)
            site_filters.append(hop_filter)
            writer.ingest_sites(hop_filter)
        return writer.inspect_crawl()

    resolve_sites(workspace, writer.inspect_crawl(), units.addresses, units.site_keys, ingest_targets)
