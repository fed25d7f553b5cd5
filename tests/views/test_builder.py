import pytest

from sitestack.config import ViewConfig
from sitestack.config.loader import load_config
from sitestack.demo.sites import make_firm
from sitestack.views.builder import build_views
from tests.helpers.pages import build_site_pages

HOME_URL = "http://a.example/"
PAGES_WITH_DUPLICATE = {
    HOME_URL: "<title>Home</title><a href=/x>Our lab</a>",
    f"{HOME_URL}index": "<title>Home</title><a href=/x>Our lab</a>",
    f"{HOME_URL}prices": "<p>Cheap</p>",
    f"{HOME_URL}x/y": "<p>A patent</p>",
}


def test_each_view_reads_its_own_fields_and_pages():
    views = {
        "links": ViewConfig(fields=["link_labels"]),
        "best": ViewConfig(fields=["text"], query="patent"),
        "all": ViewConfig(fields=["text"], pages=9),
    }
    site_views = build_views(build_site_pages({"a.example": PAGES_WITH_DUPLICATE}), views)
    assert {name: view["text"].item() for name, view in site_views.views.items()} == {
        "links": "Our lab",
        "best": "A patent",
        "all": "Our lab\nCheap\nA patent",
    }


def test_page_count_includes_duplicate_and_unselected_pages():
    pages = build_site_pages({"a.example": PAGES_WITH_DUPLICATE})
    assert build_views(pages, {"view": ViewConfig(fields="text")}).sites["n_pages"].item() == 4


@pytest.mark.parametrize(("page_count", "expected"), [(9, "Welcome\nLow prices"), (1, "Welcome")])
def test_matching_only_selects_the_home_page_and_then_matching_pages(page_count, expected):
    html_by_url = {HOME_URL: "Welcome", f"{HOME_URL}a": "Our history", f"{HOME_URL}b": "Low prices"}
    view = ViewConfig(fields="text", pages=page_count, query="price*", matching_only=True)
    site_views = build_views(build_site_pages({"a.example": html_by_url}), {"view": view})
    assert site_views.views["view"]["text"].item() == expected


def test_views_of_a_site_do_not_depend_on_other_sites_in_the_batch():
    pages_by_site = {firm.host: firm.pages for firm in map(make_firm, range(12))}
    views = load_config("innovation").views
    batch_views = build_views(build_site_pages(pages_by_site), views).views
    for site_index, (site, pages) in enumerate(pages_by_site.items()):
        for name, single_site_view in build_views(build_site_pages({site: pages}), views).views.items():
            assert single_site_view.row(0) == batch_views[name].row(site_index)
