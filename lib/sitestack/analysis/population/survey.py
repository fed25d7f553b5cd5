"""Estimators for a random sample of units. Their validity does not depend on the model's quality.

The method is the generalized regression estimator of Särndal, Swensson and Wretman (1992), in the form for
domains that adds each domain's own mean residual.
"""

import numpy as np
from scipy.special import stdtrit

from sitestack.analysis.population.shares import CONFIDENCE_LEVEL, ShareEstimate, normalize_shares
from sitestack.datasets.survey_design import SurveyDesign

_MAX_SLOPE = 2
# A small sample often contains none of an accurate model's errors, and would then give a variance of zero.
# The variance is increased by what this many additional errors would contribute.
_ERROR_PSEUDOCOUNT = 0.5


def compute_expected_classes(probabilities: np.ndarray, design: SurveyDesign) -> np.ndarray:
    """Predict each unit's one-hot class by a weighted regression of the sample's classes on `probabilities`.

    Args:
        probabilities: Shape (n_units, n_classes). The row of a unit without a prediction is NaN.
        design: The sampled units, with their classes and weights.

    Returns:
        The fitted values, of shape (n_units, n_classes). Units without a prediction get the class shares of
        the sampled units without one. If the sample has no unit of a kind, scored or unscored, that kind
        gets the shares of the whole sample.
    """
    one_hot = np.eye(probabilities.shape[1])[design.labels]
    is_scored = ~np.isnan(probabilities[:, 0])
    expected = np.tile(np.average(one_hot, axis=0, weights=design.weights), (len(probabilities), 1))
    is_sample_scored = is_scored[design.units]
    if not is_sample_scored.all():
        expected[~is_scored] = np.average(
            one_hot[~is_sample_scored], axis=0, weights=design.weights[~is_sample_scored]
        )
    if is_sample_scored.any():
        weights = design.weights[is_sample_scored]
        targets = one_hot[is_sample_scored]
        sample_probabilities = probabilities[design.units[is_sample_scored]]
        mean_probabilities = np.average(sample_probabilities, axis=0, weights=weights)
        deviations = weights[:, None] * (sample_probabilities - mean_probabilities)
        slope = (deviations * targets).sum() / max((deviations * sample_probabilities).sum(), 1e-12)
        offsets = np.clip(slope, 0, _MAX_SLOPE) * (probabilities[is_scored] - mean_probabilities)
        expected[is_scored] = np.average(targets, axis=0, weights=weights) + offsets
    return expected


def estimate_group_shares(
    group_mean: np.ndarray, sample_expected: np.ndarray, design: SurveyDesign, is_in_group: np.ndarray
) -> ShareEstimate | None:
    """Estimate a group's shares as its mean fitted value plus the weighted mean residual of its sample.

    With zeros for `group_mean` and `sample_expected`, this is the estimate from the survey alone.

    Args:
        group_mean: The mean of `compute_expected_classes` over the group's units, of shape (n_classes,).
        sample_expected: The fitted values of all sampled units, of shape (n_sampled, n_classes).
        design: The sampled units, with their classes, weights and strata.
        is_in_group: Whether each sampled unit belongs to the group, of shape (n_sampled,).

    Returns:
        The estimate, or None if the group has fewer than two sampled units.
    """
    sampled_count = int(is_in_group.sum())
    if sampled_count < 2:
        return None
    residuals = np.eye(len(group_mean))[design.labels] - sample_expected
    weights = design.weights * is_in_group / design.weights[is_in_group].sum()
    mean_residual = weights @ residuals
    finite_population_corrections = 1 - 1 / design.weights.clip(1)
    variance = compute_stratified_variance(
        weights[:, None] * (residuals - mean_residual), finite_population_corrections, design.strata
    )
    inverse_sample_size = (finite_population_corrections * weights**2).sum()
    variance += _ERROR_PSEUDOCOUNT * (weights**2).sum() * inverse_sample_size
    degrees_of_freedom = max(sampled_count - len(np.unique(design.strata[is_in_group])), 1)
    quantile = stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2)
    shares = normalize_shares(group_mean + mean_residual)
    return _compute_wilson_interval(shares, variance, inverse_sample_size, quantile)


def compute_stratified_variance(
    values: np.ndarray, corrections: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """Return the variance of each column sum, by Hájek's approximation for sampling without replacement.

    Args:
        values: The weighted values of the sampled units, of shape (n_sampled, n_classes).
        corrections: One minus each unit's inclusion probability, of shape (n_sampled,).
        strata: Each unit's stratum index, of shape (n_sampled,).
    """
    stratum_sizes = np.bincount(strata)
    stratum_sums = np.column_stack([np.bincount(strata, corrections * column) for column in values.T])
    stratum_means = stratum_sums / np.bincount(strata, corrections).clip(1e-12)[:, None]
    # A stratum with one sampled unit has no variance of its own, so it is centered on the overall mean, 0.
    stratum_means[stratum_sizes <= 1] = 0
    bessel_factors = stratum_sizes / (stratum_sizes - 1).clip(1)
    return (corrections * bessel_factors[strata]) @ (values - stratum_means[strata]) ** 2


def _compute_wilson_interval(
    shares: np.ndarray, variance: np.ndarray, inverse_sample_size: float, quantile: float
) -> ShareEstimate:
    """Compute Wilson's interval for the size of the simple random sample that would have `variance`.

    For a share near 0 or 1 that size is unstable, and `inverse_sample_size` is used instead.
    """
    bernoulli_variance = shares * (1 - shares)
    inverse_effective_size = np.where(
        bernoulli_variance > inverse_sample_size / 2,
        variance / bernoulli_variance.clip(1e-12),
        inverse_sample_size,
    )
    shrinkage = quantile**2 * inverse_effective_size
    center = shares + shrinkage / 2
    half_width = np.sqrt(shrinkage * bernoulli_variance + shrinkage**2 / 4)
    low = ((center - half_width) / (1 + shrinkage)).clip(0)
    high = ((center + half_width) / (1 + shrinkage)).clip(max=1)
    return ShareEstimate(shares, low, high)
