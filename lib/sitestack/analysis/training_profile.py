"""Profiles the training sites as if they were new, which is the reference for `drift` and `estimate`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from sitestack.analysis.drift import COVERAGE_PREFIX, compute_profile
from sitestack.datasets.labels import SHARED_SITE_REASONS, Labels
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.metrics import Prediction
from sitestack.ensemble.training_set import SiteSummary
from sitestack.views.builder import STATUS_OK


def compute_training_profile(
    training_set: TrainingSet,
    site_summary: SiteSummary,
    nested_prediction: Prediction,
    coverage_by_view: Mapping[str, np.ndarray],
) -> dict[str, Any]:
    """Return the number of labeled sites in each bin of each drift measure.

    Args:
        training_set: The sites that were trained on.
        site_summary: Supplies the languages, and the statuses of all labeled sites that are in the crawl.
        nested_prediction: The stack's nested prediction for each site of `training_set`.
        coverage_by_view: Each site's coverage by the vocabulary that was selected without its fold.
    """
    assert nested_prediction.probabilities is not None
    y_pred = nested_prediction.labels
    columns = {
        "status": STATUS_OK,
        "label": pl.Series(training_set.classes).gather(y_pred),
        "probability": nested_prediction.probabilities[np.arange(len(y_pred)), y_pred],
        **{COVERAGE_PREFIX + view: coverage for view, coverage in coverage_by_view.items()},
        "language": pl.Series([site_summary.languages[site] for site in training_set.sites], dtype=pl.String),
    }
    return {**compute_profile(pl.DataFrame(columns)), "statuses": Counter(site_summary.statuses.values())}


def count_address_statuses(labels: Labels) -> Counter[str]:
    """Return how many rows of `labels` that have an address and a label have each status.

    A row that was excluded because it shares its site with another row counts as `ok`.
    """
    rows_with_address = {row.row for row in labels.rows}
    status_counts = Counter({STATUS_OK: len(labels.sites)})
    for row in labels.excluded_rows:
        if row.row in rows_with_address:
            status_counts[STATUS_OK if row.reason in SHARED_SITE_REASONS else row.reason] += 1
    return status_counts
