"""The `ingest` command."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession

from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.config import Config
from sitestack.config.loader import Overrides, load_config
from sitestack.datasets.labels import Columns
from sitestack.ingest.catalog import DEFAULT_CRAWL
from sitestack.ingest.schema import PAGE_FIELDS
from sitestack.io.storage import Location
from sitestack.spark.stages.ingest import IngestInputs, check_crawl_name, ingest_inputs
from sitestack.spark.stages.pages import read_pages, split_list_fields
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.workspace import Workspace
from sitestack.web.urls import SiteKeys


def ingest(
    spark: SparkSession | None,
    inputs: Location | Sequence[Location],
    *,
    workspace: Location,
    crawl: str = DEFAULT_CRAWL,
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    base_url: str | None = None,
    config: Location | Config = "default",
    overrides: Overrides = (),
) -> DataFrame:
    """Parse archives and tables of pages, and store the result as a crawl in a workspace.

    Args:
        spark: The session to use, or None to use the active one or start a local one.
        inputs: Archives, directories, glob patterns, lists of paths or tables of pages.
        workspace: A directory or a `catalog.schema` for the Delta tables.
        crawl: The name of the crawl to add the pages to.
        units: A file, catalog table or DataFrame of companies. Only their sites are stored.
        columns: The column names, encoding and sheets of the tables. Those that are not set are detected.
        base_url: The prefix of the relative paths in a list of paths.
        config: The name of a preset, the path of a YAML file, or a `Config`.
        overrides: Config values to replace, as `{"folds": 3}` or `["folds=3"]`.

    Returns:
        All pages of the crawl, one row each.

    Raises:
        InputError: An argument, the config or an input file is invalid.
        SetupError: A required program or library, such as Java, is missing.
    """
    store = Workspace(workspace, spark)
    with record_run(store, "ingest", inputs=inputs, crawl=crawl, units=units) as run_record:
        ingest_config = load_config(config, overrides).ingest
        check_crawl_name(crawl)
        input_files = IngestInputs.from_locations(ensure_list(inputs), base_url, store, columns.input_options)
        parsed_units = read_units(units, columns, store)
        crawls = ingest_inputs(store, input_files, crawl, parsed_units, ingest_config)
        run_record["pages"] = crawls.sum_counts("pages")
    site_keys = parsed_units.site_keys if parsed_units else SiteKeys()
    return split_list_fields(read_pages(store, crawls, site_keys, PAGE_FIELDS.names))
