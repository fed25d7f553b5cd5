"""A page field is added with one class and one registry entry."""

import polars as pl
import pytest

from sitestack.config import ViewConfig
from sitestack.config.fields import FIELDS, FieldSpec
from sitestack.config.loader import load_config
from sitestack.errors import InputError
from sitestack.views.annotations import iter_annotator_inputs
from sitestack.views.builder import build_views
from sitestack.views.fields.base import DerivedField
from sitestack.views.requirements import list_required_columns, needs_html
from tests.helpers.pages import build_site_pages

HTML = "<title>Pumps</title><svg><title>Wrench</title></svg><p>We build pumps"


class IconNamesField(DerivedField):
    """The names of a page's icons, in upper case."""

    stored_columns = ("icons",)
    needs_html = True

    def compute_texts(self, pages):
        return pl.col("icons").str.strip_chars().str.to_uppercase()


@pytest.fixture(autouse=True)
def register_field(monkeypatch):
    monkeypatch.setitem(FIELDS, "icon_names", FieldSpec(f"{__name__}.IconNamesField"))


@pytest.fixture(scope="module")
def pages():
    return build_site_pages({"a.example": {"http://a.example/": HTML}})


def build_view_text(pages, **view_options):
    return build_views(pages, {"view": ViewConfig(**view_options)}).views["view"]["text"].item()


def test_registered_field_is_built_into_a_view(pages):
    config = load_config("default", {"views.text.fields": "icon_names,title"})
    assert build_views(pages, config.views).views["text"]["text"].item() == "WRENCH\nPumps"


@pytest.mark.parametrize(("is_appended", "expected"), [(False, "WRE"), (True, "Pum\nWRENCH")])
def test_only_an_appended_field_is_exempt_from_max_characters(pages, monkeypatch, is_appended, expected):
    monkeypatch.setattr(IconNamesField, "is_appended", is_appended)
    assert build_view_text(pages, fields="icon_names,title", max_characters=3) == expected


def test_field_of_several_views_is_computed_once(pages, monkeypatch):
    batch_sizes = []

    def record_batch_size(self, pages):
        batch_sizes.append(len(pages))
        return pl.col("icons")

    monkeypatch.setattr(IconNamesField, "compute_texts", record_batch_size)
    build_views(pages, {"a": ViewConfig(fields="icon_names"), "b": ViewConfig(fields="icon_names", pages=2)})
    assert batch_sizes == [1]


def test_annotators_read_a_registered_field(pages):
    view = ViewConfig(fields="icon_names", nlp={"noun": {"pipeline": "tagger", "fingerprint": "ab"}})
    (inputs,) = iter_annotator_inputs(pages, [view])
    assert inputs["text"].item() == "WRENCH"


def test_stored_columns_of_a_field_are_required():
    text_columns = list_required_columns([ViewConfig(fields="text")])
    assert set(list_required_columns([ViewConfig(fields="icon_names")])) - set(text_columns) == {"icons"}


@pytest.mark.parametrize(("fields", "expected"), [("icon_names", True), ("icon_names,text", False)])
def test_view_needs_html_only_if_all_its_fields_do(fields, expected):
    assert needs_html(ViewConfig(fields=fields)) == expected


@pytest.mark.parametrize("field_name", list(FIELDS))
def test_built_in_field_reads_only_its_required_columns(pages, field_name):
    column_names = {"site", "url", "digest", "n_pages", "content", "last_seen"}
    column_names.update(list_required_columns([ViewConfig(fields=field_name)]))
    expected = build_view_text(pages, fields=field_name)
    assert build_view_text(pages.select(sorted(column_names)), fields=field_name) == expected


def test_unknown_field_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"there is no field 'titel'\. Did you mean 'title'\?"):
        load_config("default", {"views.text.fields": "titel"})
