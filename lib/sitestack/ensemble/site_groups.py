"""Groups related sites. A group shares a fold, so that its labels cannot leak across folds."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sitestack.text.minhash import find_near_duplicates
from sitestack.web.urls import get_company_name, get_default_site, parse_address

# A domain or a text that is shared by more sites than one fold holds is a hosting platform or a template, and
# does not relate them. In a small training set, its site count must also exceed these minimums.
MIN_PLATFORM_SITES = 20
MIN_TEMPLATE_SITES = 5


def group_sites(
    sites: Sequence[str],
    digests: Sequence[int],
    signatures: Sequence[bytes],
    declared_groups: Iterable[tuple[str, str]],
    fold_count: int,
) -> np.ndarray:
    """Return each site's group index.

    Two sites are related if they have the same content digest, near-duplicate MinHash signatures, one
    company's domain name, or a value among `declared_groups`, which are (site, value) pairs. Groups are
    the connected components of that relation.
    """
    site_indexes = {site: index for index, site in enumerate(sites)}
    companies = list(map(_get_company_key, sites))
    site_counts = Counter(companies)
    fold_size = len(sites) / fold_count
    max_site_count = max(MIN_PLATFORM_SITES, fold_size)
    edges = np.concatenate(
        [
            find_near_duplicates(signatures, max(MIN_TEMPLATE_SITES, fold_size)),
            _link_equal_keys(enumerate(digests)),
            _link_equal_keys(
                (index, company)
                for index, company in enumerate(companies)
                if site_counts[company] <= max_site_count
            ),
            _link_equal_keys(
                (site_indexes[site], value) for site, value in declared_groups if site in site_indexes
            ),
        ]
    )
    graph = sparse.coo_array((np.ones(len(edges), bool), edges.T), shape=(len(sites), len(sites)))
    return np.asarray(connected_components(graph, directed=False)[1])


def _get_company_key(site: str) -> str:
    """Return a key that is equal for `group.com/steel`, `glass.group.com` and `group.de`."""
    address = parse_address(site)
    if address is None:
        return site
    domain = get_default_site(address)
    is_ip_address = domain.startswith("[") or domain.replace(".", "").isdigit()
    return domain if is_ip_address else get_company_name(domain)


def _link_equal_keys(keyed_indexes: Iterable[tuple[int, Hashable]]) -> np.ndarray:
    first_indexes: dict[Hashable, int] = {}
    edges = [(first_indexes.setdefault(key, index), index) for index, key in keyed_indexes]
    return np.array(edges, int).reshape(-1, 2)
