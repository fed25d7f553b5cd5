"""Error correlations between base models, and the selection of accurate, uncorrelated ones."""

from collections.abc import Sequence

import numpy as np

from sitestack.config import SelectionConfig


def compute_error_correlations(is_error: np.ndarray, folds: np.ndarray, method: str) -> np.ndarray:
    """Return the base models' Pearson correlation matrix. A constant column has correlation 0 with others.

    Args:
        is_error: Whether each prediction is wrong, of shape (sites, base models).
        folds: Each site's fold.
        method: "errors" to correlate `is_error`, or "fold_accuracies" to correlate its mean in each fold.
    """
    errors = is_error.astype(float)
    if method == "fold_accuracies":
        errors = np.array([errors[folds == fold].mean(axis=0) for fold in np.unique(folds)])
    centered = errors - errors.mean(axis=0)
    normalized = centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-9)
    correlations = normalized.T @ normalized
    np.fill_diagonal(correlations, 1)
    return correlations


def select_uncorrelated_models(
    losses: Sequence[float], correlations: np.ndarray, config: SelectionConfig
) -> list[int]:
    """Return the ascending indexes of up to `config.count` base models, chosen greedily by `losses`.

    A model is skipped if one of its `correlations` with the selected ones exceeds `config.max_correlation`.
    """
    selected: list[int] = []
    for index in np.argsort(losses, kind="stable").tolist():
        if len(selected) < config.count and (correlations[index, selected] <= config.max_correlation).all():
            selected.append(index)
    return sorted(selected)
