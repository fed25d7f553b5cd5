"""Fits the base models that need a feature matrix, and so are fitted separately for each split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sitestack.config import AnalyzerConfig, BaseModelConfig, FeatureConfig
from sitestack.config.learners import LEARNERS
from sitestack.ensemble.base_models import EstimatorModel, FittedBaseModel, LinearModel
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.learners import compute_class_scores, fit_estimator, get_linear_parameters
from sitestack.features.analyzers import build_analyzer
from sitestack.features.outputs import AnalyzerOutput
from sitestack.features.selection import RankedTerms, TermSelection
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds, Postings, TermStatistics
from sitestack.features.vectors import Vectorizer, build_term_matrix, compute_term_factors, stack_columns

# Measured peak memory.
_BYTES_PER_POSTING = 110
_BYTES_PER_DENSE_ENTRY = 32


def estimate_task_bytes(
    config: BaseModelConfig, site_count: int, class_count: int, posting_count: int
) -> int:
    """Estimate the peak executor memory of fitting `config` on `posting_count` (site, term) pairs."""
    learner = LEARNERS[config.learner]
    kernel_column_count = min(site_count, config.params.get("max_centres", learner.kernel_columns))
    dense_entry_count = site_count * kernel_column_count
    column_count = sum(feature_set.clusters or feature_set.features for feature_set in config.feature_sets)
    if learner.is_dense:
        dense_entry_count += site_count * column_count
    if learner.has_covariances:
        dense_entry_count += class_count * column_count**2
    return posting_count * _BYTES_PER_POSTING + dense_entry_count * _BYTES_PER_DENSE_ENTRY


@dataclass(frozen=True)
class BaseModelFit:
    """A fitted `model` and its `held_out_scores`, of shape (held-out sites, classes)."""

    model: FittedBaseModel
    held_out_scores: np.ndarray


class VectorizedSites(NamedTuple):
    """A `vectorizer` fitted on one split, and its feature `matrix` for all sites, including held-out ones."""

    vectorizer: Vectorizer
    matrix: Any


class Corpus:
    """One analyzer's output for all training sites. It caches the rankings and matrices that fits share.

    Args:
        analyzer_config: The analyzer that produced the outputs.
        fitting_output: The output on which models are fitted, with a row for each site of `training_set`.
        training_set: The sites' labels and folds.
        splits: Every value of `held_out` that the methods will be called with.
        min_sites: Terms that occur in fewer sites are dropped.
        scoring_output: The output on which held-out sites are scored, if it differs from `fitting_output`.
    """

    def __init__(
        self,
        analyzer_config: AnalyzerConfig,
        fitting_output: AnalyzerOutput,
        training_set: TrainingSet,
        splits: Sequence[HeldOutFolds],
        min_sites: int,
        scoring_output: AnalyzerOutput | None = None,
    ) -> None:
        analyzer = build_analyzer(analyzer_config)
        self._folds = training_set.folds
        self._splits = splits
        self._fitting_vectors = analyzer.to_feature_vectors(fitting_output)
        self._scoring_vectors = self._fitting_vectors
        if scoring_output is not None and scoring_output is not fitting_output:
            self._scoring_vectors = analyzer.to_feature_vectors(scoring_output)
        statistics = TermStatistics.from_postings(
            [Postings.from_vectors(self._fitting_vectors, training_set.cells)],
            training_set.cell_sizes,
            min_sites,
        )
        self.vocabulary = statistics.terms
        self._ranker = analyzer.build_term_ranker(fitting_output, statistics, training_set.cells)
        self._term_matrices: dict[tuple[bool, bool], sparse.csr_array] = {}
        self._rankings: dict[TermSelection, tuple[RankedTerms, DenseTermStatistics]] = {}
        # To bound memory, feature matrices are cached only for the most recent split.
        self._cached_split: HeldOutFolds | None = None
        self._vectorized_sites: dict[FeatureConfig, VectorizedSites] = {}

    def vectorize_sites(self, config: FeatureConfig, held_out: HeldOutFolds, seed: int) -> VectorizedSites:
        """Fit the feature set `config` without the folds `held_out`, and apply it to all sites."""
        if held_out != self._cached_split:
            self._cached_split = held_out
            self._vectorized_sites = {}
        if config not in self._vectorized_sites:
            vectorizer = self._fit_vectorizer(config, held_out, seed)
            term_matrix = self._get_term_matrix(config.uses_raw_counts, for_scoring=False)
            matrix = vectorizer.transform_matrix(term_matrix, self.vocabulary, config)
            self._vectorized_sites[config] = VectorizedSites(vectorizer, matrix)
        return self._vectorized_sites[config]

    def vectorize_held_out(self, config: FeatureConfig, held_out: HeldOutFolds, seed: int) -> Any:
        """Return the features of `config` on which the sites of the folds `held_out` are scored."""
        vectorizer, matrix = self.vectorize_sites(config, held_out, seed)
        is_held_out = np.isin(self._folds, held_out)
        if self._scoring_vectors is self._fitting_vectors:
            return matrix[is_held_out]
        term_matrix = self._get_term_matrix(config.uses_raw_counts, for_scoring=True)
        return vectorizer.transform_matrix(term_matrix[is_held_out], self.vocabulary, config)

    def _get_term_matrix(self, raw: bool, for_scoring: bool) -> sparse.csr_array:
        if (raw, for_scoring) not in self._term_matrices:
            vectors = self._scoring_vectors if for_scoring else self._fitting_vectors
            self._term_matrices[raw, for_scoring] = build_term_matrix(vectors, self.vocabulary, raw)
        return self._term_matrices[raw, for_scoring]

    def _get_rankings(self, selection: TermSelection) -> tuple[RankedTerms, DenseTermStatistics]:
        if selection not in self._rankings:
            ranked_terms = self._ranker.rank_terms(selection, self._splits)
            self._rankings[selection] = ranked_terms, DenseTermStatistics(ranked_terms.statistics)
        return self._rankings[selection]

    def _fit_vectorizer(self, config: FeatureConfig, held_out: HeldOutFolds, seed: int) -> Vectorizer:
        if config.is_embedding:
            return Vectorizer(self.vocabulary, np.ones(len(self.vocabulary), np.float32))
        ranked_terms, dense_statistics = self._get_rankings(TermSelection.from_config(config))
        terms = ranked_terms.get_terms(held_out)
        sums = dense_statistics.compute_class_sums(held_out, weighted=False)
        factors = compute_term_factors(sums.select_terms(ranked_terms.rankings[held_out]), config.weighting)
        clusters = None
        if config.clusters:
            is_training = ~np.isin(self._folds, held_out)
            clusters = self._ranker.cluster_terms(terms, is_training, config.clusters, seed)
        return Vectorizer(terms, factors.astype(np.float32), clusters)


def fit_base_model(
    config: BaseModelConfig,
    corpora: Mapping[AnalyzerConfig, Corpus],
    training_set: TrainingSet,
    held_out: HeldOutFolds,
    seed: int,
) -> BaseModelFit:
    """Fit the base model `config` on `training_set` without the folds `held_out`, and score those folds.

    `corpora` must contain the analyzer of each of `config.feature_sets`.
    """
    feature_sets = [(corpora[feature_set.analyzer], feature_set) for feature_set in config.feature_sets]
    vectorized = [corpus.vectorize_sites(feature_set, held_out, seed) for corpus, feature_set in feature_sets]
    vectorizers, matrices = zip(*vectorized, strict=True)
    rows = np.flatnonzero(~np.isin(training_set.folds, held_out))
    if config.resample:
        rows = rows[resample_rows(training_set.labels[rows], config.resample, seed)]
    estimator = fit_estimator(
        config.learner, config.params, seed, stack_columns(matrices)[rows], training_set.labels[rows]
    )
    held_out_matrix = stack_columns(
        [corpus.vectorize_held_out(feature_set, held_out, seed) for corpus, feature_set in feature_sets]
    )
    model = _build_fitted_model(config, vectorizers, estimator)
    return BaseModelFit(model, compute_class_scores(estimator, held_out_matrix))


def resample_rows(labels: np.ndarray, minority_fraction: float, seed: int) -> np.ndarray:
    """Return `len(labels)` sorted row indexes, at least `minority_fraction` of them of the rarer class.

    `labels` are 0 or 1. Minority rows are repeated and never dropped, and majority rows are subsampled.
    """
    minority_rows, majority_rows = sorted((np.flatnonzero(labels == label) for label in (1, 0)), key=len)
    minority_count = max(round(minority_fraction * len(labels)), len(minority_rows))
    rng = np.random.default_rng(seed)
    oversampled = np.resize(rng.permutation(minority_rows), minority_count)
    subsampled = rng.permutation(majority_rows)[: len(labels) - minority_count]
    return np.sort(np.concatenate([oversampled, subsampled]))


def _build_fitted_model(
    config: BaseModelConfig, vectorizers: tuple[Vectorizer, ...], estimator: Any
) -> FittedBaseModel:
    """Reduce `estimator` to a `LinearModel` if it is linear in the terms of one feature set."""
    learner = LEARNERS[config.learner]
    if config.plus or config.clusters or not learner.is_linear:
        return EstimatorModel(vectorizers, estimator)
    (vectorizer,) = vectorizers
    coefficients, intercepts = get_linear_parameters(estimator)
    scaled_coefficients = (coefficients * vectorizer.factors[:, None]).astype(np.float32, order="C")
    is_normalized = not (learner.is_binary or config.uses_raw_counts)
    factors = vectorizer.factors if is_normalized else None
    return LinearModel(vectorizer.terms, scaled_coefficients, intercepts, factors)
