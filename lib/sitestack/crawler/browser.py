"""Takes screenshots with headless Chromium. It has no network access: the crawler serves its requests."""

import asyncio
import os
import shutil
import time
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from sitestack.config import CrawlConfig
from sitestack.crawler.fetcher import FetchError, FetchFunction
from sitestack.errors import SetupError
from sitestack.web.captures import RecordSkippedError

_EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
_OFFLINE_ARGUMENTS = [
    # This blocks IP addresses as well as host names, and WebSockets, which Playwright cannot route.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_VIEWPORT = {"width": 1280, "height": 1600}
_FORWARDED_HEADERS = ("content-type", "access-control-allow-origin")
_LOAD_TIMEOUT_SECONDS = 30
_RENDER_TIMEOUT_SECONDS = 15
_MAX_REQUESTS_PER_PAGE = 200


def find_browser(config: CrawlConfig) -> str:
    """Return the path of `config.browser` or of a Chromium on PATH, or raise `SetupError`."""
    if not find_spec("playwright"):
        raise SetupError("Screenshots need an extra: pip install '.[screenshots]'")
    executable_names = [config.browser] if config.browser else _EXECUTABLE_NAMES
    for name in executable_names:
        if path := shutil.which(name):
            return path
    raise SetupError(
        "Screenshots need Chromium (Debian: apt install chromium). Set crawl.browser if it is not on PATH."
    )


class Browser:
    """A Chromium process that identifies as `user_agent`, as an asynchronous context manager."""

    def __init__(self, config: CrawlConfig, user_agent: str) -> None:
        self._config = config
        self._user_agent = user_agent
        self._page_semaphore = asyncio.Semaphore(max(os.cpu_count() or 1, 2))
        self._launch_lock = asyncio.Lock()
        self._browser: Any = None

    async def __aenter__(self) -> "Browser":
        from playwright.async_api import async_playwright

        self._playwright = await async_playwright().start()
        await self._ensure_running()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._browser.close()
        await self._playwright.stop()

    async def _ensure_running(self) -> Any:
        """Return the browser, after launching it if it has not started or a page has crashed it."""
        from playwright.async_api import Error

        async with self._launch_lock:
            if self._browser is None or not self._browser.is_connected():
                try:
                    # Chromium's sandbox does not start as root.
                    self._browser = await self._playwright.chromium.launch(
                        executable_path=find_browser(self._config),
                        args=_OFFLINE_ARGUMENTS,
                        chromium_sandbox=os.geteuid() != 0,
                    )
                except Error as error:
                    raise SetupError(f"Chromium does not start: {error.message[:300]}") from None
        return self._browser

    async def take_screenshot(self, url: str, fetch: FetchFunction) -> bytes:
        """Return a PNG of the top of `url`, with the resources that `fetch` returns before the timeout."""
        from playwright.async_api import Error

        async with self._page_semaphore:
            browser = await self._ensure_running()
            try:
                return await asyncio.wait_for(
                    self._render_page(browser, url, fetch),
                    _LOAD_TIMEOUT_SECONDS + 2 * _RENDER_TIMEOUT_SECONDS,
                )
            except (Error, asyncio.TimeoutError):
                raise FetchError("screenshot_failed") from None

    async def _render_page(self, browser: Any, url: str, fetch: FetchFunction) -> bytes:
        from playwright.async_api import Error

        deadline = time.monotonic() + _LOAD_TIMEOUT_SECONDS
        request_count = 0

        async def handle_route(route: Any) -> None:
            nonlocal request_count
            request = route.request
            with suppress(Error):
                if (
                    request.method != "GET"
                    or request.resource_type == "media"
                    or request_count >= _MAX_REQUESTS_PER_PAGE
                ):
                    await route.abort()
                    return
                request_count += 1
                try:
                    fetched = await asyncio.wait_for(fetch(request.url), deadline - time.monotonic())
                    response = fetched.response
                    body = response.decode_body(self._config.max_bytes)
                except (FetchError, RecordSkippedError, ValueError, asyncio.TimeoutError):
                    await route.abort()
                    return
                headers = {
                    name: response.headers[name] for name in _FORWARDED_HEADERS if name in response.headers
                }
                await route.fulfill(status=response.status, headers=headers, body=body)

        context = await browser.new_context(
            viewport=_VIEWPORT, user_agent=self._user_agent, service_workers="block", accept_downloads=False
        )
        try:
            await context.route("**", handle_route)
            page = await context.new_page()
            await page.goto(url, timeout=1000 * (_LOAD_TIMEOUT_SECONDS + _RENDER_TIMEOUT_SECONDS))
            return bytes(await page.screenshot(timeout=1000 * _RENDER_TIMEOUT_SECONDS))
        finally:
            await context.close()
