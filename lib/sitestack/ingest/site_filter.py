"""Restricts an ingest to the sites of its units, and to the sites that they redirect to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from sitestack.utils.hashing import VerbatimRepr
from sitestack.web.urls import Address, get_default_site, is_path_platform, parse_address

NOT_IN_UNITS = "not_in_units"


def _hash_site(address: Address) -> int:
    return xxh3_64_intdigest(get_default_site(address).encode())


class SiteFilter:
    """A set of sites, stored as 8-byte hashes because millions of them may be sent to every task.

    Args:
        addresses: An address on each site.
        hop: 0 for the units' own sites, or else the count of cross-site redirects from those to `addresses`.
        units_filter: The filter of the units' own sites, if `hop` is positive.
    """

    def __init__(
        self, addresses: Iterable[Address], hop: int = 0, units_filter: "SiteFilter | None" = None
    ) -> None:
        self._hashes = np.unique(np.fromiter(map(_hash_site, addresses), np.uint64))
        self.fingerprint = xxh3_64_hexdigest(self._hashes.tobytes())
        self.hop = hop
        self.units_filter = units_filter or self

    def __contains__(self, address: Address) -> bool:
        site_hash = np.uint64(_hash_site(address))
        index = self._hashes.searchsorted(site_hash)
        return bool(index < len(self._hashes) and self._hashes[index] == site_hash)

    def matches_host(self, host: str) -> bool:
        """Return whether any page on `host` could be in the filter."""
        address = parse_address(host)
        return address is not None and (address in self or is_path_platform(address))


@dataclass(frozen=True)
class IngestScope:
    """Identifies the sites that one pass over a file kept. The default is all sites.

    Attributes:
        units_filter: The fingerprint of the filter of the units' own sites.
        hop: The `SiteFilter.hop` of the pass.
        hop_filter: The fingerprint of the filter of the redirect targets, if `hop` is positive.
    """

    units_filter: str | None = None
    hop: int = 0
    hop_filter: str | None = None

    @classmethod
    def from_site_filter(cls, site_filter: SiteFilter | None) -> "IngestScope":
        """Return the scope of a pass that uses `site_filter`."""
        if site_filter is None:
            return cls()
        hop_filter = site_filter.fingerprint if site_filter.hop else None
        return cls(site_filter.units_filter.fingerprint, site_filter.hop, hop_filter)

    @classmethod
    def from_stored_fields(cls, fields: Mapping[str, Any]) -> "IngestScope":
        """Return the scope in `fields`, a value of the `summary` column."""
        return cls(fields["units_filter"], fields["hop"], fields["hop_filter"])

    def to_stored_fields(self) -> dict[str, Any]:
        """Return this scope's fields of the `summary` column."""
        return {"units_filter": self.units_filter, "hop": self.hop, "hop_filter": self.hop_filter}

    @property
    def stored_repr(self) -> VerbatimRepr:
        """The text that is hashed into the transaction ids in a workspace's Delta log."""
        return VerbatimRepr(
            f"Scope(units_filter={self.units_filter!r}, hop={self.hop!r}, hop_filter={self.hop_filter!r})"
        )
