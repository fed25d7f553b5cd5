"""Runs a crawl in a child process, because Twisted's reactor can start only once per process.

The parent pickles a `CrawlRequest` to the child's standard input and keeps that pipe open; the child exits
when it closes. The child pickles `CrawlProgress` messages and then one `CrawlCompletion` to standard output.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from sitestack.config import Config
from sitestack.crawler.seeds import Seed
from sitestack.errors import SetupError
from sitestack.utils.progress import log_progress
from sitestack.utils.scratch import get_scratch_directory
from sitestack.web.urls import SiteKeys

PROGRESS_INTERVAL_SECONDS = 10
_CHILD_SCRIPT = f"from {__name__} import serve_crawl_request; serve_crawl_request()"


@dataclass(frozen=True)
class CrawlRequest:
    """The arguments of `run_crawl_process`, and the minimum time between two `CrawlProgress` messages."""

    seeds: list[Seed]
    site_keys: SiteKeys
    config: Config
    output_directory: Path
    progress_interval_seconds: float


@dataclass(frozen=True)
class CrawlProgress:
    """Reports that `finished_count` of the `site_count` sites pending in this run have been crawled."""

    finished_count: int
    site_count: int


@dataclass(frozen=True)
class CrawlCompletion:
    """The child's last message. `error` is the exception that ended the crawl, or None."""

    error: BaseException | None


def check_crawl_dependencies(config: Config) -> None:
    """Raise `SetupError` if a package or the browser that a crawl with `config` needs is not installed."""
    if not all(map(find_spec, ("scrapy", "warcio"))):
        raise SetupError("Crawling needs an extra: pip install '.[crawl]'")
    if config.crawl.screenshots:
        from sitestack.crawler.browser import find_browser

        find_browser(config.crawl)


def run_crawl_process(seeds: list[Seed], site_keys: SiteKeys, config: Config, output_directory: Path) -> None:
    """Crawl `seeds` into `output_directory` in a child process, log its progress, and re-raise its error.

    `site_keys` maps URLs to sites, and `config` has the crawl limits.
    """
    request = CrawlRequest(seeds, site_keys, config, output_directory, PROGRESS_INTERVAL_SECONDS)
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(sys.path),
        # The browser profile contains page content and is created in TMPDIR.
        "TMPDIR": str(get_scratch_directory()),
    }
    command = [sys.executable, "-c", _CHILD_SCRIPT]
    completion = None
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as child:
        assert child.stdin and child.stdout
        _send_message(request, child.stdin)
        for message in _receive_messages(child.stdout):
            if isinstance(message, CrawlProgress):
                log_progress(f"Crawled {message.finished_count:,} of {message.site_count:,} sites")
            else:
                completion = message
    if completion is None:
        raise SetupError("The crawler process exited early. Run `crawl()` again to resume.")
    if completion.error is not None:
        raise completion.error


def serve_crawl_request() -> None:
    """Run the `CrawlRequest` on standard input. This is the entry point of the child process."""
    request = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    from sitestack.crawler.spider import run_spider

    error = run_spider(request, lambda progress: _send_message(progress, sys.stdout.buffer))
    _send_message(CrawlCompletion(error), sys.stdout.buffer)


def _exit_when_stdin_closes() -> None:
    os.read(0, 1)
    os._exit(1)


def _send_message(message: CrawlRequest | CrawlProgress | CrawlCompletion, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _receive_messages(pipe: IO[bytes]) -> Iterator[CrawlProgress | CrawlCompletion]:
    while True:
        try:
            yield pickle.load(pipe)
        except EOFError:
            return
