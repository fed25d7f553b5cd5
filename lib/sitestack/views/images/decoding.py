"""Decodes one image, and computes its perceptual hash or recognizes its text."""

import io
import os
import warnings
from itertools import groupby
from typing import Any

import numpy as np
from imagehash import phash
from PIL import Image, ImageOps

from sitestack.config.views import HASH_READER
from sitestack.errors import InputError, SetupError
from sitestack.errors.messages import format_truncated_list
from sitestack.web.captures import RecordSkippedError

MAX_PIXELS = 40_000_000
READ_TIMEOUT_SECONDS = 120
# Pillow would run external programs to decode some other formats.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "AVIF")
_MIN_SIDE_PIXELS = 10
# A pixel is background if its gray level (0 to 255) differs from the background's by at most this much.
_BACKGROUND_TOLERANCE = 40
# Tesseract works best on letters about 30 pixels high. Web images have smaller ones, so an image whose
# longer side is below this threshold is doubled in size.
_UPSCALE_THRESHOLD_PIXELS = 800
_MAX_OCR_SIDE_PIXELS = 3000
# Tesseract reports letters in textures such as foliage and brickwork, but with low confidence.
_MIN_OCR_CONFIDENCE = 70
# Columns of Tesseract's TSV output. The block, paragraph and line numbers identify a line.
_LINE_COLUMNS = slice(2, 5)
_CONFIDENCE_COLUMN = 10
_WORD_COLUMN = 11


def read_image(data: bytes, reader: str) -> str:
    """Return the perceptual hash of the image `data` if `reader` is `HASH_READER`, and otherwise its text.

    Any other `reader` is Tesseract's language codes, joined by `+`.

    Raises:
        RecordSkippedError: The image cannot be read. The message is the reason.
    """
    image = _decode_grayscale(data)
    if reader == HASH_READER:
        return _compute_perceptual_hash(image)
    return _extract_text(image, reader)


def _decode_grayscale(data: bytes) -> Any:
    """Return the image in grayscale. Transparent pixels become white, or black if all others are light."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise RecordSkippedError("too_many_pixels")
            if min(image.size) < _MIN_SIDE_PIXELS:
                raise RecordSkippedError("too_small")
            gray, alpha = ImageOps.exif_transpose(image).convert("RGBA").convert("LA").split()
    except Image.DecompressionBombError:
        raise RecordSkippedError("too_many_pixels") from None
    except (OSError, ValueError, SyntaxError):
        raise RecordSkippedError("undecodable") from None
    opaque_levels = np.asarray(gray)[np.asarray(alpha) > 127]
    is_light = len(opaque_levels) > 0 and opaque_levels.min() > 255 - _BACKGROUND_TOLERANCE
    background = Image.new("L", gray.size, 0 if is_light else 255)
    return Image.composite(gray, background, alpha)


def _compute_perceptual_hash(image: Any) -> str:
    """Hash `image` cropped and as dark on light, since sites publish a logo with any margin and inverted."""
    background_level = image.getpixel((0, 0))
    foreground = image.point(
        lambda level: 255 if abs(level - background_level) > _BACKGROUND_TOLERANCE else 0
    )
    bounding_box = foreground.getbbox()
    if not bounding_box:
        raise RecordSkippedError("blank")
    if background_level < 128:
        image = ImageOps.invert(image)
    return str(phash(image.crop(bounding_box)))


def _extract_text(image: Any, languages: str) -> str:
    tesseract = _import_tesseract()
    side = max(image.size)
    if side < _UPSCALE_THRESHOLD_PIXELS:
        side *= 2
    side = min(side, _MAX_OCR_SIDE_PIXELS)
    image = ImageOps.contain(image, (side, side))
    image.format = "PPM"
    try:
        # Page segmentation mode 11 finds sparse text anywhere. The default expects a printed page.
        tsv = tesseract.image_to_data(image, languages, "--psm 11 --dpi 300", timeout=READ_TIMEOUT_SECONDS)
    except RuntimeError:
        raise RecordSkippedError("ocr_failed") from None
    rows = (line.split("\t") for line in tsv.splitlines()[1:])
    word_rows = [
        row
        for row in rows
        if float(row[_CONFIDENCE_COLUMN]) >= _MIN_OCR_CONFIDENCE and row[_WORD_COLUMN].strip()
    ]
    lines = groupby(word_rows, lambda row: row[_LINE_COLUMNS])
    return "\n".join(" ".join(row[_WORD_COLUMN] for row in line_rows) for _, line_rows in lines)


def _import_tesseract() -> Any:
    try:
        import pytesseract
    except ImportError:
        raise SetupError("OCR needs an extra, pip install '.[ocr]', and the program Tesseract.") from None
    # Spark already runs one task on each core.
    os.environ.setdefault("OMP_THREAD_LIMIT", "1")
    return pytesseract


def check_ocr(languages: str) -> None:
    """Check that Tesseract is installed with all of `languages`, which are joined by `+`.

    Raises:
        SetupError: pytesseract or Tesseract is not installed.
        InputError: A language is not installed.
    """
    tesseract = _import_tesseract()
    try:
        # "osd" is the model for orientation and script detection, not a language.
        installed_languages = set(tesseract.get_languages()) - {"osd"}
    except tesseract.TesseractNotFoundError:
        raise SetupError(
            "OCR needs the program Tesseract on the PATH of the driver and of every executor. Install it "
            "with `apt install tesseract-ocr` or `brew install tesseract`."
        ) from None
    if missing_languages := sorted(set(languages.split("+")) - installed_languages):
        raise InputError(
            f"Tesseract has no language {format_truncated_list(missing_languages)}; it has "
            f"{format_truncated_list(sorted(installed_languages), 30)}. Install the language, for example "
            "with `apt install tesseract-ocr-fra`, or change ocr.languages."
        )
