"""Derives the start URLs of each site from the addresses of the units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ada_url import parse_url

from sitestack.crawler.address_filter import is_ip_literal
from sitestack.web.urls import Address, SiteKeys, parse_address, to_http_url


@dataclass(frozen=True)
class Seed:
    """The start URLs of one site.

    Attributes:
        site: The site key.
        home_urls: Candidate URLs of the home page, tried in order until a host responds.
        unit_path: The path and query of the unit's address, which may be a page below the home page.
    """

    site: str
    home_urls: tuple[str, ...]
    unit_path: str


def build_seeds(raw_addresses: Sequence[str]) -> tuple[list[Seed], SiteKeys, Counter[str]]:
    """Return one seed per site in `raw_addresses`, the site keys, and the count of skipped rows by reason."""
    addresses = [parse_address(raw_address) for raw_address in raw_addresses]
    site_keys = SiteKeys.from_addresses(filter(None, addresses))
    seeds: dict[str, Seed] = {}
    skipped_row_counts: Counter[str] = Counter()
    for raw_address, address in zip(raw_addresses, addresses, strict=True):
        if address is None:
            skipped_row_counts["malformed_address" if raw_address else "no_address"] += 1
        elif (site := site_keys.get_site(address)) in seeds:
            skipped_row_counts["repeated_site"] += 1
        else:
            seeds[site] = _build_seed(raw_address, address, site)
    return list(seeds.values()), site_keys, skipped_row_counts


def _build_seed(raw_address: str, address: Address, site: str) -> Seed:
    """Build the seed of `site`. Any user name and password in `raw_address` are dropped."""
    url = parse_url(to_http_url(raw_address))
    unit_path = url["pathname"] + url["search"]
    # A site on a shared host has path segments in its key, and its home page is at that path.
    site_depth = site.count("/")
    segments = [segment for segment in url["pathname"].split("/") if segment]
    is_unit_path_home = site_depth > 0 and site_depth >= len(segments)
    home_path = unit_path if is_unit_path_home else "/" + "/".join(segments[:site_depth])

    hosts = [url["host"]]
    if not is_ip_literal(url["hostname"]) and "." in address.host:
        has_www = url["host"].startswith("www.")
        hosts.append(url["host"].removeprefix("www.") if has_www else f"www.{url['host']}")
    schemes = ["http", "https"] if re.match(r"(?i)\W*http[:/]", raw_address) else ["https", "http"]
    home_urls = tuple(f"{scheme}://{host}{home_path}" for host in hosts for scheme in schemes)
    return Seed(site, home_urls, unit_path)
