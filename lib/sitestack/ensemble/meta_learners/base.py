"""The interface of a meta-learner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from sitestack.config import MetaLearnerConfig
from sitestack.ensemble.meta_learners.features import MetaFeatures

# The key of a meta-model's state whose value is stored as a skops archive instead of JSON.
ESTIMATOR_KEY = "estimator"


class MetaModel(ABC):
    """A fitted meta-learner.

    Attributes:
        is_self_calibrating: Whether the scores are calibrated logits, even on the training sites. If not,
            a calibration is fitted to cross-validated scores.
    """

    is_self_calibrating: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(
        cls, meta_features: MetaFeatures, labels: np.ndarray, config: MetaLearnerConfig, seed: int
    ) -> "MetaModel":
        """Return a model fitted to `meta_features` and the class indexes `labels`.

        `config` is one point of the grid. The result must be the same for the same `seed`.
        """

    @abstractmethod
    def compute_scores(self, meta_features: MetaFeatures) -> np.ndarray:
        """Return scores of shape (sites, classes) for `meta_features`. Higher means more probable."""

    def drop_unused_base_models(self, base_model_indexes: list[int]) -> tuple["MetaModel", list[int]]:
        """Return an equivalent model, and those of `base_model_indexes` that it reads.

        `base_model_indexes` identifies the base models that this model was fitted on, in order. The dropped
        ones are neither stored nor scored. By default none is dropped.
        """
        return self, base_model_indexes

    @abstractmethod
    def get_state(self) -> dict[str, Any]:
        """Return the fitted parameters as JSON values or arrays, and any estimator under `ESTIMATOR_KEY`.

        The keys are a stored format, and `kind` is reserved.
        """

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, Any]) -> "MetaModel":
        """Return the model whose `get_state` gave `state`. Arrays have become lists."""
