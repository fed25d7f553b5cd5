import numpy as np
import pytest
from sklearn import metrics

from sitestack.ensemble.metrics import Prediction, compute_f1, compute_log_loss, compute_metrics


def generate_predictions(class_count):
    rng = np.random.default_rng(class_count)
    probabilities = rng.dirichlet(np.ones(class_count), 300)
    return Prediction(probabilities.argmax(axis=1), probabilities), rng.integers(0, class_count, 300)


@pytest.mark.parametrize(("class_count", "average"), [(2, "binary"), (4, "macro")])
def test_metrics_are_binary_for_two_classes_and_macro_averaged_for_more(class_count, average):
    prediction, y_true = generate_predictions(class_count)
    y_score = prediction.probabilities[:, 1] if class_count == 2 else prediction.probabilities
    expected = {
        "precision": metrics.precision_score(y_true, prediction.labels, average=average),
        "recall": metrics.recall_score(y_true, prediction.labels, average=average),
        "f1": metrics.f1_score(y_true, prediction.labels, average=average),
        "accuracy": metrics.accuracy_score(y_true, prediction.labels),
        "error": metrics.zero_one_loss(y_true, prediction.labels),
        "auc": metrics.roc_auc_score(y_true, y_score, multi_class="ovr"),
        "log_loss": metrics.log_loss(y_true, prediction.probabilities),
    }
    actual = compute_metrics(prediction, y_true, class_count)
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_absent_classes_count_as_zero_without_a_warning():
    labels = np.arange(30)
    actual = compute_metrics(Prediction(labels), labels, 40)
    assert actual["f1"] == compute_f1(labels, labels, 40) == 0.75
    assert np.shape(actual["confusion"]) == (40, 40)


@pytest.mark.parametrize(("class_count", "average"), [(2, "binary"), (4, "macro")])
def test_count_based_f1_equals_scikit_learn(class_count, average):
    prediction, y_true = generate_predictions(class_count)
    expected = metrics.f1_score(y_true, prediction.labels, average=average)
    assert compute_f1(prediction.labels, y_true, class_count) == pytest.approx(expected)


def test_selection_log_loss_equals_the_reported_one_even_for_a_zero_probability():
    prediction, y_true = generate_predictions(3)
    prediction.probabilities[0] = np.eye(3)[(y_true[0] + 1) % 3]
    expected = compute_metrics(prediction, y_true, 3)["log_loss"]
    assert compute_log_loss(prediction.probabilities, y_true) == pytest.approx(expected)


def test_calibration_error_is_the_mean_gap_between_confidence_and_accuracy():
    probabilities = np.array([[0.05, 0.95]] * 4 + [[0.65, 0.35]] * 4)
    y_true = np.array([1, 1, 1, 0, 0, 0, 0, 0])
    actual = compute_metrics(Prediction(probabilities.argmax(axis=1), probabilities), y_true, 2)
    assert actual["calibration_error"] == pytest.approx((0.2 + 0.35) / 2)
