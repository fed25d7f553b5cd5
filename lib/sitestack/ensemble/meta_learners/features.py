"""The input of a meta-learner."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

_SCORE_DAMPING_SCALE = 1 / 3


def damp_scores(scores: np.ndarray, scale: float) -> np.ndarray:
    """Return `scores` almost unchanged well below `scale`, and growing logarithmically above it."""
    return scale * np.arcsinh(scores / scale)


@dataclass(frozen=True)
class MetaFeatures:
    """The base models' scores for some sites, and optionally their original features.

    Attributes:
        scores: Shape (sites, base models, classes).
        originals: The features of `meta.originals`, of shape (sites, terms).
    """

    scores: np.ndarray
    originals: sparse.csr_array | None = None

    @classmethod
    def from_scores(cls, scores: np.ndarray, originals: sparse.csr_array | None = None) -> "MetaFeatures":
        """Center and damp raw `scores`, which grow with a site's length faster than their accuracy does."""
        centered = scores - scores.mean(axis=2, keepdims=True)
        return cls(damp_scores(centered, _SCORE_DAMPING_SCALE), originals)

    def select_sites(self, sites: np.ndarray) -> "MetaFeatures":
        """Return the features of `sites`, which is a boolean mask or an array of indexes."""
        return MetaFeatures(self.scores[sites], None if self.originals is None else self.originals[sites])

    def select_base_models(self, indexes: list[int]) -> "MetaFeatures":
        """Return the features with only the base models at `indexes`."""
        return MetaFeatures(self.scores[:, indexes], self.originals)

    @property
    def columns(self) -> np.ndarray:
        """The scores with one row for each site. Of two classes, the first is redundant and is omitted."""
        site_count, base_model_count, class_count = self.scores.shape
        if class_count == 2:
            return self.scores[:, :, 1]
        return self.scores.reshape(site_count, base_model_count * class_count)
