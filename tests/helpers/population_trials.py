"""Simulates populations and samples from a pool of predictions, and evaluates the estimates on them.

Each `simulate_*` function takes a pool, a sample size and a random generator. It returns the rows of
estimates for the positive class, with the true share added as `true_share`.
"""

import numpy as np

from sitestack.analysis.population.by_class import ClassProfiles
from sitestack.analysis.population.table import build_estimates_table
from sitestack.datasets.survey_design import SurveyDesign, scale_weights

UNIT_COUNT = 5000
# The share of the units in each region.
REGION_SHARES = {"A": 0.4, "B": 0.25, "C": 0.15, "D": 0.12, "E": 0.08}


class PredictionPool:
    """Sites of two classes, each with its probabilities, its predicted class and its true class."""

    def __init__(self, probabilities, y_pred, y_true):
        self.probabilities = probabilities
        self.y_pred = y_pred
        self.negative_indexes = np.flatnonzero(y_true == 0)
        self.positive_indexes = np.flatnonzero(y_true == 1)

    def draw_predictions(self, y_true, rng):
        """Return the probabilities and the predicted class of a random site of each class in `y_true`."""
        positive_indexes = rng.choice(self.positive_indexes, len(y_true))
        negative_indexes = rng.choice(self.negative_indexes, len(y_true))
        indexes = np.where(y_true, positive_indexes, negative_indexes)
        return self.probabilities[indexes], self.y_pred[indexes]


def _estimate_positive_shares(probabilities, y_pred, groups, sample, y_true):
    rows = build_estimates_table(probabilities, y_pred, groups, ["no", "yes"], sample).to_pylist()[1::2]
    for row in rows:
        group_labels = y_true[np.array(groups) == row["group"]] if row["group"] else y_true
        row["true_share"] = group_labels.mean()
    return rows


def _draw_labels(rng):
    return (rng.random(UNIT_COUNT) < rng.uniform(0.05, 0.5)).astype(int)


def simulate_random_sample(pool, sample_size, rng):
    """Simulate a simple random sample of units."""
    y_true = _draw_labels(rng)
    unit_indexes = rng.choice(UNIT_COUNT, sample_size, replace=False)
    weights = np.full(sample_size, UNIT_COUNT / sample_size)
    design = SurveyDesign(unit_indexes, y_true[unit_indexes], weights, np.zeros(sample_size, int))
    probabilities, y_pred = pool.draw_predictions(y_true, rng)
    return _estimate_positive_shares(probabilities, y_pred, None, design, y_true)


def simulate_by_class_sample(pool, sample_size, rng):
    """Simulate a sample with equally many sites of each class."""
    y_true = _draw_labels(rng)
    sample_labels = np.arange(sample_size) % 2
    sample_probabilities, _ = pool.draw_predictions(sample_labels, rng)
    profiles = ClassProfiles.from_probabilities(sample_probabilities, sample_labels)
    probabilities, y_pred = pool.draw_predictions(y_true, rng)
    return _estimate_positive_shares(probabilities, y_pred, None, profiles, y_true)


def simulate_register(pool, sample_size, rng):
    """Simulate a sample of a business register, stratified by firm size and grouped by region.

    Large firms are sampled six times as often as small ones, and are more often positive. A third of the
    firms have no site: more of the small ones, and more in some regions. They are positive a quarter as
    often as the others.
    """
    regions = rng.choice(len(REGION_SHARES), UNIT_COUNT, p=list(REGION_SHARES.values()))
    strata = rng.choice(3, UNIT_COUNT, p=[0.7, 0.22, 0.08])
    no_site_propensity = np.array([1.2, 0.6, 0.3])[strata] * np.array([0.8, 1, 1.1, 1.2, 1.4])[regions]
    has_site = rng.random(UNIT_COUNT) > no_site_propensity / no_site_propensity.mean() / 3
    propensity = (
        np.array([0.8, 1.3, 1.6])[strata]
        * np.array([1.2, 1, 0.9, 0.8, 0.7])[regions]
        * np.where(has_site, 1, 0.25)
    )
    y_true = (rng.random(UNIT_COUNT) < rng.uniform(0.05, 0.5) * propensity / propensity.mean()).astype(int)
    probabilities, y_pred = pool.draw_predictions(y_true, rng)
    probabilities[~has_site] = np.nan

    stratum_sizes = np.bincount(strata)
    relative_rates = [1, 3, 6]
    sample_sizes = sample_size * stratum_sizes * relative_rates / (stratum_sizes @ relative_rates)
    unit_indexes = np.concatenate(
        [
            rng.choice(np.flatnonzero(strata == stratum), size, replace=False)
            for stratum, size in enumerate(sample_sizes.round().astype(int))
        ]
    )
    weights = scale_weights(np.ones(len(unit_indexes)), strata[unit_indexes], stratum_sizes)
    design = SurveyDesign(unit_indexes, y_true[unit_indexes], weights, strata[unit_indexes])
    groups = np.array(list(REGION_SHARES))[regions].tolist()
    return _estimate_positive_shares(probabilities, y_pred, groups, design, y_true)


def run_trials(simulate, pool, sample_size, trial_count, seed=0):
    """Run `simulate` `trial_count` times, and return metrics for the population (None) and each group.

    `coverage` is the share of intervals that contain the true share. `share`, `survey_share` and
    `counted_share` are the mean absolute errors of those estimates.
    """
    rng = np.random.default_rng(seed)
    trials = [simulate(pool, sample_size, rng) for _ in range(trial_count)]
    metrics_by_group = {}
    for rows in zip(*trials, strict=True):
        true_shares = _get_column(rows, "true_share")
        is_covered = (_get_column(rows, "low") <= true_shares) & (true_shares <= _get_column(rows, "high"))
        metrics = {"coverage": float(is_covered.mean())}
        for name in ("share", "survey_share", "counted_share"):
            metrics[name] = float(np.abs(_get_column(rows, name) - true_shares).mean())
        metrics_by_group[rows[0]["group"]] = metrics
    return metrics_by_group


def _get_column(rows, column_name):
    return np.array([row[column_name] for row in rows], float)
