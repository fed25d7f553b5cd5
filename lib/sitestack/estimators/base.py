"""The base class of sitestack's own classifiers."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from sitestack.estimators.constraints import Constraint


class BaseClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose subclasses implement `_fit` and `compute_log_scores`.

    Constructor parameters are config keys, and fitted attributes are stored in model files. Renaming a
    fitted attribute needs an entry in `model/migrations.py`.

    Attributes:
        param_constraints: By constructor parameter, the constraint that `validate_params` checks.
    """

    param_constraints: ClassVar[Mapping[str, Constraint]] = {}

    def _fit(self, X: Any, one_hot: np.ndarray) -> None:
        """Fit to `X` (rows, features) and the one-hot labels `one_hot` (rows, classes)."""
        raise NotImplementedError

    def compute_log_scores(self, X: Any) -> np.ndarray:
        """Return log-probabilities for `X`, of shape (rows, classes), up to a constant in each row."""
        raise NotImplementedError

    def validate_params(self) -> None:
        """Raise `ValueError` if a constructor parameter violates `param_constraints`."""
        for name, constraint in self.param_constraints.items():
            value = getattr(self, name)
            if not constraint.is_valid(value):
                raise ValueError(
                    f"The {name!r} parameter of {type(self).__name__} must be {constraint.description}. "
                    f"Got {value!r} instead."
                )

    def fit(self, X: Any, y: np.ndarray) -> "BaseClassifier":
        """Fit to the matrix `X` and the labels `y`, and return self."""
        self.classes_, class_indexes = np.unique(y, return_inverse=True)
        self._fit(X, np.eye(len(self.classes_))[class_indexes])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log scores for `X`, or with two classes the log-odds of the second."""
        scores = self.compute_log_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the class probabilities for `X`, of shape (rows, classes)."""
        return softmax(self.compute_log_scores(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row of `X`."""
        return self.classes_[self.compute_log_scores(X).argmax(axis=1)]
