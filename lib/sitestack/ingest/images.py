"""Rows of images and screenshots. Ingest stores only their location and hash, and decodes none of them."""

import re
from contextlib import suppress
from typing import Any

from ada_url import normalize_url
from xxhash import xxh3_64_intdigest

from sitestack.errors.credentials import strip_user_info
from sitestack.ingest import schema
from sitestack.web.captures import Capture, RecordSkippedError
from sitestack.web.warc.responses import HttpResponse

# The URL prefix of screenshots in Browsertrix's archives, which replay tools recognize.
SCREENSHOT_PREFIX = "urn:view:"
MAX_IMAGE_BYTES = 20_000_000

_RASTER_TYPE = re.compile(r"\s*image/(?!svg)", re.IGNORECASE)
_RASTER_NAME = re.compile(r"\.(png|jpe?g|gif|webp|avif|bmp)(\?|$)", re.IGNORECASE)


def extract_image_bytes(capture: Capture) -> bytes | None:
    """Return the encoded raster image in `capture`, or None if it holds none."""
    if not isinstance(capture.content, bytes):
        return None
    if not capture.is_http:
        return capture.content if _RASTER_TYPE.match(capture.content_type) else None
    with suppress(RecordSkippedError):
        response = HttpResponse.from_bytes(capture.content)
        content_type = response.headers.get("content-type", "")
        is_untyped_image = content_type.endswith("octet-stream") and _RASTER_NAME.search(capture.url)
        if response.status == 200 and (_RASTER_TYPE.match(content_type) or is_untyped_image):
            return response.decode_body(MAX_IMAGE_BYTES)
    return None


def hash_image(data: bytes) -> int:
    """Return a hash of `data` as a signed 64-bit integer."""
    return xxh3_64_intdigest(data) - 2**63


def build_image_row(capture: Capture) -> dict[str, Any] | None:
    """Return the row of `capture` if it is an image or a redirect from an image's URL, or else None.

    No site filter applies to these rows, because a page may embed images from any host.
    """
    row: dict[str, Any] = {"kind": schema.IMAGE, "offset": capture.offset}
    prefix = SCREENSHOT_PREFIX if capture.url.startswith(SCREENSHOT_PREFIX) else ""
    with suppress(RecordSkippedError, ValueError):
        if data := extract_image_bytes(capture):
            url = strip_user_info(normalize_url(capture.url.removeprefix(prefix))).partition("#")[0]
            return {**row, "url": prefix + url, "digest": hash_image(data)}
        if capture.is_http and isinstance(capture.content, bytes) and _RASTER_NAME.search(capture.url):
            location = HttpResponse.from_bytes(capture.content).get_redirect_url(capture.url)
            if location:
                url = strip_user_info(normalize_url(capture.url))
                return {**row, "url": url, "location": strip_user_info(location)}
    return None
