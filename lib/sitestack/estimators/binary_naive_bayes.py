"""Naive Bayes estimators on whether each feature is above zero.

Meta-features are centered, so for a meta-learner that means that a base model's score is above its mean.
"""

from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from sitestack.config.learners import LEARNERS
from sitestack.estimators.base import BaseClassifier
from sitestack.estimators.constraints import (
    POSITIVE_INTEGER,
    POSITIVE_NUMBER,
    RANDOM_STATE,
)
from sitestack.estimators.naive_bayes import NAIVE_BAYES_VARIANTS, fit_bernoulli


class _BinaryLinearClassifier(BaseClassifier):
    coef_: np.ndarray
    intercept_: np.ndarray

    def compute_log_scores(self, X: Any) -> np.ndarray:
        return (X > 0) @ self.coef_.T + self.intercept_


class BinaryNaiveBayes(_BinaryLinearClassifier):
    """Naive Bayes on binarized features.

    Args:
        variant: A key of `NAIVE_BAYES_VARIANTS`.
        alpha: The additive smoothing.
    """

    param_constraints: ClassVar = {"alpha": POSITIVE_NUMBER}

    def __init__(self, variant: str = "bernoulli_nb", alpha: float = 1.0) -> None:
        self.variant = variant
        self.alpha = alpha

    def _fit(self, X: Any, one_hot: np.ndarray) -> None:
        fit_variant = NAIVE_BAYES_VARIANTS[self.variant]
        class_sizes = one_hot.sum(axis=0)
        present_counts = (X > 0).T @ one_hot
        feature_count = len(present_counts)
        if LEARNERS[self.variant].is_binary:
            parameters = fit_variant(present_counts, class_sizes, self.alpha)
            coefficients, self.intercept_ = parameters.to_linear(feature_count)
            self.coef_ = coefficients.T
            return
        # The other variants ignore absent terms, so the absence of a feature becomes a term of its own.
        term_counts = np.vstack([present_counts, class_sizes - present_counts])
        coefficients, intercepts = fit_variant(term_counts, class_sizes, self.alpha).to_linear(
            2 * feature_count
        )
        present_coefficients, absent_coefficients = np.split(coefficients, 2)
        self.coef_ = (present_coefficients - absent_coefficients).T
        self.intercept_ = intercepts + absent_coefficients.sum(axis=0)


class AttributeWeightedNaiveBayes(_BinaryLinearClassifier):
    """Bernoulli naive Bayes with Hall's filter (2007), which raises each feature's likelihood to a power.

    Unpruned trees are fitted to bootstrap samples of half the rows. A feature's weight is the mean over the
    trees of 1 / sqrt(d), where d is the minimum depth at which the tree tests it, and the root has depth 1.

    Args:
        alpha: The additive smoothing.
        trees: The number of trees.
        random_state: The seed of the trees.
    """

    param_constraints: ClassVar = {
        "alpha": POSITIVE_NUMBER,
        "trees": POSITIVE_INTEGER,
        "random_state": RANDOM_STATE,
    }

    def __init__(self, alpha: float = 1.0, trees: int = 10, random_state: int | None = None) -> None:
        self.alpha = alpha
        self.trees = trees
        self.random_state = random_state

    def _fit(self, X: Any, one_hot: np.ndarray) -> None:
        is_present = X > 0
        forest = RandomForestClassifier(
            self.trees,
            criterion="entropy",
            max_features=None,
            max_samples=0.5,
            random_state=self.random_state,
        )
        forest.fit(is_present, one_hot.argmax(axis=1))
        self.weights_ = np.zeros(X.shape[1])
        for estimator in forest.estimators_:
            tree = estimator.tree_
            is_split = tree.feature >= 0
            min_depths = np.full(X.shape[1], np.inf)
            np.minimum.at(min_depths, tree.feature[is_split], tree.compute_node_depths()[is_split])
            self.weights_ += min_depths**-0.5 / self.trees
        parameters = fit_bernoulli(is_present.T @ one_hot, one_hot.sum(axis=0), self.alpha)
        self.coef_ = parameters.term_coefficients.T * self.weights_
        self.intercept_ = parameters.intercepts[0] + self.weights_ @ np.diff(parameters.intercepts, axis=0)
