"""Builds the rows of the `comparisons` table from nested predictions, and tests their differences."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from sitestack.config import Config
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.metrics import Prediction, compute_f1, compute_metrics
from sitestack.ensemble.nested import StackResults
from sitestack.ensemble.significance import (
    compute_friedman_test,
    compute_paired_f1_interval,
    compute_pairwise_tests,
)

# One model and its metrics, by column of `COMPARISON_SCHEMA`. Its `kind` is "stack", "vote", "base",
# "all" (all base models under one meta-learner) or "pair" (two base models under one meta-learner).
ComparisonRow = dict[str, Any]
# A meta-learner, and the names of the base models that it combines.
StackTrial = tuple[str, tuple[str, ...]]

_METRIC_COLUMNS = (
    "precision", "recall", "f1", "accuracy", "error", "auc", "log_loss", "calibration_error", "correlation",
    "lead_low", "lead_high",
)  # fmt: skip
COMPARISON_SCHEMA = pa.schema(
    [
        ("row", pa.int32()),
        ("kind", pa.string()),
        ("base_models", pa.string()),
        ("meta_learner", pa.string()),
        ("features", pa.int32()),
        *((name, pa.float64()) for name in _METRIC_COLUMNS),
    ]
)


def list_stack_trials(config: Config) -> list[StackTrial]:
    """Return each meta-learner of `config.compare` with all base models, and with each pair if it asks.

    The trials of one meta-learner are adjacent, so that round-robin assignment spreads slow ones over tasks.
    """
    names = tuple(config.base_models)
    subsets = [names]
    if config.compare.pairs and len(names) > 2:
        subsets += combinations(names, 2)
    return [
        (learner, subset) for learner in dict.fromkeys(config.compare.meta_learners) for subset in subsets
    ]


def list_compared_models(
    stack_results: StackResults,
    trial_predictions: Mapping[StackTrial, Prediction],
    correlation_matrix: np.ndarray,
) -> list[tuple[ComparisonRow, Prediction]]:
    """Return the identifying columns and the nested prediction of each model, starting with the stack.

    Args:
        stack_results: Supplies the stack, the vote and the base models.
        trial_predictions: The nested prediction of each trial.
        correlation_matrix: The correlations of the base models' errors, for the trials of two base models.
    """
    final_result = stack_results.outer_results[()]
    predictions = stack_results.nested_predictions
    names = tuple(final_result.candidate_indexes)
    models = [
        (
            _build_row("stack", final_result.selected_indexes, final_result.meta_config.learner),
            predictions["stack"],
        ),
        (_build_row("vote", names), predictions["vote"]),
        *((_build_row("base", [name]), predictions[name]) for name in names),
    ]
    for (learner, subset), prediction in trial_predictions.items():
        row = _build_row("all" if subset == names else "pair", subset, learner)
        if len(subset) == 2:
            row["correlation"] = correlation_matrix[names.index(subset[0]), names.index(subset[1])]
        models.append((row, prediction))
    return models


def _build_row(kind: str, base_models: Iterable[str], meta_learner: str | None = None) -> ComparisonRow:
    return {"kind": kind, "base_models": "+".join(base_models), "meta_learner": meta_learner}


def evaluate_models(
    models: Sequence[tuple[ComparisonRow, Prediction]], training_set: TrainingSet, seed: int
) -> list[ComparisonRow]:
    """Return the row of each of `models` with its metrics on `training_set`.

    `lead_low` and `lead_high` are the bootstrap interval, drawn with `seed`, of the F1 of the first model
    (the stack) minus the F1 of the row's model.
    """
    y_true = training_set.labels
    _, stack_prediction = models[0]
    rows = []
    for row, prediction in models:
        metrics = compute_metrics(prediction, y_true, len(training_set.classes))
        lead_low, lead_high = compute_paired_f1_interval(
            stack_prediction.labels, prediction.labels, y_true, seed
        )
        rows.append({**row, **metrics, "lead_low": lead_low, "lead_high": lead_high})
    return rows


def build_sweep_rows(
    sweep_metrics: Mapping[int, Mapping[tuple[str, str], Mapping[str, Any]]], base_model_names: Sequence[str]
) -> list[ComparisonRow]:
    """Return a row for each feature count and model of a sweep.

    Args:
        sweep_metrics: By feature count, then by kind and the name of the base model or meta-learner (empty
            for the vote), the nested metrics.
        base_model_names: The names of all base models.
    """
    rows = []
    for feature_count, metrics_by_model in sweep_metrics.items():
        for (kind, name), metrics in metrics_by_model.items():
            row = (
                _build_row(kind, [name])
                if kind == "base"
                else _build_row(kind, base_model_names, name or None)
            )
            rows.append({**row, "features": feature_count, **metrics})
    return rows


def build_comparison_table(rows: Iterable[ComparisonRow]) -> pa.Table:
    """Return `rows` as a table with `COMPARISON_SCHEMA`, whose column `row` records their order."""
    return pa.Table.from_pylist([{**row, "row": index} for index, row in enumerate(rows)], COMPARISON_SCHEMA)


def format_model_name(row: ComparisonRow) -> str:
    """Return the name under which results list the model of `row`, which is not of the kind "pair"."""
    if row["kind"] == "all":
        return f"all by {row['meta_learner']}"
    return str(row["base_models"] if row["kind"] == "base" else row["kind"])


def group_metric_by_model(rows: Iterable[ComparisonRow], metric_name: str) -> dict[str, list[float]]:
    """Return, for each model in `rows`, the values of the column `metric_name` in row order."""
    values_by_model = defaultdict(list)
    for row in rows:
        values_by_model[format_model_name(row)].append(row[metric_name])
    return dict(values_by_model)


def compute_f1_by_fold(
    models: Iterable[tuple[ComparisonRow, Prediction]], training_set: TrainingSet
) -> dict[str, list[float]]:
    """Return the F1 in each fold of `training_set`, for each of `models` that is not of the kind "pair"."""
    fold_masks = [training_set.folds == fold for fold in range(training_set.fold_count)]
    class_count = len(training_set.classes)
    return {
        format_model_name(row): [
            compute_f1(prediction.labels[mask], training_set.labels[mask], class_count) for mask in fold_masks
        ]
        for row, prediction in models
        if row["kind"] != "pair"
    }


def compute_rank_tests(f1_by_model: Mapping[str, list[float]]) -> dict[str, Any]:
    """Return Friedman's test over all models, and Wilcoxon's tests for each pair of them.

    `f1_by_model` has each model's F1 in the same blocks, which are folds or feature counts.
    """
    names = list(f1_by_model)
    scores = np.array(list(f1_by_model.values())).T
    statistic, p_value = compute_friedman_test(scores)
    pairs = [
        {"first": names[first], "second": names[second], "signed_rank": signed_rank_p, "rank_sum": rank_sum_p}
        for (first, second), (signed_rank_p, rank_sum_p) in compute_pairwise_tests(scores).items()
    ]
    return {"blocks": len(scores), "friedman_statistic": statistic, "friedman_p": p_value, "pairs": pairs}
