"""Finds one site in a crawl, and explains its prediction on an executor."""

from sitestack.analysis.explanation import SiteExplanation, check_site_status, explain_batch
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.ingest.catalog import CrawlSelection
from sitestack.model.model import Model
from sitestack.model.prediction import iter_model_batches
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.stages.prediction import merge_site_keys, open_model_pages
from sitestack.spark.stages.redirects import resolve_sites
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step
from sitestack.views.builder import STATUS_OK
from sitestack.web.urls import Address


def build_explanation_context(
    workspace: Workspace, crawls: CrawlSelection, model: Model, units: Units | None, address: Address
) -> CrawlContext:
    """Return a context that resolves `address` with the site keys of `model` and `units`."""
    addresses: list[Address | None] = [address]
    if units:
        # The site that a redirect resolves to depends on which other addresses have the same target.
        addresses += units.addresses
    resolution = resolve_sites(workspace, crawls, addresses, merge_site_keys([model], units))
    return CrawlContext(workspace, crawls, units, resolution)


def explain_address(context: CrawlContext, model: Model, address: Address) -> SiteExplanation:
    """Explain the prediction of `model` for the site that `address` resolves to.

    Raises:
        InputError: The site is not in the crawl, or its status is not `ok`.
    """
    site = context.resolution.get_site(address)
    check_site_status(site, context.resolution.failure_statuses.get(address, STATUS_OK))

    def explain_partition(batches: transfer.Batches) -> transfer.KeyedObjects:
        for batch in iter_model_batches(batches, [model]):
            yield 0, explain_batch(batch)

    with open_model_pages(context, [model], [site]) as pages, log_step("Explaining"):
        results = transfer.collect_objects(transfer.map_partitions(pages, explain_partition))
    if not results:
        raise InputError(
            f"The crawl '{context.crawls.key}' has no page of {site}. "
            "`export(table='pages')` lists its sites."
        )
    explanation: SiteExplanation = results[0][1]
    return explanation
