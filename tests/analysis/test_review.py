"""The selection and order of the rows of a review."""

import polars as pl
import pyarrow as pa
import pytest

from sitestack.analysis.review import (
    append_group_column,
    rank_by_label_error,
    select_uncertain_sites,
    split_labels_by_task,
)
from sitestack.datasets.labels import CONFLICTING_LABELS_REASON


@pytest.fixture
def ranked_labels():
    training_sites = pl.DataFrame(
        {"site": ["a", "b", "c"], "label": ["yes", "yes", "no"], "p_yes": [0.9, 0.4, 0.8]}
    ).with_columns(p_no=1 - pl.col("p_yes"))
    return rank_by_label_error(training_sites, ["no", "yes"])


def build_candidates(*rows):
    candidates = pl.DataFrame(rows, ["site", "suggested", "margin"], orient="row")
    return candidates.with_columns(probability=0.6)


def test_labels_are_ranked_by_the_odds_of_another_class(ranked_labels):
    rows = ranked_labels.select("site", "review_task", "suggested").rows()
    assert rows == [("c", "check", "yes"), ("b", "check", "no"), ("a", "keep", "yes")]


def test_only_conflicting_unused_labels_need_a_check(ranked_labels):
    unused_labels = pl.DataFrame(
        {"site": ["d", "e"], "label": ["no", "no"], "reason": [CONFLICTING_LABELS_REASON, "parked"]}
    )
    labels_to_check, labels_to_keep = split_labels_by_task(ranked_labels, unused_labels)
    assert labels_to_check["site"].to_list() == ["c", "b", "d"]
    assert labels_to_keep["site"].to_list() == ["a", "e"]


def test_uncertain_sites_alternate_between_predicted_classes():
    first_partition = build_candidates(("a", "no", 0.2), ("b", "yes", 0.9))
    second_partition = build_candidates(("c", "no", 0.1), ("d", "no", 0.3))
    assert select_uncertain_sites([first_partition, second_partition], 3)["site"].to_list() == ["c", "b", "a"]


def test_sites_with_equal_margins_are_suggested_once():
    candidates = build_candidates(("copy", "no", 0.2), ("a", "no", 0.2))
    assert select_uncertain_sites([candidates], 5)["site"].to_list() == ["a"]


@pytest.mark.parametrize(("group_column", "expected"), [("owner", ["site", "owner"]), ("Site", ["site"])])
def test_group_column_is_appended_unless_its_name_is_in_use(group_column, expected):
    labels_record = {"group_column": group_column, "groups": {"a": "x"}}
    assert append_group_column(pa.table({"site": ["a", "b"]}), labels_record).column_names == expected
