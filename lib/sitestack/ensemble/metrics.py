"""Classification metrics: those of the positive class for two classes, and macro averages for more.

Reported metrics come from `sklearn.metrics`. Model selection and the bootstrap use `compute_log_loss` and
the F1 functions here, which are tested against it: scikit-learn's input validation takes longer than fitting
a small meta-learner, and importing it costs each executor about a second.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

CALIBRATION_BIN_COUNT = 10
_MIN_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Prediction:
    """Predicted class indexes `labels`, and optionally `probabilities` of shape (sites, classes)."""

    labels: np.ndarray
    probabilities: np.ndarray | None = None


def compute_metrics(prediction: Prediction, y_true: np.ndarray, class_count: int) -> dict[str, Any]:
    """Return the metrics of `prediction` against the class indexes `y_true`.

    The keys are `precision`, `recall`, `f1`, `accuracy`, `error` and `confusion`. With probabilities, there
    are also `auc`, `log_loss` and `calibration_error`.
    """
    # Imported here because prediction imports this module, and may not need scikit-learn at all.
    from sklearn import metrics

    labels = np.arange(class_count)
    averaged_labels = labels[_get_averaged_classes(class_count)]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y_true, prediction.labels, labels=averaged_labels, average="macro", zero_division=0
    )
    accuracy = float(metrics.accuracy_score(y_true, prediction.labels))
    results: dict[str, Any] = {
        "precision": float(precision),
        "recall": float(recall),
        "f1": float(f1),
        "accuracy": accuracy,
        "error": 1 - accuracy,
    }
    probabilities = prediction.probabilities
    if probabilities is not None:
        # `roc_auc_score` gives the same areas, but validates its input twice for each class.
        curves = (metrics.roc_curve(y_true == label, probabilities[:, label]) for label in averaged_labels)
        results["auc"] = float(np.mean([metrics.auc(fpr, tpr) for fpr, tpr, _ in curves]))
        clipped = np.maximum(probabilities, _MIN_PROBABILITY)
        results["log_loss"] = float(metrics.log_loss(y_true, clipped, labels=labels))
        results["calibration_error"] = _compute_calibration_error(probabilities, y_true)
    results["confusion"] = metrics.confusion_matrix(y_true, prediction.labels, labels=labels).tolist()
    return results


def compute_log_loss(probabilities: np.ndarray, y_true: np.ndarray) -> float:
    """Return the mean negative log of the `probabilities` of the classes `y_true`."""
    true_class_probabilities = probabilities[np.arange(len(y_true)), y_true]
    return float(-np.log(np.maximum(true_class_probabilities, _MIN_PROBABILITY)).mean())


def compute_f1(y_pred: np.ndarray, y_true: np.ndarray, class_count: int) -> float:
    """Return the F1 score of the class indexes `y_pred` against `y_true`."""
    counts = (
        np.bincount(labels, minlength=class_count) for labels in (y_true[y_true == y_pred], y_true, y_pred)
    )
    return float(compute_f1_from_counts(*counts))


def compute_f1_from_counts(
    true_positives: np.ndarray, true_counts: np.ndarray, predicted_counts: np.ndarray
) -> np.ndarray:
    """Return F1 scores of shape (...) from three arrays of site counts of shape (..., classes)."""
    class_f1 = true_positives / np.maximum((true_counts + predicted_counts) / 2, 1)
    return class_f1[..., _get_averaged_classes(class_f1.shape[-1])].mean(axis=-1)


def _get_averaged_classes(class_count: int) -> slice:
    return slice(1, None) if class_count == 2 else slice(None)


def _compute_calibration_error(probabilities: np.ndarray, y_true: np.ndarray) -> float:
    """Return the expected calibration error of the most probable class, in bins of equal width."""
    confidence = probabilities.max(axis=1)
    is_correct = probabilities.argmax(axis=1) == y_true
    bins = np.minimum((confidence * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(y_true))
