"""Measures a trained stack and its base models."""

from collections import Counter
from typing import Any

import numpy as np

from sitestack.analysis.attribution import compute_meta_contributions, get_runner_up_classes
from sitestack.config import Config
from sitestack.datasets.labels import Labels
from sitestack.ensemble.correlation import compute_error_correlations
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.meta_learners import MetaFeatures
from sitestack.ensemble.metrics import Prediction, compute_metrics
from sitestack.ensemble.nested import OuterResult, StackResults
from sitestack.ensemble.significance import compute_f1_interval, compute_paired_f1_interval

# The weights of base models are measured on at most this many sites.
MAX_WEIGHT_SITES = 500


def compute_training_metrics(
    stack_results: StackResults,
    training_set: TrainingSet,
    labels: Labels,
    config: Config,
    baseline: Prediction | None,
) -> dict[str, Any]:
    """Return the content of metrics.json. Its keys are a stored format.

    Args:
        stack_results: The fitted stacks and their nested predictions.
        training_set: The sites that were predicted.
        labels: The labels from which `training_set` was built.
        config: The config that was trained.
        baseline: The nested prediction of the baseline, or None if it was not fitted.
    """
    classes = training_set.classes
    y_true = training_set.labels
    y_stack = stack_results.nested_predictions["stack"].labels
    final_result = stack_results.outer_results[()]
    metrics_by_model = {
        name: compute_metrics(prediction, y_true, len(classes))
        for name, prediction in stack_results.nested_predictions.items()
    }
    baseline_metrics = None
    if baseline is not None:
        baseline_metrics = {
            **compute_metrics(baseline, y_true, len(classes)),
            "f1_interval": compute_f1_interval(baseline.labels, y_true, config.seed),
            "lead_interval": compute_paired_f1_interval(y_stack, baseline.labels, y_true, config.seed),
        }
    return {
        "nested": {
            **metrics_by_model["stack"],
            "f1_interval": compute_f1_interval(y_stack, y_true, config.seed),
        },
        "baseline": baseline_metrics,
        "vote": metrics_by_model["vote"],
        "base_models": {name: metrics_by_model[name] for name in final_result.candidate_indexes},
        "label_column": labels.column,
        "classes": dict(zip(classes, np.bincount(y_true).tolist(), strict=True)),
        "positive": classes[1] if len(classes) == 2 else None,
        "threshold": final_result.meta_classifier.rule.threshold,
        "meta_learner": final_result.meta_config.learner,
        "searched_features": final_result.choice.feature_counts if final_result.choice else None,
        "selected": list(final_result.selected_indexes),
        "grid_winners": _get_best_grid_points(final_result, config),
        "sites": len(training_set.sites),
        "site_groups": len(np.unique(training_set.groups)),
        "folds": training_set.fold_count,
        "unlabelled_rows": labels.unlabeled_row_count,
        "left_out": dict(Counter(row.reason for row in labels.excluded_rows)),
    }


def _get_best_grid_points(final_result: OuterResult, config: Config) -> dict[str, dict[str, Any]]:
    """Return the selected parameter values of each base model that has a grid, and of the stack if it has."""
    candidates = config.candidates
    grid_points = {}
    for name, candidate_index in final_result.candidate_indexes.items():
        _, candidate = candidates[candidate_index]
        values = {**candidate.params, "features": candidate.features}
        grid_points[name] = {key: values[key] for key in config.base_models[name].grid}
    meta_config = final_result.meta_config
    grid_points["stack"] = {key: meta_config.params[key] for key in meta_config.grid}
    return {name: grid_point for name, grid_point in grid_points.items() if grid_point}


def compute_base_model_correlations(
    stack_results: StackResults, training_set: TrainingSet, config: Config
) -> np.ndarray:
    """Return the correlations of the nested errors in `stack_results`, ordered as `config.base_models`."""
    is_error = np.column_stack(
        [stack_results.nested_predictions[name].labels != training_set.labels for name in config.base_models]
    )
    return compute_error_correlations(is_error, training_set.folds, config.correlation)


def compute_base_model_weights(final_result: OuterResult, meta_features: MetaFeatures) -> dict[str, float]:
    """Measure how much each base model contributes to the final stack's scores, under any meta-learner.

    Args:
        final_result: The stack that was fitted on all sites.
        meta_features: The out-of-fold scores of all candidates for the training sites.

    Returns:
        The weight of each base model that the stack uses. The weights sum to 1.
    """
    meta_classifier = final_result.meta_classifier
    meta_features = meta_features.select_base_models(list(final_result.selected_indexes.values()))
    site_count, _, class_count = meta_features.scores.shape
    site_indexes = np.linspace(0, site_count - 1, min(site_count, MAX_WEIGHT_SITES)).astype(int)
    meta_features = meta_features.select_sites(site_indexes)
    prediction = meta_classifier.predict(meta_features)
    assert prediction.probabilities is not None
    runner_up_classes = get_runner_up_classes(prediction.probabilities, prediction.labels)
    contributions = compute_meta_contributions(
        meta_classifier, meta_features, prediction.labels, runner_up_classes
    )[1].sum(axis=2)
    if class_count == 2:
        # Contributions are signed toward the positive class, so that a constant score gets no weight.
        signs = 2 * prediction.labels - 1
        magnitudes = (contributions * signs[:, None]).std(axis=0)
    else:
        magnitudes = np.abs(contributions).mean(axis=0)
    weights = magnitudes / max(magnitudes.sum(), 1e-12)
    return dict(zip(final_result.selected_indexes, weights.tolist(), strict=True))
