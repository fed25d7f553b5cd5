"""`run` on the demo crawl, and predictions by its model."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

from sitestack import api
from sitestack.demo.sites import make_firm, write_crawl
from sitestack.errors import InputError
from sitestack.model.persistence import load_model
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(2, 242)]


@pytest.fixture(scope="module")
def predictions(demo_run, demo):
    return {row["site"]: row for row in read_csv(demo / "predictions.csv")}


@pytest.fixture(scope="module")
def audit_rows(demo_run):
    return pq.read_table(f"{demo_run.model}/audit/sites.parquet").to_pylist()


@pytest.fixture(scope="module")
def stored_metrics(demo_run):
    return json.loads(Path(demo_run.model, "metrics.json").read_text())


@pytest.fixture(scope="module")
def meta_table(spark, demo_run, demo):
    return spark.read.format("delta").load(str(demo / "workspace" / "meta"))


def test_predictions_have_a_row_for_each_site_in_order(predictions):
    assert list(predictions) == [firm.host for firm in FIRMS]


def test_predictions_have_the_page_count_and_capture_time(predictions):
    for firm in FIRMS:
        row = predictions[firm.host]
        assert (row["n_pages"], row["last_seen"]) == (str(len(firm.pages)), "2026-03-01T12:00:00Z")


def test_sites_with_too_little_text_get_a_status_and_no_label(predictions):
    for row in (predictions[firm.host] for firm in FIRMS if len(firm.pages) == 1):
        assert row["status"] == "too_little_text"
        assert row["label"] == row["probability"] == row["p_yes"] == ""


def test_sites_with_enough_text_get_a_label_and_probabilities(predictions):
    for row in (predictions[firm.host] for firm in FIRMS if len(firm.pages) > 1):
        assert (row["status"], row["probability"]) == ("ok", row[f"p_{row['label']}"])
        assert float(row["p_yes"]) + float(row["p_no"]) == pytest.approx(1)


def test_f1_on_unlabeled_sites_is_high(predictions):
    unlabeled_firms = [firm for firm in FIRMS[160:] if len(firm.pages) > 1]
    rows = [predictions[firm.host] for firm in unlabeled_firms]
    assert {row["in_training"] for row in rows} == {"false"}
    y_true = [firm.innovative for firm in unlabeled_firms]
    assert f1_score(y_true, [row["label"] == "yes" for row in rows]) > 0.7


def test_training_sites_get_their_nested_prediction(predictions, audit_rows):
    for audit_row in audit_rows:
        row = predictions[audit_row["site"]]
        assert (row["in_training"], row["label"]) == ("true", audit_row["nested_label"])
        assert float(row["p_yes"]) == pytest.approx(audit_row["p_yes"], abs=1e-4)


def test_stored_f1_is_that_of_the_nested_predictions(stored_metrics, audit_rows):
    y_true = [row["label"] for row in audit_rows]
    y_pred = [row["nested_label"] for row in audit_rows]
    assert stored_metrics["nested"]["f1"] == pytest.approx(f1_score(y_true, y_pred, pos_label="yes"))


def test_metrics_are_stored_for_the_stack_the_vote_and_each_base_model(stored_metrics):
    assert list(stored_metrics["base_models"]) == ["description", "links", "big_document"]
    for metrics in (
        stored_metrics["nested"],
        stored_metrics["vote"],
        *stored_metrics["base_models"].values(),
    ):
        assert {"precision", "recall", "f1", "accuracy", "error"} <= metrics.keys()


def test_excluded_rows_are_counted_by_reason(demo_run):
    assert demo_run.metrics["left_out"] == {"not_crawled": 2, "too_little_text": 4}


def test_excluded_rows_are_listed_in_the_audit(demo_run):
    rows = read_csv(f"{demo_run.model}/audit/left_out.csv")
    assert rows[0] == {"row": "2", "name": "synthetic-0000.example", "reason": "not_crawled"}
    assert len(rows) == 6


def test_the_meta_table_has_a_row_for_each_site_and_base_model(demo_run, meta_table):
    assert meta_table.count() == demo_run.meta.count() == 3 * demo_run.metrics["sites"]


def test_log_odds_in_the_meta_table_are_higher_for_the_positive_class(meta_table):
    log_odds = meta_table.where("base_model = 'big_document'").selectExpr("label", "log_odds.yes as odds")
    means_by_label = dict(log_odds.groupBy("label").avg().collect())
    assert means_by_label["yes"] > means_by_label["no"]


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("pages", {"site", "url", "title", "text", "link_labels", "language"}),
        ("predictions", {"site", "status", "label", "probability", "p_yes", "n_pages", "last_seen"}),
        ("files", {"file", "records", "skipped"}),
        ("views", {"site", "view", "text", "urls"}),
        ("features", {"site", "terms", "values"}),
        ("terms", {"base_model", "rank", "spelling"}),
        ("meta", {"site", "fold", "log_odds_yes", "p_yes"}),
        ("runs", {"command", "status", "result"}),
    ],
)
def test_an_exported_table_has_its_columns(spark, demo_run, demo, tmp_path, table, columns):
    out = tmp_path / ("table.parquet" if table in ("pages", "features") else "table.csv")
    api.export(spark, table, workspace=demo / "workspace", out=out)
    rows = pq.read_table(out).to_pylist() if out.suffix == ".parquet" else read_csv(out)
    assert columns <= rows[0].keys()


def test_results_depend_on_neither_partitions_nor_file_order(spark, demo_run, demo, tmp_path):
    write_crawl(FIRMS[::-1], tmp_path / "crawl", files=7)
    header, *rows = (demo / "labels.csv").read_text().splitlines()
    (tmp_path / "labels.csv").write_text("\n".join([header, *reversed(rows)]))
    spark.conf.set("spark.sql.shuffle.partitions", "5")
    try:
        api.run(
            spark,
            sorted((tmp_path / "crawl").iterdir(), reverse=True),
            workspace=tmp_path / "workspace",
            labels=tmp_path / "labels.csv",
            out=tmp_path / "predictions.csv",
            config="innovation",
            overrides={"folds": 4},
        )
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", "2")
    # Each row includes the model's content hash, so the models are equal too.
    assert (tmp_path / "predictions.csv").read_text() == (demo / "predictions.csv").read_text()


SPARK_CONNECT_SCRIPT = """
import sys
from pyspark.sql import SparkSession
from sitestack import api
from sitestack.spark.session import build_local_settings, configure_worker_python

configure_worker_python()
spark_options = {key: value for key, value in build_local_settings().items() if key != "spark.master"}
spark = SparkSession.builder.remote("local[2]").config(map=spark_options).getOrCreate()
assert "connect" in type(spark).__module__
api.run(spark, sys.argv[1] + "/crawl", workspace="w", labels=sys.argv[1] + "/labels.csv",
        out="predictions.csv", config="innovation", overrides={"folds": 4})
"""


def test_spark_connect_gives_identical_predictions(demo_run, demo, tmp_path):
    subprocess.run([sys.executable, "-c", SPARK_CONNECT_SCRIPT, demo], cwd=tmp_path, check=True, timeout=600)
    assert (tmp_path / "predictions.csv").read_text() == (demo / "predictions.csv").read_text()


def test_removing_the_audit_does_not_change_predictions_for_new_sites(
    spark, demo_run, predictions, demo, tmp_path
):
    shutil.copytree(demo_run.model, tmp_path / "public", ignore=shutil.ignore_patterns("audit"))
    assert load_model(tmp_path / "public").content_hash == load_model(demo_run.model).content_hash
    write_crawl(FIRMS[200:210], tmp_path / "crawl")
    api.ingest(spark, tmp_path / "crawl", workspace=tmp_path / "w")
    rows = api.predict(spark, workspace=tmp_path / "w", model=[tmp_path / "public", demo_run.model]).collect()
    assert len(rows) == 20
    for row in rows:
        assert row.p_yes == pytest.approx(float(predictions[row.site]["p_yes"]))


def test_a_crawl_without_a_view_of_the_model_is_rejected(spark, demo_run, tmp_path):
    (tmp_path / "pages.csv").write_text("url,text\nhttp://a.example/,Only text\n")
    api.ingest(spark, tmp_path / "pages.csv", workspace=tmp_path / "w")
    with pytest.raises(InputError, match="view links, which needs HTML"):
        api.predict(spark, workspace=tmp_path / "w", model=demo_run.model)
