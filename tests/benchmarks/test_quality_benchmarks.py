"""Runs the benchmarks that measure quality, on tiny inputs whose classes are easy to separate."""

import pytest

from benchmarks import analysis_accuracy, ecommerce_table, learner_quality, preset_quality
from sitestack.reporting.comparison_text import build_learner_grid
from tests.helpers.benchmark_data import FOLD_COUNT
from tests.helpers.bert import write_tiny_bert


def test_learner_quality_reports_each_learner_on_each_view(spark, data_directory, tmp_path):
    sizes = learner_quality.Sizes(learners=("multinomial_nb", "linear_svm"), fold_count=FOLD_COUNT)
    rows = learner_quality.main(data_directory, tmp_path, sizes)
    assert tuple(row["learner"] for row in rows) == sizes.learners
    for row in rows:
        assert list(row) == ["learner", "description", "links", "big_document"]
        assert all(0 <= f1 <= 1 for f1 in list(row.values())[1:])
    # The class sentences are in the text, and the link labels do not depend on the class.
    svm_row = rows[1]
    assert svm_row["big_document"] > 0.8 > svm_row["links"]


@pytest.mark.torch
def test_preset_quality_reports_the_peer_and_both_presets(spark, data_directory, tmp_path):
    write_tiny_bert(tmp_path / "encoder", words=("[MASK]", "football", "guitar", "tulip", "basket"))
    sizes = preset_quality.Sizes(tasks=("topic", "company"), seed_count=1, fold_count=FOLD_COUNT)
    rows_by_metric = preset_quality.main(data_directory, tmp_path, sizes, encoder=str(tmp_path / "encoder"))
    f1 = {row["model"]: row for row in rows_by_metric["f1"]}
    assert list(f1) == ["peer", "default", "embeddings", "default - peer", "embeddings - peer"]
    for task in sizes.tasks:
        assert all(0.7 < f1[name][task] <= 1 for name in ("peer", "default", "embeddings"))
        assert f1["default - peer"][task] == pytest.approx(f1["default"][task] - f1["peer"][task])
    assert all(
        0 <= row["mean"] < 1 for row in rows_by_metric["log_loss"] + rows_by_metric["calibration_error"]
    )


def test_ecommerce_table_has_six_records_by_four_learners(spark, data_directory, tmp_path):
    sizes = ecommerce_table.Sizes(tasks=("shop",), fold_count=FOLD_COUNT)
    comparison = ecommerce_table.main(data_directory, tmp_path, sizes)["shop"]
    assert [len(models) for models in build_learner_grid(comparison.config).values()] == [4] * 6
    assert comparison.metrics["base_models"]["words_logistic"]["f1"] > 0.8


@pytest.fixture(scope="module")
def analysis_results(spark, data_directory, tmp_path_factory):
    sizes = analysis_accuracy.Sizes(
        estimate_tasks=("company",),
        drift_tasks=("company",),
        fold_count=FOLD_COUNT,
        trial_count=10,
        sample_sizes=(300,),
        explanations_per_task=1,
        review_seed_count=1,
    )
    return analysis_accuracy.main(data_directory, tmp_path_factory.mktemp("analysis"), sizes)


def test_analysis_accuracy_reports_the_coverage_of_each_sample_design(analysis_results):
    sample_rows, [register_row] = analysis_results["estimate"]
    assert [row["sample"] for row in sample_rows] == ["random", "by-class"]
    assert all(0 <= row["coverage"] <= 1 and 0 <= row["error, points"] < 10 for row in sample_rows)
    assert list(register_row) == ["task", "labels", "all", *"ABCDE"]


def test_analysis_accuracy_finds_that_contributions_sum_to_the_score(analysis_results):
    assert max(analysis_results["explain"]) < 1e-4


def test_analysis_accuracy_reports_drift_for_each_workspace_and_crawl(analysis_results):
    rows = analysis_results["drift"]
    assert [(row["workspace"], row["crawl"]) for row in rows] == [
        ("same", "unseen"),
        ("same", "mixed"),
        ("other", "unseen"),
        ("other", "mixed"),
    ]
    assert all(0 <= row["lowest p"] <= 1 for row in rows)


def test_analysis_accuracy_finds_flipped_labels_in_the_review(analysis_results):
    rows = analysis_results["review"]
    assert [row["flipped to"] for row in rows] == ["random", "runner-up"]
    assert all(0 < row["mean"] <= 1 for row in rows)
