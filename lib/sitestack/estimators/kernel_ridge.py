"""A least-squares SVM with a Gaussian kernel. It is fast because all classes share one factorization."""

from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_random_state

from sitestack.estimators.base import BaseClassifier
from sitestack.estimators.constraints import POSITIVE_INTEGER, POSITIVE_NUMBER, RANDOM_STATE


class KernelRidge(BaseClassifier):
    """Kernel ridge regression on the one-hot labels.

    Args:
        alpha: The strength of the L2 penalty.
        gamma: The kernel's coefficient, before division by the total variance of the training rows.
        max_centres: The maximum number of kernel centers. With more rows, a random sample of them is used
            (the Nyström approximation).
        random_state: The seed of that sample.

    Attributes:
        gamma_: The kernel's coefficient.
        centers_: Shape (centers, features).
        weights_: The dual coefficients, of shape (centers, classes).
    """

    param_constraints: ClassVar = {
        "alpha": POSITIVE_NUMBER,
        "gamma": POSITIVE_NUMBER,
        "max_centres": POSITIVE_INTEGER,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self, alpha: float = 0.5, gamma: float = 1.0, max_centres: int = 3000, random_state: int | None = None
    ) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.max_centres = max_centres
        self.random_state = random_state

    def _fit(self, X: Any, one_hot: np.ndarray) -> None:
        variance = (X * X).sum() / len(one_hot) - (X.mean(axis=0) ** 2).sum()
        self.gamma_ = float(self.gamma / max(variance, 1e-12))
        permutation = check_random_state(self.random_state).permutation(len(one_hot))
        center_rows = np.sort(permutation[: self.max_centres])
        self.centers_ = X[center_rows].astype(np.float32)
        kernel = self._compute_kernel(X)
        priors = one_hot.mean(axis=0)
        # The scaling gives the scores of rare classes a similar range to those of common classes.
        targets = (one_hot - priors) / np.sqrt(priors)
        if len(center_rows) == len(one_hot):
            system = kernel + self.alpha * np.eye(len(center_rows))
        else:
            system = kernel.T @ kernel + self.alpha * kernel[center_rows] + 1e-6 * np.eye(len(center_rows))
            targets = kernel.T @ targets
        self.weights_ = solve(system, targets, assume_a="pos")

    def _compute_kernel(self, X: Any) -> np.ndarray:
        return rbf_kernel(X.astype(np.float32).astype(float), self.centers_.astype(float), self.gamma_)

    def compute_log_scores(self, X: Any) -> np.ndarray:
        return self._compute_kernel(X) @ self.weights_
