"""Fetches single URLs, subject to the address filter, robots.txt and a per-host rate limit."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import lru_cache

from ada_url import parse_url
from protego import Protego

from sitestack.config import CrawlConfig
from sitestack.crawler.address_filter import is_allowed_address, is_ip_literal
from sitestack.web.captures import RecordSkippedError
from sitestack.web.warc.responses import HttpResponse

USER_AGENT_TOKEN = "sitestack"
MAX_REDIRECTS = 10
# Failures without any response, after which another scheme or host name may succeed.
CONNECTION_FAILURES = ("unknown_host", "connection_failed", "timed_out")
_RETRYABLE_HTTP_STATUSES = (429, 502, 503, 504)
_MAX_ATTEMPTS = 2
_DEFAULT_RETRY_DELAY_SECONDS = 2
_MAX_ROBOTS_BYTES = 1 << 19


class FetchError(Exception):
    """A URL yielded no usable response. The argument is the reason that the crawl outcome records."""


@dataclass(frozen=True)
class FetchedResponse:
    """The raw HTTP response `block`, with status line and headers, that `url` returned at `time`."""

    url: str
    block: bytes
    time: datetime = field(default_factory=lambda: datetime.now(timezone.utc))

    @property
    def response(self) -> HttpResponse:
        """The parsed `block`."""
        return HttpResponse.from_bytes(self.block)

    @property
    def redirect_url(self) -> str | None:
        """The absolute target of the redirect, or None if the response is not a redirect."""
        try:
            return self.response.get_redirect_url(self.url)
        except RecordSkippedError as error:
            raise FetchError(str(error)) from None


FetchFunction = Callable[[str], Awaitable[FetchedResponse]]


@dataclass
class _HostState:
    delay_seconds: float
    next_request_time: float = 0  # on the clock of time.monotonic
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class Fetcher:
    """Applies the address filter, robots.txt, rate limits and retries to requests.

    Args:
        download: Returns the raw HTTP response to one request for a URL, or raises `FetchError`.
        config: The delay, size limit and allowed networks.
    """

    def __init__(self, download: Callable[[str], Awaitable[bytes]], config: CrawlConfig) -> None:
        self._download = download
        self._config = config
        cache = lru_cache(maxsize=max(10_000, 100 * config.concurrent_sites))
        self._get_state_by_host = cache(lambda host: _HostState(config.delay_seconds))
        self._get_robots_task = cache(lambda origin: asyncio.ensure_future(self._fetch_robots_rules(origin)))

    async def fetch_url(self, url: str) -> FetchedResponse:
        """Return the response for `url`. The caller follows redirects, so that each hop is checked."""
        url_parts = self._validate_url(url)
        rules = await asyncio.shield(self._get_robots_task(url_parts["origin"]))
        if isinstance(rules, str):
            raise FetchError(rules)
        if not rules.can_fetch(url, USER_AGENT_TOKEN):
            raise FetchError("robots_forbidden")
        return await self._fetch_with_rate_limit(url)

    def _validate_url(self, url: str) -> dict[str, str]:
        """Return the parts of `url`. Only IP literals are filtered here: the DNS resolver filters names."""
        parts: dict = dict(parse_url(url))
        if parts["protocol"] not in ("http:", "https:") or parts["username"] or parts["password"]:
            raise FetchError("not_a_web_address")
        host = parts["hostname"]
        if is_ip_literal(host) and not is_allowed_address(host, self._config.allowed_networks):
            raise FetchError("private_address")
        return parts

    def _get_host_state(self, url: str) -> _HostState:
        return self._get_state_by_host(self._validate_url(url)["hostname"].removeprefix("www."))

    async def _fetch_with_rate_limit(self, url: str) -> FetchedResponse:
        host = self._get_host_state(url)
        async with host.lock:
            for _ in range(_MAX_ATTEMPTS):
                await asyncio.sleep(host.next_request_time - time.monotonic())
                try:
                    fetched = FetchedResponse(url, await self._download(url))
                finally:
                    host.next_request_time = time.monotonic() + host.delay_seconds
                if fetched.response.status not in _RETRYABLE_HTTP_STATUSES:
                    break
                retry_after = fetched.response.headers.get("retry-after", "")
                retry_delay = (
                    int(retry_after[:6]) if retry_after.isdecimal() else _DEFAULT_RETRY_DELAY_SECONDS
                )
                host.next_request_time += retry_delay
        return fetched

    async def _fetch_robots_rules(self, origin: str) -> Protego | str:
        """Return the robots.txt rules of `origin`, or the reason why none of its URLs may be fetched.

        As in RFC 9309, a missing file allows every URL, and a server error allows none.
        """
        url: str | None = f"{origin}/robots.txt"
        try:
            for _ in range(MAX_REDIRECTS):
                if url is None:
                    break
                fetched = await self._fetch_with_rate_limit(url)
                url = fetched.redirect_url
            response = fetched.response
            if response.status >= 500 or response.status == 429:
                return "robots_unreadable"
            body = response.decode_body(self._config.max_bytes) if response.status < 300 else b""
        except FetchError as error:
            return str(error)
        except RecordSkippedError:
            return "robots_unreadable"
        rules = Protego.parse(body[:_MAX_ROBOTS_BYTES].decode("utf-8-sig", errors="replace"))
        host = self._get_host_state(origin)
        extra_delay = max((rules.crawl_delay(USER_AGENT_TOKEN) or 0) - host.delay_seconds, 0)
        host.delay_seconds += extra_delay
        host.next_request_time += extra_delay
        return rules
