"""The result type that the share estimators have in common."""

from dataclasses import dataclass

import numpy as np

CONFIDENCE_LEVEL = 0.95


@dataclass(frozen=True)
class ShareEstimate:
    """Estimated class shares with confidence intervals. Each array has the shape (n_classes,).

    Attributes:
        share: The point estimates.
        low: The lower bounds at `CONFIDENCE_LEVEL`.
        high: The upper bounds.
    """

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def to_columns(self, prefix: str = "") -> dict[str, np.ndarray]:
        """Return the arrays by their column names in the output of `estimate`, which start with `prefix`."""
        return {f"{prefix}share": self.share, f"{prefix}low": self.low, f"{prefix}high": self.high}


def normalize_shares(shares: np.ndarray) -> np.ndarray:
    """Clip `shares` at 0 and rescale them to sum to 1, because a corrected share can be negative."""
    clipped_shares = shares.clip(0)
    return clipped_shares / max(clipped_shares.sum(), 1e-12)
