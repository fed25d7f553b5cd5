import numpy as np
import pytest
from scipy.stats import chi2_contingency

from sitestack.analysis.model_terms import extract_rules
from sitestack.config import FeatureConfig
from sitestack.ensemble.base_models import EstimatorModel
from sitestack.estimators.slad import Slad, find_best_cuts
from sitestack.features.vectors import Vectorizer


def generate_counts(seed):
    """Return term counts, and labels that follow the rule `X[:, 0] >= 2 and X[:, 1] == 0`."""
    X = np.random.default_rng(seed).poisson(1.0, (600, 6)).astype(float)
    return X, ((X[:, 0] >= 2) & (X[:, 1] == 0)).astype(int)


@pytest.fixture(scope="module")
def exact_slad():
    return Slad(max_error=0).fit(*generate_counts(0))


def test_slad_recovers_a_known_rule(exact_slad):
    X_test, y_true = generate_counts(1)
    np.testing.assert_array_equal(exact_slad.predict(X_test), y_true)


def test_rule_is_reported_with_its_terms_coverage_and_precision(exact_slad):
    model = EstimatorModel((Vectorizer(np.arange(6), np.ones(6)),), exact_slad)
    feature_sets = [FeatureConfig(view="a", weighting="counts")]
    rule = extract_rules(model, feature_sets, [["cart", "jobs", *"wxyz"]], ["no", "yes"])[0]
    assert (rule["favours"], rule["coverage"], rule["precision"]) == ("yes", 1, 1)
    assert set(rule["rule"].split(" and ")) == {'"cart" >= 2', 'no "jobs"'}


@pytest.fixture(scope="module", params=range(3))
def noisy_fit(request):
    X, y = generate_counts(request.param)
    y ^= np.random.default_rng(request.param).random(600) < 0.1
    slad = Slad(min_coverage=0.1, max_error=0.3, max_conditions=2, max_patterns=7, class_weight=None)
    return slad.fit(X, y), X, y


def test_each_class_has_between_one_and_max_patterns(noisy_fit):
    slad, _, _ = noisy_fit
    assert all(1 <= pattern_count <= 7 for pattern_count in np.bincount(slad.pattern_classes_, minlength=2))


def test_patterns_satisfy_the_length_coverage_and_error_limits(noisy_fit):
    slad, X, y = noisy_fit
    for index, label in enumerate(slad.pattern_classes_):
        conditions = slad.get_conditions(index)
        is_covered = np.all(
            [(X[:, column] > cut) == is_above for column, is_above, cut in conditions], axis=0
        )
        assert len(conditions) <= 2
        assert is_covered[y == label].mean() >= 0.1
        assert (y[is_covered] != label).mean() <= 0.3


def test_pattern_votes_for_its_class_and_against_the_other(noisy_fit):
    slad, _, _ = noisy_fit
    for index, label in enumerate(slad.pattern_classes_):
        assert slad.weights_[index, label] >= 0 >= slad.weights_[index, 1 - label]


def test_cuts_are_ordered_by_the_scipy_chi_square_statistic():
    X, y = generate_counts(2)

    def compute_statistic(column, cut):
        table = np.bincount(2 * (X[:, column] > cut) + y, minlength=4).reshape(2, 2)
        return chi2_contingency(table, correction=False).statistic

    columns, cuts = find_best_cuts(X, np.eye(2)[y], np.full(600, 1 / 600), 8)
    statistics = list(map(compute_statistic, columns, cuts))
    assert statistics == sorted(statistics, reverse=True)
    assert statistics[0] == max(
        compute_statistic(column, cut) for column in range(6) for cut in (0.5, 1.5, 2.5, 3.5)
    )
