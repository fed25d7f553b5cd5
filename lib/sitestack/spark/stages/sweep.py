"""The aligned sweep: every naive Bayes base model at the same feature count, for many counts."""

from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from sitestack.config import Config
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.meta_learners import VoteMetaModel
from sitestack.ensemble.metrics import compute_metrics
from sitestack.ensemble.nested import (
    CALIBRATION_LEARNER,
    OuterSplit,
    StackResults,
    merge_fold_predictions,
    predict_outer_folds,
)
from sitestack.features.term_statistics import HeldOutFolds
from sitestack.spark import transfer
from sitestack.spark.stages.base_models import BaseModelResults

# Feature counts sent to the executors at a time, unless there are more cores. It bounds the size of a job.
_POINTS_PER_JOB = 16

# Metrics by kind ("base", "vote" or "all") and the name of the base model or meta-learner.
SweepMetrics = dict[tuple[str, str], dict[str, Any]]


def run_sweep(
    spark: SparkSession,
    base_results: BaseModelResults,
    stack_results: StackResults,
    training_set: TrainingSet,
    config: Config,
) -> dict[int, SweepMetrics]:
    """Return the nested metrics at each feature count of `config.compare.sweep`.

    Base models are taken at the grid points of `stack_results`. Those that are not naive Bayes keep their
    scores from `base_results`.
    """
    feature_counts = config.compare.sweep.counts
    candidate_indexes = {
        held_out: list(stack_results.outer_results[held_out].candidate_indexes.values())
        for held_out in training_set.outer_splits[1:]
    }
    prefix_scores = base_results.prefix_scorer.compute_scores(
        {
            (held_out, index): feature_counts
            for held_out, indexes in candidate_indexes.items()
            for index in indexes
            if index in base_results.prefix_scorer.trainers
        }
    )

    def get_model_scores(held_out: HeldOutFolds, index: int, point: int) -> np.ndarray:
        if (held_out, index) in prefix_scores:
            return prefix_scores[held_out, index][:, point]
        return base_results.get_scores(held_out)[:, index]

    def build_splits(point: int) -> list[OuterSplit]:
        splits = []
        for held_out, indexes in candidate_indexes.items():
            scores = np.stack([get_model_scores(held_out, index, point) for index in indexes], axis=1)
            splits.append(
                OuterSplit.from_scores(scores, training_set, held_out, base_results.get_originals(held_out))
            )
        return splits

    def evaluate_point(splits: list[OuterSplit]) -> SweepMetrics:
        folds = training_set.folds
        votes = [VoteMetaModel().predict_majority(split.test) for split in splits]
        predictions = {("vote", ""): merge_fold_predictions(votes, folds)}
        for index, name in enumerate(config.base_models):
            single_splits = [split.select_base_models([index]) for split in splits]
            predictions["base", name] = predict_outer_folds(single_splits, CALIBRATION_LEARNER, config, folds)
        for learner in config.compare.meta_learners:
            predictions["all", learner] = predict_outer_folds(splits, learner, config, folds)
        return {
            key: compute_metrics(prediction, training_set.labels, len(training_set.classes))
            for key, prediction in predictions.items()
        }

    results: list[SweepMetrics] = []
    batch_size = max(_POINTS_PER_JOB, transfer.get_parallelism(spark))
    for start in range(0, len(feature_counts), batch_size):
        points = range(start, min(start + batch_size, len(feature_counts)))
        results += transfer.run_tasks(spark, [build_splits(point) for point in points], evaluate_point)
    return dict(zip(feature_counts, results, strict=True))
