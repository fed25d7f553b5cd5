"""Follows HTTP redirects, meta refreshes and frames through the captures of one site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sitestack.web.html.page_types import ERROR_PAGE, FORWARDING_PAGE_TYPES, FRAMES, PARKED
from sitestack.web.urls import Address, SiteKeys, parse_address

GONE = "gone"
GONE_STATUS_CODES = (404, 410)
_PAGE_STATUS_CODES = (200, 203)
_MAX_CHAIN_LENGTH = 20

UrlKey = tuple[Address | None, str]


class RedirectNode(NamedTuple):
    """The response captured for one URL.

    Attributes:
        url: The requested URL.
        http_status: The status code.
        page_type: The page type from `classify_page`, or None.
        target_urls: The location of an HTTP redirect, or the target URLs of a page.
    """

    url: str
    http_status: int
    page_type: str | None = None
    target_urls: Sequence[str] = ()

    @property
    def is_page(self) -> bool:
        """Whether the response is successful, as opposed to an HTTP redirect or error."""
        return self.http_status in _PAGE_STATUS_CODES


@dataclass(frozen=True)
class RedirectResult:
    """The end of a redirect chain. All attributes are None if it reaches a URL that has no capture.

    Attributes:
        external_url: The URL at which the chain leaves the site.
        failure_status: `GONE`, `ERROR_PAGE` or `PARKED`, if the chain ends in a failure.
        node: The page at which the chain ends.
    """

    external_url: str | None = None
    failure_status: str | None = None
    node: RedirectNode | None = None


def get_url_key(url: str) -> UrlKey:
    """Return the `Address` and query of `url`: a key that ignores the scheme, `www.` and a trailing slash."""
    query = url.partition("#")[0].partition("?")[2]
    return parse_address(url), query


def _get_precedence(node: RedirectNode) -> tuple[bool, bool, bool]:
    """Return a sort key that orders content pages, then other pages, then redirects, then errors."""
    return not node.is_page, node.page_type is not None, not node.target_urls


class RedirectGraph:
    """An index of `nodes` by URL key. Of several nodes with one key, a page is preferred to a redirect."""

    def __init__(self, nodes: Iterable[RedirectNode]) -> None:
        self._nodes: dict[UrlKey, RedirectNode] = {}
        for node in sorted(nodes, key=_get_precedence):
            url_key = get_url_key(node.url)
            # A redirect to the same key, such as from http to https, says nothing about the content.
            is_self_redirect = (
                not node.is_page and node.target_urls and get_url_key(node.target_urls[0]) == url_key
            )
            if not is_self_redirect:
                self._nodes.setdefault(url_key, node)

    def find_node(self, url: str) -> RedirectNode | None:
        """Return the node for `url`, or else for `url` without its query, or None."""
        address, query = get_url_key(url)
        # Crawlers strip session IDs and campaign parameters from URLs.
        return self._nodes.get((address, query)) or self._nodes.get((address, ""))

    def follow_redirects(self, url: str, site_keys: SiteKeys | None = None) -> RedirectResult:
        """Return the end of the chain that starts at `url`. With `site_keys`, stop on leaving its site."""
        site = site_keys.get_site_from_url(url) if site_keys else None
        visited: list[RedirectNode] = []
        while len(visited) < _MAX_CHAIN_LENGTH:
            if site_keys and site_keys.get_site_from_url(url) != site:
                return RedirectResult(external_url=url)
            node = self.find_node(url)
            # A cycle that exists only because `find_node` dropped the query is a missing capture.
            if node is None or (node in visited and get_url_key(url) not in self._nodes):
                return RedirectResult()
            visited.append(node)
            if not node.is_page and not node.target_urls:
                return RedirectResult(
                    failure_status=GONE if node.http_status in GONE_STATUS_CODES else ERROR_PAGE
                )
            # A frameset forwards only if all its frames are on other sites. Otherwise it is content.
            is_internal_frameset = node.page_type == FRAMES and (
                not site_keys or site in map(site_keys.get_site_from_url, node.target_urls)
            )
            if node.is_page and (node.page_type not in FORWARDING_PAGE_TYPES or is_internal_frameset):
                return RedirectResult(failure_status=PARKED if node.page_type == PARKED else None, node=node)
            url = node.target_urls[0]
        return RedirectResult(failure_status=ERROR_PAGE)
