"""Friedman's regularized discriminant analysis (1989)."""

from typing import ClassVar

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from sitestack.estimators.base import BaseClassifier
from sitestack.estimators.constraints import (
    PROPORTION,
)

# Keeps the covariance of a class whose rows are all equal invertible.
_MIN_VARIANCE = 1e-10


class RegularizedDiscriminant(BaseClassifier):
    """Gaussian discriminant analysis with regularized class covariances.

    Args:
        pooling: Friedman's lambda, from 0 (quadratic analysis) to 1 (linear analysis).
        shrinkage: Friedman's gamma, from 0 (none) to 1 (a multiple of the identity matrix).

    Attributes:
        means_: Shape (classes, features).
        cholesky_factors_: The covariances' lower Cholesky factors, of shape (classes, features, features).
        constants_: Each class's log prior minus half the log determinant of its covariance.
    """

    param_constraints: ClassVar = {"pooling": PROPORTION, "shrinkage": PROPORTION}

    def __init__(self, pooling: float = 0.9, shrinkage: float = 0.5) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage

    def _fit(self, X: np.ndarray, one_hot: np.ndarray) -> None:
        class_sizes = one_hot.sum(axis=0)
        self.means_ = one_hot.T @ X / class_sizes[:, None]
        scatters = []
        for indicator, mean in zip(one_hot.T, self.means_, strict=True):
            residuals = X[indicator > 0] - mean
            scatters.append(residuals.T @ residuals)
        pooled_scatter = sum(scatters)
        factors = []
        for scatter, class_size in zip(scatters, class_sizes, strict=True):
            weight = (1 - self.pooling) * class_size + self.pooling * len(X)
            covariance = ((1 - self.pooling) * scatter + self.pooling * pooled_scatter) / weight
            ridge = self.shrinkage * covariance.diagonal().mean() + _MIN_VARIANCE
            factors.append(
                cholesky((1 - self.shrinkage) * covariance + ridge * np.eye(X.shape[1]), lower=True)
            )
        self.cholesky_factors_ = np.array(factors)
        diagonals = self.cholesky_factors_.diagonal(axis1=1, axis2=2)
        self.constants_ = np.log(class_sizes / len(X)) - np.log(diagonals).sum(axis=1)

    def compute_log_scores(self, X: np.ndarray) -> np.ndarray:
        squared_distances = [
            (solve_triangular(factor, (X - mean).T, lower=True) ** 2).sum(axis=0)
            for factor, mean in zip(self.cholesky_factors_, self.means_, strict=True)
        ]
        return self.constants_ - np.column_stack(squared_distances) / 2
