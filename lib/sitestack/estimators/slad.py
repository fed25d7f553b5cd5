"""Statistical and Logical Analysis of Data, after Bruni and Bianchi: a weighted vote of short rules."""

from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import nnls

from sitestack.estimators.base import BaseClassifier
from sitestack.estimators.constraints import (
    POSITIVE_INTEGER,
    PROPORTION,
    Constraint,
)

# Adjacent cut points are redundant, so a column keeps only the best one in each of this many quantile bins.
_QUANTILE_BIN_COUNT = 20
# For each pattern length, the number of impure conjunctions that are extended by another condition.
_BEAM_WIDTH = 100
# For each pattern length, the number of patterns that enter the final selection.
_MAX_CANDIDATE_PATTERNS = 2000
_RIDGE_PENALTY = 0.02


class Slad(BaseClassifier):
    """A weighted vote of patterns, each of which is a conjunction of threshold conditions.

    Condition i is `X[:, columns_[i]] > cuts_[i]`, and condition i + len(cuts_) is its negation.

    Args:
        cut_points: The maximum number of cut points over all columns.
        max_conditions: The maximum number of conditions in a pattern.
        min_coverage: The minimum proportion of its class that a pattern covers.
        max_error: The maximum proportion of a pattern's covered weight that belongs to other classes.
        max_patterns: The maximum number of patterns for each class.
        class_weight: "balanced" gives all classes equal total weight, and None gives all rows equal weight.

    Attributes:
        patterns_: Condition indexes, of shape (patterns, `max_conditions`). A shorter pattern is padded
            with its first condition.
        pattern_classes_: Each pattern's class index.
        coverage_: The proportion of its class's training rows that each pattern covers.
        precision_: The proportion of each pattern's covered training rows that belong to its class.
        weights_: The vote weights, of shape (patterns, classes).
        thresholds_: The value that is subtracted from each class's vote.
    """

    param_constraints: ClassVar = {
        "cut_points": POSITIVE_INTEGER,
        "max_conditions": POSITIVE_INTEGER,
        "min_coverage": PROPORTION,
        "max_error": PROPORTION,
        "max_patterns": POSITIVE_INTEGER,
        "class_weight": Constraint("'balanced' or None", lambda value: value in ("balanced", None)),
    }

    def __init__(
        self,
        cut_points: int = 300,
        max_conditions: int = 3,
        min_coverage: float = 0.05,
        max_error: float = 0.15,
        max_patterns: int = 50,
        class_weight: str | None = "balanced",
    ) -> None:
        self.cut_points = cut_points
        self.max_conditions = max_conditions
        self.min_coverage = min_coverage
        self.max_error = max_error
        self.max_patterns = max_patterns
        self.class_weight = class_weight

    def _fit(self, X: Any, one_hot: np.ndarray) -> None:
        class_sizes = one_hot.sum(axis=0)
        row_weights = one_hot @ (1 / class_sizes) if self.class_weight else np.ones(len(one_hot))
        row_weights /= row_weights.sum()
        self.columns_, self.cuts_ = find_best_cuts(X, one_hot, row_weights, self.cut_points)
        conditions = self._evaluate_conditions(X)
        class_patterns = [
            self._find_patterns(conditions, indicator > 0, row_weights) for indicator in one_hot.T
        ]
        self.patterns_ = np.concatenate(class_patterns)
        self.pattern_classes_ = np.repeat(np.arange(len(class_sizes)), list(map(len, class_patterns)))
        is_covered = _evaluate_patterns(conditions, self.patterns_)
        covered_counts = one_hot.T @ is_covered
        true_positives = covered_counts[self.pattern_classes_, np.arange(len(self.pattern_classes_))]
        self.coverage_ = true_positives / class_sizes[self.pattern_classes_]
        self.precision_ = true_positives / covered_counts.sum(axis=0)
        self.weights_, self.thresholds_ = _fit_vote(is_covered, self.pattern_classes_, one_hot, row_weights)

    def _evaluate_conditions(self, X: Any) -> np.ndarray:
        """Return whether each row of `X` satisfies each condition, with shape (rows, conditions)."""
        is_above = X[:, self.columns_] > self.cuts_
        return np.hstack([is_above, ~is_above])

    def _find_patterns(
        self, conditions: np.ndarray, is_positive: np.ndarray, row_weights: np.ndarray
    ) -> np.ndarray:
        """Return the patterns of the class whose rows are `is_positive`, found by beam search."""
        positive_conditions = conditions[is_positive]
        negative_conditions = conditions[~is_positive]
        weighted_positives = row_weights[is_positive, None] * positive_conditions
        weighted_negatives = row_weights[~is_positive, None] * negative_conditions
        class_total = row_weights[is_positive].sum()
        min_positive_weight = max(self.min_coverage * class_total, 1e-12)
        # A pattern bounds each column at most once from below and once from above.
        bound_ids = np.concatenate([self.columns_, -1 - self.columns_])
        is_available = np.ones(conditions.shape[1], bool)

        beam = np.zeros((1, 0), int)
        shorter_patterns: set[tuple[int, ...]] = set()
        padded_patterns = [np.zeros((0, self.max_conditions), int)]
        for length in range(1, self.max_conditions + 1):
            # The weight that each conjunction of the beam covers when it is extended by each condition.
            covered_negatives = _evaluate_patterns(negative_conditions, beam)
            positive_weights = _evaluate_patterns(positive_conditions, beam).T @ weighted_positives
            negative_weights = covered_negatives.T @ weighted_negatives
            parent_negative_weights = row_weights[~is_positive] @ covered_negatives

            is_new_bound = is_available & (bound_ids[beam, None] != bound_ids).all(axis=1)
            has_coverage = positive_weights >= min_positive_weight - 1e-12
            excludes_negatives = negative_weights < parent_negative_weights[:, None] - 1e-12
            parents, extensions = np.nonzero(is_new_bound & has_coverage & excludes_negatives)
            conjunctions, unique_indexes = np.unique(
                np.sort(np.column_stack([beam[parents], extensions])), axis=0, return_index=True
            )
            positive_weights = positive_weights[parents[unique_indexes], extensions[unique_indexes]]
            negative_weights = negative_weights[parents[unique_indexes], extensions[unique_indexes]]

            order = np.argsort(
                -_compute_correlations(positive_weights, negative_weights, class_total), kind="stable"
            )
            max_negative_weights = self.max_error * (positive_weights + negative_weights) + 1e-12
            is_pattern = (negative_weights <= max_negative_weights)[order]
            patterns = conjunctions[order[is_pattern][:_MAX_CANDIDATE_PATTERNS]]
            beam = conjunctions[order[~is_pattern][:_BEAM_WIDTH]]

            # A pattern that contains a shorter pattern is redundant.
            is_minimal = [
                shorter_patterns.isdisjoint(combinations(pattern, length - 1))
                for pattern in patterns.tolist()
            ]
            patterns = patterns[is_minimal]
            shorter_patterns = set(map(tuple, patterns.tolist()))
            padding = patterns[:, :1].repeat(self.max_conditions - length, axis=1)
            padded_patterns.append(np.hstack([patterns, padding]))
            if length == 1:
                is_available[patterns[:, 0]] = False
        candidates = np.concatenate(padded_patterns)
        is_covered = _evaluate_patterns(conditions, candidates)
        return candidates[_select_diverse_patterns(is_covered, is_positive, row_weights, self.max_patterns)]

    def compute_log_scores(self, X: Any) -> np.ndarray:
        is_covered = _evaluate_patterns(self._evaluate_conditions(X), self.patterns_)
        return is_covered @ self.weights_ - self.thresholds_

    def get_conditions(self, pattern_index: int) -> list[tuple[int, bool, float]]:
        """Return `(column, is_above, cut)` for each condition of the pattern at `pattern_index`."""
        conditions = []
        for condition_index in dict.fromkeys(self.patterns_[pattern_index].tolist()):
            is_negated, cut_index = divmod(condition_index, len(self.cuts_))
            conditions.append((int(self.columns_[cut_index]), not is_negated, float(self.cuts_[cut_index])))
        return conditions


def _evaluate_patterns(conditions: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return whether each of `patterns` covers each row of `conditions`, with shape (rows, patterns)."""
    is_covered = np.ones((len(conditions), len(patterns)), bool)
    for condition_indexes in patterns.T:
        is_covered &= conditions[:, condition_indexes]
    return is_covered


def _compute_correlations(
    positive_weights: np.ndarray, negative_weights: np.ndarray, class_total: float
) -> np.ndarray:
    """Return the correlation of coverage with the class, up to a constant factor. Row weights sum to 1."""
    covered_weights = positive_weights + negative_weights
    covariances = positive_weights - covered_weights * class_total
    return (covariances / np.sqrt((covered_weights * (1 - covered_weights)).clip(1e-12))).round(10)


def find_best_cuts(
    X: np.ndarray, one_hot: np.ndarray, row_weights: np.ndarray, max_cuts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and values of up to `max_cuts` cut points of `X`, best first.

    A cut point's score is its largest chi-square statistic for one class of `one_hot` against the rest.
    `row_weights` must sum to 1.
    """
    order = np.argsort(X.T, axis=1, kind="stable")
    sorted_values = np.take_along_axis(X.T, order, axis=1)
    columns, positions = np.nonzero(sorted_values[:, 1:] > sorted_values[:, :-1])
    weights_below = np.cumsum(row_weights[order], axis=1)[columns, positions]
    scores = np.zeros(len(columns))
    for class_row_weights in one_hot.T * row_weights:
        class_total = class_row_weights.sum()
        positive_weights = np.cumsum(class_row_weights[order], axis=1)[columns, positions]
        correlations = _compute_correlations(positive_weights, weights_below - positive_weights, class_total)
        scores = np.maximum(scores, correlations**2 / (class_total * (1 - class_total)))
    ranking = np.argsort(-scores, kind="stable")
    bins = columns * _QUANTILE_BIN_COUNT + positions * _QUANTILE_BIN_COUNT // len(X)
    best_rank_in_bin = np.unique(bins[ranking], return_index=True)[1]
    selected = ranking[np.sort(best_rank_in_bin)][:max_cuts]
    columns, positions = columns[selected], positions[selected]
    return columns, (sorted_values[columns, positions] + sorted_values[columns, positions + 1]) / 2


def _select_diverse_patterns(
    is_covered: np.ndarray, is_positive: np.ndarray, row_weights: np.ndarray, max_patterns: int
) -> list[int]:
    """Select patterns greedily by covered weight. A positive row's weight halves whenever it is covered."""
    remaining_weights = np.where(is_positive, row_weights, 0)
    gains = remaining_weights @ is_covered
    selected: list[int] = []
    for _ in range(min(max_patterns, len(gains))):
        best = int(gains.round(12).argmax())
        selected.append(best)
        covered_rows = np.flatnonzero(is_covered[:, best] & is_positive)
        remaining_weights[covered_rows] /= 2
        gains -= remaining_weights[covered_rows] @ is_covered[covered_rows]
        gains[best] = -np.inf
    return selected


def _fit_vote(
    is_covered: np.ndarray, pattern_classes: np.ndarray, one_hot: np.ndarray, row_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vote weights and thresholds, by sign-constrained ridge regression for each class.

    A pattern's weight is non-negative for its own class, and non-positive for the others.
    """
    pattern_count = len(pattern_classes)
    means = row_weights @ is_covered
    sqrt_weights = np.sqrt(row_weights)
    vote_weights = np.zeros((pattern_count, one_hot.shape[1]))
    if pattern_count:
        penalty_rows = np.sqrt(_RIDGE_PENALTY) * np.eye(pattern_count)
        for label, indicator in enumerate(one_hot.T):
            signs = np.where(pattern_classes == label, 1, -1)
            design = np.vstack([(is_covered - means) * signs * sqrt_weights[:, None], penalty_rows])
            targets = np.append((indicator - row_weights @ indicator) * sqrt_weights, np.zeros(pattern_count))
            vote_weights[:, label] = signs * nnls(design, targets, maxiter=30 * pattern_count)[0]
    return vote_weights, means @ vote_weights - row_weights @ one_hot
