"""Runs the site crawlers on Scrapy's downloader. Only the child process of a crawl imports this module."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack
from functools import lru_cache
from http.client import responses
from importlib.metadata import version
from typing import Any, ClassVar
from urllib.parse import urlsplit

import scrapy
from scrapy import exceptions
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import Response
from scrapy.http.cookies import CookieJar
from scrapy.resolver import CachingThreadedResolver

from sitestack.config import CrawlConfig
from sitestack.crawler.address_filter import is_allowed_address
from sitestack.crawler.browser import Browser
from sitestack.crawler.fetcher import CONNECTION_FAILURES, USER_AGENT_TOKEN, Fetcher, FetchError
from sitestack.crawler.outcomes import JournalEntry
from sitestack.crawler.output_directory import CrawlDirectory
from sitestack.crawler.process import CrawlProgress, CrawlRequest
from sitestack.crawler.seeds import Seed
from sitestack.crawler.site_crawler import ScreenshotFunction, SiteCrawler
from sitestack.web.urls import SiteKeys

_FAILURE_REASONS = {
    exceptions.CannotResolveHostError: "unknown_host",
    exceptions.DownloadTimeoutError: "timed_out",
    exceptions.DownloadCancelledError: "too_large",
}
# The next run retries a site whose status has one of these prefixes.
_TRANSIENT_STATUS_PREFIXES = (
    *CONNECTION_FAILURES,
    "private_address",
    "robots_unreadable",
    "http_429",
    "http_5",
)
_MAX_COOKIE_JARS = 10_000

ProgressCallback = Callable[[CrawlProgress], None]


def _format_user_agent(config: CrawlConfig) -> str:
    product = f"{USER_AGENT_TOKEN}/{version('sitestack')}"
    return f"{product} (+{config.contact})" if config.contact else product


class AddressFilteringResolver(CachingThreadedResolver):
    """A DNS resolver that rejects private addresses outside `allowed_networks`.

    Twisted connects to the address returned here, so DNS rebinding cannot bypass the check. Scrapy creates
    the instance, so the state is on the class.
    """

    allowed_networks: ClassVar[Sequence[Any]] = ()
    rejected_hosts: ClassVar[set[str]] = set()

    def getHostByName(self, name: str, timeout: Sequence[int] = ()) -> Any:
        def check_address(address: str) -> str:
            if not is_allowed_address(address, self.allowed_networks):
                self.rejected_hosts.add(name)
                raise OSError(f"{name} has a private address")
            return address

        return super().getHostByName(name, timeout).addCallback(check_address)


class SiteCookiesMiddleware:
    """Keeps a cookie jar for each site, so no cookie reaches another site.

    Scrapy's own middleware shares one jar, and downloads the Public Suffix List to check cookie domains.
    """

    def __init__(self) -> None:
        self._get_jar = lru_cache(maxsize=_MAX_COOKIE_JARS)(lambda site: CookieJar())

    def _find_jar(self, request: scrapy.Request) -> CookieJar:
        return self._get_jar(SiteKeys().get_site_from_url(request.url))

    def process_request(self, request: scrapy.Request) -> None:
        self._find_jar(request).add_cookie_header(request)

    def process_response(self, request: scrapy.Request, response: Response) -> Response:
        self._find_jar(request).extract_cookies(response, request)
        return response


class SiteSpider(scrapy.Spider):
    """Crawls the sites of `crawl_request`, calls `report_progress`, and appends a fatal error to `errors`."""

    name = USER_AGENT_TOKEN
    crawl_request: CrawlRequest
    report_progress: ProgressCallback
    errors: list[Exception]

    async def start(self) -> AsyncIterator[Any]:
        try:
            await self._run_crawl()
        except Exception as error:
            # Scrapy would only log the exception.
            self.errors.append(error)
        return
        # Scrapy requires an asynchronous generator.
        yield

    async def _run_crawl(self) -> None:
        request = self.crawl_request
        config = request.config.crawl
        user_agent = _format_user_agent(config)
        async with AsyncExitStack() as stack:
            directory = stack.enter_context(CrawlDirectory(request.output_directory, user_agent))
            take_screenshot = None
            if config.screenshots:
                browser = await stack.enter_async_context(Browser(config, user_agent))
                take_screenshot = browser.take_screenshot
            seeds = _select_pending_seeds(request.seeds, directory.previous_entries)
            await self._crawl_sites(seeds, directory, take_screenshot)

    async def _crawl_sites(
        self, seeds: list[Seed], directory: CrawlDirectory, take_screenshot: ScreenshotFunction | None
    ) -> None:
        request = self.crawl_request
        fetcher = Fetcher(self._download_response, request.config.crawl)
        seed_queue = iter(seeds)
        finished_count = 0
        last_report_time = time.monotonic()

        async def run_worker() -> None:
            nonlocal finished_count, last_report_time
            for seed in seed_queue:
                site_crawler = SiteCrawler(seed, request.site_keys, request.config, fetcher, take_screenshot)
                directory.write_site(await site_crawler.crawl_site())
                finished_count += 1
                if time.monotonic() > last_report_time + request.progress_interval_seconds:
                    last_report_time = time.monotonic()
                    self.report_progress(CrawlProgress(finished_count, len(seeds)))

        workers = [asyncio.ensure_future(run_worker()) for _ in range(request.config.crawl.concurrent_sites)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _download_response(self, url: str) -> bytes:
        assert self.crawler.engine
        try:
            response = await self.crawler.engine.download_async(
                scrapy.Request(url, meta={"verbatim_url": True})
            )
        except Exception as error:
            if urlsplit(url).hostname in AddressFilteringResolver.rejected_hosts:
                raise FetchError("private_address") from None
            raise FetchError(_FAILURE_REASONS.get(type(error), "connection_failed")) from None
        return _serialize_response(response)


def _select_pending_seeds(seeds: list[Seed], journal_entries: list[JournalEntry]) -> list[Seed]:
    """Return the seeds of the sites that have not been crawled, or whose latest failure may be transient."""
    statuses = {entry["site"]: entry["status"] for entry in journal_entries}
    return [
        seed
        for seed in seeds
        if seed.site not in statuses or statuses[seed.site].startswith(_TRANSIENT_STATUS_PREFIXES)
    ]


def _serialize_response(response: Response) -> bytes:
    lines = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}".encode()]
    for name, values in response.headers.items():
        # Twisted has removed the transfer encoding from the body, but not the content encoding.
        if name.lower() != b"transfer-encoding":
            lines += [name + b": " + value for value in values]
    return b"\r\n".join([*lines, b"", response.body])


def _build_scrapy_settings(config: CrawlConfig) -> dict[str, Any]:
    package = "scrapy.downloadermiddlewares."
    return {
        # Fetcher and SiteCrawler handle robots.txt, retries and redirects. There is no proxy middleware,
        # because a proxy would resolve host names without the address filter.
        "DOWNLOADER_MIDDLEWARES_BASE": {
            package + "downloadtimeout.DownloadTimeoutMiddleware": 350,
            package + "defaultheaders.DefaultHeadersMiddleware": 400,
            SiteCookiesMiddleware: 700,
        },
        # Two of Scrapy's extensions listen on a port.
        "EXTENSIONS_BASE": {},
        "DEFAULT_REQUEST_HEADERS": {
            "User-Agent": _format_user_agent(config),
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
            "Accept-Encoding": "gzip, br",
        },
        "TWISTED_DNS_RESOLVER": AddressFilteringResolver,
        "REACTOR_THREADPOOL_MAXSIZE": config.concurrent_sites,
        "CONCURRENT_REQUESTS": 4 * config.concurrent_sites,
        "DOWNLOAD_TIMEOUT": config.timeout_seconds,
        "DNS_TIMEOUT": config.timeout_seconds,
        "DOWNLOAD_MAXSIZE": config.max_bytes,
        "DOWNLOAD_WARNSIZE": 0,
        "LOG_LEVEL": "CRITICAL",
    }


def run_spider(request: CrawlRequest, report_progress: ProgressCallback) -> BaseException | None:
    """Run `request`, calling `report_progress` periodically. Return the exception that ended it, or None."""
    AddressFilteringResolver.allowed_networks = request.config.crawl.allowed_networks
    errors: list[Exception] = []
    process = AsyncCrawlerProcess(_build_scrapy_settings(request.config.crawl))
    crawl_task = process.crawl(
        SiteSpider, crawl_request=request, report_progress=report_progress, errors=errors
    )
    process.start(install_signal_handlers=False)
    return errors[0] if errors else crawl_task.exception()
