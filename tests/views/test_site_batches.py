import polars as pl
import pytest

from sitestack.demo.sites import make_firm
from sitestack.views.site_batches import iter_site_batches
from tests.helpers.pages import build_page_rows

PAGES_BY_SITE = {firm.host: firm.pages for firm in map(make_firm, range(12))}


@pytest.fixture(scope="module", params=[1, 4, 1000])
def site_batches(request):
    """The sites truncated to 3 pages, from input batches of `request.param` rows."""
    batches = build_page_rows(PAGES_BY_SITE).to_arrow().to_batches(request.param)
    return list(iter_site_batches(batches, max_pages=3))


def test_no_site_is_split_between_batches(site_batches):
    assert sum(batch["site"].n_unique() for batch in site_batches) == len(PAGES_BY_SITE)


def test_sites_are_truncated_to_max_pages_with_all_pages_counted(site_batches):
    page_counts = pl.concat(site_batches).group_by("site").agg(pl.len(), pl.col("n_pages").first()).rows()
    assert sorted(page_counts) == [(site, 3, len(pages)) for site, pages in PAGES_BY_SITE.items()]
