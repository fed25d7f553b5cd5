"""The `pooled` meta-learner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sitestack.config import MetaLearnerConfig
from sitestack.ensemble.meta_learners.base import MetaModel
from sitestack.ensemble.meta_learners.features import MetaFeatures
from sitestack.ensemble.pooled_softmax import PooledSoftmax


@dataclass(frozen=True)
class PooledMetaModel(MetaModel):
    """A softmax over a weighted sum of the base models' scores."""

    # It minimizes the log loss, and has too few parameters to memorize a training site.
    is_self_calibrating: ClassVar[bool] = True

    pooled_softmax: PooledSoftmax

    @classmethod
    def fit(
        cls, meta_features: MetaFeatures, labels: np.ndarray, config: MetaLearnerConfig, seed: int
    ) -> "PooledMetaModel":
        return cls(PooledSoftmax.fit(meta_features.scores, labels))

    def compute_scores(self, meta_features: MetaFeatures) -> np.ndarray:
        return self.pooled_softmax.compute_logits(meta_features.scores)

    def drop_unused_base_models(self, base_model_indexes: list[int]) -> tuple[MetaModel, list[int]]:
        """Drop the base models whose weight is 0, unless that is all of them."""
        weights = self.pooled_softmax.weights
        positions = np.flatnonzero(weights)
        if not len(positions):
            return self, base_model_indexes
        pruned_model = PooledMetaModel(replace(self.pooled_softmax, weights=weights[positions]))
        return pruned_model, [base_model_indexes[position] for position in positions]

    def get_state(self) -> dict[str, Any]:
        return self.pooled_softmax.get_state()

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "PooledMetaModel":
        return cls(PooledSoftmax.from_state(state))
