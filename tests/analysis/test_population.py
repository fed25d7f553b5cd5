"""The share estimators, against simulations and reference formulas."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.linear_model import LinearRegression

from sitestack.analysis.population.by_class import ClassProfiles
from sitestack.analysis.population.predictions import SitePredictions
from sitestack.analysis.population.survey import compute_stratified_variance
from sitestack.analysis.population.table import build_estimates_table
from sitestack.datasets.survey_design import SurveyDesign, scale_weights
from tests.helpers.population_trials import (
    PredictionPool,
    run_trials,
    simulate_by_class_sample,
    simulate_random_sample,
    simulate_register,
)

SURVEY_SIMULATIONS = [simulate_random_sample, simulate_register]
SIMULATIONS = [*SURVEY_SIMULATIONS, simulate_by_class_sample]


def build_pool():
    y_true = np.arange(2000) % 2
    positive_probabilities = expit(np.random.default_rng(0).normal(3 * y_true - 2.5, 1.5))
    probabilities = np.column_stack([1 - positive_probabilities, positive_probabilities])
    return PredictionPool(probabilities, (positive_probabilities > 0.5).astype(int), y_true)


@cache
def compute_trial_metrics(simulate):
    return run_trials(simulate, build_pool(), sample_size=600, trial_count=200)


def estimate_rows(probabilities, sample, groups=None):
    classes = list("abc")[: probabilities.shape[1]]
    y_pred = np.nan_to_num(probabilities).argmax(axis=1)
    return build_estimates_table(probabilities, y_pred, groups, classes, sample).to_pylist()


@pytest.mark.parametrize("simulate", SIMULATIONS)
def test_intervals_have_nominal_coverage(simulate):
    assert all(0.9 <= metrics["coverage"] <= 0.99 for metrics in compute_trial_metrics(simulate).values())


@pytest.mark.parametrize("simulate", SIMULATIONS)
def test_estimate_has_lower_error_than_counting_labels(simulate):
    errors = compute_trial_metrics(simulate)[None]
    assert errors["share"] < errors["counted_share"] * 0.6


@pytest.mark.parametrize("simulate", SURVEY_SIMULATIONS)
def test_estimate_has_lower_error_than_the_survey_alone(simulate):
    errors = compute_trial_metrics(simulate)[None]
    assert errors["share"] < errors["survey_share"]


def test_stratified_variance_matches_cochrans_formula():
    values = np.random.default_rng(0).random(50)
    strata = np.arange(50) // 35
    stratum_sizes = np.array([700, 20])
    weights = scale_weights(np.ones(50), strata, stratum_sizes)
    expected = sum(
        size**2 * (1 - len(sample) / size) * sample.var(ddof=1) / len(sample)
        for size, sample in zip(stratum_sizes, (values[:35], values[35:]), strict=True)
    )
    variance = compute_stratified_variance((weights * values)[:, None], 1 - 1 / weights, strata)
    assert variance == pytest.approx(expected)


@pytest.fixture
def weighted_survey():
    """The probabilities of 900 units, of which the last 300 are unscored, and a sample of every third."""
    rng = np.random.default_rng(1)
    y_true = rng.integers(0, 2, 900)
    probabilities, _ = build_pool().draw_predictions(y_true, rng)
    probabilities[600:] = np.nan
    unit_indexes = np.arange(0, 900, 3)
    return probabilities, unit_indexes, y_true[unit_indexes], rng.uniform(1, 5, 300)


def test_estimate_is_a_weighted_regression_with_a_separate_mean_for_unscored_units(weighted_survey):
    probabilities, unit_indexes, labels, weights = weighted_survey
    row = estimate_rows(probabilities, SurveyDesign(unit_indexes, labels, weights, np.zeros(300, int)))[1]
    regression = LinearRegression().fit(probabilities[unit_indexes[:200], 1:], labels[:200], weights[:200])
    scored_total = regression.predict(probabilities[:600, 1:]).sum()
    unscored_total = 300 * np.average(labels[200:], weights=weights[200:])
    assert row["share"] == pytest.approx((scored_total + unscored_total) / 900)


def test_survey_share_is_the_weighted_mean_of_the_labels(weighted_survey):
    probabilities, unit_indexes, labels, weights = weighted_survey
    row = estimate_rows(probabilities, SurveyDesign(unit_indexes, labels, weights, np.zeros(300, int)))[1]
    assert row["survey_share"] == pytest.approx(np.average(labels, weights=weights))


def test_survey_interval_of_a_large_simple_sample_is_the_wilson_interval():
    labels = (np.arange(2000) < 300).astype(int)
    design = SurveyDesign(np.arange(2000), labels, np.full(2000, 1e9), np.zeros(2000, int))
    row = estimate_rows(np.full((4000, 2), np.nan), design)[1]
    expected = binomtest(300, 2000).proportion_ci(method="wilson")
    assert (row["survey_low"], row["survey_high"]) == pytest.approx(expected, abs=1e-4)


@pytest.fixture
def census_rows():
    """Estimates for three classes, where the group "in" is fully sampled and the group "out" is not."""
    probabilities = np.random.default_rng(0).dirichlet([1, 1, 1], 31)
    design = SurveyDesign(np.arange(30), np.arange(30) % 3, np.ones(30), np.zeros(30, int))
    return estimate_rows(probabilities, design, ["in"] * 30 + ["out"])


def test_fully_sampled_group_has_an_exact_estimate(census_rows):
    values = [row[name] for row in census_rows[3:6] for name in ("low", "share", "high")]
    assert values == pytest.approx([1 / 3] * 9)


def test_population_shares_sum_to_one(census_rows):
    assert sum(row["share"] for row in census_rows[:3]) == pytest.approx(1)


def test_unsampled_group_has_no_estimate(census_rows):
    assert [(row["group"], row["sampled"], row["share"]) for row in census_rows[6:]] == [("out", 0, None)] * 3


def test_adjusted_mean_recovers_a_mixture_of_three_classes():
    y_true = np.arange(90) % 3
    probabilities = np.array(
        [np.random.default_rng(seed).dirichlet(1 + 3 * np.eye(3)[label]) for seed, label in enumerate(y_true)]
    )
    population = probabilities.repeat(np.array([1, 2, 5])[y_true], axis=0)
    rows = estimate_rows(population, ClassProfiles.from_probabilities(probabilities, y_true))
    assert [row["share"] for row in rows] == pytest.approx([1 / 8, 2 / 8, 5 / 8])


def test_adjusted_mean_is_undefined_for_a_constant_model():
    profiles = ClassProfiles.from_probabilities(np.full((8, 2), 0.5), np.arange(8) % 2)
    row = estimate_rows(np.full((9, 2), 0.5), profiles)[1]
    assert (row["share"], row["low"], row["high"]) == (None, 0, 1)


def test_units_without_a_crawled_site_get_no_prediction():
    predictions = SitePredictions(["a.example"], np.array([[0.2, 0.8]]), np.array([1]))
    probabilities, y_pred = predictions.select_sites([None, "a.example", "b.example"])
    np.testing.assert_array_equal(probabilities, [[np.nan, np.nan], [0.2, 0.8], [np.nan, np.nan]])
    assert y_pred.tolist() == [0, 1, 0]
