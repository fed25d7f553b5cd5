"""A view reads a text column of the units."""

import pytest

from sitestack import api
from sitestack.errors import InputError
from tests.helpers.features import build_text_config

SITES = [f"firm{index}.example" for index in range(60)]
ACTIVITIES = ["bakes bread", "builds lasers"]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """Inputs in which only the units' column predicts the label, and two units share the second site."""
    directory = tmp_path_factory.mktemp("unit_columns")
    pages = [
        f"http://{site}/{path},Welcome to {site} and its many pages of plain words"
        for site in SITES
        for path in "ab"
    ]
    (directory / "pages.csv").write_text("\n".join(["url,text", *pages]))
    units = [f"{site},{ACTIVITIES[index % 2]}" for index, site in enumerate(SITES)]
    units.append(f"www.{SITES[1]},and optics")
    (directory / "units.csv").write_text("\n".join(["site,Register (2026).`text`", *units]))
    labels = [f"{site},{index % 2}" for index, site in enumerate(SITES[:40])]
    (directory / "labels.csv").write_text("\n".join(["site,label", *labels]))
    return directory


def run_job(spark, directory, units):
    view = {"columns": "register 2026 text", "fields": [], "pages": 2}
    config = build_text_config({"register": {"learner": "logistic"}}, **{"views.text": view, "folds": 3})
    return api.run(
        spark,
        directory / "pages.csv",
        workspace=directory / "workspace",
        labels=directory / "labels.csv",
        units=units,
        config=config,
    )


@pytest.fixture(scope="module")
def run_result(spark, input_directory):
    return run_job(spark, input_directory, units=input_directory / "units.csv")


def test_run_without_units_raises_input_error(spark, input_directory):
    with pytest.raises(InputError, match="Pass `units`"):
        run_job(spark, input_directory, units=None)


def test_labels_are_predicted_from_the_unit_column(run_result):
    assert [row.label for row in run_result.predictions.collect()] == ["0", "1"] * 30 + ["1"]


@pytest.mark.usefixtures("run_result")
def test_texts_of_units_that_share_a_site_are_joined(spark, input_directory):
    views = api.export(spark, "views", workspace=input_directory / "workspace")
    assert views.where(views.site == SITES[1]).first().text == "and optics\nbuilds lasers"


def test_predict_with_units_that_lack_the_column_raises_input_error(spark, input_directory, run_result):
    with pytest.raises(InputError, match="has no column 'register 2026 text'"):
        api.predict(
            spark,
            workspace=input_directory / "workspace",
            model=run_result.model,
            units=input_directory / "labels.csv",
        )
