"""Hashes and counts n-grams. Stored models contain these 64-bit hashes, so they must not change."""

from itertools import pairwise

import numpy as np
from xxhash import xxh3_64_intdigest

from sitestack.features.outputs import TermCounts
from sitestack.text.tokenizer import LINE_BREAK_TOKEN, Tokens

# The hash at a line break, and wherever no n-gram of a given length starts.
NO_TERM = 0
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_tokens(tokens: Tokens) -> np.ndarray:
    """Return the int64 hash of the token at each position of `tokens`, or `NO_TERM` at a line break."""
    encoded_tokens = map(str.encode, tokens.vocabulary.to_list())
    hashes = np.fromiter(map(xxh3_64_intdigest, encoded_tokens), np.uint64, len(tokens.vocabulary))
    hashes[(tokens.vocabulary == LINE_BREAK_TOKEN).to_numpy()] = NO_TERM
    return hashes.view(np.int64)[tokens.ids]


def hash_ngrams(
    token_hashes: np.ndarray, offsets: np.ndarray, min_length: int, max_length: int
) -> np.ndarray:
    """Hash the n-grams of `min_length` to `max_length` tokens.

    Text `i` is `token_hashes[offsets[i]:offsets[i + 1]]`.

    Returns:
        An int64 array of shape (positions, lengths) with the hash of the n-gram that starts at each position,
        or `NO_TERM` if it would cross a line break or the end of its text.
    """
    hashes = token_hashes.view(np.uint64)
    is_complete = token_hashes != NO_TERM
    can_extend = np.append(is_complete, False)
    can_extend[offsets] = False
    ngram_hashes = np.zeros((len(hashes), max_length - min_length + 1), np.uint64)
    rolling = hashes
    for length in range(1, max_length + 1):
        if length > 1:
            # Mixing before adding the next token makes the hash depend on token order.
            rolling = (rolling[:-1] ^ (rolling[:-1] >> np.uint64(29))) * _HASH_MULTIPLIER + hashes[
                length - 1 :
            ]
            is_complete = is_complete[:-1] & can_extend[length - 1 : -1]
        if length >= min_length:
            ngram_hashes[: len(rolling), length - min_length] = rolling * is_complete
    return ngram_hashes.view(np.int64)


def count_ngrams(
    token_hashes: np.ndarray, offsets: np.ndarray, min_length: int, max_length: int
) -> TermCounts:
    """Count the n-grams of each text. The arguments are those of `hash_ngrams`."""
    ngram_hashes = hash_ngrams(token_hashes, offsets, min_length, max_length)
    return count_distinct_terms(ngram_hashes.ravel(), offsets * ngram_hashes.shape[1])


def count_distinct_terms(terms: np.ndarray, offsets: np.ndarray) -> TermCounts:
    """Count the terms of each site `i`, `terms[offsets[i]:offsets[i + 1]]`, ignoring `NO_TERM`.

    Each site's slice of `terms` is sorted in place.
    """
    # Many small sorts fit in the CPU cache, and are faster than one sort by site and term.
    for start, end in pairwise(offsets.tolist()):
        terms[start:end].sort()
    is_run_start = np.ones(len(terms) + 1, bool)
    np.not_equal(terms[1:], terms[:-1], out=is_run_start[1:-1])
    is_run_start[offsets] = True
    run_offsets = np.flatnonzero(is_run_start)
    is_term = terms[run_offsets[:-1]] != NO_TERM
    run_starts = run_offsets[:-1][is_term]
    counts = np.diff(run_offsets)[is_term].astype(np.float32)
    return TermCounts(run_starts.searchsorted(offsets), terms[run_starts], counts)
