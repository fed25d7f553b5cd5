import pytest

from sitestack.config.loader import load_config
from sitestack.errors import InputError, SetupError
from sitestack.views.images.config_resolution import resolve_image_config
from tests.helpers.pages import render_text_image


@pytest.fixture
def logo_directory(tmp_path):
    (tmp_path / "EU funds").mkdir()
    for name in ("EU funds/a.PNG", "EU funds/b.jpg", "seal.svg", "Thumbs.db"):
        (tmp_path / name).write_bytes(render_text_image(name))
    return tmp_path


def resolve_logo_views(logo_directory, preset="default"):
    return resolve_image_config(load_config(preset, {"logos": str(logo_directory)})).views


def test_missing_ocr_language_raises_input_error():
    config = load_config("default", {"ocr": {"enabled": True, "languages": "eng,klingon"}})
    with pytest.raises(InputError, match="Tesseract has no language klingon; it has"):
        resolve_image_config(config)


def test_missing_tesseract_raises_setup_error(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="needs the program Tesseract"):
        resolve_image_config(load_config("default", {"views.text.fields": "text,image_text"}))


@pytest.mark.parametrize(
    ("preset", "expected"), [("innovation", {"description", "links"}), ("default", {"text", "opening"})]
)
def test_logos_are_added_to_views_that_list_logos_or_else_text(logo_directory, preset, expected):
    views = resolve_logo_views(logo_directory, preset)
    assert {name for name, view in views.items() if view.images.logos and "logos" in view.fields} == expected


def test_logo_is_named_after_its_subdirectory_or_file_and_svg_is_not_hashed(logo_directory):
    logos = resolve_logo_views(logo_directory)["text"].images.logos
    assert [(logo.name, len(logo.hashes)) for logo in logos] == [("EU funds", 2), ("seal", 0)]


def test_file_without_an_image_suffix_is_ignored_with_a_warning(logo_directory, caplog):
    resolve_logo_views(logo_directory)
    assert "Ignored logo files without an image suffix: Thumbs.db." in caplog.messages


def test_undecodable_logo_raises_input_error(logo_directory):
    (logo_directory / "broken.png").write_text("no image")
    with pytest.raises(InputError, match=r"broken.png can't be used \(undecodable"):
        resolve_logo_views(logo_directory)
