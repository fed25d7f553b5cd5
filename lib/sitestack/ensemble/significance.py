"""Confidence intervals and significance tests for differences between models."""

from itertools import combinations

import numpy as np
import scipy

from sitestack.ensemble.metrics import compute_f1_from_counts

_RESAMPLE_COUNT = 2000


def compute_f1_interval(y_pred: np.ndarray, y_true: np.ndarray, seed: int) -> tuple[float, float]:
    """Return the 95% bootstrap interval, over sites, of the F1 of `y_pred` against `y_true`."""
    (f1,) = _bootstrap_f1([y_pred], y_true, seed)
    return _compute_percentile_interval(f1)


def compute_paired_f1_interval(
    y_pred: np.ndarray, y_reference: np.ndarray, y_true: np.ndarray, seed: int
) -> tuple[float, float]:
    """Return the 95% paired bootstrap interval of the F1 of `y_pred` minus that of `y_reference`."""
    f1, reference_f1 = _bootstrap_f1([y_pred, y_reference], y_true, seed)
    return _compute_percentile_interval(f1 - reference_f1)


def _compute_percentile_interval(values: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)


def _bootstrap_f1(predictions: list[np.ndarray], y_true: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the F1 of each of `predictions` on the same resamples of the sites."""
    # Sites with equal true and predicted labels are interchangeable, so a resample is one multinomial draw.
    label_tuples, tuple_counts = np.unique(
        np.column_stack([y_true, *predictions]), axis=0, return_counts=True
    )
    rng = np.random.default_rng(seed)
    resamples = rng.multinomial(len(y_true), tuple_counts / len(y_true), _RESAMPLE_COUNT).astype(float)
    is_true, *predicted_one_hots = (np.eye(y_true.max() + 1)[labels] for labels in label_tuples.T)
    true_counts = resamples @ is_true
    return [
        compute_f1_from_counts(resamples @ (is_true * is_predicted), true_counts, resamples @ is_predicted)
        for is_predicted in predicted_one_hots
    ]


def compute_friedman_test(scores: np.ndarray) -> tuple[float, float]:
    """Return the tie-corrected aligned ranks statistic (Hodges and Lehmann) and its p-value.

    `scores` has shape (blocks, models).
    """
    aligned = (scores - scores.mean(axis=1, keepdims=True)).round(12)
    ranks = scipy.stats.rankdata(aligned).reshape(scores.shape)
    centered_ranks = ranks - ranks.mean(axis=1, keepdims=True)
    degrees_of_freedom = scores.shape[1] - 1
    between_models = (centered_ranks.sum(axis=0) ** 2).sum()
    statistic = degrees_of_freedom * between_models / max((centered_ranks**2).sum(), 1e-12)
    return float(statistic), float(scipy.stats.chi2.sf(statistic, degrees_of_freedom))


def compute_pairwise_tests(scores: np.ndarray) -> dict[tuple[int, int], tuple[float, float]]:
    """Return Wilcoxon's signed-rank and rank-sum p-values, Bonferroni-corrected, by pair of model indexes.

    `scores` has shape (blocks, models).
    """
    pairs = list(combinations(range(scores.shape[1]), 2))
    p_values = {}
    for first, second in pairs:
        differences = (scores[:, first] - scores[:, second]).round(12)
        if not differences.any():
            p_values[first, second] = 1.0, 1.0
            continue
        signed_rank = float(scipy.stats.wilcoxon(differences).pvalue)
        rank_sum = float(scipy.stats.mannwhitneyu(scores[:, first], scores[:, second]).pvalue)
        p_values[first, second] = min(signed_rank * len(pairs), 1.0), min(rank_sum * len(pairs), 1.0)
    return p_values
