"""Follows the redirects of the units' home pages through a crawl."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import groupby, islice
from operator import itemgetter

from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.redirect_resolution import (
    MAX_HOPS,
    NOT_CAPTURED,
    HomeLookup,
    SiteResolution,
    StartUrls,
    build_site_resolution,
    list_home_candidates,
    parse_redirect_target,
)
from sitestack.spark import transfer
from sitestack.spark.stages.pages import read_redirect_nodes
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step
from sitestack.web.html.page_types import FORWARDING_PAGE_TYPES
from sitestack.web.redirects import RedirectGraph, RedirectNode
from sitestack.web.urls import Address, SiteKeys

_MAX_NODES_PER_SITE = 100_000


def resolve_sites(
    workspace: Workspace,
    crawls: CrawlSelection,
    addresses: Iterable[Address | None],
    site_keys: SiteKeys,
    ingest_targets: Callable[[int, list[Address]], CrawlSelection] | None = None,
) -> SiteResolution:
    """Resolve each of `addresses` to a site, through up to `MAX_HOPS` cross-site redirects.

    Args:
        workspace: The workspace that holds `crawls`.
        crawls: The crawls whose captures are followed.
        addresses: The units' addresses. None is ignored.
        site_keys: Maps an address to its site.
        ingest_targets: Called with each hop's number and redirect targets before they are looked up. It
            ingests them and returns the updated `crawls`.
    """
    if not crawls.has_redirects_or_errors:
        return SiteResolution(site_keys)
    home_candidates = {address: list_home_candidates(address, site_keys) for address in addresses if address}
    with log_step("Following redirects"):
        lookups = _lookup_home_pages(workspace, crawls, site_keys, set(home_candidates.values()))
        for hop in range(1, MAX_HOPS + 1):
            targets = _find_new_targets(lookups)
            if not targets:
                break
            if ingest_targets:
                crawls = ingest_targets(hop, list(targets.values()))
            lookups |= _lookup_home_pages(workspace, crawls, site_keys, targets)
    home_lookups = {address: lookups[start_urls] for address, start_urls in home_candidates.items()}
    return build_site_resolution(home_lookups, lookups, site_keys)


def _find_new_targets(lookups: dict[StartUrls, HomeLookup]) -> dict[StartUrls, Address]:
    """Return the cross-site redirect targets of `lookups` that have no lookup yet."""
    targets: dict[StartUrls, Address] = {}
    for url in {lookup.result.external_url for lookup in lookups.values()}:
        if url and (url,) not in lookups and (address := parse_redirect_target(url)):
            targets[(url,)] = address
    return targets


def _lookup_home_pages(
    workspace: Workspace, crawls: CrawlSelection, site_keys: SiteKeys, starts: Collection[StartUrls]
) -> dict[StartUrls, HomeLookup]:
    """Look up each of `starts` in one pass over the captures. The driver collects only the lookups."""
    starts_by_site = defaultdict(list)
    for start_urls in starts:
        starts_by_site[site_keys.get_site_from_url(start_urls[0])].append(start_urls)

    def lookup_partition(batches: transfer.Batches) -> transfer.KeyedObjects:
        rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
        partition_lookups = {}
        for site, site_rows in groupby(rows, itemgetter(0)):
            nodes = [
                RedirectNode(url, status, page_type, target_urls or ())
                for _, url, status, page_type, target_urls in islice(site_rows, _MAX_NODES_PER_SITE)
            ]
            has_content = any(node.is_page and node.page_type not in FORWARDING_PAGE_TYPES for node in nodes)
            graph = RedirectGraph(nodes)
            for start_urls in starts_by_site[site]:
                url = next(filter(graph.find_node, start_urls), start_urls[0])
                partition_lookups[start_urls] = HomeLookup(
                    graph.follow_redirects(url, site_keys), has_content
                )
        yield 0, partition_lookups

    node_rows = read_redirect_nodes(workspace, crawls, site_keys, list(map(str, starts_by_site)))
    lookups = dict.fromkeys(starts, NOT_CAPTURED)
    for _, partition_lookups in transfer.collect_objects(
        transfer.map_partitions(node_rows, lookup_partition)
    ):
        lookups |= partition_lookups
    return lookups
