"""Results stay correct after a later ingest, an upgrade of sitestack, or the training of a second model."""

import logging
import shutil
from random import Random

import pytest

from sitestack import api
from sitestack.demo.sites import Firm, make_firm, write_crawl
from sitestack.errors import InputError
from tests.helpers.files import read_csv

FIRMS = [make_firm(index) for index in range(0, 300, 5)]
# The same hosts, with other content and labels.
LATER_FIRMS = [make_firm(index, seed=1) for index in range(0, 300, 5)]
TRAINING_ARGUMENTS = {
    "config": "innovation",
    "overrides": {
        "folds": 3,
        "baseline": False,
        "base_models": dict.fromkeys(["description", "links"]),
        "meta.learner": "pooled",
    },
}


def write_labels(path, get_firm_label, firms=FIRMS):
    path.write_text("\n".join(["site,label", *(f"{firm.host},{get_firm_label(firm)}" for firm in firms)]))
    return path


def get_label(firm):
    return "yes" if firm.innovative else "no"


def compute_true_share(firms):
    return sum(firm.innovative for firm in firms) / len(firms)


def get_locations(directory):
    return {"workspace": directory / "workspace", "model": directory / "workspace/models/label"}


def run_job(spark, directory, labels, **arguments):
    return api.run(
        spark,
        directory / "crawl",
        workspace=directory / "workspace",
        crawl="2026",
        labels=labels,
        **TRAINING_ARGUMENTS,
        **arguments,
    )


@pytest.fixture(scope="module")
def trained_directory(spark, tmp_path_factory):
    """A directory with the crawl "2026", its labels, and the workspace and output of `run`."""
    directory = tmp_path_factory.mktemp("trained")
    write_crawl(FIRMS, directory / "crawl", files=1)
    run_job(spark, directory, write_labels(directory / "labels.csv", get_label), out=directory / "out.csv")
    return directory


@pytest.fixture
def directory(trained_directory, tmp_path):
    return shutil.copytree(trained_directory, tmp_path / "copy")


@pytest.fixture
def locations(directory):
    return get_locations(directory)


@pytest.fixture
def workspace(locations):
    return locations["workspace"]


@pytest.fixture(scope="module")
def recrawled_directories(spark, trained_directory, tmp_path_factory):
    """By crawl name, copies with `LATER_FIRMS` ingested into a new crawl and into the training crawl."""
    directories = {}
    for crawl in ("2027", "2026"):
        directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp("recrawled") / "copy")
        write_crawl(LATER_FIRMS, directory / "crawl", files=1)
        api.ingest(spark, directory / "crawl", workspace=directory / "workspace", crawl=crawl)
        write_labels(directory / "later_labels.csv", get_label, LATER_FIRMS)
        directories[crawl] = directory
    return directories


def estimate_share(spark, directory, labels_name, sample="random", **arguments):
    estimates = api.estimate(
        spark, labels=directory / labels_name, sample=sample, **arguments, **get_locations(directory)
    )
    return estimates.collect()[1].share


@pytest.mark.parametrize("crawl", ["2027", "2026"])
def test_training_labels_are_rejected_as_a_random_sample_of_a_later_crawl(
    spark, recrawled_directories, crawl
):
    with pytest.raises(InputError, match=rf"belong to the crawl '2026'.*`labels_crawl='{crawl}'`"):
        estimate_share(spark, recrawled_directories[crawl], "labels.csv")


@pytest.mark.parametrize("crawl", ["2027", "2026"])
def test_new_labels_correct_a_later_crawl(spark, recrawled_directories, crawl):
    share = estimate_share(spark, recrawled_directories[crawl], "later_labels.csv")
    assert share == pytest.approx(compute_true_share(LATER_FIRMS))


def test_training_labels_by_class_estimate_a_later_crawl(spark, recrawled_directories):
    share = estimate_share(spark, recrawled_directories["2027"], "labels.csv", sample="by-class")
    assert share == pytest.approx(compute_true_share(LATER_FIRMS), abs=0.15)


def test_labels_crawl_overrides_the_inferred_crawl(spark, recrawled_directories):
    share = estimate_share(spark, recrawled_directories["2027"], "labels.csv", labels_crawl="2027")
    assert share == pytest.approx(compute_true_share(FIRMS))


def test_original_labels_of_a_reviewed_model_belong_to_its_training_crawl(spark, directory, workspace):
    lines = [f"{firm.host},yes,keep" for firm in FIRMS[:10]]
    lines += [f"{firm.host},{get_label(firm)},keep" for firm in FIRMS[10:]]
    (directory / "review.csv").write_text("\n".join(["site,label,review_task", *lines]))
    run_job(spark, directory, directory / "review.csv")
    api.ingest(spark, directory / "crawl", workspace=workspace, crawl="2027")
    with pytest.raises(InputError, match="belong to the crawl '2026'"):
        estimate_share(spark, directory, "labels.csv")


@pytest.fixture(scope="module")
def stale_directory(spark, trained_directory, tmp_path_factory):
    """A copy with one more site ingested after `predict`."""
    directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp("stale") / "copy")
    write_crawl([make_firm(1000)], directory / "extra", files=1)
    api.ingest(spark, directory / "extra", workspace=directory / "workspace", crawl="2026")
    return directory


def test_export_rejects_stale_predictions_if_the_model_is_missing(spark, stale_directory, tmp_path):
    workspace = shutil.copytree(stale_directory / "workspace", tmp_path / "workspace")
    shutil.rmtree(workspace / "models/label")
    with pytest.raises(InputError, match="made before the last ingest"):
        api.export(spark, "predictions", workspace=workspace)


def test_export_recomputes_stale_predictions(spark, stale_directory, tmp_path):
    workspace = shutil.copytree(stale_directory / "workspace", tmp_path / "workspace")
    assert api.export(spark, "predictions", workspace=workspace).count() == len(FIRMS) + 1


def test_current_predictions_are_not_recomputed(spark, locations, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    api.drift(spark, **locations)
    assert "No drift." in caplog.messages
    assert "Predicting" not in caplog.text


def test_upgrade_invalidates_every_stored_prediction(spark, locations, workspace, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    monkeypatch.setattr("sitestack.model.cache_keys.compute_software_digest", lambda: "upgraded")
    api.drift(spark, **locations)
    assert "Predicting" in caplog.text
    assert spark.read.format("delta").load(str(workspace / "predictions")).where("is_reused").count() == 0


@pytest.fixture(scope="module")
def failed_directory(spark, trained_directory, tmp_path_factory):
    """A copy in which the only ingest into the crawl "2027" has failed."""
    directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp("failed") / "copy")
    write_crawl([make_firm(1000)], directory / "failed", files=1)
    for name in ("a", "b"):
        (directory / f"failed/{name}.warc.gz").write_text("<html>Slow down</html>")
    with pytest.raises(InputError, match="2 of 3 files are unreadable"):
        api.ingest(spark, directory / "failed", workspace=directory / "workspace", crawl="2027")
    return directory


def test_failed_ingest_is_not_the_default_crawl(spark, trained_directory, failed_directory, tmp_path):
    api.predict(spark, out=tmp_path / "out.csv", **get_locations(failed_directory))
    assert (tmp_path / "out.csv").read_text() == (trained_directory / "out.csv").read_text()


def test_predict_rejects_a_crawl_whose_ingest_failed(spark, failed_directory):
    out = failed_directory / "out.csv"
    expected = out.read_text()
    with pytest.raises(InputError, match="No ingest into the crawl '2027' has succeeded"):
        api.predict(spark, crawl="2027", out=out, **get_locations(failed_directory))
    assert out.read_text() == expected


def test_export_of_files_defaults_to_a_failed_ingest(spark, failed_directory):
    assert api.export(spark, "files", workspace=failed_directory / "workspace").count() == 3


def test_successful_retry_becomes_the_default_crawl(spark, failed_directory, tmp_path):
    shutil.copytree(failed_directory / "workspace", tmp_path / "workspace")
    api.ingest(
        spark,
        failed_directory / "failed",
        workspace=tmp_path / "workspace",
        crawl="2027",
        overrides={"ingest.max_unreadable_share": 1},
    )
    assert api.predict(spark, **get_locations(tmp_path)).first().crawl == "2027"


def test_predictions_without_a_label_do_not_replace_an_output(spark, directory, locations, workspace):
    write_crawl([Firm("", False, {"http://a.example/": "<p>..."})], directory / "empty", files=1)
    api.ingest(spark, directory / "empty", workspace=workspace, crawl="2027")
    with pytest.raises(InputError, match="was not replaced"):
        api.predict(spark, out=directory / "out.csv", **locations)
    assert len(read_csv(directory / "out.csv")) == len(FIRMS)


def test_run_does_not_replace_a_model_for_another_task(spark, directory):
    rng = Random(0)
    labels = write_labels(directory / "other.csv", lambda _: rng.choice(["yes", "no"]))
    with pytest.raises(InputError, match="may be for another classification task"):
        run_job(spark, directory, labels)


def test_run_replaces_a_model_for_the_same_task(spark, directory):
    labels = write_labels(directory / "subset.csv", get_label, FIRMS[5:])
    assert run_job(spark, directory, labels).metrics["sites"] == 55


@pytest.fixture(scope="module")
def same_name_models(spark, trained_directory, tmp_path_factory):
    """A workspace and two models named `label`, whose class names differ only in case."""
    directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp("same_name") / "copy")
    locations = get_locations(directory)
    labels = write_labels(directory / "other.csv", lambda firm: get_label(firm).title(), FIRMS[10:])
    second_model = directory / "b/label"
    api.train(
        spark, workspace=locations["workspace"], model=second_model, labels=labels, **TRAINING_ARGUMENTS
    )
    return locations["workspace"], [locations["model"], second_model]


def test_models_with_the_same_name_keep_separate_training_rows(spark, same_name_models):
    workspace, models = same_name_models
    tables = [api.export(spark, "meta", workspace=workspace, model=model) for model in models]
    assert [(table.first().model_name, table.count()) for table in tables] == [("label", 60), ("b/label", 50)]


def test_classes_that_differ_only_in_case_share_a_probability_column(spark, same_name_models):
    workspace, models = same_name_models
    predictions = api.predict(spark, workspace=workspace, model=models)
    assert predictions.where("p_yes >= 0 AND p_no >= 0").count() == 2 * len(FIRMS)


@pytest.fixture(scope="module")
def one_vs_rest_arguments(spark, trained_directory, tmp_path_factory):
    """Arguments of `estimate` for a one-vs-rest model, and a sample with a label not seen in training."""

    def get_sector(firm):
        return "research" if firm.innovative else ("trade", "craft")[len(firm.pages) % 2]

    directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp("one_vs_rest") / "copy")
    labels = write_labels(directory / "sectors.csv", get_sector)
    result = run_job(
        spark, directory, labels, model=directory / "model", columns=api.Columns(positive="research")
    )
    write_labels(labels, lambda firm: "refused" if firm is FIRMS[0] else get_sector(firm))
    return {"workspace": directory / "workspace", "model": result.model, "labels": labels, "sample": "random"}


def test_estimate_rejects_a_label_not_seen_in_training(spark, one_vs_rest_arguments):
    with pytest.raises(InputError, match=r"no class 'refused'\. .*negative"):
        api.estimate(spark, **one_vs_rest_arguments)


def test_estimate_accepts_a_label_declared_as_negative(spark, one_vs_rest_arguments):
    estimates = api.estimate(spark, columns=api.Columns(negative=["refused"]), **one_vs_rest_arguments)
    assert estimates.first().sampled == 60


def ingest_units(spark, directory, crawl, firms):
    units = directory / "units.csv"
    units.write_text("\n".join(["site", *(firm.host for firm in firms)]))
    api.ingest(spark, directory / "crawl", workspace=directory / "workspace", crawl=crawl, units=units)


@pytest.fixture(scope="module")
def merged_units_directory(spark, trained_directory, tmp_path_factory):
    """A copy with two overlapping lists of units ingested into "2026", and all units into "again"."""
    directory = shutil.copytree(trained_directory, tmp_path_factory.mktemp("merged_units") / "copy")
    ingest_units(spark, directory, "2026", FIRMS[:40])
    ingest_units(spark, directory, "2026", FIRMS[30:])
    ingest_units(spark, directory, "again", FIRMS)
    return directory


def test_units_of_two_ingests_are_stored_once(spark, merged_units_directory):
    assert (
        api.export(spark, "units", workspace=merged_units_directory / "workspace", crawl="2026").count() == 60
    )


def test_units_of_two_crawls_are_counted_once(spark, merged_units_directory):
    estimates = api.estimate(
        spark,
        crawl=["2026", "again"],
        labels=merged_units_directory / "labels.csv",
        sample="random",
        **get_locations(merged_units_directory),
    )
    assert estimates.first().units == 60
