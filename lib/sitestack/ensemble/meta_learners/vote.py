"""The `vote` meta-learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from sitestack.config import MetaLearnerConfig
from sitestack.ensemble.meta_learners.base import MetaModel
from sitestack.ensemble.meta_learners.features import MetaFeatures
from sitestack.ensemble.metrics import Prediction


@dataclass(frozen=True)
class VoteMetaModel(MetaModel):
    """A majority vote of the base models. It has no parameters."""

    @classmethod
    def fit(
        cls, meta_features: MetaFeatures, labels: np.ndarray, config: MetaLearnerConfig, seed: int
    ) -> "VoteMetaModel":
        return cls()

    def compute_scores(self, meta_features: MetaFeatures) -> np.ndarray:
        """Return each class's vote count, plus half of its mean probability to break ties."""
        scores = meta_features.scores
        vote_counts = np.eye(scores.shape[2])[scores.argmax(axis=2)].sum(axis=1)
        return vote_counts + softmax(scores, axis=2).mean(axis=1) / 2

    def predict_majority(self, meta_features: MetaFeatures) -> Prediction:
        """Return the majority labels for `meta_features`, with no calibration or decision rule."""
        return Prediction(self.compute_scores(meta_features).argmax(axis=1))

    def get_state(self) -> dict[str, Any]:
        return {}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "VoteMetaModel":
        return cls()
