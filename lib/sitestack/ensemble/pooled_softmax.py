"""A softmax over several models' scores, with one weight for each model and one bias for each class.

It has too few parameters to overfit rare classes. Over a single model it is Platt scaling or temperature
scaling, so it also serves as the calibrator.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from scipy.special import log_softmax, softmax


@dataclass(frozen=True)
class PooledSoftmax:
    """Non-negative `weights` of shape (models,) and `biases` of shape (classes,)."""

    weights: np.ndarray
    biases: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, penalty: float = 1.0) -> "PooledSoftmax":
        """Minimize the log loss of `scores` (sites, models, classes) for the class indexes `labels`.

        `penalty` is the strength of the L2 penalty on the weights of the standardized scores.
        """
        site_count, model_count, class_count = scores.shape
        centered = scores - scores.mean(axis=2, keepdims=True)
        offsets = centered.mean(axis=0)
        scales = np.maximum((centered - offsets).std(axis=(0, 2)), 1e-9)
        standardized = ((centered - offsets) / scales[:, None]).transpose(1, 2, 0).reshape(model_count, -1)
        one_hot = np.eye(class_count)[labels].T

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, biases = parameters[:model_count], parameters[model_count:]
            logits = (weights @ standardized).reshape(class_count, site_count) + biases[:, None]
            log_probabilities = log_softmax(logits, axis=0)
            residuals = np.exp(log_probabilities) - one_hot
            loss = penalty / 2 * weights @ weights - np.vdot(log_probabilities, one_hot)
            gradient = np.concatenate(
                [standardized @ residuals.ravel() + penalty * weights, residuals.sum(axis=1)]
            )
            return loss / site_count, gradient / site_count

        initial = np.concatenate([np.full(model_count, 1 / model_count), np.log(one_hot.mean(axis=1) + 1e-9)])
        bounds = [(0, None)] * model_count + [(None, None)] * class_count
        solution = scipy.optimize.minimize(
            compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", bounds=bounds
        ).x
        weights = solution[:model_count] / scales
        return cls(weights, solution[model_count:] - weights @ offsets)

    def compute_logits(self, scores: np.ndarray) -> np.ndarray:
        """Return logits of shape (sites, classes) for `scores` of shape (sites, models, classes)."""
        return (scores * self.weights[:, None]).sum(axis=1) + self.biases

    def compute_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return the softmax of the logits for `scores`."""
        return softmax(self.compute_logits(scores), axis=1)

    def get_state(self) -> dict[str, Any]:
        """Return the parameters under the keys that stack.json uses."""
        return {"weights": self.weights, "biases": self.biases}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "PooledSoftmax":
        """Return the model whose `get_state` gave `state`."""
        return cls(np.array(state["weights"]), np.array(state["biases"]))
