"""Fits the base models for every split, and scores the held-out sites on the executors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from pyspark.sql import DataFrame
from scipy import sparse

from sitestack.config import BaseModelConfig, Config
from sitestack.config.learners import LEARNERS
from sitestack.ensemble.base_models import FittedBaseModel
from sitestack.ensemble.estimator_trainer import VectorizedSites
from sitestack.ensemble.fit_tasks import CandidateResult, FitTask, OriginalsResult, plan_fit_tasks
from sitestack.ensemble.folds import TrainingSet, get_partner_folds
from sitestack.ensemble.naive_bayes_trainer import NaiveBayesTrainer
from sitestack.errors import InputError
from sitestack.features.feature_rows import FeatureRows, iter_feature_rows
from sitestack.features.selection import RankedTerms, TermSelection
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds
from sitestack.spark import transfer
from sitestack.spark.stages.features import aggregate_term_statistics, filter_analyzers
from sitestack.spark.stages.prefix_scores import PrefixScorer


@dataclass(frozen=True)
class BaseModelResults:
    """The fitted base models and their held-out scores. Candidates are indexed as in `Config.candidates`.

    Attributes:
        scores: Shape (sites, folds + 1, candidates, classes). `scores[site, j]` comes from models fitted
            without the site's fold and fold `j`. The last `j` is for the final stack, and excludes only the
            site's fold.
        prefix_scorer: Scores the naive Bayes candidates at other feature counts.
        models: The fitted models, by outer split and candidate index.
        originals: The features of `meta.originals` by outer split. Empty if the config has none.
    """

    scores: np.ndarray
    prefix_scorer: PrefixScorer
    models: dict[tuple[HeldOutFolds, int], FittedBaseModel] = field(default_factory=dict)
    originals: dict[HeldOutFolds, VectorizedSites] = field(default_factory=dict)

    def get_scores(self, held_out: HeldOutFolds) -> np.ndarray:
        """Return a writable (sites, candidates, classes) view of the scores of the split `held_out`."""
        return self.scores[:, held_out[0] if held_out else -1]

    def get_originals(self, held_out: HeldOutFolds) -> sparse.csr_array | None:
        """Return all sites' `meta.originals` matrix for the outer split `held_out`, or None."""
        return self.originals[held_out].matrix if self.originals else None


def fit_base_models(
    features: DataFrame, config: Config, training_set: TrainingSet, posting_count: int
) -> BaseModelResults:
    """Fit every candidate of `config` on every nested split of `training_set`.

    Args:
        features: Rows of the `features` table for `config.training_analyzers`.
        config: Defines the candidates and `meta.originals`.
        training_set: The sites, labels and folds.
        posting_count: The estimated number of distinct (site, term) pairs of the largest analyzer.

    Raises:
        InputError: If rows of `features` are missing, because a concurrent run has replaced them.
    """
    naive_bayes_candidates = {}
    estimator_candidates = {}
    for index, (_, candidate) in enumerate(config.candidates):
        if LEARNERS[candidate.learner].uses_term_statistics:
            naive_bayes_candidates[index] = candidate
        else:
            estimator_candidates[index] = candidate

    trainers = _build_naive_bayes_trainers(
        features, naive_bayes_candidates, config, training_set, posting_count
    )
    site_count, class_count = len(training_set.sites), len(training_set.classes)
    shape = site_count, training_set.fold_count + 1, len(config.candidates), class_count
    results = BaseModelResults(np.full(shape, np.nan), PrefixScorer(features, trainers, training_set))
    _record_naive_bayes_results(results, training_set)

    if estimator_candidates or config.meta.originals:
        parallelism = transfer.get_parallelism(features.sparkSession)
        tasks = plan_fit_tasks(estimator_candidates, config, training_set, parallelism)
        for result in _run_fit_tasks(features, tasks, config, training_set):
            if isinstance(result, OriginalsResult):
                results.originals[result.held_out] = result.features
            else:
                _record_candidate_result(results, result, training_set.folds)

    if np.isnan(results.scores).any():
        raise InputError(
            "Another run is training a model of the same name in this workspace. Use another name."
        )
    return results


def _build_naive_bayes_trainers(
    features: DataFrame,
    candidates: Mapping[int, BaseModelConfig],
    config: Config,
    training_set: TrainingSet,
    posting_count: int,
) -> dict[int, NaiveBayesTrainer]:
    if not candidates:
        return {}
    fitting_configs = {index: config.get_fitting_config(candidate) for index, candidate in candidates.items()}
    statistics = aggregate_term_statistics(
        features, list(fitting_configs.values()), training_set, posting_count
    )
    trainers = {}
    for index, candidate in candidates.items():
        ranked_terms = RankedTerms.from_statistics(
            statistics[fitting_configs[index].analyzer],
            TermSelection.from_config(candidate),
            training_set.nested_splits,
        )
        trainers[index] = NaiveBayesTrainer(candidate, ranked_terms)
    return trainers


def _record_naive_bayes_results(results: BaseModelResults, training_set: TrainingSet) -> None:
    trainers = results.prefix_scorer.trainers
    feature_counts = {
        (held_out, index): [trainer.config.features]
        for held_out in training_set.outer_splits
        for index, trainer in trainers.items()
    }
    for (held_out, index), scores in results.prefix_scorer.compute_scores(feature_counts).items():
        results.get_scores(held_out)[:, index] = scores[:, 0]
    for index, trainer in trainers.items():
        dense_statistics = DenseTermStatistics(trainer.ranked_terms.statistics)
        for held_out in training_set.outer_splits:
            model = trainer.build_linear_model(dense_statistics, held_out, trainer.config.features)
            results.models[held_out, index] = model


def _run_fit_tasks(
    features: DataFrame, tasks: Sequence[FitTask], config: Config, training_set: TrainingSet
) -> list[CandidateResult | OriginalsResult]:
    """Shuffle each analyzer's rows to every task that reads them, and run the tasks on the executors."""
    analyzer_configs = list(
        dict.fromkeys(analyzer_config for task in tasks for analyzer_config in task.analyzer_configs)
    )

    def route_rows(batches: transfer.Batches) -> transfer.KeyedObjects:
        for rows in iter_feature_rows(batches, analyzer_configs, training_set.site_indexes):
            for task_index, task in enumerate(tasks):
                if rows.analyzer_config in task.analyzer_configs:
                    yield task_index, rows

    def run_task(task_index: int, feature_rows: list[FeatureRows]) -> transfer.KeyedObjects:
        for result in tasks[task_index].run_fits(feature_rows, training_set, config):
            yield task_index, result

    routed_rows = transfer.map_partitions(filter_analyzers(features, analyzer_configs), route_rows)
    task_results = transfer.reduce_by_key(routed_rows, len(tasks), run_task)
    return [result for _, result in transfer.collect_objects(task_results)]


def _record_candidate_result(results: BaseModelResults, result: CandidateResult, folds: np.ndarray) -> None:
    held_out, index = result.held_out, result.candidate_index
    if result.model is not None:
        results.models[held_out, index] = result.model
    if not held_out:
        return
    sites = np.flatnonzero(np.isin(folds, held_out))
    results.scores[sites, get_partner_folds(held_out, folds[sites]), index] = result.held_out_scores
    if len(held_out) == 1:
        results.get_scores(())[sites, index] = result.held_out_scores
