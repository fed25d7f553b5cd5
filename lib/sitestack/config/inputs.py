"""Config sections for crawling and for reading crawls.

Field names, order and defaults are stored in models and fingerprinted, so they must not change.
"""

from typing import Annotated

from pydantic import BeforeValidator, Field, IPvAnyNetwork

from sitestack.config.base import ConfigSection, WordList, split_list


class CrawlConfig(ConfigSection):
    """The `crawl` section.

    Attributes:
        depth: Maximum number of links between the home page and a fetched page.
        max_pages: Maximum number of pages attempted per site.
        query: Words that prioritize a link, in the syntax of a view's `query`.
        images: Whether to store the images of the pages.
        max_images: Maximum number of images attempted per site.
        screenshots: Whether to store a screenshot of each home page.
        browser: The Chromium executable. If empty, it is searched for on PATH.
        contact: An email address or URL for the User-Agent header, in printable ASCII.
        delay_seconds: Minimum delay between requests to one host.
        concurrent_sites: Number of sites crawled concurrently.
        timeout_seconds: Timeout per request.
        max_site_seconds: Time limit per site, excluding the screenshot.
        max_bytes: Maximum size of a response.
        max_site_bytes: Total response size after which the crawl of a site stops.
        allowed_networks: Private networks to which the crawler may connect, such as 10.1.0.0/16.
    """

    depth: int = Field(1, ge=0)
    max_pages: int = Field(30, ge=1)
    query: WordList = ()
    images: bool = False
    max_images: int = Field(30, ge=1)
    screenshots: bool = False
    browser: str = ""
    contact: str = Field("", pattern=r"^[ -~]*$")
    delay_seconds: float = Field(1, ge=0)
    concurrent_sites: int = Field(50, ge=1, le=500)
    timeout_seconds: float = Field(20, gt=0)
    max_site_seconds: float = Field(180, gt=0)
    max_bytes: int = Field(10_000_000, gt=0)
    max_site_bytes: int = Field(30_000_000, gt=0)
    allowed_networks: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(split_list)] = ()


class IngestConfig(ConfigSection):
    """The `ingest` section.

    Attributes:
        max_page_bytes: Maximum size of a page, stored or decoded. Larger pages count as `too_large`.
        max_unreadable_share: Ingest fails if a larger share of its files is unreadable.
    """

    max_page_bytes: int = Field(20_000_000, gt=0, le=500_000_000)
    max_unreadable_share: float = Field(0.5, ge=0, le=1)


class SiteLimitsConfig(ConfigSection):
    """The `sites` section.

    Attributes:
        min_characters: A site with less text gets the status `too_little_text`.
        max_pages: Maximum number of pages per site that views use. The shallowest pages are kept.
    """

    min_characters: int = Field(50, ge=0)
    max_pages: int = Field(1000, ge=1)
