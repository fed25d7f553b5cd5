"""A workspace and models written by commit 6813683 open in this version. See generate_format_1.py."""

import hashlib
import io
import json
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from sitestack import api
from sitestack.config.learners import LEARNERS
from sitestack.demo.sites import make_firm, write_crawl
from sitestack.errors import InputError
from sitestack.features.feature_rows import iter_feature_rows
from sitestack.model.persistence import load_model
from tests.helpers.files import read_csv

FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
PREDICTED_MODELS = ("default", "innovation", "every_learner", "parts")
# `default` reads URLs, whose scheme and `www.` are no longer terms.
PROBABILITY_TOLERANCES = {"default": 0.15}


def extract_fixture(directory):
    with tarfile.open(FIXTURE_DIRECTORY / "stored.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory / "workspace"


@pytest.fixture(scope="module")
def shared_workspace(tmp_path_factory):
    """An extracted workspace that no test may write to."""
    return extract_fixture(tmp_path_factory.mktemp("format_1"))


@pytest.fixture
def workspace(tmp_path):
    return extract_fixture(tmp_path)


@pytest.fixture(scope="module")
def every_learner_model(shared_workspace):
    return load_model(shared_workspace / "models/every_learner")


def decompress_file(path):
    if path.suffix == ".parquet":
        return str(pq.read_table(path, partitioning=None).to_pydict()).encode()
    if path.suffix == ".skops":
        return zipfile.ZipFile(io.BytesIO(path.read_bytes())).read("schema.json")
    return path.read_bytes()


def test_fixture_contains_no_absolute_path(shared_workspace):
    absolute_path = re.compile(rb"file:/|[\s\"'=]/(tmp|work|home|root|Users|var)/")
    files = [path for path in shared_workspace.rglob("*") if path.is_file()]
    assert len(files) > 100
    assert [path for path in files if absolute_path.search(decompress_file(path))] == []


def test_every_released_learner_loads_under_another_numpy_version(workspace):
    manifest = workspace / "models/every_learner/manifest.json"
    manifest.write_text(re.sub(r'"numpy": "[^"]+"', '"numpy": "1.26.0"', manifest.read_text()))
    model = load_model(manifest.parent)
    assert len(model.stack.base_models) == 23
    assert model.stack.base_models.keys() <= LEARNERS.keys()


@pytest.mark.parametrize(
    ("learner", "class_name", "attribute"),
    [
        ("kernel_ridge", "KernelRidge", "centers_"),
        ("rda", "RegularizedDiscriminant", "cholesky_factors_"),
    ],
)
def test_estimators_migrate_to_the_current_class_and_attribute_names(
    every_learner_model, learner, class_name, attribute
):
    estimator = every_learner_model.stack.base_models[learner].estimator
    assert type(estimator).__name__ == class_name
    assert hasattr(estimator, attribute)


def test_released_model_keeps_its_id(every_learner_model):
    assert every_learner_model.id == "every_learner@68929a89c315"


def test_corrupt_estimator_file_with_a_matching_checksum_is_refused(workspace):
    directory = workspace / "models/every_learner"
    content = b"not a zip archive"
    (directory / "base/ctree.skops").write_bytes(content)
    manifest = json.loads((directory / "manifest.json").read_text())
    manifest["files"]["base/ctree.skops"] = hashlib.sha256(content).hexdigest()
    (directory / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"The model every_learner .*BadZipFile"):
        load_model(directory)


def test_default_model_predicts_exactly_the_same_from_the_released_term_counts(shared_workspace):
    model = load_model(shared_workspace / "models/default")
    expected = {row["site"]: float(row["p_yes"]) for row in read_csv(FIXTURE_DIRECTORY / "default.csv")}
    sites = sorted(model.audit.site_folds.keys() & expected.keys())
    features = pq.read_table(shared_workspace / "features/model_name=default").sort_by("site")
    site_indexes = {site: index for index, site in enumerate(sites)}
    batches = iter_feature_rows(features.combine_chunks().to_batches(), model.config.analyzers, site_indexes)
    counts = {analyzer: analyzer_counts for analyzer, _, analyzer_counts in batches}
    assert len(sites) == 60
    for fold, rows, fold_counts in model.iter_folds(counts, model.get_folds(sites)):
        meta_features = model.score_base_models(fold, fold_counts).meta_features
        actual = model.get_stack(fold).meta_classifier.predict(meta_features).probabilities
        assert actual[:, 1] == pytest.approx([expected[sites[row]] for row in rows], abs=1e-6)


def test_a_model_that_the_release_could_not_load_gives_its_nested_predictions(spark, workspace):
    model = workspace / "models/optimizer_and_tree"
    expected = {row["site"]: row["p_yes"] for row in pq.read_table(model / "audit/sites.parquet").to_pylist()}
    rows = api.predict(spark, workspace=workspace, model=model).where("in_training").collect()
    assert {row.site: row.p_yes for row in rows} == pytest.approx(expected, abs=1e-4)


def test_stale_released_predictions_export_as_stored_only_with_allow_stale(spark, workspace, tmp_path):
    output_path = shutil.copy(FIXTURE_DIRECTORY / "default.csv", tmp_path / "out.csv")
    expected = read_csv(output_path)
    api.export(spark, "predictions", workspace=workspace, model="default", out=output_path, allow_stale=True)
    assert read_csv(output_path) == expected
    api.export(spark, "predictions", workspace=workspace, model="default", out=output_path)
    assert [row["p_yes"] for row in read_csv(output_path)] != [row["p_yes"] for row in expected]


def test_released_models_predict_the_released_probabilities(spark, workspace, tmp_path):
    models = [workspace / "models" / name for name in PREDICTED_MODELS]
    api.predict(spark, workspace=workspace, model=models, out=tmp_path / "out.csv")
    actual = {(row["model"], row["site"]): row for row in read_csv(tmp_path / "out.csv")}
    assert len(actual) == 80 * len(models)
    for name in PREDICTED_MODELS:
        tolerance = PROBABILITY_TOLERANCES.get(name, 1e-6)
        for expected in read_csv(FIXTURE_DIRECTORY / f"{name}.csv"):
            row = actual[expected["model"], expected["site"]]
            for column, value in expected.items():
                if column.startswith("p_"):
                    assert float(row[column]) == pytest.approx(float(value), abs=tolerance), name
                elif column != "probability" and (column != "label" or name not in PROBABILITY_TOLERANCES):
                    assert row[column] == value, name


def test_every_released_table_exports(spark, shared_workspace):
    expected_counts = {"files": 1, "units": 83, "runs": 12, "meta": 60 * (8 + 3 + 23 + 2 + 1)}
    for table, expected_count in expected_counts.items():
        assert api.export(spark, table, workspace=shared_workspace).count() == expected_count
    for table in ("pages", "views", "features", "terms", "rules", "searches", "comparisons"):
        assert not api.export(spark, table, workspace=shared_workspace).isEmpty()


def test_released_workspace_accepts_a_new_crawl_and_a_new_model(spark, workspace, tmp_path):
    released_page_count = api.export(spark, "pages", workspace=workspace).count()
    write_crawl([make_firm(index) for index in range(1000, 1010)], tmp_path / "crawl", files=1)
    result = api.run(
        spark,
        tmp_path / "crawl",
        workspace=workspace,
        crawl="2026",
        labels=tmp_path / "labels.csv",
        columns=api.Columns(label="innovative"),
        model=workspace / "models/innovation",
        config="innovation",
        overrides={"folds": 3},
    )
    assert result.metrics["sites"] == 60
    assert result.predictions.count() == 90
    assert api.export(spark, "pages", workspace=workspace).count() > released_page_count
    assert api.export(spark, "meta", workspace=workspace).count() == 60 * (8 + 3 + 23 + 2 + 1)
