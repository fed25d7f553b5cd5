"""Resolves each unit's address to its own site, to the site that it redirects to, or to a failure status."""

from collections import defaultdict
from dataclasses import dataclass, field

from sitestack.web.html.page_types import ERROR_PAGE, PARKED
from sitestack.web.redirects import RedirectResult
from sitestack.web.urls import Address, SiteKeys, get_company_name, get_platform_type, parse_address

NOT_CRAWLED = "not_crawled"
TO_PLATFORM = "redirects_to_platform"
MAX_HOPS = 5

# Alternative URLs on one site, in order of preference. A lookup starts at the first that was captured.
StartUrls = tuple[str, ...]


@dataclass(frozen=True)
class SiteResolution:
    """The site of each address, after cross-site redirects.

    Attributes:
        site_keys: Maps an address to its site.
        redirects: The target of each address that redirects to another site.
        failure_statuses: The status of each address that gets no prediction, even if its site has pages.
    """

    site_keys: SiteKeys
    redirects: dict[Address, Address] = field(default_factory=dict)
    failure_statuses: dict[Address, str] = field(default_factory=dict)

    def get_site(self, address: Address) -> str:
        """Return the site of `address`, or of its redirect target if it has one."""
        return self.site_keys.get_site(self.redirects.get(address, address))


@dataclass(frozen=True)
class HomeLookup:
    """The `result` of following a URL's redirects within its site, and whether that site has content."""

    result: RedirectResult
    has_content: bool


NOT_CAPTURED = HomeLookup(RedirectResult(), False)


def list_home_candidates(address: Address, site_keys: SiteKeys) -> StartUrls:
    """Return the URLs that may be the home page of `address`, whose site is given by `site_keys`."""
    site = site_keys.get_site(address)
    root_url = site if "/" in site else address.host
    full_url = "/".join((address.host, *address.segments))
    return tuple(dict.fromkeys([root_url, full_url, site]))


def parse_redirect_target(url: str) -> Address | None:
    """Return the address of `url`, or None if it is invalid or on a platform."""
    address = parse_address(url)
    return address if address and not get_platform_type(address) else None


def build_site_resolution(
    home_lookups: dict[Address, HomeLookup], lookups: dict[StartUrls, HomeLookup], site_keys: SiteKeys
) -> SiteResolution:
    """Return the resolution of the addresses in `home_lookups`.

    Args:
        home_lookups: The lookup of each address's home page.
        lookups: The lookup of each cross-site redirect target `url`, under the key `(url,)`.
        site_keys: The site keys before redirects. The result extends them with the resolved addresses.
    """
    redirects = {}
    failure_statuses = {}
    for address, home_lookup in home_lookups.items():
        target, failure_status = _follow_cross_site_redirects(home_lookup, lookups)
        if target:
            redirects[address] = target
        elif failure_status and (failure_status == PARKED or not home_lookup.has_content):
            failure_statuses[address] = failure_status
    direct_addresses = [address for address in home_lookups if address not in redirects]
    resolved_keys = site_keys | SiteKeys.from_addresses([*direct_addresses, *redirects.values()])
    for address in _find_unrelated_sources(redirects, site_keys, resolved_keys):
        del redirects[address]
        if not home_lookups[address].has_content:
            failure_statuses[address] = TO_PLATFORM
    return SiteResolution(resolved_keys, redirects, failure_statuses)


def _follow_cross_site_redirects(
    home_lookup: HomeLookup, lookups: dict[StartUrls, HomeLookup]
) -> tuple[Address | None, str | None]:
    """Return `(target, failure_status)`. The target is set if the redirects end at another site's content."""
    lookup = home_lookup
    target = None
    target_url = ""
    for _ in range(MAX_HOPS):
        if lookup.result.external_url is None:
            break
        target_url = lookup.result.external_url
        target = parse_address(target_url)
        if target and (platform_kind := get_platform_type(target)):
            return None, PARKED if platform_kind == "seller" else TO_PLATFORM
        lookup = lookups.get((target_url,), NOT_CAPTURED)
    result = lookup.result
    if result.external_url:
        return None, ERROR_PAGE
    if result.failure_status or not (lookup.has_content or result.node):
        return None, result.failure_status
    # A redirect to a site's root resolves to the whole site, even if the root redirects to one of its pages.
    if target and result.node and (target.segments or "?" in target_url):
        target = parse_address(result.node.url)
    return target, None


def _find_unrelated_sources(
    redirects: dict[Address, Address], site_keys: SiteKeys, resolved_keys: SiteKeys
) -> list[Address]:
    """Return the addresses that share a redirect target with unrelated ones, and are unrelated to it.

    Such a target belongs to a hosting provider or a domain seller. Sites are related if they have the same
    company name, as firma.pl, firma.eu and firma.com do.
    """
    sources_by_target_site = defaultdict(list)
    for address, target in redirects.items():
        sources_by_target_site[resolved_keys.get_site(target)].append(address)
    unrelated_sources = []
    for target_site, sources in sources_by_target_site.items():
        company_names = {address: get_company_name(site_keys.get_site(address)) for address in sources}
        if len(set(company_names.values())) > 1:
            target_name = get_company_name(target_site)
            unrelated_sources += [address for address in sources if company_names[address] != target_name]
    return unrelated_sources
