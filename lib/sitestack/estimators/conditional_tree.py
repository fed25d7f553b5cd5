"""The conditional inference tree of Hothorn, Hornik and Zeileis (2006).

A node tests each feature for independence from the class, with the quadratic statistic of the permutation
test in its chi-square limit. It becomes a leaf if no test is significant, and only otherwise searches for a
cut point. Features with many distinct values therefore have no advantage, and no pruning is needed.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from sitestack.estimators.base import BaseClassifier
from sitestack.estimators.constraints import (
    POSITIVE_INTEGER,
    POSITIVE_PROPORTION,
)

_LEAF = -1


class _Split(NamedTuple):
    feature: int
    cut: float
    statistic: float


class ConditionalTree(BaseClassifier):
    """A conditional inference tree. Nodes are numbered breadth first, and a right child follows its left.

    Args:
        alpha: The significance level that a split must reach, after correction for multiple tests.
        min_samples_split: The minimum row count of a node that is split.
        min_samples_leaf: The minimum row count of a leaf.

    Attributes:
        features_: Each node's split feature, or -1 for a leaf.
        cuts_: Each node's cut point. Rows at or below it go left.
        statistics_: Each node's test statistic.
        left_children_: Each node's left child, or -1 for a leaf.
        class_counts_: The training row counts, of shape (nodes, classes).
    """

    param_constraints: ClassVar = {
        "alpha": POSITIVE_PROPORTION,
        "min_samples_split": POSITIVE_INTEGER,
        "min_samples_leaf": POSITIVE_INTEGER,
    }

    def __init__(self, alpha: float = 0.05, min_samples_split: int = 20, min_samples_leaf: int = 7) -> None:
        self.alpha = alpha
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf

    def _fit(self, X: Any, one_hot: np.ndarray) -> None:
        node_rows = [np.arange(len(one_hot))]
        splits = []
        left_children = []
        # `node_rows` is also the queue: the loop visits the children that it appends.
        for rows in node_rows:
            split = self._find_split(X[rows], one_hot[rows])
            if split is None:
                splits.append(_Split(_LEAF, 0, 0))
                left_children.append(_LEAF)
                continue
            splits.append(split)
            left_children.append(len(node_rows))
            is_left = _get_dense_column(X, split.feature)[rows] <= split.cut
            node_rows += [rows[is_left], rows[~is_left]]
        self.cuts_ = np.array([split.cut for split in splits])
        self.statistics_ = np.array([split.statistic for split in splits])
        self.features_ = np.array([split.feature for split in splits])
        self.left_children_ = np.array(left_children)
        self.class_counts_ = np.array([one_hot[rows].sum(axis=0) for rows in node_rows])

    def _find_split(self, X: Any, one_hot: np.ndarray) -> _Split | None:
        one_hot = one_hot[:, one_hot.any(axis=0)]
        row_count, class_count = one_hot.shape
        if row_count < self.min_samples_split or class_count < 2:
            return None
        statistics = _compute_quadratic_statistics(one_hot.T @ X, (X * X).sum(axis=0), one_hot.sum(axis=0))
        test_count = np.count_nonzero(statistics)
        for feature in np.argsort(-statistics, kind="stable")[:test_count]:
            p_value = chdtrc(class_count - 1, statistics[feature])
            # Šidák's correction for testing every feature that varies in this node.
            if 1 - (1 - p_value) ** test_count > self.alpha:
                break
            # A rare term can be significant, and still occur in fewer than `min_samples_leaf` rows.
            cut = self._find_best_cut(_get_dense_column(X, feature), one_hot)
            if cut is not None:
                return _Split(int(feature), cut, statistics[feature])
        return None

    def _find_best_cut(self, values: np.ndarray, one_hot: np.ndarray) -> float | None:
        """Return the cut point whose indicator `values <= cut` has the largest test statistic."""
        order = values.argsort()
        left_sizes = np.flatnonzero(np.diff(values[order])) + 1
        left_sizes = left_sizes[np.minimum(left_sizes, len(values) - left_sizes) >= self.min_samples_leaf]
        if not len(left_sizes):
            return None
        left_class_counts = one_hot[order].cumsum(axis=0)[left_sizes - 1].T
        statistics = _compute_quadratic_statistics(left_class_counts, left_sizes, one_hot.sum(axis=0))
        return float(values[order[left_sizes[statistics.argmax()] - 1]])

    def compute_log_scores(self, X: Any) -> np.ndarray:
        nodes = np.zeros(X.shape[0], int)
        while len(active_rows := np.flatnonzero(self.features_[nodes] != _LEAF)):
            parents = nodes[active_rows]
            is_right = X[active_rows, self.features_[parents]] > self.cuts_[parents]
            nodes[active_rows] = self.left_children_[parents] + is_right
        # Smoothing with the prior, at the weight of one row, keeps a pure leaf's probability below 1.
        priors = self.class_counts_[0] / self.class_counts_[0].sum()
        return np.log(self.class_counts_[nodes] + priors)


def _compute_quadratic_statistics(
    class_sums: np.ndarray, square_sums: np.ndarray, class_sizes: np.ndarray
) -> np.ndarray:
    """Return n - 1 times each feature's proportion of variance between classes, or 0 if it is constant."""
    row_count = class_sizes.sum()
    mean_correction = class_sums.sum(axis=0) ** 2 / row_count
    between_squares = (class_sums**2 / class_sizes[:, None]).sum(axis=0) - mean_correction
    total_squares = square_sums - mean_correction
    is_varying = total_squares > 1e-12 * square_sums
    statistics = (
        (row_count - 1) * np.maximum(between_squares, 1e-300) / np.where(is_varying, total_squares, 1)
    )
    return np.where(is_varying, statistics, 0)


def _get_dense_column(X: Any, feature: int) -> np.ndarray:
    return X[:, [feature]].toarray().ravel() if sparse.issparse(X) else X[:, feature]
