"""Divides the fits that need a feature matrix into tasks, and runs one task. Nothing here needs Spark."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sitestack.config import AnalyzerConfig, BaseModelConfig, Config, FeatureConfig
from sitestack.ensemble.base_models import FittedBaseModel
from sitestack.ensemble.estimator_trainer import Corpus, VectorizedSites, fit_base_model
from sitestack.ensemble.folds import TrainingSet
from sitestack.features.feature_rows import FeatureRows
from sitestack.features.outputs import AnalyzerOutput, concatenate_outputs
from sitestack.features.term_statistics import HeldOutFolds


class AnalyzerPair(NamedTuple):
    """The analyzers for `scoring` and for `fitting` a feature set. They differ only under `fitting_pages`."""

    scoring: AnalyzerConfig
    fitting: AnalyzerConfig


@dataclass(frozen=True)
class CandidateResult:
    """The result of a `CandidateFit`.

    Attributes:
        candidate_index: The index in `Config.candidates`.
        held_out: The folds that were excluded from fitting.
        model: The fitted model, or None if `held_out` is a pair of folds, whose model is never stored.
        held_out_scores: Shape (held-out sites, classes).
    """

    candidate_index: int
    held_out: HeldOutFolds
    model: FittedBaseModel | None
    held_out_scores: np.ndarray


@dataclass(frozen=True)
class OriginalsResult:
    """The sparse `features` of `meta.originals`, selected without the folds `held_out`."""

    held_out: HeldOutFolds
    features: VectorizedSites


@dataclass(frozen=True)
class CandidateFit:
    """A request to fit the candidate `config` without the folds `held_out`."""

    candidate_index: int
    config: BaseModelConfig
    held_out: HeldOutFolds

    def run_fit(
        self, corpora: Mapping[AnalyzerConfig, Corpus], training_set: TrainingSet, seed: int
    ) -> CandidateResult:
        """Fit the candidate on `corpora` and score the held-out sites of `training_set`."""
        fit = fit_base_model(self.config, corpora, training_set, self.held_out, seed)
        model = fit.model if self.held_out in training_set.outer_splits else None
        return CandidateResult(self.candidate_index, self.held_out, model, fit.held_out_scores)


@dataclass(frozen=True)
class OriginalsFit:
    """A request to fit `config`, the feature set `meta.originals`, without the folds `held_out`."""

    config: FeatureConfig
    held_out: HeldOutFolds

    def run_fit(
        self, corpora: Mapping[AnalyzerConfig, Corpus], training_set: TrainingSet, seed: int
    ) -> OriginalsResult:
        """Select terms from `corpora` and vectorize all sites."""
        vectorizer, matrix = corpora[self.config.analyzer].vectorize_sites(self.config, self.held_out, seed)
        return OriginalsResult(self.held_out, VectorizedSites(vectorizer, sparse.csr_array(matrix)))


@dataclass(frozen=True)
class FitTask:
    """The `fits` that one executor task runs. All of them read the same `analyzer_pairs`."""

    analyzer_pairs: tuple[AnalyzerPair, ...]
    fits: Sequence[CandidateFit | OriginalsFit]

    @cached_property
    def analyzer_configs(self) -> list[AnalyzerConfig]:
        """The distinct analyzers whose output the task needs."""
        return list(dict.fromkeys(config for pair in self.analyzer_pairs for config in pair))

    def run_fits(
        self, feature_rows: list[FeatureRows], training_set: TrainingSet, config: Config
    ) -> Iterator[CandidateResult | OriginalsResult]:
        """Yield the result of each fit, or nothing if `feature_rows` lacks a site of `training_set`.

        `feature_rows` is cleared once it has been merged, to release its memory.
        """
        outputs = {
            analyzer_config: _merge_feature_rows(feature_rows, analyzer_config)
            for analyzer_config in self.analyzer_configs
        }
        feature_rows.clear()
        if any(len(output) != len(training_set.sites) for output in outputs.values()):
            return
        splits = list({fit.held_out for fit in self.fits})
        min_sites = min(feature_config.min_sites for feature_config in config.feature_configs.values())
        corpora = {
            scoring: Corpus(scoring, outputs[fitting], training_set, splits, min_sites, outputs[scoring])
            for scoring, fitting in set(self.analyzer_pairs)
        }
        for fit in self.fits:
            yield fit.run_fit(corpora, training_set, config.seed)


def plan_fit_tasks(
    candidates: Mapping[int, BaseModelConfig], config: Config, training_set: TrainingSet, parallelism: int
) -> list[FitTask]:
    """Plan the fits of `candidates` on every nested split, and of `meta.originals` on every outer split.

    Fits that read the same analyzers are divided evenly among at most `parallelism` tasks. Fits of one split
    are adjacent, because they share its feature matrices.
    """
    candidate_pairs = {
        index: tuple(
            AnalyzerPair(feature_set.analyzer, config.get_fitting_config(feature_set.analyzer))
            for feature_set in candidate.feature_sets
        )
        for index, candidate in candidates.items()
    }
    originals = config.meta.originals
    # Striding spreads the outer splits, which have the most training sites, over the tasks.
    nested_splits = training_set.nested_splits
    splits = [held_out for start in range(parallelism) for held_out in nested_splits[start::parallelism]]
    fit_groups: dict[tuple[AnalyzerPair, ...], list[CandidateFit | OriginalsFit]] = defaultdict(list)
    for held_out in splits:
        for index, candidate in candidates.items():
            fit_groups[candidate_pairs[index]].append(CandidateFit(index, candidate, held_out))
        if originals and held_out in training_set.outer_splits:
            originals_pair = AnalyzerPair(originals.analyzer, originals.analyzer)
            fit_groups[(originals_pair,)].append(OriginalsFit(originals, held_out))

    tasks = []
    for analyzer_pairs, fits in fit_groups.items():
        task_count = min(parallelism, len(fits))
        for task_index in range(task_count):
            start = len(fits) * task_index // task_count
            end = len(fits) * (task_index + 1) // task_count
            tasks.append(FitTask(analyzer_pairs, fits[start:end]))
    return tasks


def _merge_feature_rows(
    feature_rows: Sequence[FeatureRows], analyzer_config: AnalyzerConfig
) -> AnalyzerOutput:
    """Return the output of `analyzer_config` in site order."""
    parts = [rows for rows in feature_rows if rows.analyzer_config == analyzer_config]
    order = np.concatenate([part.site_indexes for part in parts]).argsort()
    return concatenate_outputs([part.output for part in parts]).select_sites(order)
