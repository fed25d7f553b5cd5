"""The first step of `train` and `compare`: builds the views of the labeled sites and assigns their folds."""

import logging
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sitestack.config import Config
from sitestack.datasets.labels import Labels
from sitestack.datasets.units import Units
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.training_set import (
    SiteSummary,
    build_training_set,
    filter_usable_labels,
    log_training_set,
)
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.redirect_resolution import SiteResolution
from sitestack.io.storage import Location
from sitestack.model.persistence import get_model_name
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.stages.model_names import (
    COMPARISON_NAME,
    OWNER_COLUMN,
    get_owner_key,
    resolve_model_name,
)
from sitestack.spark.stages.redirects import resolve_sites
from sitestack.spark.stages.site_pages import open_site_pages
from sitestack.spark.stages.training_tables import TrainingTables
from sitestack.spark.stages.views import build_views_table, collect_site_summary, list_training_views
from sitestack.spark.workspace import Workspace
from sitestack.utils.hashing import compute_fingerprint
from sitestack.utils.progress import log_step
from sitestack.views.site_batches import LimitedView

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """The labeled sites of a crawl, ready for feature extraction.

    Attributes:
        context: The crawl that the sites were read from.
        tables: Where the model's rows of the training tables are written.
        config: The config without the views that are empty in this crawl, and with the actual fold count.
        labels: The labels, with unusable sites moved to the excluded rows.
        training_set: The usable sites, with their classes and folds.
        site_summary: Properties of all labeled sites that are in the crawl.
        views: The stored views of those sites, including the baseline's view.
    """

    context: CrawlContext
    tables: TrainingTables
    config: Config
    labels: Labels
    training_set: TrainingSet
    site_summary: SiteSummary
    views: DataFrame

    @property
    def spark(self) -> SparkSession:
        """The workspace's session."""
        return self.context.workspace.spark


def prepare_training_data(
    workspace: Workspace,
    crawls: CrawlSelection,
    labels: Labels,
    units: Units | None,
    config: Config,
    model_directory: Location | None = None,
) -> TrainingData:
    """Store the views of the labeled sites, and assign the usable sites to folds.

    Args:
        workspace: The workspace that stores the crawls and the training tables.
        crawls: The crawls to read.
        labels: The labels as they were read from the user's table.
        units: The user's units, if there are any.
        config: The config to train.
        model_directory: The directory that determines the model's name in the training tables. With None,
            the name is `COMPARISON_NAME`.

    Raises:
        InputError: Too few labeled sites are usable, or they have no text in any view.
    """
    model_name, owner_key = _resolve_model_name(workspace, model_directory)
    config = config.select_views(config.views)
    resolution = _resolve_addresses(workspace, crawls, labels, units)
    context = CrawlContext(workspace, crawls, units, resolution)
    labels = labels.group_by_site(resolution.get_site, resolution.failure_statuses)
    labels = replace(labels, site_keys=resolution.site_keys)
    tables = TrainingTables(workspace, model_name, compute_fingerprint(config, labels.sites, crawls.names))
    views, site_summary = _store_views(context, tables, labels, config, owner_key)

    labels = filter_usable_labels(labels, site_summary, config, crawls.key)
    training_set = build_training_set(labels, site_summary, config, list_declared_groups(labels, resolution))
    config = _drop_empty_views(config, site_summary).model_copy(update={"folds": training_set.fold_count})
    log_training_set(training_set, labels)
    return TrainingData(context, tables, config, labels, training_set, site_summary, views)


def list_declared_groups(labels: Labels, resolution: SiteResolution) -> list[tuple[str, str]]:
    """Return the (site, value) pairs of the group column of `labels`, with sites taken from `resolution`."""
    return [(resolution.get_site(address), value) for address, value in labels.groups]


def _resolve_model_name(workspace: Workspace, model_directory: Location | None) -> tuple[str, str]:
    """Return the values of the columns `model_name` and `OWNER_COLUMN`."""
    if not model_directory:
        return COMPARISON_NAME, ""
    model_name = resolve_model_name(workspace, model_directory)
    if model_name != get_model_name(model_directory):
        logger.info(f"The workspace's tables list this model as {model_name}, because its name is in use.")
    return model_name, get_owner_key(workspace, model_directory)


def _resolve_addresses(
    workspace: Workspace, crawls: CrawlSelection, labels: Labels, units: Units | None
) -> SiteResolution:
    unit_addresses = units.addresses if units else ()
    addresses = [*(row.address for row in labels.rows), *unit_addresses]
    return resolve_sites(workspace, crawls, addresses, labels.site_keys)


def _store_views(
    context: CrawlContext, tables: TrainingTables, labels: Labels, config: Config, owner_key: str
) -> tuple[DataFrame, SiteSummary]:
    if config.baseline:
        config = config.with_baseline()
    sites = [site.site for site in labels.sites]
    positive_sites = [site.site for site in labels.sites if site.label == 1]
    limited_views = [
        LimitedView(config.sites.max_pages, view) for view in list_training_views(config).values()
    ]
    with (
        open_site_pages(context, limited_views, sites, min_characters=config.sites.min_characters) as pages,
        log_step("Building views"),
    ):
        rows = build_views_table(pages, config, positive_sites).withColumn(OWNER_COLUMN, F.lit(owner_key))
        views = tables.replace_rows("views", rows)
        return views, collect_site_summary(views)


def _drop_empty_views(config: Config, site_summary: SiteSummary) -> Config:
    empty_views = [name for name in config.views if not site_summary.view_bytes[name]]
    usable_config = config.select_views(config.views.keys() - empty_views)
    view_names = format_truncated_list(empty_views)
    if not usable_config.base_models:
        raise InputError(f"The labeled sites have no text in any view of this config ({view_names}).")
    if empty_views:
        logger.info(f"Views that are empty in this crawl, and are dropped: {view_names}.")
    return usable_config
