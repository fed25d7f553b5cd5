"""A crawl's predictions as arrays in the driver's memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class SitePredictions:
    """One model's prediction for each site of a crawl.

    Attributes:
        sites: The site keys.
        probabilities: Shape (n_sites, n_classes). The row of a site without a prediction is NaN.
        y_pred: The predicted class indexes, of shape (n_sites,). A site without a prediction has 0.
    """

    sites: list[str]
    probabilities: np.ndarray
    y_pred: np.ndarray

    def select_sites(self, sites: Sequence[str | None]) -> tuple[np.ndarray, np.ndarray]:
        """Return `probabilities` and `y_pred` for `sites`. None and unknown sites get no prediction."""
        index_by_site: dict[str | None, int] = {site: index for index, site in enumerate(self.sites)}
        indexes = np.array([index_by_site.get(site, -1) for site in sites], int)
        is_crawled = indexes >= 0
        probabilities = np.full((len(sites), self.probabilities.shape[1]), np.nan)
        probabilities[is_crawled] = self.probabilities[indexes[is_crawled]]
        y_pred = np.zeros(len(sites), int)
        y_pred[is_crawled] = self.y_pred[indexes[is_crawled]]
        return probabilities, y_pred

    def to_mapping(self) -> dict[str, np.ndarray]:
        """Return the probabilities of each site that has a prediction."""
        return {
            site: probabilities
            for site, probabilities in zip(self.sites, self.probabilities, strict=True)
            if not np.isnan(probabilities[0])
        }
