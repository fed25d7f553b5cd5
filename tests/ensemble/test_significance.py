from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from sitestack.ensemble.significance import (
    compute_friedman_test,
    compute_paired_f1_interval,
    compute_pairwise_tests,
)


@pytest.mark.parametrize(("class_count", "average"), [(2, "binary"), (3, "macro")])
def test_paired_interval_equals_a_direct_bootstrap_of_scikit_learn_f1(class_count, average):
    rng = np.random.default_rng(class_count)
    y_true = rng.integers(0, class_count, 300)
    y_pred, y_reference = (
        np.where(rng.random(300) < copy_rate, y_true, rng.integers(0, class_count, 300))
        for copy_rate in (0.8, 0.5)
    )
    differences = [
        f1_score(y_true[rows], y_pred[rows], average=average)
        - f1_score(y_true[rows], y_reference[rows], average=average)
        for rows in rng.integers(0, 300, (500, 300))
    ]
    expected = np.quantile(differences, [0.025, 0.975])
    assert compute_paired_f1_interval(y_pred, y_reference, y_true, 0) == pytest.approx(expected, abs=0.012)


@pytest.mark.parametrize("class_count", [2, 3])
def test_paired_interval_of_equal_predictions_is_zero(class_count):
    y_true, y_pred = np.random.default_rng(0).integers(0, class_count, (2, 300))
    assert compute_paired_f1_interval(y_pred, y_pred, y_true, 0) == (0, 0)


def test_friedman_statistic_equals_the_textbook_formula():
    scores = np.random.default_rng(0).normal(size=(12, 4)) + np.array([0, 0, 0.5, 1])
    n, k = scores.shape
    ranks = (scores - scores.mean(axis=1)[:, None]).ravel().argsort().argsort().reshape(n, k) + 1
    numerator = (k - 1) * ((ranks.sum(axis=0) ** 2).sum() - k * n**2 / 4 * (k * n + 1) ** 2)
    denominator = k * n * (k * n + 1) * (2 * k * n + 1) / 6 - (ranks.sum(axis=1) ** 2).sum() / k
    assert compute_friedman_test(scores) == pytest.approx(
        (numerator / denominator, stats.chi2.sf(numerator / denominator, k - 1))
    )


def test_friedman_test_has_a_type_1_error_rate_of_5_percent():
    rng = np.random.default_rng(0)
    draws = (rng.normal(size=(30, 4)).round(1) + 5 * rng.normal(size=(30, 1)) for _ in range(1000))
    assert np.mean([compute_friedman_test(scores)[1] < 0.05 for scores in draws]) == pytest.approx(
        0.05, abs=0.02
    )


def test_friedman_test_of_constant_scores_is_not_significant():
    assert compute_friedman_test(np.ones((5, 3))) == (0, 1)


def test_wilcoxon_p_values_equal_bonferroni_corrected_permutation_tests():
    scores = np.random.default_rng(1).normal(size=(7, 3)) + np.array([0, 1.8, 0])
    differences = scores[:, 0] - scores[:, 1]
    centered_ranks = stats.rankdata(scores[:, :2].T) - 7.5
    ranks = stats.rankdata(abs(differences))
    signed_rank_p = np.mean(
        [abs(ranks @ signs) >= abs(ranks @ np.sign(differences)) for signs in product([-1, 1], repeat=7)]
    )
    rank_sum_p = np.mean(
        [abs(sum(half)) >= abs(centered_ranks[:7].sum()) for half in combinations(centered_ranks, 7)]
    )
    assert max(signed_rank_p, rank_sum_p) < 1 / 3
    assert compute_pairwise_tests(scores)[0, 1] == pytest.approx((3 * signed_rank_p, 3 * rank_sum_p))


def test_pairwise_tests_of_equal_scores_are_not_significant():
    assert compute_pairwise_tests(np.ones((5, 2))) == {(0, 1): (1, 1)}
