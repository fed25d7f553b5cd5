import pytest

from sitestack.config import ViewConfig
from sitestack.config.views import HASH_READER
from sitestack.views.attachments import IMAGE_READINGS
from sitestack.views.builder import build_views
from sitestack.views.images.readings import iter_image_requests
from tests.helpers.pages import attach_rows, build_site_pages

HOME_URL = "http://a.example/"
LOGO_VIEW = ViewConfig(
    fields="logos", images={"logos": [{"name": "Fundusze Europejskie", "hashes": ["ff00ff00ff00ff00"]}]}
)
LOGO_TERMS = ["⟨logo:fundusze_europejskie⟩", "⟨signal:logo⟩"]
OCR_VIEW = ViewConfig(fields="text,image_text", images={"ocr": "eng"})
MULTI_PAGE_OCR_VIEW = OCR_VIEW.model_copy(update={"pages": 5})

FRAMESET_PAGES = {
    HOME_URL: "<frameset><frame src=en/f>",
    f"{HOME_URL}en/f": "<img src=a.png>",
    f"{HOME_URL}other": "<img src=b.png>x",
}
FRAMESET_READINGS = [
    (f"{HOME_URL}en/a.png", "eng", "Order here"),
    (f"urn:view:{HOME_URL}", "eng", "Sale"),
    (f"{HOME_URL}en/a.png", "fra", "Ici"),
]
PAGES_WITH_EQUAL_TEXT = {
    HOME_URL: "<img src=a.png>Menu",
    f"{HOME_URL}shop": "<img src=a.png><img src=b.png>Menu",
}


def build_site_views(html_by_url, readings, view):
    pages = attach_rows(build_site_pages({"a.example": html_by_url}), IMAGE_READINGS, "a.example", readings)
    return build_views(pages, {"view": view})


def build_view_text(html_by_url, readings, view):
    return build_site_views(html_by_url, readings, view).views["view"]["text"].item()


def list_requested_sources(html_by_url, view):
    (requests,) = iter_image_requests(build_site_pages({"a.example": html_by_url}), [view])
    return requests["source"].to_list()


@pytest.mark.parametrize(
    ("html", "stored_hash", "expected"),
    [
        ("<img src=a.png>", "ff00ff00ff00ff0f", LOGO_TERMS),
        ("<img src=a.png alt='Fundusze Europejskie'>", "00ff00ff00ff00ff", []),
        ("<img src=b.png alt='Fundusze  europejskie'>", "00ff00ff00ff00ff", LOGO_TERMS),
        ("<img src=/i/logo_fundusze-europejskie2.svg>", "00ff00ff00ff00ff", LOGO_TERMS),
        ("<img src=fundusze.png>Fundusze Europejskie", "ff00ff00ff00ff00", []),
    ],
)
def test_logo_is_matched_by_hash_if_the_image_has_one_and_else_by_name(html, stored_hash, expected):
    readings = [(f"{HOME_URL}a.png", HASH_READER, stored_hash)]
    assert build_view_text({HOME_URL: html}, readings, LOGO_VIEW).split() == expected


def test_only_images_of_selected_pages_and_their_frames_are_requested():
    sources = list_requested_sources(FRAMESET_PAGES, OCR_VIEW)
    assert {source for source in sources if source.startswith("http")} == {f"{HOME_URL}en/a.png"}


def test_image_text_includes_the_screenshot_and_frames_in_the_view_language():
    assert build_view_text(FRAMESET_PAGES, FRAMESET_READINGS, OCR_VIEW) == "Sale\nOrder here"


@pytest.mark.parametrize(("view_names", "expected"), [(["view"], "ok"), ([], "too_little_text")])
def test_image_text_counts_toward_min_characters_for_models_that_read_it(view_names, expected):
    site_views = build_site_views(FRAMESET_PAGES, FRAMESET_READINGS, OCR_VIEW)
    assert site_views.compute_statuses(view_names, min_characters=10).item() == expected


def test_images_of_a_duplicate_page_are_requested():
    assert f"{HOME_URL}b.png" in list_requested_sources(PAGES_WITH_EQUAL_TEXT, MULTI_PAGE_OCR_VIEW)


def test_image_text_includes_the_images_of_a_duplicate_page():
    readings = [(f"{HOME_URL}a.png", "eng", "Bakery"), (f"{HOME_URL}b.png", "eng", "Order here")]
    assert build_view_text(PAGES_WITH_EQUAL_TEXT, readings, MULTI_PAGE_OCR_VIEW) == "Menu\nBakery\nOrder here"
