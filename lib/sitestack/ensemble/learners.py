"""Builds, fits and scores the learners in `LEARNERS`, all of which are scikit-learn estimators."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_expit

from sitestack.config.learners import LEARNERS
from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion
from sitestack.utils.imports import import_class

# Added before taking logarithms, because trees and nearest neighbors give probabilities of exactly 0.
_PROBABILITY_FLOOR = 1e-3
# Bounds the memory of scoring with an estimator that needs dense input.
_SCORING_BATCH_ROWS = 1000
# Logistic slope for one-vs-one SVM margins: a margin of 1 maps to probability 0.95.
_ONE_VS_ONE_SLOPE = 3


def build_estimator(name: str, params: Mapping[str, Any], seed: int) -> Any:
    """Return the unfitted learner `name` with `params`, and with `seed` as its default `random_state`.

    Raises:
        InputError: If `params` has an unknown key or an invalid value.
    """
    spec = LEARNERS[name]
    estimator = import_class(spec.path)()
    param_names = set(estimator.get_params())
    if spec.uses_term_statistics:
        # The learner's name determines the naive Bayes variant.
        param_names.discard("variant")
    for key in params:
        if key not in param_names:
            suggestion = format_suggestion(key, sorted(param_names))
            raise InputError(f"The learner {name} has no parameter '{key}'. {suggestion}")
    seed_params = {"random_state": seed} if "random_state" in param_names else {}
    estimator.set_params(**{**seed_params, **spec.params, **params})
    try:
        _validate_estimator_params(estimator)
    except ValueError as error:
        raise InputError(f"The learner {name}: {error}") from None
    return estimator


def _validate_estimator_params(estimator: Any) -> None:
    if hasattr(estimator, "validate_params"):
        estimator.validate_params()
    elif hasattr(estimator, "_parameter_constraints"):
        # scikit-learn has no public way to validate parameters without fitting, and an invalid config must
        # fail before Spark starts. setup.py bounds the version because of these two private names.
        estimator._validate_params()


def fit_estimator(name: str, params: Mapping[str, Any], seed: int, X: Any, labels: np.ndarray) -> Any:
    """Return `build_estimator(name, params, seed)` fitted to the dense or sparse matrix `X`.

    `labels` are class indexes, and every class must occur. If all rows of `X` are equal, the result is a
    `DummyClassifier`.
    """
    # Equal rows, as in a view that few sites have, make several learners divide by zero.
    if not X.shape[1] or not abs(X.max(axis=0) - X.min(axis=0)).sum():
        from sklearn.dummy import DummyClassifier

        return DummyClassifier().fit(X, labels)
    estimator = build_estimator(name, params, seed)
    if getattr(estimator, "n_neighbors", 0) > len(labels):
        estimator.set_params(n_neighbors=len(labels))
    with warnings.catch_warnings():
        # Iteration limits are deliberate, and the nested score shows the cost of not converging.
        warnings.simplefilter("ignore")
        try:
            return estimator.fit(_convert_input(estimator, X), labels)
        except ValueError as error:
            raise InputError(f"The learner {name} can't be fitted: {error}") from None


def compute_class_scores(estimator: Any, X: Any) -> np.ndarray:
    """Return the scores of `estimator` for `X`, of shape (rows, classes), scaled like log-probabilities."""
    if not X.shape[0]:
        return np.zeros((0, len(estimator.classes_)))
    starts = range(0, X.shape[0], _SCORING_BATCH_ROWS)
    batches = (_convert_input(estimator, X[start : start + _SCORING_BATCH_ROWS]) for start in starts)
    if not hasattr(estimator, "decision_function"):
        probabilities = np.concatenate([estimator.predict_proba(batch) for batch in batches])
        return np.log(probabilities + _PROBABILITY_FLOOR)
    margins = np.concatenate([estimator.decision_function(batch) for batch in batches])
    if margins.ndim == 1:
        return np.column_stack([-margins, margins]) / 2
    if getattr(estimator, "decision_function_shape", None) == "ovo":
        return _aggregate_one_vs_one_scores(margins, len(estimator.classes_))
    return margins


def _aggregate_one_vs_one_scores(margins: np.ndarray, class_count: int) -> np.ndarray:
    """Sum each class's log-probabilities against every other class. Vote counts would calibrate badly."""
    first_classes, second_classes = (
        np.eye(class_count)[indexes] for indexes in np.triu_indices(class_count, 1)
    )
    return (
        log_expit(_ONE_VS_ONE_SLOPE * margins) @ first_classes
        + log_expit(-_ONE_VS_ONE_SLOPE * margins) @ second_classes
    )


def get_linear_parameters(estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients (features, classes) and intercepts that give the scores of `estimator`."""
    from sklearn.dummy import DummyClassifier

    if isinstance(estimator, DummyClassifier):
        feature_count = estimator.n_features_in_
        intercepts = compute_class_scores(estimator, np.zeros((1, feature_count)))[0]
        return np.zeros((feature_count, len(estimator.classes_))), intercepts
    parameters = np.vstack([estimator.coef_.T, np.broadcast_to(estimator.intercept_, len(estimator.coef_))])
    if parameters.shape[1] == 1:
        parameters = np.hstack([-parameters, parameters]) / 2
    return parameters[:-1], parameters[-1]


def _convert_input(estimator: Any, X: Any) -> Any:
    """Return `X` in a form that `estimator` accepts: dense, or sparse with 32-bit indexes."""
    if not sparse.issparse(X):
        return X
    path_suffix = f".{type(estimator).__name__}"
    if any(spec.is_dense and spec.path.endswith(path_suffix) for spec in LEARNERS.values()):
        return X.toarray()
    indices = X.indices.astype(np.int32, copy=False)
    indptr = X.indptr.astype(np.int32, copy=False)
    return sparse.csr_array((X.data, indices, indptr), X.shape)
