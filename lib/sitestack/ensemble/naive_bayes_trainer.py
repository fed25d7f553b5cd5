"""Fits naive Bayes base models for any split from term statistics, with no pass over the sites."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

from sitestack.config import BaseModelConfig
from sitestack.ensemble.base_models import LinearModel
from sitestack.estimators.naive_bayes import NAIVE_BAYES_VARIANTS, NaiveBayesParameters, PrefixScores
from sitestack.features.selection import RankedTerms
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds
from sitestack.features.vectors import apply_weighting, compute_term_factors

_DEFAULT_BINARY_ALPHA = 1.0
# Unit weights are far below 1, so smoothing with alpha=1 would dominate them.
_DEFAULT_TFIDF_ALPHA = 0.1


@dataclass(frozen=True)
class NaiveBayesTrainer:
    """Fits the naive Bayes base model `config` on the terms that each split selects in `ranked_terms`.

    In every method, `dense_statistics` is `DenseTermStatistics(ranked_terms.statistics)`, which the caller
    holds because it is too large to serialize with the trainer. `term_matrix` has unit weights, with a column
    for each of `ranked_terms.statistics.terms`.
    """

    config: BaseModelConfig
    ranked_terms: RankedTerms

    def build_prefix_scores(
        self, dense_statistics: DenseTermStatistics, held_out: HeldOutFolds, term_matrix: sparse.csr_array
    ) -> PrefixScores:
        """Fit without the folds `held_out`, and return the scores of `term_matrix` at any feature count."""
        parameters, factors = self._fit_parameters(dense_statistics, held_out)
        ranked_matrix = term_matrix[:, self.ranked_terms.rankings[held_out]]
        return PrefixScores(parameters, apply_weighting(ranked_matrix, self.config.weighting, factors))

    def compute_nested_scores(
        self,
        dense_statistics: DenseTermStatistics,
        term_matrix: sparse.csr_array,
        folds: np.ndarray,
        feature_counts: Mapping[HeldOutFolds, Sequence[int]],
    ) -> dict[HeldOutFolds, np.ndarray]:
        """Score each row of `term_matrix` with models that exclude its entry in `folds` and an outer fold.

        Returns:
            For each outer split in `feature_counts`, scores of shape (sites, its feature counts, classes).
        """
        class_count = self.ranked_terms.statistics.cell_sizes.shape[1]
        scores = {
            outer_split: np.zeros((len(folds), len(counts), class_count))
            for outer_split, counts in feature_counts.items()
        }
        # The model without folds i and j scores fold j for outer split i, and fold i for outer split j.
        targets_by_split = defaultdict(list)
        for outer_split, fold in product(feature_counts, np.unique(folds).tolist()):
            targets_by_split[tuple(sorted({*outer_split, fold}))].append((outer_split, fold))
        for held_out, targets in targets_by_split.items():
            rows = np.flatnonzero(np.isin(folds, held_out))
            prefix_scores = self.build_prefix_scores(dense_statistics, held_out, term_matrix[rows])
            for outer_split, fold in targets:
                row_scores = prefix_scores.compute_scores(feature_counts[outer_split])
                scores[outer_split][folds == fold] = row_scores[folds[rows] == fold]
        return scores

    def build_linear_model(
        self, dense_statistics: DenseTermStatistics, held_out: HeldOutFolds, feature_count: int
    ) -> LinearModel:
        """Return the model of the best `feature_count` terms, fitted without the folds `held_out`."""
        parameters, factors = self._fit_parameters(dense_statistics, held_out)
        coefficients, intercepts = parameters.to_linear(min(feature_count, len(factors)))
        # Only differences between classes matter, and centering them reduces the float32 rounding error.
        centered = (coefficients - coefficients.mean(axis=1, keepdims=True)) * factors[:feature_count, None]
        terms = self.ranked_terms.get_terms(held_out)[:feature_count]
        return LinearModel(terms, centered.astype(np.float32), intercepts)

    def _fit_parameters(
        self, dense_statistics: DenseTermStatistics, held_out: HeldOutFolds
    ) -> tuple[NaiveBayesParameters, np.ndarray]:
        """Return the parameters and the term factors, both in ranking order."""
        is_tfidf = self.config.weighting == "tfidf"
        ranking = self.ranked_terms.rankings[held_out]
        sums = dense_statistics.compute_class_sums(held_out, weighted=is_tfidf).select_terms(ranking)
        factors = compute_term_factors(sums, self.config.weighting)
        alpha = self.config.params.get("alpha", _DEFAULT_TFIDF_ALPHA if is_tfidf else _DEFAULT_BINARY_ALPHA)
        term_weights = np.ascontiguousarray((sums.weights * factors).T)
        return NAIVE_BAYES_VARIANTS[self.config.learner](term_weights, sums.class_sizes, alpha), factors
