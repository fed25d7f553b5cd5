import io
from itertools import combinations

import pytest
from PIL import Image

from sitestack.config.views import HASH_READER
from sitestack.views.fields.logos import MAX_HASH_DISTANCE
from sitestack.views.images.decoding import read_image
from sitestack.web.captures import RecordSkippedError
from tests.helpers.pages import render_text_image


def compute_hash_distance(first_image, second_image):
    first_hash = int(read_image(first_image, HASH_READER), 16)
    second_hash = int(read_image(second_image, HASH_READER), 16)
    return (first_hash ^ second_hash).bit_count()


def render_blank_image(size, mode="L", format="PNG"):
    file = io.BytesIO()
    Image.new(mode, size).save(file, format)
    return file.getvalue()


@pytest.mark.parametrize(
    "style",
    [
        {"size": 45},
        {"margin": 80},
        {"format": "JPEG"},
        {"format": "GIF", "color": "navy"},
        {"background": None},
        {"background": None, "color": "white"},
        {"background": "black", "color": "white", "format": "WEBP"},
    ],
)
def test_logo_hash_is_robust_to_size_margin_format_and_color(style):
    original = render_text_image("Horizon", size=90)
    variant = render_text_image("Horizon", **{"size": 90, **style})
    assert compute_hash_distance(original, variant) <= MAX_HASH_DISTANCE


def test_different_logos_exceed_the_maximum_hash_distance():
    names = "Horizon Eureka Innovate Gazelle Award Patent Hotel ISO-9001".split()
    logos = [render_text_image(name) for name in names]
    assert min(compute_hash_distance(*pair) for pair in combinations(logos, 2)) > MAX_HASH_DISTANCE


@pytest.mark.parametrize(
    "style",
    [{"size": 14}, {"background": "darkred", "color": "white"}, {"background": None, "color": "white"}],
)
def test_ocr_reads_small_and_light_text(style):
    assert read_image(render_text_image("Buy now and pay online", **style), "eng") == "Buy now and pay online"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        pytest.param(b"<html>", "undecodable", id="html"),
        pytest.param(render_text_image("cut off")[:200], "undecodable", id="truncated"),
        pytest.param(render_blank_image((20, 20), format="EPS"), "undecodable", id="unsupported_format"),
        pytest.param(render_blank_image((1, 1)), "too_small", id="too_small"),
        pytest.param(render_blank_image((9000, 9000), "1"), "too_many_pixels", id="too_large"),
        pytest.param(render_blank_image((50, 50)), "blank", id="blank"),
    ],
)
def test_unreadable_image_is_skipped_with_a_reason(data, reason):
    with pytest.raises(RecordSkippedError, match=reason):
        read_image(data, HASH_READER)
