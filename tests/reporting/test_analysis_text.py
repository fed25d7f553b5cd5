"""The text that the command line prints for `explain`, `estimate` and `drift`."""

import pyarrow as pa
import pytest

from sitestack.analysis.drift import Shift
from sitestack.analysis.explanation import CONTRIBUTIONS_SCHEMA, SiteExplanation
from sitestack.analysis.population.table import ESTIMATES_SCHEMA
from sitestack.reporting.drift_text import format_shifts
from sitestack.reporting.estimate_text import format_estimates
from sitestack.reporting.explanation_text import format_explanation


def split_lines(text):
    """Return the lines of `text` without their column padding."""
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def explanation_sections():
    contributions = [
        {"kind": "prior", "push": -0.5},
        {"kind": "term", "base_model": "words", "term": "patent", "push": 2.0},
        {"kind": "term", "base_model": "links", "term": "patent", "push": 0.5},
        {"kind": "term", "base_model": "words", "term": "shop", "push": -1.0},
    ]
    explanation = SiteExplanation(
        site="a.example",
        label="yes",
        rival="no",
        probabilities={"no": 0.27, "yes": 0.73},
        score=1.0,
        in_training=False,
        shares={"links": 0.5, "words": 1.0},
        pages={"text": [f"http://a.example/{index}" for index in range(12)]},
        query_views=["text"],
        parts_table=pa.Table.from_pylist(contributions, CONTRIBUTIONS_SCHEMA),
    )
    return [split_lines(section) for section in format_explanation(explanation).split("\n\n")]


def test_explanation_lists_base_models_by_contribution(explanation_sections):
    assert explanation_sections[0][2:] == ["(prior) -0.500", "words 1.000", "links 0.500", "(sum) 1.000"]


def test_explanation_sums_each_term_over_base_models(explanation_sections):
    assert explanation_sections[1][2:] == ["patent 2.500 links, words"]
    assert explanation_sections[2][2:] == ["shop -1.000 words"]


def test_explanation_truncates_the_list_of_pages(explanation_sections):
    assert explanation_sections[3][-2:] == ["http://a.example/9", "and 2 more"]


def build_estimates(groups, **values):
    rows = [
        {"group": group, "class": name, "units": 1200, **values} for group in groups for name in ("no", "yes")
    ]
    return pa.Table.from_pylist(rows, ESTIMATES_SCHEMA).to_pylist()


def test_estimates_of_two_classes_list_only_the_positive_class():
    estimates = build_estimates([None], share=0.25, low=0.2, high=0.3, counted_share=0.4)
    assert split_lines(format_estimates(estimates, None))[:-1] == [
        "class units estimate (95% interval) counting labels",
        "(all) yes 1,200 25.0% (20.0% to 30.0%) 40.0%",
    ]


def test_estimates_of_a_random_sample_explain_a_missing_share():
    lines = split_lines(format_estimates(build_estimates([None], sampled=1), None))
    assert lines[1:3] == ["(all) yes 1,200 - 1 - -", "A group needs two sampled units for an estimate."]


def test_estimates_are_truncated_after_100_rows():
    estimates = build_estimates([None, *map(str, range(104))])
    assert "the other 5 rows" in format_estimates(estimates, "region")


def test_only_large_and_significant_shifts_are_marked():
    shifts = [
        Shift("scores", 0.2, 1e-9, ""),
        Shift("languages", 0.2, 0.5, ""),
        Shift("statuses", 0.01, 0, ""),
    ]
    assert ["DRIFT" in line for line in format_shifts(shifts, 0.05).splitlines()[1:]] == [True, False, False]
