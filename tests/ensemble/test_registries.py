"""A new learner or meta-learner needs only its class and one registry entry."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl
import pytest

from sitestack.config.learners import LEARNERS, LearnerSpec
from sitestack.config.meta_learners import META_LEARNERS, MetaLearnerSpec
from sitestack.ensemble.base_models import BaseModelScorer
from sitestack.ensemble.estimator_trainer import Corpus, fit_base_model
from sitestack.ensemble.learners import build_estimator
from sitestack.ensemble.meta_learners import MetaModel
from sitestack.ensemble.nested import OuterSplit, fit_outer_split
from sitestack.errors import InputError
from sitestack.estimators.base import BaseClassifier
from sitestack.estimators.constraints import POSITIVE_NUMBER
from sitestack.features.terms import analyze_texts
from sitestack.model.model import Stack
from sitestack.model.persistence import load_model
from tests.helpers.ensemble import DUMMY_META_CLASSIFIER, generate_meta_features, save_stack
from tests.helpers.features import build_labeled_training_set, build_text_config, generate_corpus


@dataclass(frozen=True)
class BestBaseModel(MetaModel):
    """Returns the scores of the most accurate base model."""

    position: int

    @classmethod
    def fit(cls, meta_features, labels, config, seed):
        accuracies = (meta_features.scores.argmax(axis=2) == labels[:, None]).mean(axis=0)
        return cls(int(accuracies.argmax()))

    def compute_scores(self, meta_features):
        return meta_features.scores[:, self.position]

    def drop_unused_base_models(self, base_model_indexes):
        return BestBaseModel(0), [base_model_indexes[self.position]]

    def get_state(self):
        return {"position": self.position}

    @classmethod
    def from_state(cls, state):
        return cls(state["position"])


class NearestMean(BaseClassifier):
    param_constraints: ClassVar = {"temperature": POSITIVE_NUMBER}

    def __init__(self, temperature=1.0):
        self.temperature = temperature

    def _fit(self, X, one_hot):
        self.means_ = one_hot.T @ X / one_hot.sum(axis=0)[:, None]

    def compute_log_scores(self, X):
        return -((X[:, None] - self.means_) ** 2).sum(axis=2) / self.temperature


@pytest.fixture(autouse=True)
def registry_entries(monkeypatch):
    monkeypatch.setitem(META_LEARNERS, "best", MetaLearnerSpec(f"{__name__}.BestBaseModel"))
    monkeypatch.setitem(LEARNERS, "nearest_mean", LearnerSpec(f"{__name__}.NearestMean", is_dense=True))


def fit_and_save_stack(directory, meta_learner):
    """Return the split and the result of a stack over three base models. `noise` is uninformative."""
    base_models = {name: {"learner": "logistic"} for name in ("noise", "first", "second")}
    config = build_text_config(base_models, folds=3, meta={"learner": meta_learner})
    meta_features, labels = generate_meta_features(300, 2, seed=0)
    split = OuterSplit.from_scores(meta_features.scores[:, ::-1], build_labeled_training_set(labels), (0,))
    result = fit_outer_split(split, config)
    save_stack(directory, Stack({}, result.meta_classifier), config)
    return split, result


@pytest.mark.parametrize("meta_learner", ["best", "nearest_mean"])
def test_registered_meta_learner_predicts_the_same_after_saving_and_loading(tmp_path, meta_learner):
    split, result = fit_and_save_stack(tmp_path / "model", meta_learner)
    meta_classifier = load_model(tmp_path / "model").stack.meta_classifier
    prediction = meta_classifier.predict(
        split.test.select_base_models(list(result.selected_indexes.values()))
    )
    np.testing.assert_array_equal(prediction.probabilities, result.predictions["stack"].probabilities)


def test_registered_meta_learner_drops_the_base_models_that_it_does_not_read(tmp_path):
    _, result = fit_and_save_stack(tmp_path / "model", "best")
    assert list(result.selected_indexes) in (["first"], ["second"])


def test_meta_learner_that_is_not_configurable_rejects_params():
    with pytest.raises(InputError, match="best takes no params"):
        build_text_config({"words": {"learner": "logistic"}}, meta={"learner": "best", "params": {"C": 1}})


def test_registered_base_learner_scores_the_same_after_saving_and_loading(tmp_path):
    config = build_text_config({"words": {"learner": "nearest_mean", "features": 30}}, folds=3)
    base_model = config.base_models["words"]
    texts, labels = generate_corpus()
    training_set = build_labeled_training_set(labels)
    counts = analyze_texts(pl.Series(texts), config.analyzers)
    corpus = Corpus(base_model.analyzer, counts[base_model.analyzer], training_set, [(0,)], 2)
    fit = fit_base_model(base_model, {base_model.analyzer: corpus}, training_set, (0,), 0)

    save_stack(tmp_path / "model", Stack({"words": fit.model}, DUMMY_META_CLASSIFIER), config)
    scorer = BaseModelScorer(config.base_models, load_model(tmp_path / "model").stack.base_models, 2)
    scores = scorer.score_sites(counts)[0]
    np.testing.assert_allclose(scores[training_set.folds == 0, 0], fit.held_out_scores, atol=1e-6)


@pytest.mark.parametrize(
    ("learner", "key", "value"),
    [
        ("nearest_mean", "temperature", 0),
        ("bernoulli_nb", "alpha", "1"),
        ("weighted_nb", "trees", 1.5),
        ("kernel_ridge", "gamma", float("nan")),
        ("kernel_ridge", "alpha", float("inf")),
        ("kernel_ridge", "random_state", -1),
        ("rda", "pooling", 1.1),
        ("ctree", "alpha", 0),
        ("slad", "class_weight", "equal"),
        ("shrunken_centroids", "shrink_threshold", -1),
        ("svm", "C", -1),
    ],
)
def test_invalid_parameter_is_rejected_before_fitting(learner, key, value):
    with pytest.raises(
        InputError, match=f"The learner {learner}: The '{key}' parameter of .* must be .* Got"
    ):
        build_estimator(learner, {key: value}, 0)


@pytest.mark.parametrize(("learner", "key"), [("svm", "c"), ("bernoulli_nb", "variant")])
def test_unknown_parameter_is_rejected(learner, key):
    with pytest.raises(InputError, match=f"has no parameter '{key}'"):
        build_estimator(learner, {key: 1}, 0)
