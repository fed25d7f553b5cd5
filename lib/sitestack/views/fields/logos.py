"""The field `logos`: a special term for each of the user's logos that a page displays."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from sitestack.config.views import HASH_READER
from sitestack.ingest.images import SCREENSHOT_PREFIX
from sitestack.text.tokenizer import format_special_terms
from sitestack.views.fields.base import FieldContext, PageField
from sitestack.views.fields.signals import build_word_pattern, extract_file_names, format_special_term
from sitestack.views.images.page_images import aggregate_page_values, join_image_readings

_HASH_BITS = 64
# The maximum Hamming distance between the perceptual hashes of two images of one logo.
MAX_HASH_DISTANCE = 8
_PLACEHOLDER_HASH = "0" * (_HASH_BITS // 4)


class LogosField(PageField):
    """The terms `logo:<name>` and `signal:logo` for each logo in the view's `images.logos`.

    An image is matched by perceptual hash if both it and the logo have one, and otherwise by the logo's name
    in its file name or alt text.
    """

    needs_html = True
    is_appended = True

    def extract_texts(self, pages: pl.DataFrame, context: FieldContext) -> pl.Series:
        logos = context.view.images.logos
        if not logos:
            return pl.repeat("", len(pages), eager=True)
        images = join_image_readings(pages, context.image_readings, HASH_READER)
        images = images.filter(~pl.col("source").str.starts_with(SCREENSHOT_PREFIX))
        has_hash = images["value"].is_not_null().to_numpy()
        image_bits = _unpack_hashes(images["value"].fill_null(_PLACEHOLDER_HASH).to_list())
        image_name = pl.concat_str(extract_file_names(pl.col("source")), "alt", separator="\n")
        image_names = images.select(_normalize_names(image_name)).to_series()
        logo_terms, logo_names = pl.DataFrame({"name": [logo.name for logo in logos]}).select(
            term=format_special_terms("logo", pl.col("name")), normalized=_normalize_names(pl.col("name"))
        )

        page_terms = []
        for logo, logo_term, logo_name in zip(logos, logo_terms, logo_names, strict=True):
            is_match = _match_name(image_names, logo_name)
            if logo.hashes:
                is_match = np.where(has_hash, _match_hashes(image_bits, logo.hashes), is_match)
            matches = images.filter(is_match)
            if logo_term:
                page_terms.append(matches.select("page_index", value=pl.lit(logo_term)))
            page_terms.append(
                matches.select("page_index", value=pl.lit(format_special_term("signal", "logo")))
            )
        return aggregate_page_values(pl.concat(page_terms), len(pages))


def _match_name(image_names: pl.Series, logo_name: str) -> np.ndarray:
    """Return whether each of `image_names` contains the words of `logo_name`, with any separators."""
    words = re.findall(r"[^\W\d_]+|\d+", logo_name)
    if not words:
        return np.zeros(len(image_names), bool)
    return image_names.str.contains(build_word_pattern(r"[-_. +]*".join(words))).to_numpy()


def _match_hashes(image_bits: np.ndarray, logo_hashes: Sequence[str]) -> np.ndarray:
    """Return whether each row of `image_bits` is within `MAX_HASH_DISTANCE` of any of `logo_hashes`."""
    distances = [(image_bits != logo_bits).sum(axis=1) for logo_bits in _unpack_hashes(logo_hashes)]
    return np.min(distances, axis=0) <= MAX_HASH_DISTANCE


def _normalize_names(names: pl.Expr) -> pl.Expr:
    """Lowercase `names` and remove their accents, which file names seldom keep."""
    return names.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()


def _unpack_hashes(hashes: Sequence[str]) -> np.ndarray:
    """Return the bits of the hexadecimal `hashes`, with shape (hash_count, 64)."""
    return np.unpackbits(np.frombuffer(bytes.fromhex("".join(hashes)), np.uint8)).reshape(-1, _HASH_BITS)
