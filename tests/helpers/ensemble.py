"""Meta-features, meta-classifiers and saved models for tests that need no base model."""

import numpy as np

from sitestack.ensemble.decision import DecisionRule
from sitestack.ensemble.meta_classifier import CalibratedMetaClassifier
from sitestack.ensemble.meta_learners import MetaFeatures, VoteMetaModel
from sitestack.ensemble.pooled_softmax import PooledSoftmax
from sitestack.features.embeddings import Encoders
from sitestack.model.model import TrainingAudit
from sitestack.model.persistence import save_model
from sitestack.web.urls import SiteKeys

DUMMY_META_CLASSIFIER = CalibratedMetaClassifier(
    VoteMetaModel(), PooledSoftmax(np.ones(1), np.zeros(2)), DecisionRule(np.ones(2))
)


def generate_meta_features(site_count, class_count, seed):
    """Return `(meta_features, labels)` for two informative base models and a third that is pure noise."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(site_count) % (class_count + 1) % class_count)
    signal = np.eye(class_count)[labels][:, None] * np.array([1.5, 1.5, 0])[:, None]
    return MetaFeatures.from_scores(signal + rng.normal(size=signal.shape)), labels


def save_stack(directory, stack, config, class_names=("no", "yes"), records=None):
    """Save a model in `directory` that uses `stack` as its final stack and for every fold."""
    audit = TrainingAudit({}, [stack] * config.folds, SiteKeys())
    save_model(directory, config, list(class_names), Encoders({}), stack, audit, records or {})
