"""The text tables of `train` and `compare`."""

import pyarrow as pa
import pytest

from sitestack.analysis.comparison import compute_rank_tests
from sitestack.analysis.model_terms import RULES_SCHEMA
from sitestack.config import Config
from sitestack.reporting.comparison_text import build_learner_grid, format_rank_tests
from sitestack.reporting.text_table import format_table
from sitestack.reporting.training_text import format_rules


def test_columns_are_aligned_and_floats_are_rounded():
    assert format_table(["model", "f1"], [["a", 0.12345], ["longer", 1]]).splitlines() == [
        "model      f1",
        "a       0.123",
        "longer      1",
    ]


@pytest.mark.parametrize("character", ["\n", "\r", "\t", "\x1b", "\x85", "\u2028", "\u202e"])
def test_a_control_character_does_not_break_a_table(character):
    text = f"a{character}b"
    assert format_table([text, "x"], [[text, 1]]).splitlines() == ["a\ufffdb  x", "a\ufffdb  1"]


def test_rules_are_those_of_the_best_model_with_the_positive_class_first():
    rules = [
        {"base_model": name, "rule": f"{name}-{label}", "favours": label}
        for name in ("worse", "better")
        for label in ("no", "yes")
    ]
    metrics = {"classes": {"no": 5, "yes": 5}, "base_models": {"worse": {"f1": 0.5}, "better": {"f1": 0.6}}}
    lines = format_rules(pa.Table.from_pylist(rules, RULES_SCHEMA), metrics).splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["better-yes", "better-no"]


def build_config(*names):
    base_models = {
        name: {"view": name.partition("_")[0], "learner": name.partition("_")[2], "features": 20}
        for name in names
    }
    return Config(
        views={"title": {"fields": ["title"]}, "text": {"fields": ["text"]}}, base_models=base_models
    )


def test_learner_grid_has_a_row_for_each_feature_set():
    assert build_learner_grid(build_config("title_ctree", "title_rda", "text_ctree", "text_rda")) == {
        "title": {"ctree": "title_ctree", "rda": "title_rda"},
        "text": {"ctree": "text_ctree", "rda": "text_rda"},
    }


def test_learner_grid_is_empty_if_a_combination_is_missing():
    assert build_learner_grid(build_config("title_ctree", "title_rda", "text_ctree")) == {}


def test_rank_tests_list_significant_pairs():
    rank_tests = compute_rank_tests({"a": [0.9] * 10, "b": [0.5 + index / 100 for index in range(10)]})
    assert format_rank_tests(rank_tests, "folds").splitlines()[-1].startswith("a and b")
