"""`ingest`, `train`, `predict` and `export` on the command line, with a catalog workspace and units."""

import io
import json
from contextlib import redirect_stdout

import pytest

from sitestack.cli import main
from sitestack.demo.sites import make_firm
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(2, 122)]
UNIT_LINES = [
    *(f"{index:03};HTTP://WWW.{firm.host.upper()}/;=North" for index, firm in enumerate(FIRMS)),
    "900;;South",
    "901;not an address;South",
    "902;absent.example;South",
]
LABEL_LINES = [f"{index:03},{firm.innovative},{index % 3}" for index, firm in enumerate(FIRMS[:100])]


@pytest.fixture(scope="module")
def directory(spark, demo, tmp_path_factory):
    """The working directory of the four commands. It holds the standard output of each in <command>.txt."""
    directory = tmp_path_factory.mktemp("commands")
    (directory / "units.csv").write_text("\n".join(["ID;Web site;Region", *UNIT_LINES]))
    (directory / "labels.csv").write_text("\n".join(["id,innovative,part", *LABEL_LINES]))
    arguments_by_command = {
        "ingest": [str(demo / "crawl"), "--crawl=spring", "--units=units.csv"],
        "train": ["--model=model", "--labels=labels.csv", "--fold-column=part", "--set=decision.recall=0.95"],
        "predict": ["--model=model", "--units=units.csv", "--out=out.csv"],
        "export": ["predictions", "--out=spark_catalog.survey.published"],
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        for command, arguments in arguments_by_command.items():
            with redirect_stdout(io.StringIO()) as stdout:
                main([command, *arguments, "--workspace=spark_catalog.survey"])
            (directory / f"{command}.txt").write_text(stdout.getvalue())
    return directory


@pytest.fixture(scope="module")
def metrics(directory):
    return json.loads((directory / "model/metrics.json").read_text())


@pytest.fixture(scope="module")
def predictions(directory):
    return read_csv(directory / "out.csv")


def test_ingest_counts_the_records_of_sites_outside_the_units(directory):
    assert "not_in_units" in (directory / "ingest.txt").read_text()


def test_train_prints_the_recall_target(directory):
    assert "The target recall is 0.95" in (directory / "train.txt").read_text()


def test_nested_recall_is_near_the_target(metrics):
    assert metrics["nested"]["recall"] == pytest.approx(0.95, abs=0.1)


def test_folds_and_positive_class_come_from_the_labels(metrics):
    assert (metrics["folds"], metrics["positive"]) == (3, "True")


def test_predictions_have_a_row_for_each_unit_in_order(predictions):
    assert [row["ID"] for row in predictions] == [line[:3] for line in UNIT_LINES]


def test_predictions_keep_the_columns_of_the_units_with_formulas_escaped(predictions):
    row = predictions[0]
    assert (row["site"], row["Region"], row["crawl"]) == (FIRMS[0].host, "'=North", "spring")


def test_units_without_a_site_get_a_status(predictions):
    statuses = [row["status"] for row in predictions[-4:]]
    assert statuses == ["ok", "no_address", "malformed_address", "not_crawled"]


def test_the_predictions_table_has_a_row_for_each_site(spark, directory):
    assert spark.table("survey.predictions").count() == 120


def test_the_runs_table_records_each_command(spark, directory):
    rows = spark.table("survey.runs").orderBy("started_at").select("command", "status").collect()
    assert list(map(tuple, rows)) == [
        (name, "succeeded") for name in ("ingest", "train", "predict", "export")
    ]


def test_export_writes_a_catalog_table(spark, directory):
    assert spark.table("survey.published").where("p_True > 0").count() == 117
