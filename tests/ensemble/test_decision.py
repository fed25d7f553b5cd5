import numpy as np
import pytest
from sklearn import metrics

from sitestack.config import DecisionConfig
from sitestack.ensemble.decision import DecisionRule, choose_threshold


@pytest.fixture(params=range(10))
def scored_labels(request):
    rng = np.random.default_rng(request.param)
    probabilities = rng.uniform(0.01, 1, 200).round(2)
    return (rng.random(200) < probabilities**2).astype(int), probabilities


def predict_at_threshold(y_true, probabilities, **targets):
    return probabilities >= choose_threshold(probabilities, y_true, DecisionConfig(**targets))


def test_default_threshold_maximizes_f1(scored_labels):
    y_true, probabilities = scored_labels
    precision, recall, _ = metrics.precision_recall_curve(y_true, probabilities)
    max_f1 = np.nanmax(2 * precision * recall / (precision + recall + 1e-300))
    assert metrics.f1_score(y_true, predict_at_threshold(y_true, probabilities)) == pytest.approx(max_f1)


def test_recall_target_gives_the_lowest_recall_that_reaches_it(scored_labels):
    y_true, probabilities = scored_labels
    _, recall, _ = metrics.precision_recall_curve(y_true, probabilities)
    y_pred = predict_at_threshold(y_true, probabilities, recall=0.9)
    assert metrics.recall_score(y_true, y_pred) == recall[recall >= 0.9].min()


def test_precision_target_gives_the_highest_recall_at_that_precision(scored_labels):
    y_true, probabilities = scored_labels
    precision, recall, _ = metrics.precision_recall_curve(y_true, probabilities)
    y_pred = predict_at_threshold(y_true, probabilities, precision=0.6)
    assert metrics.recall_score(y_true, y_pred) == recall[precision >= 0.6].max()


def test_multiclass_rule_predicts_a_rare_class_at_a_lower_probability():
    rule = DecisionRule(priors=np.array([0.8, 0.16, 0.04]))
    assert rule.predict_labels(np.array([[0.6, 0.2, 0.2], [0.9, 0.05, 0.05]])).tolist() == [2, 0]
