"""The adjusted mean probability of Bella et al. (2010), for labels drawn at random within each class."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from sitestack.analysis.population.shares import CONFIDENCE_LEVEL, ShareEstimate, normalize_shares


@dataclass(frozen=True)
class ClassProfiles:
    """The distribution of the model's out-of-fold probabilities within each true class.

    Attributes:
        site_counts: The number of labeled sites of each class, of shape (n_classes,).
        means: The mean probabilities, of shape (n_classes, n_classes), with a row for each true class.
        covariances: Their covariance matrix in each true class, of shape (n_classes, n_classes, n_classes).
    """

    site_counts: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, y_true: np.ndarray) -> "ClassProfiles":
        """Summarize `probabilities` (n_sites, n_classes) by `y_true`, which has each class at least twice."""
        rows_by_class = [
            probabilities[y_true == class_index] for class_index in range(probabilities.shape[1])
        ]
        return cls(
            site_counts=np.array([len(rows) for rows in rows_by_class]),
            means=np.array([rows.mean(axis=0) for rows in rows_by_class]),
            covariances=np.array([np.cov(rows.T) for rows in rows_by_class]),
        )

    def estimate_shares(self, mean_probabilities: np.ndarray, unit_count: int) -> ShareEstimate:
        """Return the class mixture that gives a group of `unit_count` units its `mean_probabilities`.

        If `means` is singular, the shares are NaN and each interval is [0, 1].
        """
        class_count = len(self.site_counts)
        if np.linalg.matrix_rank(self.means, 1e-9) < class_count:
            return ShareEstimate(np.full(class_count, np.nan), np.zeros(class_count), np.ones(class_count))
        unmixing_matrix = np.linalg.inv(self.means.T)
        shares = normalize_shares(unmixing_matrix @ mean_probabilities)
        # Delta method. Each true class contributes the sampling error of its mean, and the variance of the
        # group's units around that mean.
        class_variances = np.einsum("ki,cij,kj->ck", unmixing_matrix, self.covariances, unmixing_matrix).clip(
            0
        )
        components = (shares**2 / self.site_counts + shares / unit_count)[:, None] * class_variances
        variance = components.sum(axis=0)
        # Welch-Satterthwaite approximation.
        denominator = (components**2 / (self.site_counts - 1)[:, None]).sum(axis=0).clip(1e-300)
        degrees_of_freedom = (variance**2 / denominator).clip(1)
        half_width = stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * np.sqrt(variance)
        return ShareEstimate(shares, (shares - half_width).clip(0), (shares + half_width).clip(max=1))
