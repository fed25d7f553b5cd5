"""Crawl profiles, and the shifts between them."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

from sitestack.analysis.drift import Shift, compute_profile, compute_shifts, load_reference_profile

MAX_DISTANCE = 0.05
REFERENCE = {
    "profile": {"statuses": {"ok": 9}, "coverage_text": {"80": 9}, "coverage_links": {"70": 9}},
    "statuses_by_address": {"ok": 9, "not_crawled": 3},
}


def generate_sites(site_count, seed, **overrides):
    """Return random predictions. `overrides` gives column values for every fifth site."""
    rng = np.random.default_rng(seed)
    languages = ["en", "pl", *(f"rare{index}" for index in range(20))]
    sites = pl.DataFrame(
        {
            "status": rng.choice(["ok", "parked"], site_count, p=[0.95, 0.05]),
            "label": rng.choice(["no", "yes"], site_count, p=[0.8, 0.2]),
            "probability": rng.uniform(0.5, 1, site_count),
            "coverage_text": rng.beta(8, 3, site_count).round(2),
            "language": rng.choice(languages, site_count, p=[0.6, 0.3] + [0.005] * 20),
        }
    )
    is_overridden = pl.int_range(pl.len()) % 5 == 0
    return sites.with_columns(
        pl.when(is_overridden).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in overrides.items()
    )


def find_drifted_measures(reference_sites, current_sites):
    shifts = compute_shifts(compute_profile(reference_sites), compute_profile(current_sites))
    return [shift.measure for shift in shifts if shift.is_drift(MAX_DISTANCE)]


@pytest.mark.parametrize("site_count", [3, 40, 1000])
def test_samples_of_one_distribution_do_not_drift(site_count):
    for seed in range(40):
        assert find_drifted_measures(generate_sites(300, seed), generate_sites(site_count, seed + 100)) == []


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"label": "yes"}, ["scores"]),
        ({"coverage_text": 0.3}, ["coverage_text"]),
        ({"coverage_text": 1.0}, []),
        ({"language": "de"}, ["languages"]),
        ({"status": "error_page"}, ["statuses"]),
    ],
)
def test_changed_column_drifts_only_in_its_measure(overrides, expected):
    assert find_drifted_measures(generate_sites(1500, 0), generate_sites(1500, 1, **overrides)) == expected


def test_crawl_without_a_scored_site_drifts_in_statuses():
    parked_sites = generate_sites(50, 1).with_columns(status=pl.lit("parked"))
    assert find_drifted_measures(generate_sites(300, 0), parked_sites) == ["statuses"]


def test_coverage_distance_is_the_one_sided_kolmogorov_smirnov_statistic():
    reference = generate_sites(400, 0).filter(status="ok")
    current = generate_sites(300, 1, coverage_text=0.5).filter(status="ok")
    expected = ks_2samp(current["coverage_text"], reference["coverage_text"], alternative="greater").statistic
    coverage_shift = compute_shifts(compute_profile(reference), compute_profile(current))[1]
    assert coverage_shift.distance == pytest.approx(expected)


def test_reference_profile_omits_the_coverage_of_outdated_views():
    assert set(load_reference_profile(REFERENCE, ["links"], has_units=False)) == {"statuses", "coverage_text"}


def test_reference_profile_counts_statuses_by_address_if_there_are_units():
    assert load_reference_profile(REFERENCE, [], has_units=True)["statuses"] == {"ok": 9, "not_crawled": 3}


def test_shift_has_stable_stored_keys():
    expected = {"measure": "scores", "distance": 0.1, "p_value": 0.5, "largest_change": "none"}
    assert Shift("scores", 0.1, 0.5, "none").to_dict() == expected
