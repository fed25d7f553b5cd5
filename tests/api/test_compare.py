"""`compare`, `run` and `predict` on tables of plain texts."""

import io
import logging
import re
from contextlib import redirect_stdout
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sitestack import api
from sitestack.cli import main
from sitestack.errors import InputError
from tests.helpers.features import generate_corpus
from tests.helpers.files import read_csv

TEXTS, LABELS = generate_corpus(150, signal=0.25)
TEXTS[:4] = ["ok!", '"w1 w2', "w3 w4", "w3 w4"]
# Reduces the preset `correlation` to svm, nb, knn and glm.
FOUR_MODEL_OVERRIDES = {
    f"base_models.{name}": None for name in ("gbm", "rpart", "rda", "nnet", "ctree", "lda")
}


@pytest.fixture(scope="module")
def reviews_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("texts") / "reviews.txt"
    path.write_text("".join(f"{text}\t{label}\n" for text, label in zip(TEXTS, LABELS, strict=True)))
    return path


def assert_predictions_are_nested(result, tolerance):
    audit_rows = pq.read_table(f"{result.model}/audit/sites.parquet").to_pylist()
    expected = {row["site"]: row["p_1"] for row in audit_rows}
    assert {row.site: row.p_1 for row in result.predictions.collect()} == pytest.approx(
        expected, abs=tolerance
    )


@pytest.fixture(scope="module")
def compare_directory(spark, reviews_path, tmp_path_factory):
    """The directory with the out.csv and the standard output of one `sitestack compare`."""
    directory = tmp_path_factory.mktemp("compare")
    arguments = ["compare", str(reviews_path), "--config", "correlation", "--out", str(directory / "out.csv")]
    arguments += [f"--set={key}=null" for key in FOUR_MODEL_OVERRIDES]
    arguments += ["--set=compare.meta_learners=lda,ctree", "--set=folds=3", "--set=baseline=false"]
    with redirect_stdout(io.StringIO()) as stdout:
        main(arguments)
    (directory / "stdout.txt").write_text(stdout.getvalue())
    return directory


@pytest.fixture(scope="module")
def pair_rows(compare_directory):
    rows = read_csv(compare_directory / "out.csv")
    return {(row["base_models"], row["meta_learner"]): row for row in rows if row["kind"] == "pair"}


def test_compare_prints_its_sections_in_order(compare_directory):
    stdout = (compare_directory / "stdout.txt").read_text()
    headings = [
        "Training on 150 sites",
        "Nested scores in 3 folds",
        "paired bootstrap",
        "Correlation of the base models' nested errors",
        "Friedman's aligned ranks",
    ]
    offsets = [stdout.index(heading) for heading in headings]
    assert offsets == sorted(offsets)


def test_compare_prints_a_row_for_each_pair(compare_directory):
    stdout = (compare_directory / "stdout.txt").read_text()
    assert len(re.findall(r"^\w+ \+ \w+( +0\.\d{3}){2}$", stdout, re.MULTILINE)) == 6


def test_compare_writes_a_row_for_each_base_model(compare_directory):
    rows = read_csv(compare_directory / "out.csv")
    assert [row["base_models"] for row in rows if row["kind"] == "base"] == ["svm", "nb", "knn", "glm"]


def test_compare_writes_a_row_for_each_pair_and_meta_learner(pair_rows):
    assert len(pair_rows) == 6 * 2


def test_metrics_of_a_pair_equal_those_of_training_that_pair(spark, reviews_path, pair_rows, tmp_path):
    overrides = {
        **FOUR_MODEL_OVERRIDES,
        "base_models.svm": None,
        "base_models.nb": None,
        "folds": 3,
        "meta.learner": "lda",
        "meta.select": None,
        "baseline": False,
    }
    result = api.run(
        spark,
        reviews_path,
        workspace=tmp_path,
        labels=reviews_path,
        config="correlation",
        overrides=overrides,
    )
    assert float(pair_rows["knn+glm", "lda"]["log_loss"]) == pytest.approx(
        result.metrics["nested"]["log_loss"]
    )


@pytest.fixture(scope="module")
def selection_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("selection")


@pytest.fixture(scope="module")
def selection_run(spark, reviews_path, selection_workspace):
    """A run with base model selection, grids and original features."""
    overrides = {
        **FOUR_MODEL_OVERRIDES,
        "folds": 3,
        "meta.select.count": 2,
        "meta.originals": {"view": "text", "features": 20},
    }
    return api.run(
        spark,
        reviews_path,
        workspace=selection_workspace,
        labels=reviews_path,
        config="correlation",
        overrides=overrides,
    )


def test_selection_limits_the_number_of_base_models(selection_run):
    assert len(selection_run.metrics["selected"]) <= 2


def test_metrics_record_the_best_grid_point(selection_run):
    assert selection_run.metrics["grid_winners"]["knn"]["n_neighbors"] in (5, 15, 45)


def test_a_saved_model_with_selection_reproduces_its_nested_predictions(selection_run):
    assert_predictions_are_nested(selection_run, tolerance=1e-4)


def test_a_saved_model_with_selection_predicts_new_texts(spark, selection_run, selection_workspace, tmp_path):
    texts, y_true = generate_corpus(60, seed=1, signal=0.25)
    path = tmp_path / "new.parquet"
    pq.write_table(pa.table({"number": range(60), "Review": texts}), path)
    api.ingest(spark, path, workspace=selection_workspace, crawl="new")
    rows = api.predict(spark, workspace=selection_workspace, model=selection_run.model, units=path).collect()
    assert [(row.Review, row.in_training) for row in rows] == [(text, False) for text in texts]
    assert sum(int(row.label) == label for row, label in zip(rows, y_true, strict=True)) > 50


@pytest.fixture(scope="module")
def default_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("default")


@pytest.fixture(scope="module")
def default_run(spark, reviews_path, default_workspace):
    return api.run(
        spark, reviews_path, workspace=default_workspace, labels=reviews_path, overrides={"folds": 3}
    )


def test_the_default_config_classifies_plain_texts(default_run):
    assert default_run.metrics["nested"]["f1"] > 0.8


def test_predictions_are_joined_to_the_rows_of_the_text_table(default_run):
    rows = default_run.predictions.collect()
    assert [(row.text, row.status) for row in rows] == [(text, "ok") for text in TEXTS]


def test_empty_views_are_dropped_from_the_config(default_run):
    assert default_run.config.views.keys().isdisjoint({"head", "markup", "url"})


def test_a_base_model_over_max_task_gb_is_rejected_after_empty_views_are_logged(
    spark, reviews_path, default_run, default_workspace, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "sitestack")
    overrides = {"base_models.words": {"learner": "rda", "features": 100_000}}
    with pytest.raises(InputError, match=r"words would take about \d+\.\d GB"):
        api.train(
            spark,
            workspace=default_workspace,
            labels=reviews_path,
            model=tmp_path / "model",
            overrides=overrides,
        )
    assert "are dropped: head, markup, url." in caplog.text


@pytest.fixture(scope="module")
def search_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("search")


@pytest.fixture(scope="module")
def search_run(spark, reviews_path, search_workspace):
    overrides = {"folds": 3, "search": {"enabled": True, "genomes": 6, "population": 6, "min_features": 5}}
    return api.run(
        spark,
        reviews_path,
        workspace=search_workspace,
        labels=reviews_path,
        config="innovation",
        overrides=overrides,
    )


def test_the_search_selects_a_feature_count_for_each_base_model(search_run):
    assert search_run.metrics["searched_features"].keys() == {"description", "big_document"}


def test_a_searched_model_reproduces_its_nested_predictions(search_run):
    assert_predictions_are_nested(search_run, tolerance=1e-3)


def test_the_searches_table_has_a_row_for_each_split_and_genome(spark, search_run, search_workspace):
    assert api.export(spark, "searches", workspace=search_workspace).count() == 4 * 6


@pytest.fixture(scope="module")
def sweep_comparison(spark, reviews_path, search_run, search_workspace):
    """A sweep of four models over five feature counts, on the crawl that `search_run` ingested."""
    sweep = {"enabled": True, "first": 20, "last": 100, "step": 20}
    overrides = {"folds": 3, "compare": {"meta_learners": "lda", "sweep": sweep}}
    return api.compare(
        spark, workspace=search_workspace, labels=reviews_path, config="innovation", overrides=overrides
    )


def test_the_report_in_the_workspace_plots_the_sweep(sweep_comparison, search_workspace):
    assert "F1 by feature count" in Path(search_workspace, "report.html").read_text()


def test_a_sweep_has_a_row_for_each_feature_count_and_model(sweep_comparison):
    assert sweep_comparison.table.where("features IS NOT NULL AND f1 > 0.5").count() == 5 * 4


def test_rank_tests_of_a_sweep_use_feature_counts_as_blocks(sweep_comparison):
    rank_tests = sweep_comparison.metrics["significance"]
    assert rank_tests["blocks"] == 5
    assert len(rank_tests["pairs"]) == 6
