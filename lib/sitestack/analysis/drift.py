"""Profiles a crawl by histograms of a model's predictions, and measures the shift between two profiles."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy

from sitestack.views.builder import STATUS_OK

# For each measure, the number of sites in each of its bins. Models store these names in reference.json.
CrawlProfile = dict[str, Counter[str]]

PROFILE_COLUMNS = ("status", "label", "probability", "language")
# Followed by a view's name, this names both that view's coverage column and its measure.
COVERAGE_PREFIX = "coverage_"
MAX_P_VALUE = 0.001
# The exclusive upper bound of each probability band except the last.
_PROBABILITY_BANDS = {"under 0.6": 0.6, "0.6 to 0.9": 0.9}
_LAST_PROBABILITY_BAND = "0.9 or more"
# The chi-squared test merges the bins whose expected count is below this.
_MIN_EXPECTED_COUNT = 5


@dataclass(frozen=True)
class Shift:
    """The difference between a crawl and its reference in one measure.

    Attributes:
        measure: "scores", "coverage_<view>", "languages" or "statuses".
        distance: The minimum share of sites that would have to change for the distributions to match.
        p_value: The p-value under the null hypothesis that the distributions are equal.
        largest_change: A description of the bin whose share changed most.
    """

    measure: str
    distance: float
    p_value: float
    largest_change: str

    def is_drift(self, max_distance: float) -> bool:
        """Return whether the shift exceeds `max_distance` and is statistically significant."""
        return self.distance > max_distance and self.p_value < MAX_P_VALUE

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that the `runs` table stores."""
        return {
            "measure": self.measure,
            "distance": self.distance,
            "p_value": self.p_value,
            "largest_change": self.largest_change,
        }


def compute_profile(sites: pl.DataFrame) -> CrawlProfile:
    """Return the profile of `sites`, which has `PROFILE_COLUMNS` and a coverage column for each view.

    The measure `statuses` counts all sites, and the others count only sites with the status `ok`.
    """
    bands = [
        pl.when(pl.col("probability") < upper_bound).then(pl.lit(name))
        for name, upper_bound in _PROBABILITY_BANDS.items()
    ]
    band = pl.coalesce(*bands, pl.lit(_LAST_PROBABILITY_BAND))
    coverage_percentages = (pl.col(f"^{COVERAGE_PREFIX}.*$") * 100).round().cast(pl.Int32)
    bins = sites.filter(pl.col("status") == STATUS_OK).select(
        pl.format("{} at {}", "label", band).alias("scores"),
        coverage_percentages.cast(pl.String),
        languages=pl.col("language").cast(pl.String).fill_null("unknown"),
    )
    columns = [*bins, sites["status"].alias("statuses")]
    return {column.name: Counter(column.drop_nulls()) for column in columns}


def sum_profiles(profiles: Iterable[Mapping[str, Mapping[str, int]]]) -> CrawlProfile:
    """Return the profile whose bin counts are the sums over `profiles`."""
    total: CrawlProfile = defaultdict(Counter)
    for profile in profiles:
        for measure, counts in profile.items():
            total[measure].update(counts)
    return total


def load_reference_profile(
    reference: Mapping[str, Any], outdated_views: Iterable[str], has_units: bool
) -> CrawlProfile:
    """Return the profile of a model's labeled sites.

    Args:
        reference: The content of the model's reference.json.
        outdated_views: Views whose text is now built differently than at training. Their stored coverage
            is not comparable, and is omitted.
        has_units: Whether `statuses` counts units with a URL instead of sites with pages.
    """
    profile = sum_profiles([reference["profile"]])
    if has_units:
        profile["statuses"] = Counter(reference["statuses_by_address"])
    for view_name in outdated_views:
        profile.pop(COVERAGE_PREFIX + view_name, None)
    return profile


def compute_shifts(reference: CrawlProfile, current: CrawlProfile) -> list[Shift]:
    """Return the shift from `reference` to `current` in each measure for which both have sites."""
    shifts = []
    for measure, current_counts in current.items():
        reference_counts = reference.get(measure)
        if not reference_counts or not current_counts:
            continue
        if measure.startswith(COVERAGE_PREFIX):
            shifts.append(_compute_coverage_shift(measure, reference_counts, current_counts))
        else:
            shifts.append(_compute_categorical_shift(measure, reference_counts, current_counts))
    return shifts


def _compute_categorical_shift(measure: str, reference: Counter[str], current: Counter[str]) -> Shift:
    """Compute the total variation distance, and Pearson's chi-squared test with the rare bins merged."""
    bins = sorted(reference.keys() | current.keys())
    counts = np.array([[histogram[name] for name in bins] for histogram in (reference, current)])
    site_counts = counts.sum(axis=1)
    is_rare = counts.sum(axis=0) * site_counts.min() / site_counts.sum() < _MIN_EXPECTED_COUNT
    contingency = np.column_stack([counts[:, ~is_rare], counts[:, is_rare].sum(axis=1)])
    p_value = scipy.stats.chi2_contingency(contingency[:, contingency.any(axis=0)]).pvalue
    reference_shares, current_shares = counts / site_counts[:, None]
    differences = np.abs(current_shares - reference_shares)
    index = differences.argmax()
    largest_change = f"{bins[index]}: {reference_shares[index]:.1%} to {current_shares[index]:.1%}"
    return Shift(measure, float(differences.sum() / 2), float(p_value), largest_change)


def _compute_coverage_shift(measure: str, reference: Counter[str], current: Counter[str]) -> Shift:
    """Compute the one-sided two-sample Kolmogorov-Smirnov test for a decrease in coverage.

    An increase is not drift, because the final stack has a larger vocabulary than a fold's stack.
    """
    reference_cdf = _compute_coverage_cdf(reference)
    current_cdf = _compute_coverage_cdf(current)
    percentage = int((current_cdf - reference_cdf).argmax())
    distance = float(current_cdf[percentage] - reference_cdf[percentage])
    effective_size = 1 / (1 / reference.total() + 1 / current.total())
    largest_change = "no fall"
    if distance:
        largest_change = (
            f"up to {percentage}% of terms known: "
            f"{reference_cdf[percentage]:.1%} to {current_cdf[percentage]:.1%}"
        )
    return Shift(measure, distance, float(np.exp(-2 * effective_size * distance**2)), largest_change)


def _compute_coverage_cdf(histogram: Counter[str]) -> np.ndarray:
    return np.cumsum([histogram[str(percentage)] for percentage in range(101)]) / histogram.total()
