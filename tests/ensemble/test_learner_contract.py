"""The contract of every learner, as a base model and as a meta-learner."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from sitestack.config import MetaLearnerConfig
from sitestack.config.learners import LEARNERS
from sitestack.ensemble.base_models import BaseModelScorer
from sitestack.ensemble.learners import compute_class_scores, fit_estimator
from sitestack.ensemble.meta_classifier import fit_meta_classifier
from sitestack.ensemble.metrics import compute_metrics
from sitestack.features.terms import analyze_texts
from sitestack.model.model import Stack
from sitestack.model.stack_files import deserialize_stack, serialize_stack
from sitestack.spark.stages.base_models import fit_base_models
from tests.helpers.ensemble import DUMMY_META_CLASSIFIER, generate_meta_features
from tests.helpers.features import (
    build_features,
    build_labeled_training_set,
    build_text_config,
    generate_corpus,
)

CONFIG = build_text_config({name: {"learner": name, "features": 40} for name in LEARNERS})


def serialize_base_model(name, model):
    return serialize_stack(Stack({name: model}, DUMMY_META_CLASSIFIER))


def score_serialized_model(files, config, texts, class_count):
    """Return the scores of `texts` from the only base model in `files`."""
    scorer = BaseModelScorer(config.base_models, deserialize_stack(files).base_models, class_count)
    scores, _ = scorer.score_sites(analyze_texts(texts, config.analyzers))
    return scores[:, 0]


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request, spark):
    """The `results` of all learners on one corpus, and `relabeled_results` with other labels in fold 0."""
    class_count = request.param
    texts, labels = generate_corpus(240, class_count, signal=0.25)
    texts[:2] = ["", "unseen words"]
    training_set = build_labeled_training_set(labels, folds=3)
    folds = training_set.folds
    features = build_features(spark, texts, training_set, CONFIG)
    relabeled_set = build_labeled_training_set(
        np.where(folds == 0, (labels + 1) % class_count, labels), folds
    )
    return SimpleNamespace(
        texts=pl.Series(texts),
        labels=labels,
        folds=folds,
        class_count=class_count,
        results=fit_base_models(features, CONFIG, training_set, posting_count=0),
        relabeled_results=fit_base_models(features, CONFIG, relabeled_set, posting_count=0),
    )


@pytest.mark.parametrize(("index", "name"), list(enumerate(LEARNERS)))
class TestBaseModel:
    def test_scores_are_finite(self, fitted, index, name):
        assert np.isfinite(fitted.results.scores[:, :, index]).all()

    def test_predicts_held_out_labels(self, fitted, index, name):
        out_of_fold_scores = fitted.results.scores[np.arange(len(fitted.labels)), fitted.folds, index]
        min_accuracy = 0.75 if fitted.class_count == 2 else 0.65
        assert (out_of_fold_scores.argmax(axis=1) == fitted.labels).mean() > min_accuracy

    def test_scores_are_independent_of_held_out_labels(self, fitted, index, name):
        scores = fitted.results.scores[:, :, index]
        relabeled_scores = fitted.relabeled_results.scores[:, :, index]
        np.testing.assert_array_equal(scores[fitted.folds == 0], relabeled_scores[fitted.folds == 0])
        np.testing.assert_array_equal(scores[:, 0], relabeled_scores[:, 0])

    def test_scores_depend_on_training_labels(self, fitted, index, name):
        entries = fitted.folds == 1, 1, index
        assert (fitted.results.scores[entries] != fitted.relabeled_results.scores[entries]).any()

    def test_serialized_model_is_independent_of_held_out_labels(self, fitted, index, name):
        files = serialize_base_model(name, fitted.results.models[(0,), index])
        assert files == serialize_base_model(name, fitted.relabeled_results.models[(0,), index])

    def test_deserialized_model_reproduces_held_out_scores(self, fitted, index, name):
        files = serialize_base_model(name, fitted.results.models[(0,), index])
        is_held_out = fitted.folds == 0
        actual = score_serialized_model(files, CONFIG, fitted.texts.filter(is_held_out), fitted.class_count)
        expected = fitted.results.scores[is_held_out, 0, index]
        np.testing.assert_allclose(np.diff(actual), np.diff(expected), rtol=1e-4, atol=1e-4)


DEGENERATE_LABELS = np.arange(12) % 3
DEGENERATE_MATRICES = {
    "no features": np.zeros((12, 0)),
    "all zero": np.zeros((12, 4)),
    "one nonzero entry": np.eye(12, 4) * [1, 0, 0, 0],
    "constant within each class": np.eye(4)[DEGENERATE_LABELS],
    "duplicate columns": np.tile(np.arange(12.0)[:, None] % 5, 4),
}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("case", DEGENERATE_MATRICES)
def test_degenerate_matrix_gets_finite_scores(name, case):
    matrix = DEGENERATE_MATRICES[case]
    estimator = fit_estimator(name, {}, 0, sparse.csr_array(matrix), DEGENERATE_LABELS)
    scores = compute_class_scores(estimator, sparse.csr_array(matrix))
    assert scores.shape == (12, 3)
    assert np.isfinite(scores).all()


@pytest.fixture(scope="module", params=["", "the same words"])
def constant_view(request, spark):
    """A linear model of a view that has the same text for every site."""
    text = request.param
    config = build_text_config({"svm": {"learner": "linear_svm"}})
    training_set = build_labeled_training_set(np.arange(24) % 3 // 2, folds=3)
    features = build_features(spark, [text] * 24, training_set, config)
    results = fit_base_models(features, config, training_set, posting_count=0)
    return SimpleNamespace(
        text=text,
        config=config,
        files=serialize_base_model("svm", results.models[(0,), 0]),
        held_out_scores=results.scores[training_set.folds == 0, 0, 0],
    )


def test_linear_model_of_a_constant_view_is_stored_without_skops(constant_view):
    assert not any(name.endswith(".skops") for name in constant_view.files)


def test_linear_model_of_a_constant_view_reproduces_its_scores(constant_view):
    texts = pl.Series([constant_view.text])
    scores = score_serialized_model(constant_view.files, constant_view.config, texts, class_count=2)
    np.testing.assert_allclose(scores[0], constant_view.held_out_scores[0])


def fit_meta_learner(name, class_count):
    meta_features, labels = generate_meta_features(600, class_count, 600)
    folds = np.arange(600) % 5
    return fit_meta_classifier(
        meta_features, labels, folds, MetaLearnerConfig(learner=name), CONFIG
    ).meta_classifier


@pytest.fixture(scope="module", params=list(product(["vote", "pooled", *LEARNERS], [2, 3])), ids=str)
def meta_fit(request):
    """A fitted meta-classifier, with its prediction and metrics on new sites."""
    name, class_count = request.param
    classifier = fit_meta_learner(name, class_count)
    test_features, y_true = generate_meta_features(3000, class_count, 3000)
    prediction = classifier.predict(test_features)
    return SimpleNamespace(
        name=name,
        class_count=class_count,
        files=serialize_stack(Stack({}, classifier)),
        test_features=test_features,
        prediction=prediction,
        metrics=compute_metrics(prediction, y_true, class_count),
    )


class TestMetaLearner:
    def test_separates_the_classes(self, meta_fit):
        assert meta_fit.metrics["auc"] > 0.75

    def test_is_calibrated(self, meta_fit):
        assert meta_fit.metrics["calibration_error"] < 0.08

    def test_deserialized_classifier_reproduces_probabilities(self, meta_fit):
        prediction = deserialize_stack(meta_fit.files).meta_classifier.predict(meta_fit.test_features)
        np.testing.assert_array_equal(prediction.probabilities, meta_fit.prediction.probabilities)

    def test_fitting_is_deterministic(self, meta_fit):
        refitted = fit_meta_learner(meta_fit.name, meta_fit.class_count)
        assert serialize_stack(Stack({}, refitted)) == meta_fit.files
