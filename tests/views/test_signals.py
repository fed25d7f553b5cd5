import pytest

from sitestack.config import ViewConfig
from sitestack.views.builder import build_views
from tests.helpers.pages import build_site_pages


def build_view_terms(html, **view_options):
    pages = build_site_pages({"a.example": {"http://a.example/": html}})
    return build_views(pages, {"view": ViewConfig(**view_options)}).views["view"]["text"].item().split()


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<form><input type=PASSWORD></form>", "signal:login_form"),
        ("<a href=/fr/panier?x=1>.</a>", "signal:cart"),
        ("<a href=/c>Koszyk (0)</a>", "signal:cart"),
        ("<button class='btn AddToCart'>", "signal:cart"),
        ("<img src=/i/logo_VISA2.png?v=1>", "signal:card card:visa"),
        ("<svg><title>American Express</title></svg>", "signal:card card:american_express"),
        ("<svg><use xlink:href='/s.svg#icon-maestro'/></svg>", "signal:card card:maestro"),
        ("<i class='fa fa-cc-mastercard'></i>", "signal:card card:mastercard"),
        ("<img src=a.png alt=Euro>", "signal:currency currency:euro"),
        ("<a href=/cartography>Basket weaving</a><img src=/visa/advisable-euro-tour.png>Visa and PayPal", ""),
    ],
)
def test_signals_are_detected_in_markup_links_and_icons(html, expected):
    assert build_view_terms(html, fields="signals") == [f"⟨{term}⟩" for term in expected.split()]


def test_signals_survive_truncation_dictionary_filtering_and_lemmatization():
    html = (
        "<html lang=en><p>Cheaper xqzzy boots 42 for € in all our many shops today</p><input type=password>"
    )
    terms = build_view_terms(html, fields="text,signals", max_characters=28, dictionary=True, lemmas=True)
    assert terms == ["cheap", "boot", "for", "€", "⟨signal:login_form⟩"]
