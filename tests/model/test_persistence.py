"""Saving and loading models, without Spark."""

import itertools
import json
import shutil
import stat

import numpy as np
import pytest
import sklearn
from pyarrow import fs

from sitestack.config import MetaLearnerConfig
from sitestack.ensemble.meta_classifier import fit_meta_classifier
from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.model import estimator_files
from sitestack.model.model import Stack
from sitestack.model.persistence import check_model_destination, load_model, read_model_file
from sitestack.model.stack_files import deserialize_stack, serialize_stack
from tests.helpers.ensemble import DUMMY_META_CLASSIFIER, generate_meta_features, save_stack
from tests.helpers.features import build_text_config

CONFIG = build_text_config({"words": {"learner": "logistic"}}, folds=3)


def save_version(directory, name="old", meta_classifier=DUMMY_META_CLASSIFIER):
    """Save a model whose second class, content of metrics.json and one file name depend on `name`."""
    records = {"metrics.json": name.encode(), f"audit/{name}.json": b"{}"}
    save_stack(directory, Stack({}, meta_classifier), CONFIG, ["no", name], records)


def fit_meta_learner(learner, params):
    meta_features, labels = generate_meta_features(90, 3, seed=0)
    return fit_meta_classifier(
        meta_features, labels, np.arange(90) % 3, MetaLearnerConfig(learner=learner, params=params), CONFIG
    ).meta_classifier


def edit_manifest(directory, **changes):
    manifest = json.loads((directory / "manifest.json").read_text())
    manifest["versions"].update(changes.pop("versions", {}))
    (directory / "manifest.json").write_text(json.dumps({**manifest, **changes}))


@pytest.fixture
def directory(tmp_path):
    save_version(tmp_path / "model")
    return tmp_path / "model"


def test_a_newer_format_is_refused_with_its_version(directory):
    edit_manifest(directory, format_version=99)
    with pytest.raises(InputError, match="The model model has format 99"):
        load_model(directory)


@pytest.mark.parametrize("component", ["tokeniser", "extractor", "views"])
def test_an_unknown_text_version_is_refused(directory, component):
    edit_manifest(directory, versions={component: 99})
    with pytest.raises(InputError, match=f"made with {component} version 99"):
        load_model(directory)


def test_a_changed_file_is_refused(directory):
    (directory / "stack.json").write_text("{}")
    with pytest.raises(InputError, match=r"stack\.json is missing or changed"):
        load_model(directory)


def test_a_new_model_directory_has_owner_only_permissions(directory):
    assert stat.S_IMODE(directory.stat().st_mode) == 0o700


def test_replacing_a_model_keeps_permissions(directory):
    directory.chmod(0o750)
    (directory / "metrics.json").chmod(0o600)
    save_version(directory, "new")
    assert stat.S_IMODE(directory.stat().st_mode) == 0o750
    assert stat.S_IMODE((directory / "metrics.json").stat().st_mode) == 0o600


def test_replacing_a_model_removes_its_old_files(directory):
    save_version(directory, "new")
    assert storage.list_files(directory) == {
        "manifest.json",
        *json.loads((directory / "manifest.json").read_text())["files"],
    }


@pytest.mark.parametrize(
    ("learner", "params"),
    [
        ("neural_network", {"solver": "adam"}),
        ("neural_network", {"solver": "sgd"}),
        ("knn", {"algorithm": "auto"}),
        ("knn", {"algorithm": "ball_tree", "metric": "manhattan"}),
    ],
)
def test_optimizers_and_search_trees_load(tmp_path, learner, params):
    meta_classifier = fit_meta_learner(learner, params)
    meta_features, _ = generate_meta_features(20, 3, seed=1)
    save_version(tmp_path / "model", meta_classifier=meta_classifier)
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").stack.meta_classifier.compute_logits(meta_features),
        meta_classifier.compute_logits(meta_features),
    )


def test_a_model_that_does_not_load_replaces_nothing(directory, monkeypatch):
    monkeypatch.setattr(estimator_files, "_TRUSTED_INTERNAL_TYPES", set())
    with pytest.raises(InputError, match=r"new model does not load.*Tree"):
        save_version(directory, "new", fit_meta_learner("tree", {}))
    assert load_model(directory).classes == ["no", "old"]


def test_error_for_an_incompatible_estimator_names_both_scikit_learn_versions(tmp_path):
    meta_classifier = fit_meta_learner("svm", {})
    # Simulates that a later version needs an attribute that the earlier one did not store.
    del meta_classifier.meta_model.estimator._gamma
    save_version(tmp_path / "model", meta_classifier=meta_classifier)
    edit_manifest(tmp_path / "model", versions={"scikit-learn": "0.1"})
    with pytest.raises(
        InputError, match=f"saved with scikit-learn 0.1, .* scikit-learn {sklearn.__version__}"
    ):
        load_model(tmp_path / "model")


def test_an_unknown_meta_learner_kind_is_refused():
    files = serialize_stack(Stack({}, DUMMY_META_CLASSIFIER))
    files["stack.json"] = files["stack.json"].replace(b'"vote"', b'"future"')
    with pytest.raises(InputError, match="meta-learner 'future'"):
        deserialize_stack(files)


def test_stack_json_has_the_released_keys():
    expected_meta_keys = {
        "vote": ["kind"],
        "pooled": ["kind", "weights", "biases"],
        "lda": ["kind", "centre", "scale"],
    }
    for learner, meta_keys in expected_meta_keys.items():
        document = json.loads(serialize_stack(Stack({}, fit_meta_learner(learner, {})))["stack.json"])
        assert {key: list(value) for key, value in document.items()} == {
            "intercepts": [],
            "meta": meta_keys,
            "calibration": ["weights", "biases"],
            "rule": ["priors", "threshold"],
        }


class FailingFileSystem:
    """A local filesystem that simulates a killed process: every write after `change_count` of them fails."""

    def __init__(self, change_count):
        self.remaining_changes = change_count
        self._filesystem = fs.LocalFileSystem()

    def __getattr__(self, name):
        if name.startswith(("open_output", "move", "delete")):
            self.remaining_changes -= 1
            if self.remaining_changes < 0:
                raise KeyboardInterrupt
        if name == "open_output_stream":
            return self._create_file
        return self._move_file if name == "move" else getattr(self._filesystem, name)

    def _create_file(self, path, **options):
        self._filesystem.create_dir(path.rpartition("/")[0])
        return self._filesystem.open_output_stream(path, **options)

    def _move_file(self, source, destination):
        self._filesystem.create_dir(destination.rpartition("/")[0])
        self._filesystem.move(source, destination)


@pytest.mark.parametrize("is_local", [True, False])
def test_a_save_killed_at_any_step_leaves_the_old_model_or_the_new(tmp_path, monkeypatch, is_local):
    directory = tmp_path / "model"
    surviving_names = []
    for change_count in itertools.count():
        shutil.rmtree(directory, ignore_errors=True)
        save_version(directory)
        filesystem = FailingFileSystem(change_count)
        with monkeypatch.context() as patch:
            patch.setattr(
                storage,
                "resolve_filesystem",
                lambda location, filesystem=filesystem: (filesystem, str(location)),
            )
            patch.setattr(storage, "is_local", lambda _: is_local)
            try:
                save_version(directory, "new")
                break
            except KeyboardInterrupt:
                pass
        surviving_names.append(load_model(directory).classes[1])
        assert read_model_file(directory, "metrics.json").decode() == surviving_names[-1]
        check_model_destination(directory)
        save_version(directory, "third")
        assert (load_model(directory).classes[1], (directory / ".staged").exists()) == ("third", False)
    assert [name for name, _ in itertools.groupby(surviving_names)] == ["old", "new"]
