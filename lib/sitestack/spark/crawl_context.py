"""The stored crawl that a stage reads, with the mapping from the user's addresses to its sites."""

from dataclasses import dataclass

from sitestack.datasets.units import Units
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.redirect_resolution import SiteResolution
from sitestack.spark.workspace import Workspace


@dataclass(frozen=True)
class CrawlContext:
    """What a stage needs to read the sites of a crawl.

    Attributes:
        workspace: The workspace that stores the crawl.
        crawls: The crawls to read, as one.
        units: The user's units, or None if there are none.
        resolution: The site that each address of the units and labels leads to.
    """

    workspace: Workspace
    crawls: CrawlSelection
    units: Units | None
    resolution: SiteResolution
