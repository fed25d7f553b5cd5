"""Fitted base models, and a scorer that applies several of them to new sites."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy import sparse

from sitestack.config import AnalyzerConfig, BaseModelConfig, Weighting
from sitestack.ensemble.learners import compute_class_scores
from sitestack.features.analyzers import build_analyzer
from sitestack.features.outputs import AnalyzerOutput
from sitestack.features.vectors import (
    Vectorizer,
    apply_weighting,
    build_term_matrix,
    compute_coverage,
    compute_inverse_norms,
    stack_columns,
)


@dataclass(frozen=True)
class LinearModel:
    """A base model whose scores are `weights @ coefficients + intercepts`, for a site's term `weights`.

    Attributes:
        terms: The hashes of the selected terms, best first.
        coefficients: Shape (terms, classes), already multiplied by the IDF.
        intercepts: Shape (classes,).
        factors: If not None, the product is divided by the L2 norm of `weights * factors` before
            `intercepts` is added.
    """

    terms: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    factors: np.ndarray | None = None

    @property
    def feature_sets(self) -> "tuple[LinearModel | Vectorizer, ...]":
        """The model itself, so that `feature_sets[i].terms` is valid for every `FittedBaseModel`."""
        return (self,)


@dataclass(frozen=True)
class EstimatorModel:
    """A fitted scikit-learn `estimator`, with a vectorizer for each of `BaseModelConfig.feature_sets`."""

    feature_sets: tuple[Vectorizer, ...]
    estimator: Any


FittedBaseModel = LinearModel | EstimatorModel


class _LinearModelGroup:
    """Linear models with the same analyzer and weighting, merged into one matrix over `vocabulary`."""

    def __init__(self, models: Mapping[int, LinearModel], vocabulary: np.ndarray) -> None:
        self.model_indexes = list(models)
        self._intercepts = np.stack([model.intercepts for model in models.values()])
        coefficients = np.zeros((len(vocabulary), *self._intercepts.shape))
        self._squared_factors = np.zeros((len(vocabulary), len(models)))
        for column, model in enumerate(models.values()):
            rows = vocabulary.searchsorted(model.terms)
            coefficients[rows, column] = model.coefficients
            if model.factors is not None:
                self._squared_factors[rows, column] = model.factors.astype(float) ** 2
        self._coefficients = coefficients.reshape(len(vocabulary), self._intercepts.size)

    def compute_scores(self, weights: sparse.csr_array) -> np.ndarray:
        """Return scores of shape (sites, models, classes) for `weights` of shape (sites, vocabulary)."""
        products = (weights @ self._coefficients).reshape(-1, *self._intercepts.shape)
        if self._squared_factors.any():
            products *= compute_inverse_norms(weights.power(2) @ self._squared_factors)[:, :, None]
        return products + self._intercepts


class BaseModelScorer:
    """Scores sites with one term lookup per analyzer and one matrix product per group of linear models.

    Args:
        configs: The config of each base model, by name.
        models: The fitted base models by name, in the order of the scores.
        class_count: The number of classes.
        coverage_vocabularies: By analyzer, the terms whose coverage `score_sites` reports.
    """

    def __init__(
        self,
        configs: Mapping[str, BaseModelConfig],
        models: Mapping[str, FittedBaseModel],
        class_count: int,
        coverage_vocabularies: Mapping[AnalyzerConfig, np.ndarray] = MappingProxyType({}),
    ) -> None:
        self._score_shape = len(models), class_count
        term_arrays = defaultdict(list, {key: [terms] for key, terms in coverage_vocabularies.items()})
        linear_models: dict[tuple[AnalyzerConfig, Weighting], dict[int, LinearModel]] = defaultdict(dict)
        self._estimator_models: list[tuple[int, BaseModelConfig, EstimatorModel]] = []
        for index, (name, model) in enumerate(models.items()):
            config = configs[name]
            for feature_config, feature_set in zip(config.feature_sets, model.feature_sets, strict=True):
                term_arrays[feature_config.analyzer].append(feature_set.terms)
            if isinstance(model, LinearModel):
                linear_models[config.analyzer, config.weighting][index] = model
            else:
                self._estimator_models.append((index, config, model))
        self._vocabularies = {
            analyzer_config: np.unique(np.concatenate(arrays))
            for analyzer_config, arrays in term_arrays.items()
        }
        self._coverage_masks = {
            analyzer_config: np.isin(self._vocabularies[analyzer_config], terms)
            for analyzer_config, terms in coverage_vocabularies.items()
        }
        self._linear_groups = {
            (analyzer_config, weighting): _LinearModelGroup(group, self._vocabularies[analyzer_config])
            for (analyzer_config, weighting), group in linear_models.items()
        }

    def score_sites(
        self, outputs: Mapping[AnalyzerConfig, AnalyzerOutput]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Score the sites in the analyzers' `outputs`.

        Returns:
            The scores, of shape (sites, base models, classes), and each site's coverage by view name.
        """
        vectors = {
            analyzer_config: build_analyzer(analyzer_config).to_feature_vectors(outputs[analyzer_config])
            for analyzer_config in self._vocabularies
        }

        @cache
        def get_term_matrix(analyzer_config: AnalyzerConfig, raw: bool) -> sparse.csr_array:
            return build_term_matrix(vectors[analyzer_config], self._vocabularies[analyzer_config], raw)

        site_count = len(next(iter(outputs.values())))
        scores = np.zeros((site_count, *self._score_shape))
        for (analyzer_config, weighting), group in self._linear_groups.items():
            term_matrix = get_term_matrix(analyzer_config, raw=weighting == "counts")
            scores[:, group.model_indexes] = group.compute_scores(apply_weighting(term_matrix, weighting))
        for index, config, model in self._estimator_models:
            matrices = []
            for feature_config, vectorizer in zip(config.feature_sets, model.feature_sets, strict=True):
                analyzer_config = feature_config.analyzer
                term_matrix = get_term_matrix(analyzer_config, raw=feature_config.uses_raw_counts)
                vocabulary = self._vocabularies[analyzer_config]
                matrices.append(vectorizer.transform_matrix(term_matrix, vocabulary, feature_config))
            scores[:, index] = compute_class_scores(model.estimator, stack_columns(matrices))
        coverage = {
            analyzer_config.view: compute_coverage(get_term_matrix(analyzer_config, raw=False), mask)
            for analyzer_config, mask in self._coverage_masks.items()
        }
        return scores, coverage
