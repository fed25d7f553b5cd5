"""Okapi BM25 with per-site statistics, so that a page's score does not depend on the rest of the crawl."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sitestack.text.tokenizer import tokenize_texts

# The standard parameters: term frequency saturation and document length normalization.
K1 = 1.2
B = 0.75
_MIN_MEAN_LENGTH = 1e-9
_NO_TERM = -1


def compute_bm25_scores(texts: pl.Series, site_indexes: np.ndarray, query: Sequence[str]) -> np.ndarray:
    """Score each page against `query`, using the pages of its site as the corpus.

    Args:
        texts: The text of each page.
        site_indexes: The non-negative index of each page's site, with shape (page_count,).
        query: Words or phrases. A trailing `*`, as in `innova*`, makes the last word a prefix.

    Returns:
        The scores, with shape (page_count,).
    """
    tokens = tokenize_texts(texts)
    page_lengths = tokens.sum_by_text(~tokens.is_break)
    site_page_counts = np.bincount(site_indexes)[site_indexes]
    mean_lengths = np.bincount(site_indexes, page_lengths)[site_indexes] / site_page_counts
    length_norms = K1 * (1 - B + B * page_lengths / np.maximum(mean_lengths, _MIN_MEAN_LENGTH))

    token_terms = _match_query_terms(tokens.vocabulary, query)[tokens.ids]
    match_positions = np.flatnonzero(token_terms != _NO_TERM)
    match_pages = tokens.offsets.searchsorted(match_positions, "right") - 1
    term_count = token_terms.max(initial=0) + 1

    # From here on, arrays have one element per distinct (page, term) pair, encoded as one integer.
    page_term_keys, term_frequency = np.unique(
        match_pages * term_count + token_terms[match_positions], return_counts=True
    )
    pages, terms = np.divmod(page_term_keys, term_count)
    site_term_keys = site_indexes[pages].astype(np.int64) * term_count + terms
    _, key_indexes, key_counts = np.unique(site_term_keys, return_inverse=True, return_counts=True)
    document_frequency = key_counts[key_indexes]
    idf = np.log1p((site_page_counts[pages] - document_frequency + 0.5) / (document_frequency + 0.5))
    term_scores = idf * term_frequency * (K1 + 1) / (term_frequency + length_norms[pages])
    return np.bincount(pages, term_scores, minlength=len(texts))


def _parse_query(query: Sequence[str]) -> list[tuple[str, bool]]:
    """Return the distinct terms of `query` as `(word, is_prefix)`."""
    tokens = tokenize_texts(pl.Series(query, dtype=pl.String))
    terms = []
    for entry, ids in zip(query, np.split(tokens.ids, tokens.offsets[1:-1]), strict=True):
        for position, word in enumerate(tokens.vocabulary.gather(ids), 1):
            is_prefix = entry.endswith("*") and position == len(ids)
            terms.append((word, is_prefix))
    return list(dict.fromkeys(terms))


def _match_query_terms(vocabulary: pl.Series, query: Sequence[str]) -> np.ndarray:
    """Return, for each word of `vocabulary`, the index of the first matching query term, or `_NO_TERM`."""
    term_indexes = np.full(len(vocabulary), _NO_TERM)
    # In reverse, so that earlier terms overwrite later ones.
    for term_index, (word, is_prefix) in reversed(list(enumerate(_parse_query(query)))):
        is_match = vocabulary.str.starts_with(word) if is_prefix else vocabulary == word
        term_indexes[is_match.to_numpy()] = term_index
    return term_indexes
