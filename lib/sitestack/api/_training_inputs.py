"""Loads and validates the config, labels and units that `train`, `run` and `compare` take."""

from dataclasses import replace

from sitestack.api._arguments import read_units
from sitestack.config import Config
from sitestack.config.loader import Overrides, load_config
from sitestack.datasets.labels import Columns, Labels, has_site_addresses, read_labels
from sitestack.datasets.units import Units
from sitestack.io.storage import Location
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.table_sources import TableSource, read_string_table
from sitestack.spark.stages.training import check_config, check_labels
from sitestack.spark.stages.units import read_stored_units
from sitestack.spark.workspace import Workspace
from sitestack.views.builder import check_unit_columns
from sitestack.views.images.config_resolution import resolve_image_config


def load_training_config(config: Location | Config, overrides: Overrides) -> Config:
    """Load `config` with `overrides`, and check that its pipelines, learners and encoders are usable."""
    training_config = resolve_image_config(load_config(config, overrides))
    check_config(training_config)
    return training_config


def read_training_inputs(
    labels: TableSource,
    units: TableSource | None,
    columns: Columns,
    crawl_names: list[str] | None,
    config: Config,
    workspace: Workspace,
) -> tuple[Labels, Units | None]:
    """Read the labels and the units. Errors that can be detected without Spark are raised before it starts.

    Args:
        labels: The table of labels.
        units: The table of units, or None to use those that were stored with the crawls.
        columns: How to read both tables.
        crawl_names: The crawls whose stored units are used. An empty list selects the latest crawl, and
            None disables stored units.
        config: The config that the labels and units must suit.
        workspace: The workspace that stores the crawls.
    """
    label_table = read_string_table(labels, workspace, columns.labels_options)
    parsed_units = read_units(units, columns, workspace)
    if parsed_units is None and crawl_names is not None:
        if has_site_addresses(label_table, columns):
            # The group column is ignored in this early check, because it may be in the stored units.
            check_labels(config, read_labels(label_table, replace(columns, group=None), None))
        crawls = read_catalog(workspace).inspect_crawls(crawl_names)
        parsed_units = read_stored_units(workspace, crawls.names_by_age)
    parsed_labels = read_labels(label_table, columns, parsed_units)
    check_labels(config, parsed_labels)
    check_unit_columns(config.select_views(config.views).columns, parsed_units)
    return parsed_labels, parsed_units
