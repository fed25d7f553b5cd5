import pytest

from sitestack.config import ViewConfig
from sitestack.views.attachments import REDIRECTS
from sitestack.views.builder import build_views
from sitestack.web.html.extraction import extract_html_page
from tests.helpers.pages import attach_rows, build_site_pages

HOME_TEXT = "We make pumps for mines and farms. " * 10
CONTACT_TEXT = "Our address, our opening hours and how to find us by road. " * 10
REFRESH_HTML = (
    '<meta http-equiv=refresh content="0;url={}">If you are not redirected in a few seconds, click here.'
)


def build_text_and_status(html_by_path, redirects=(), page_count=1):
    """Return the view text and status of a site, and assert that the adjacent sites are unaffected.

    `redirects` holds pairs of a source path and a target path.
    """

    def build_plain_site(site):
        return {f"http://{site}/": "<p>First", f"http://{site}/x": "<p>Second"}

    pages = build_site_pages(
        {
            "0.example": build_plain_site("0.example"),
            "a.example": {f"http://a.example{path}": html for path, html in html_by_path.items()},
            "z.example": build_plain_site("z.example"),
        }
    )
    if redirects:
        rows = [
            (rank, "a.example", f"http://a.example{source}", f"https://www.a.example{target}")
            for rank, (source, target) in enumerate(redirects, 1)
        ]
        pages = attach_rows(pages, REDIRECTS, "a.example", rows)
    view = ViewConfig(fields=["title", "text", "link_labels"], pages=page_count)
    site_views = build_views(pages, {"view": view})
    previous_text, text, next_text = site_views.views["view"]["text"]
    assert previous_text.startswith("First")
    assert next_text.startswith("First")
    assert site_views.sites["n_pages"].to_list() == [2, len(html_by_path), 2]
    return text, site_views.compute_statuses([], min_characters=50)[1]


@pytest.mark.parametrize(
    ("entry_pages", "redirects"),
    [
        ({"/": REFRESH_HTML.format("/pl/home/")}, []),
        ({"/": '<a href="pl/home/"><img src=logo.gif>Enter</a> <a href=/k>Imprint</a>'}, []),
        ({"/": REFRESH_HTML.format("/go"), "/go": '<a href="/pl/home">Skip intro</a>'}, []),
        ({}, [("/", "/"), ("/index.php", "/k"), ("/", "/pl"), ("/pl", "/pl/home/")]),
        ({"/": REFRESH_HTML.format("/pl")}, [("/pl", "/pl/home/")]),
    ],
)
def test_refreshes_splash_pages_and_redirects_lead_to_the_home_page(entry_pages, redirects):
    html_by_path = {**entry_pages, "/k": CONTACT_TEXT, "/pl/home/": HOME_TEXT}
    assert build_text_and_status(html_by_path, redirects) == (HOME_TEXT.strip(), "ok")


def test_frameset_and_its_frames_are_merged_into_one_page():
    frameset = (
        '<title>Acme</title><frameset><frame src="f/menu"><frame src="f/main"><frame src="/"></frameset>'
    )
    text, _ = build_text_and_status(
        {"/": frameset, "/k": CONTACT_TEXT, "/f/menu": "<a href=/k>Contact</a>", "/f/main": HOME_TEXT}
    )
    assert text.split("\n") == ["Acme", "Contact", HOME_TEXT.strip(), "Contact"]


@pytest.mark.parametrize(
    "root_html",
    [
        HOME_TEXT + '<iframe src="/k" height=300></iframe>',
        HOME_TEXT * 4 + '<noscript><meta http-equiv=refresh content="0;url=/k"></noscript>',
        HOME_TEXT + '<meta http-equiv=refresh content="600">',
        HOME_TEXT + "<a href=/k>Contact</a>",
    ],
)
def test_root_page_with_content_remains_the_home_page(root_html):
    text, _ = build_text_and_status({"/": root_html, "/k": CONTACT_TEXT})
    assert text.startswith("We make pumps")


@pytest.mark.parametrize(
    ("html_by_path", "expected_status"),
    [
        ({"/": "<h1>a.example is for sale!</h1>", "/privacy": CONTACT_TEXT}, "parked"),
        ({"/": "<title>Domena a.example jest na sprzedaż</title>"}, "parked"),
        ({"/": REFRESH_HTML.format("/lander"), "/lander": "Buy this domain"}, "parked"),
        ({"/": "<title>404 Not Found</title>" + CONTACT_TEXT}, "error_page"),
        ({"/": "<h1>Welcome to nginx!</h1>" + CONTACT_TEXT}, "error_page"),
        ({"/": REFRESH_HTML.format("/x"), "/x": "<title>Account Suspended</title>"}, "error_page"),
        ({"/": REFRESH_HTML.format("/"), "/x": REFRESH_HTML.format("/absent")}, "ok"),
        ({"/": REFRESH_HTML.format("http://elsewhere.example/")}, "too_little_text"),
    ],
)
def test_notice_and_refresh_pages_determine_the_status(html_by_path, expected_status):
    _, status = build_text_and_status(html_by_path)
    assert status == expected_status


def test_error_pages_are_dropped_from_a_site_with_content():
    html_by_path = {
        "/": "<title>Error 500</title>",
        "/a": HOME_TEXT,
        "/b": "<title>Page not found | Acme</title>",
    }
    assert build_text_and_status(html_by_path, page_count=9) == (HOME_TEXT.strip(), "ok")


@pytest.mark.parametrize(
    "html",
    [
        "<title>404 Main Street</title>Our bakery",
        "<title>Forbidden Planet</title>Comics and games",
        "<p>This house is for sale. Cars can be parked outside.",
        "<p>Le domaine est à vendre avec ses vignes.",
        "<p>Is a name taken? Buy this domain through us. " + HOME_TEXT * 10,
    ],
)
def test_company_page_with_notice_keywords_is_not_a_notice(html):
    assert extract_html_page(html.encode(), "http://a.example/")["role"] is None
