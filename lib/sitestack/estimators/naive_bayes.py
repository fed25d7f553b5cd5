"""Naive Bayes from class sums, for every feature count at once.

With terms in rank order, each variant's score for the best k terms is

    sum(x[j] * term_coefficients[j] for j < k) + sum(x[j] for j < k) * total_coefficients[k] + intercepts[k]

so one cumulative sum for each site gives the scores for every k.

Each `fit_*` function takes `sums` (each term's total weight in each class, of shape (terms, classes), in rank
order), `class_sizes` (each class's site count) and `alpha` (the additive smoothing).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.special import betaln, expit


@dataclass(frozen=True)
class NaiveBayesParameters:
    """The parameters of the formula in the module's docstring.

    Attributes:
        term_coefficients: Shape (terms, classes).
        total_coefficients: Shape (terms + 1, classes), indexed by feature count.
        intercepts: Shape (terms + 1, classes), indexed by feature count.
    """

    term_coefficients: np.ndarray
    total_coefficients: np.ndarray
    intercepts: np.ndarray

    def to_linear(self, feature_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients (terms, classes) and intercepts of the best `feature_count` terms."""
        coefficients = self.term_coefficients[:feature_count] + self.total_coefficients[feature_count]
        return coefficients, self.intercepts[feature_count]


def _compute_prefix_sums(values: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros((1, values.shape[1])), np.cumsum(values, axis=0)])


def _compute_log_priors(class_sizes: np.ndarray) -> np.ndarray:
    return np.log(class_sizes / class_sizes.sum())


def _compute_log_totals(smoothed_sums: np.ndarray) -> np.ndarray:
    totals = _compute_prefix_sums(smoothed_sums)
    totals[0] = 1
    return np.log(totals)


def fit_bernoulli(sums: np.ndarray, class_sizes: np.ndarray, alpha: float) -> NaiveBayesParameters:
    """Return the parameters of Bernoulli naive Bayes. `sums` are document frequencies."""
    return _build_bernoulli_parameters((sums + alpha) / (class_sizes + 2 * alpha), class_sizes)


def fit_averaged(sums: np.ndarray, class_sizes: np.ndarray, alpha: float) -> NaiveBayesParameters:
    """Return the exact average of the Bernoulli models over all subsets of terms (Dash and Cooper, 2002).

    That average is one model, in which each term mixes its rate in the class with its rate overall, by the
    posterior probability that it depends on the class. The prior probability of that is one half.
    """

    def compute_log_evidence(present_counts: np.ndarray, site_counts: np.ndarray) -> np.ndarray:
        log_beta = betaln(present_counts + alpha, site_counts - present_counts + alpha)
        return (log_beta - betaln(alpha, alpha)).sum(axis=1)

    document_frequency = sums.sum(axis=1, keepdims=True)
    site_count = class_sizes.sum()
    dependent_evidence = compute_log_evidence(sums, class_sizes)
    independent_evidence = compute_log_evidence(document_frequency, site_count)
    dependence = expit(dependent_evidence - independent_evidence)[:, None]
    class_rates = (sums + alpha) / (class_sizes + 2 * alpha)
    overall_rates = (document_frequency + alpha) / (site_count + 2 * alpha)
    return _build_bernoulli_parameters(
        dependence * class_rates + (1 - dependence) * overall_rates, class_sizes
    )


def _build_bernoulli_parameters(presence_rates: np.ndarray, class_sizes: np.ndarray) -> NaiveBayesParameters:
    log_absent = np.log1p(-presence_rates)
    intercepts = _compute_prefix_sums(log_absent) + _compute_log_priors(class_sizes)
    return NaiveBayesParameters(np.log(presence_rates) - log_absent, np.zeros_like(intercepts), intercepts)


def fit_multinomial(sums: np.ndarray, class_sizes: np.ndarray, alpha: float) -> NaiveBayesParameters:
    """Return the parameters of multinomial naive Bayes."""
    log_totals = _compute_log_totals(sums + alpha)
    return NaiveBayesParameters(
        np.log(sums + alpha), -log_totals, np.broadcast_to(_compute_log_priors(class_sizes), log_totals.shape)
    )


def fit_complement(sums: np.ndarray, class_sizes: np.ndarray, alpha: float) -> NaiveBayesParameters:
    """Return the parameters of complement naive Bayes, which ignores `class_sizes`."""
    complement_sums = sums.sum(axis=1, keepdims=True) - sums + alpha
    log_totals = _compute_log_totals(complement_sums)
    return NaiveBayesParameters(-np.log(complement_sums), log_totals, np.zeros_like(log_totals))


NAIVE_BAYES_VARIANTS: dict[str, Callable[[np.ndarray, np.ndarray, float], NaiveBayesParameters]] = {
    "bernoulli_nb": fit_bernoulli,
    "multinomial_nb": fit_multinomial,
    "complement_nb": fit_complement,
    "averaged_nb": fit_averaged,
}


class PrefixScores:
    """The scores of some sites at any feature count.

    It stores one cumulative sum for each nonzero weight, because a dense (sites, feature counts) table would
    take gigabytes.

    Args:
        parameters: The fitted model.
        X: Term weights of shape (sites, terms), with the model's terms in rank order.
    """

    def __init__(self, parameters: NaiveBayesParameters, X: sparse.csr_array) -> None:
        X = X.sorted_indices()
        self._parameters = parameters
        self._row_starts = X.indptr[:-1]
        self._row_keys = np.arange(X.shape[0], dtype=np.int64) * X.shape[1]
        self._entry_keys = np.repeat(self._row_keys, np.diff(X.indptr)) + X.indices
        # The last column sums the weights, and the last row serves sites that have none of the terms.
        self._cumulative_sums = np.zeros((X.nnz + 1, parameters.term_coefficients.shape[1] + 1))
        self._cumulative_sums[:-1, :-1] = parameters.term_coefficients[X.indices] * X.data[:, None]
        self._cumulative_sums[:-1, -1] = X.data
        # A single cumulative sum over all sites would make a site's rounding error depend on other sites.
        for start, end in pairwise(X.indptr.tolist()):
            np.add.accumulate(self._cumulative_sums[start:end], axis=0, out=self._cumulative_sums[start:end])

    def compute_scores(self, feature_counts: Sequence[int]) -> np.ndarray:
        """Return the joint log-likelihoods at `feature_counts`, of shape (sites, feature counts, classes)."""
        parameters = self._parameters
        counts = np.minimum(feature_counts, len(parameters.term_coefficients))
        ends = self._entry_keys.searchsorted(self._row_keys[:, None] + counts)
        sums = self._cumulative_sums[np.where(ends > self._row_starts[:, None], ends - 1, -1)]
        term_scores, total_weights = sums[..., :-1], sums[..., -1:]
        return (
            term_scores
            + total_weights * parameters.total_coefficients[counts]
            + parameters.intercepts[counts]
        )
