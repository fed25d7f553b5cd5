"""The registry of learners, by the name that configs use. Importing it loads none of them.

To add one, write a scikit-learn classifier in `estimators/` and add a line to `LEARNERS`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LearnerSpec:
    """How to build a learner, and what it needs.

    Attributes:
        path: The import path of its estimator class. Model files may contain instances of that class.
        params: Constructor parameters that replace the class's defaults.
        settings: Defaults for the config keys of a base model that uses this learner.
        uses_term_statistics: As a base model, it is computed from term statistics with no pass over sites.
        is_linear: It is stored as its `coef_` and `intercept_`.
        is_dense: It does not accept a sparse matrix.
        is_binary: It reads only whether each term is present.
        has_covariances: Fitting allocates a (features, features) matrix for each class.
        kernel_columns: Fitting allocates a (sites, `kernel_columns`) matrix.
    """

    path: str
    params: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    uses_term_statistics: bool = False
    is_linear: bool = False
    is_dense: bool = False
    is_binary: bool = False
    has_covariances: bool = False
    kernel_columns: int = 0


def _build_knn_spec(neighbor_count: int) -> LearnerSpec:
    # A search tree is no faster on text, and its stored bytes differ from run to run.
    params = {"n_neighbors": neighbor_count, "algorithm": "brute"}
    return LearnerSpec("sklearn.neighbors.KNeighborsClassifier", params)


def _build_naive_bayes_spec(variant: str, is_binary: bool = False) -> LearnerSpec:
    return LearnerSpec(
        "sitestack.estimators.binary_naive_bayes.BinaryNaiveBayes",
        {"variant": variant},
        {"weighting": "binary"} if is_binary else {},
        uses_term_statistics=True,
        is_binary=is_binary,
    )


_BALANCED = {"class_weight": "balanced"}
_ALL_TERMS = {"selector": "frequency", "features": 50_000}
_FEW_TERMS = {"features": 1000}

LEARNERS = {
    "bernoulli_nb": _build_naive_bayes_spec("bernoulli_nb", is_binary=True),
    "multinomial_nb": _build_naive_bayes_spec("multinomial_nb"),
    "complement_nb": _build_naive_bayes_spec("complement_nb"),
    "averaged_nb": _build_naive_bayes_spec("averaged_nb", is_binary=True),
    "weighted_nb": LearnerSpec(
        "sitestack.estimators.binary_naive_bayes.AttributeWeightedNaiveBayes",
        settings={**_FEW_TERMS, "weighting": "binary"},
        is_linear=True,
        is_binary=True,
    ),
    "gaussian_nb": LearnerSpec("sklearn.naive_bayes.GaussianNB", settings=_FEW_TERMS, is_dense=True),
    "linear_svm": LearnerSpec(
        "sklearn.svm.LinearSVC", {**_BALANCED, "C": 0.5, "tol": 0.01}, _ALL_TERMS, is_linear=True
    ),
    "svm": LearnerSpec("sklearn.svm.SVC", {**_BALANCED, "decision_function_shape": "ovo"}),
    "kernel_ridge": LearnerSpec("sitestack.estimators.kernel_ridge.KernelRidge", kernel_columns=3000),
    "logistic": LearnerSpec("sklearn.linear_model.LogisticRegression", {"max_iter": 1000}, is_linear=True),
    "knn": _build_knn_spec(9),
    "knn1": _build_knn_spec(1),
    "knn3": _build_knn_spec(3),
    "knn9": _build_knn_spec(9),
    "lda": LearnerSpec(
        "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        {"solver": "lsqr", "shrinkage": 0.2},
        _FEW_TERMS,
        is_linear=True,
        is_dense=True,
        has_covariances=True,
    ),
    "rda": LearnerSpec(
        "sitestack.estimators.discriminant.RegularizedDiscriminant",
        settings={"features": 500},
        is_dense=True,
        has_covariances=True,
    ),
    "shrunken_centroids": LearnerSpec(
        "sitestack.estimators.shrunken_centroids.ShrunkenCentroids",
        {"shrink_threshold": 0.5},
        _FEW_TERMS,
        is_dense=True,
    ),
    "tree": LearnerSpec("sklearn.tree.DecisionTreeClassifier", {"min_samples_leaf": 10}, _FEW_TERMS),
    "ctree": LearnerSpec("sitestack.estimators.conditional_tree.ConditionalTree", settings=_FEW_TERMS),
    "random_forest": LearnerSpec(
        "sklearn.ensemble.RandomForestClassifier", {"min_samples_leaf": 2}, _FEW_TERMS
    ),
    "slad": LearnerSpec(
        "sitestack.estimators.slad.Slad", settings={**_FEW_TERMS, "weighting": "counts"}, is_dense=True
    ),
    "gradient_boosting": LearnerSpec(
        "sklearn.ensemble.GradientBoostingClassifier", {"max_features": "sqrt", "subsample": 0.5}, _FEW_TERMS
    ),
    "neural_network": LearnerSpec(
        "sklearn.neural_network.MLPClassifier",
        {"hidden_layer_sizes": [8], "activation": "tanh", "solver": "lbfgs", "alpha": 1.0, "max_iter": 50},
        _FEW_TERMS,
    ),
}
