"""Matching the rows of a labeled sample to units."""

import logging

import pytest

from sitestack.analysis.population.sample import (
    BY_CLASS,
    RANDOM,
    LabeledSample,
    match_sampled_units,
    parse_sampling_method,
)
from sitestack.datasets.labels import Columns
from sitestack.datasets.survey_design import SurveyColumns
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.io.string_table import StringTable

SITES = ["a.example", "b.example", "c.example"]
UNITS = Units(["", "", ""], SITES, {"site": SITES})
CLASSES = ["no", "yes"]


def build_sample(sites, class_indexes):
    labels = [CLASSES[index] for index in class_indexes]
    table = StringTable("survey.csv", {"site": sites, "label": labels}, list(range(2, len(sites) + 2)))
    class_by_row = dict(enumerate(class_indexes))
    return LabeledSample(table, Columns(), "label", CLASSES, class_by_row, RANDOM, SurveyColumns(), None)


def test_sampling_method_ignores_case_and_accepts_an_underscore():
    assert parse_sampling_method(" By_Class") == BY_CLASS


def test_repeated_unit_is_counted_once(caplog):
    caplog.set_level(logging.INFO, "sitestack")
    sample = build_sample(["c.example", "a.example", "c.example"], [1, 0, 1])
    assert match_sampled_units(sample, UNITS) == {2: (0, 1), 0: (1, 0)}
    assert caplog.messages == ["Rows that are not in the sample, repeated_unit: 1"]


def test_unit_with_conflicting_labels_is_rejected():
    with pytest.raises(InputError, match=r"Rows 2.* 4 of survey\.csv give one unit different labels"):
        match_sampled_units(build_sample(["c.example", "a.example", "c.example"], [1, 0, 0]), UNITS)


def test_sample_of_one_unit_is_rejected():
    with pytest.raises(InputError, match="fewer than two units"):
        match_sampled_units(build_sample(["a.example"], [1]), UNITS)
