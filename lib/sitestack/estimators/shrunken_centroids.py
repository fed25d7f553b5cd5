"""Nearest shrunken centroids (Tibshirani and others, 2002)."""

import numpy as np
from sklearn.neighbors import NearestCentroid


class ShrunkenCentroids(NearestCentroid):
    """`NearestCentroid` that tolerates features which are constant within the classes."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "ShrunkenCentroids":
        """Fit to `X` and `y` after adding deterministic jitter, and return self.

        Without it, `NearestCentroid` divides by zero if most features are constant within the classes.
        """
        jitter = 1e-6 * np.cos(np.arange(len(X)))
        return super().fit(X + jitter[:, None], y)
