"""Statistics for feature selection. Each returns a score for every term in `sums`, and larger is better."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from scipy.special import gammaln

from sitestack.config import Selector
from sitestack.features.term_statistics import ClassSums

# A term that separates the classes perfectly has no within-class variance.
_MIN_WITHIN_CLASS_SQUARES = 1e-9
# The tail sum stops at probabilities below this fraction of its first one.
_TAIL_TOLERANCE = 1e-10


def compute_chi_square(sums: ClassSums) -> np.ndarray:
    """Return Pearson's chi-square statistic of each term's table of presence and absence by class."""
    site_count = float(sums.class_sizes.sum())
    frequencies = sums.document_frequencies.sum(axis=0, dtype=float)
    between = _sum_between_class_squares(sums.document_frequencies, sums.class_sizes, frequencies)
    return between * site_count**2 / np.maximum(frequencies * (site_count - frequencies), 1)


def compute_fisher_score(sums: ClassSums) -> np.ndarray:
    """Return the ratio of the between-class to the within-class sum of squares of each term's weight."""
    total_weights = sums.weights.sum(axis=0, dtype=float)
    between = _sum_between_class_squares(sums.weights, sums.class_sizes, total_weights)
    within = sums.squared_weights.sum(axis=0) - total_weights**2 / sums.class_sizes.sum() - between
    return between / np.maximum(within, _MIN_WITHIN_CLASS_SQUARES)


def compute_fisher_exact(sums: ClassSums) -> np.ndarray:
    """Return -log of each term's smallest one-sided p-value in one-vs-rest Fisher's exact tests."""
    site_count = int(sums.class_sizes.sum())
    frequencies = sums.document_frequencies.sum(axis=0, dtype=np.int64)
    scores = np.zeros(len(frequencies))
    for class_frequencies, class_size in zip(
        sums.document_frequencies, sums.class_sizes.tolist(), strict=True
    ):
        # Millions of terms share a few thousand contingency tables, so each distinct table is tested once.
        tables = pa.array(frequencies * (site_count + 1) + class_frequencies).dictionary_encode()
        draws, successes = np.divmod(tables.dictionary.to_numpy(), site_count + 1)
        table_scores = _compute_negative_log_p_values(draws, successes, class_size, site_count)
        np.maximum(scores, table_scores[tables.indices.to_numpy()], out=scores)
    return scores


def compute_document_frequency(sums: ClassSums) -> np.ndarray:
    """Return the number of sites that contain each term."""
    return sums.document_frequencies.sum(axis=0)


def _sum_between_class_squares(
    class_totals: np.ndarray, class_sizes: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    means = totals / class_sizes.sum()
    squares = np.zeros(len(totals))
    for class_total, class_size in zip(class_totals, class_sizes.tolist(), strict=True):
        squares += (class_total - means * class_size) ** 2 * (1 / max(class_size, 1))
    return squares


def _compute_negative_log_p_values(
    draws: np.ndarray, successes: np.ndarray, class_size: int, site_count: int
) -> np.ndarray:
    """Return -log P(X >= successes) for a hypergeometric X, or 0 where `successes` is at most its mean.

    The computation is in log space, because the p-values of the best terms underflow.
    """
    scores = np.zeros(len(draws))
    enriched = np.flatnonzero(successes * site_count > draws * class_size)
    n = draws[enriched].astype(float)
    k = successes[enriched].astype(float)
    log_pmf = (
        _compute_log_binomial(class_size, k)
        + _compute_log_binomial(site_count - class_size, n - k)
        - _compute_log_binomial(site_count, n)
    )
    # Both are relative to P(X = successes).
    relative_tail = np.ones(len(k))
    relative_pmf = np.ones(len(k))
    while relative_pmf.any():
        relative_pmf *= (class_size - k) * (n - k) / ((k + 1) * (site_count - class_size - n + k + 1))
        relative_pmf[relative_pmf < _TAIL_TOLERANCE] = 0
        relative_tail += relative_pmf
        k += 1
    scores[enriched] = -log_pmf - np.log(relative_tail)
    return scores


def _compute_log_binomial(n: np.ndarray | int, k: np.ndarray) -> np.ndarray:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


SELECTORS: dict[Selector, Callable[[ClassSums], np.ndarray]] = {
    "chi_square": compute_chi_square,
    "fisher_score": compute_fisher_score,
    "fisher_exact": compute_fisher_exact,
    "frequency": compute_document_frequency,
}
