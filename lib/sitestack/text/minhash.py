"""MinHash signatures of texts, and the pairs of them that are near-duplicates."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from sitestack.config import ViewConfig
from sitestack.text.tokenizer import tokenize_texts
from sitestack.utils.arrays import compute_offsets

SIGNATURE_LENGTH = 128
SIGNATURE_DTYPE = np.dtype("<u2")
# Jaccard similarity of word bigrams. A copy with one word in ten changed has 0.68. Unrelated sites rarely
# reach 0.4, which is over four standard errors lower.
MIN_SIMILARITY = 0.6
# The home page has a separate signature, since a copy may have been crawled less deeply.
SIGNATURE_VIEWS = {
    f"minhash/{page_count}": ViewConfig(
        fields=("title", "description", "text"), pages=page_count, max_characters=10_000
    )
    for page_count in (1, 20)
}
# Locality-sensitive hashing: signatures are compared only if they agree in a band of this many values.
_BAND_LENGTH = 4
_MIN_EQUAL_VALUES = 4
_PAIRS_PER_CHUNK = 1 << 16
# 2**64 divided by the golden ratio, as in Fibonacci hashing.
_BIGRAM_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _generate_odd_coefficients(seed: int) -> np.ndarray:
    hashes = [xxh3_64_intdigest(bytes([index]), seed) | 1 for index in range(SIGNATURE_LENGTH)]
    return np.array(hashes, np.uint64).astype(np.uint32)


# Permutation i maps x to `_MULTIPLIERS[i] * x + _INCREMENTS[i]` modulo 2**32.
_MULTIPLIERS = _generate_odd_coefficients(seed=0)
_INCREMENTS = _generate_odd_coefficients(seed=1)


def compute_signatures(texts: pl.Series) -> list[bytes]:
    """Return the signature of the word bigrams of each of `texts`. It is empty for fewer than two words."""
    tokens = tokenize_texts(texts)
    vocabulary = map(str.encode, tokens.vocabulary.to_list())
    word_hashes = np.fromiter(map(xxh3_64_intdigest, vocabulary), np.uint64, len(tokens.vocabulary))
    is_word = ~tokens.is_break
    token_hashes = word_hashes[tokens.ids[is_word]]
    offsets = compute_offsets(is_word)[tokens.offsets]
    mixed_hashes = token_hashes[:-1] * _BIGRAM_MULTIPLIER + token_hashes[1:]
    bigram_hashes = (mixed_hashes >> np.uint64(32)).astype(np.uint32)
    signatures = []
    for start, end in zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True):
        if end - start < 2:
            signatures.append(b"")
            continue
        permuted = _MULTIPLIERS[:, None] * bigram_hashes[start : end - 1]
        permuted += _INCREMENTS[:, None]
        # The high bits of a minimum are nearly always zero, so the signature stores the low bits.
        signatures.append(permuted.min(axis=1).astype(SIGNATURE_DTYPE).tobytes())
    return signatures


def compute_site_signatures(home_texts: pl.Series, site_texts: pl.Series) -> list[bytes]:
    """Return, for each site, the signature of `home_texts` followed by that of `site_texts` if it differs."""
    differing_texts = site_texts.zip_with(site_texts != home_texts, pl.Series([""]))
    home_signatures = compute_signatures(home_texts)
    site_signatures = compute_signatures(differing_texts)
    return [home + site for home, site in zip(home_signatures, site_signatures, strict=True)]


def find_near_duplicates(site_signatures: Sequence[bytes], max_site_count: float) -> np.ndarray:
    """Return index pairs of near-duplicates in `site_signatures`, with shape (n, 2).

    Text that more than `max_site_count` sites share is a template, and does not count towards similarity.

    For each band of the signature, the sites that agree in it are sorted by another band and only neighbors
    are compared. So the time is O(n log n) however many sites share a template. The pairs connect each
    cluster of copies, but do not list every pair in it.
    """
    signatures = np.frombuffer(b"".join(site_signatures), SIGNATURE_DTYPE).reshape(-1, SIGNATURE_LENGTH)
    signature_counts = [
        len(data) // (SIGNATURE_LENGTH * SIGNATURE_DTYPE.itemsize) for data in site_signatures
    ]
    site_indexes = np.repeat(np.arange(len(site_signatures)), signature_counts)
    # Each band is viewed as one integer: shape (signature_count, band_count).
    bands = signatures.view(f"<u{_BAND_LENGTH * SIGNATURE_DTYPE.itemsize}")
    is_specific = _mark_specific_values(signatures, site_indexes, max_site_count)
    matches = [np.empty((0, 2), int)]
    for band in range(bands.shape[1]):
        order = np.lexsort((bands[:, band - 1], bands[:, band]))
        neighbors = np.column_stack([order[:-1], order[1:]])
        candidates = neighbors[bands[order[:-1], band] == bands[order[1:], band]]
        for start in range(0, len(candidates), _PAIRS_PER_CHUNK):
            pairs = candidates[start : start + _PAIRS_PER_CHUNK]
            is_counted = is_specific[pairs[:, 0]] | is_specific[pairs[:, 1]]
            equal_counts = ((signatures[pairs[:, 0]] == signatures[pairs[:, 1]]) & is_counted).sum(axis=1)
            is_match = equal_counts >= np.maximum(MIN_SIMILARITY * is_counted.sum(axis=1), _MIN_EQUAL_VALUES)
            matches.append(site_indexes[pairs[is_match]])
    return np.concatenate(matches)


def _mark_specific_values(
    signatures: np.ndarray, site_indexes: np.ndarray, max_site_count: float
) -> np.ndarray:
    """Return a mask of the signature values that at most `max_site_count` sites have in that position."""
    is_same_site = np.diff(site_indexes, prepend=-1) == 0
    is_specific = np.empty(signatures.shape, bool)
    for position in range(SIGNATURE_LENGTH):
        values = signatures[:, position].copy()
        is_repeat = is_same_site & (values == np.roll(values, 1))
        is_specific[:, position] = np.bincount(values, ~is_repeat)[values] <= max_site_count
    return is_specific
