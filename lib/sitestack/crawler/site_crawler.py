"""Crawls one site: its home page, the pages that it links to, their images, and a screenshot."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from ada_url import join_url

from sitestack.config import Config
from sitestack.crawler.fetcher import (
    CONNECTION_FAILURES,
    MAX_REDIRECTS,
    FetchedResponse,
    Fetcher,
    FetchError,
    FetchFunction,
)
from sitestack.crawler.seeds import Seed
from sitestack.ingest.records import RecordRow, build_page_row
from sitestack.text.bm25 import compute_bm25_scores
from sitestack.utils.lines import split_lines
from sitestack.web.captures import Capture, RecordSkippedError
from sitestack.web.html.page_types import FORWARDING_PAGE_TYPES
from sitestack.web.redirects import get_url_key
from sitestack.web.urls import SiteKeys, get_platform_type, parse_address, resolve_urls

_NON_HTML_SUFFIX = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|zip|rar|gz|exe|dmg|apk|jpe?g|png|gif|webp|svg|ico|mp[34]|avi|mov|css|js|xml)(\?|$)",
    re.IGNORECASE,
)

ScreenshotFunction = Callable[[str, FetchFunction], Awaitable[bytes]]


@dataclass
class SiteCrawlResult:
    """What was fetched from one site.

    Attributes:
        site: The site key.
        status: "ok", or the reason why the home page could not be fetched.
        home_url: The final URL of the home page.
        page_count: The number of pages fetched.
        image_count: The number of images fetched.
        screenshot: A PNG of the home page, if one was taken.
        stop_reason: The limit or error that ended the crawl of the site early, if any.
        failure_counts: The number of other pages, images and screenshots that failed, by reason.
        responses: The responses to store, including redirects and errors.
    """

    site: str
    status: str = "timed_out"
    home_url: str = ""
    page_count: int = 0
    image_count: int = 0
    screenshot: bytes | None = None
    stop_reason: str = ""
    failure_counts: Counter[str] = field(default_factory=Counter)
    responses: list[FetchedResponse] = field(default_factory=list)


class _SiteSizeLimitError(Exception):
    """The responses of a site exceed `crawl.max_site_bytes`."""


def _rank_failure(reason: str) -> tuple[bool, bool]:
    """Rank a failure by specificity. `unknown_host` is last, because many sites have no www. host name."""
    return reason not in CONNECTION_FAILURES, reason != "unknown_host"


class SiteCrawler:
    """Crawls one site. An instance serves one call of `crawl_site`.

    Args:
        seed: The start URLs of the site.
        site_keys: Maps URLs to sites.
        config: The crawl limits, link query and page size limit.
        fetcher: Sends the requests.
        take_screenshot: Renders the home page, or None for no screenshot.
    """

    def __init__(
        self,
        seed: Seed,
        site_keys: SiteKeys,
        config: Config,
        fetcher: Fetcher,
        take_screenshot: ScreenshotFunction | None,
    ) -> None:
        self._seed = seed
        self._site_keys = site_keys
        self._config = config
        self._fetcher = fetcher
        self._take_screenshot = take_screenshot
        self._limits = config.crawl
        self._result = SiteCrawlResult(seed.site)
        self._resolved_site: str | None = None  # the site of the home page after redirects, once known
        self._requested_url_keys: set[tuple[Any, str]] = set()
        self._image_urls: dict[str, None] = {}
        self._stored_byte_count = 0

    async def crawl_site(self) -> SiteCrawlResult:
        """Crawl the site and return the result, which records failed requests instead of raising them."""
        result = self._result
        try:
            await asyncio.wait_for(self._fetch_pages_and_images(), self._limits.max_site_seconds)
        except asyncio.TimeoutError:
            result.stop_reason = "max_site_seconds"
        except _SiteSizeLimitError:
            result.stop_reason = "max_site_bytes"
        except Exception:
            # A malformed response may raise anything, and must not abort the crawl of other sites.
            result.stop_reason = "unreadable_answer"
            if not result.page_count:
                result.status = "unreadable_answer"
        if self._take_screenshot and result.status == "ok":
            try:
                result.screenshot = await self._take_screenshot(result.home_url, self._fetch_for_browser)
            except FetchError as error:
                result.failure_counts[str(error)] += 1
        return result

    async def _fetch_pages_and_images(self) -> None:
        home = await self._load_home_page()
        if home is None:
            return
        seed_url, pages = home
        unit_url = join_url(seed_url, self._seed.unit_path)
        for _ in range(self._limits.depth):
            pages = await self._load_new_pages([unit_url, *self._extract_links(pages)])
        await self._fetch_images()

    async def _load_home_page(self) -> tuple[str, list[RecordRow]] | None:
        """Return the first of the seed's URLs that loads and its pages, or set the failure status."""
        failures = []
        for url in self._seed.home_urls:
            try:
                return url, await self._load_page(url)
            except FetchError as error:
                failures.append(str(error))
                self._result.status = max(failures, key=_rank_failure)
                if str(error) not in CONNECTION_FAILURES:
                    break
        return None

    async def _fetch_images(self) -> None:
        for url in list(self._image_urls)[: self._limits.max_images]:
            try:
                fetched = await self._follow_redirects(url, self._fetch_and_store)
                if fetched.response.status != 200:
                    raise FetchError(f"http_{fetched.response.status}")
                self._result.image_count += 1
            except FetchError as error:
                self._result.failure_counts[str(error)] += 1

    async def _load_new_pages(self, urls: Iterable[str]) -> list[RecordRow]:
        result = self._result
        pages: list[RecordRow] = []
        for url in filter(self._is_new_page, urls):
            # Failures count toward max_pages, or a site of broken links would run until max_site_seconds.
            if result.page_count + result.failure_counts.total() >= self._limits.max_pages:
                result.stop_reason = "max_pages"
                break
            try:
                pages += await self._load_page(url)
            except FetchError as error:
                result.failure_counts[str(error)] += 1
        return pages

    async def _load_page(self, url: str, remaining_forwards: int = MAX_REDIRECTS) -> list[RecordRow]:
        """Return the page at `url`, followed by its frames or the page to which it forwards a browser."""
        fetched = await self._follow_redirects(url, self._fetch_page)
        page = self._parse_page(fetched)
        self._result.page_count += 1
        if self._limits.images:
            image_urls = resolve_urls(page["base_url"], split_lines(page["image_urls"]))
            self._image_urls.update(dict.fromkeys(image_urls))
        target_urls = page["leads_to"] if page["role"] in FORWARDING_PAGE_TYPES else []
        is_home_page = self._resolved_site is None
        if is_home_page:
            self._result.status = "ok"
            self._result.home_url = fetched.url
            site = self._site_keys.get_site_from_url(fetched.url)
            target_sites = map(self._site_keys.get_site_from_url, target_urls)
            if target_urls and remaining_forwards and site not in target_sites:
                # The home page forwards to another site, whose page replaces it if it loads.
                with suppress(FetchError):
                    return await self._load_page(target_urls[0], remaining_forwards - 1)
            self._resolved_site = site
        return [page, *await self._load_new_pages(target_urls)]

    def _parse_page(self, fetched: FetchedResponse) -> RecordRow:
        capture = Capture(0, fetched.url, fetched.time, fetched.block, is_http=True)
        try:
            page = build_page_row(capture, fetched.url, self._config.ingest)
        except RecordSkippedError as error:
            raise FetchError(str(error)) from None
        if "text" not in page:
            raise FetchError(f"http_{page['http_status']}")
        return page

    async def _follow_redirects(self, url: str, fetch: FetchFunction) -> FetchedResponse:
        for _ in range(MAX_REDIRECTS):
            fetched = await fetch(url)
            if (redirect_url := fetched.redirect_url) is None:
                return fetched
            url = redirect_url
        raise FetchError("redirect_loop")

    async def _fetch_page(self, url: str) -> FetchedResponse:
        """Fetch one hop. The home page may redirect to any company site; other pages must stay on it."""
        if self._resolved_site is not None and self._site_keys.get_site_from_url(url) != self._resolved_site:
            raise FetchError("leaves_site")
        if address := parse_address(url):
            platform_kind = get_platform_type(address)
            if platform_kind and self._site_keys.get_site(address) != self._seed.site:
                raise FetchError("parked" if platform_kind == "seller" else "redirects_to_platform")
        self._requested_url_keys.add(get_url_key(url))
        return await self._fetch_and_store(url)

    async def _fetch_and_store(self, url: str) -> FetchedResponse:
        if self._stored_byte_count > self._limits.max_site_bytes:
            raise _SiteSizeLimitError
        fetched = await self._fetcher.fetch_url(url)
        self._result.responses.append(fetched)
        self._stored_byte_count += len(fetched.block)
        return fetched

    async def _fetch_for_browser(self, url: str) -> FetchedResponse:
        """Reuse stored responses. Others, such as scripts and style sheets, are fetched but not stored."""
        stored_responses = {fetched.url: fetched for fetched in self._result.responses}

        async def fetch_unless_stored(url: str) -> FetchedResponse:
            return stored_responses.get(url) or await self._fetcher.fetch_url(url)

        return await self._follow_redirects(url, fetch_unless_stored)

    def _is_new_page(self, url: str) -> bool:
        return (
            self._site_keys.get_site_from_url(url) == self._resolved_site
            and get_url_key(url) not in self._requested_url_keys
            and not _NON_HTML_SUFFIX.search(url)
        )

    def _extract_links(self, pages: Sequence[RecordRow]) -> list[str]:
        """Return the link URLs in document order, with those whose text or path matches the query first."""
        urls = []
        link_texts = []
        for page in pages:
            for label, href in zip(
                split_lines(page["link_labels"]), split_lines(page["link_urls"]), strict=True
            ):
                for url in resolve_urls(page["base_url"], [href]):
                    path = url.split("/", 3)[-1]
                    urls.append(url)
                    link_texts.append(f"{label} {path}")
        query = self._config.crawl_query
        if not urls or not query:
            return urls
        is_match = compute_bm25_scores(pl.Series(link_texts), np.zeros(len(urls), int), query) > 0
        return [urls[index] for index in np.argsort(~is_match, kind="stable")]
