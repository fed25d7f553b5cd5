"""Decision rules, which turn calibrated probabilities into labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sitestack.config import DecisionConfig


@dataclass(frozen=True)
class DecisionRule:
    """For two classes, a `threshold` on the positive class. For more, the largest p / sqrt(`priors`).

    The division favors rare classes as class weights would, but leaves the probabilities calibrated.
    """

    priors: np.ndarray
    threshold: float | None = None

    def predict_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Return a class index for each row of `probabilities`."""
        if self.threshold is not None:
            return (probabilities[:, 1] >= self.threshold).astype(int)
        return (probabilities / np.sqrt(self.priors)).argmax(axis=1)

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the distance of each row of `probabilities` from the decision boundary, as a log-ratio."""
        if self.threshold is None:
            scale = np.sqrt(self.priors)
        else:
            scale = np.array([1 - self.threshold, self.threshold])
        sorted_scores = np.sort(np.log(probabilities.clip(1e-300) / scale.clip(1e-12)), axis=1)
        return sorted_scores[:, -1] - sorted_scores[:, -2]

    def get_state(self) -> dict[str, Any]:
        """Return the parameters under the keys that stack.json uses."""
        return {"priors": self.priors, "threshold": self.threshold}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "DecisionRule":
        """Return the rule whose `get_state` gave `state`."""
        return cls(np.array(state["priors"]), state["threshold"])


def fit_decision_rule(probabilities: np.ndarray, labels: np.ndarray, config: DecisionConfig) -> DecisionRule:
    """Return the rule for `probabilities` and the true `labels`. `config` applies only to two classes."""
    priors = np.bincount(labels, minlength=probabilities.shape[1]) / len(labels)
    if len(priors) != 2:
        return DecisionRule(priors)
    return DecisionRule(priors, choose_threshold(probabilities[:, 1], labels, config))


def choose_threshold(probabilities: np.ndarray, labels: np.ndarray, config: DecisionConfig) -> float:
    """Return a threshold on the positive class's `probabilities`, given the true 0/1 `labels`.

    It is the highest threshold that reaches `config.recall`, or the one with the most recall that reaches
    `config.precision` (or comes closest to it). With neither target, it maximizes F1.
    """
    negated_values, ranks = np.unique(-probabilities, return_inverse=True)
    true_positives = np.cumsum(np.bincount(ranks, labels))
    predicted_positives = np.cumsum(np.bincount(ranks))
    positive_count = true_positives[-1]
    if config.recall:
        index = np.argmax(true_positives / positive_count >= config.recall)
    elif config.precision:
        precision = true_positives / predicted_positives
        reaches_target = precision >= min(config.precision, precision.max())
        index = np.argmax(np.where(reaches_target, true_positives, -1))
    else:
        index = np.argmax(true_positives / (predicted_positives + positive_count))
    descending_values = np.append(-negated_values, 0)
    return float((descending_values[index] + descending_values[index + 1]) / 2)
