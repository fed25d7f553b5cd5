"""The adapter that makes any learner in `LEARNERS` a meta-learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sitestack.config import MetaLearnerConfig
from sitestack.ensemble.learners import compute_class_scores, fit_estimator
from sitestack.ensemble.meta_learners.base import ESTIMATOR_KEY, MetaModel
from sitestack.ensemble.meta_learners.features import MetaFeatures, damp_scores

_OUTPUT_DAMPING_SCALE = 5
_MIN_SAMPLED_SITES_PER_CLASS = 10


@dataclass(frozen=True)
class EstimatorMetaModel(MetaModel):
    """A scikit-learn `estimator` on score columns that are standardized by `center` and `scale`."""

    estimator: Any
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(
        cls, meta_features: MetaFeatures, labels: np.ndarray, config: MetaLearnerConfig, seed: int
    ) -> "EstimatorMetaModel":
        sites = _subsample_sites(labels, config.max_sites, seed)
        meta_features = meta_features.select_sites(sites)
        center = meta_features.columns.mean(axis=0)
        scale = np.maximum(meta_features.columns.std(axis=0), 1e-9)
        X = _build_matrix(meta_features, center, scale)
        return cls(fit_estimator(config.learner, config.params, seed, X, labels[sites]), center, scale)

    def compute_scores(self, meta_features: MetaFeatures) -> np.ndarray:
        scores = compute_class_scores(self.estimator, _build_matrix(meta_features, self.center, self.scale))
        # Gaussian learners give a few sites extreme scores, which would dominate the calibration.
        return damp_scores(scores - scores.max(axis=1, keepdims=True), _OUTPUT_DAMPING_SCALE)

    def get_state(self) -> dict[str, Any]:
        return {ESTIMATOR_KEY: self.estimator, "centre": self.center, "scale": self.scale}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "EstimatorMetaModel":
        return cls(state[ESTIMATOR_KEY], np.array(state["centre"]), np.array(state["scale"]))


def _build_matrix(meta_features: MetaFeatures, center: np.ndarray, scale: np.ndarray) -> np.ndarray:
    standardized = (meta_features.columns - center) / scale
    if meta_features.originals is None:
        return standardized
    # The original features are not standardized, because rare terms would then outweigh the scores.
    return np.hstack([standardized, meta_features.originals.toarray()])


def _subsample_sites(labels: np.ndarray, max_sites: int, seed: int) -> np.ndarray:
    """Return a stratified sample of about `max_sites` indexes. A kernel's cost is quadratic in the sites."""
    fraction = min(max_sites / len(labels), 1)
    rng = np.random.default_rng(seed)
    samples = []
    for label in np.unique(labels):
        sites = rng.permutation(np.flatnonzero(labels == label))
        samples.append(sites[: max(round(len(sites) * fraction), _MIN_SAMPLED_SITES_PER_CLASS)])
    return np.sort(np.concatenate(samples))
