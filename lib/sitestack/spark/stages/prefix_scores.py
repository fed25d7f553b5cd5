"""Computes held-out naive Bayes scores at any feature counts, in one pass over the `features` table."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.naive_bayes_trainer import NaiveBayesTrainer
from sitestack.features.analyzers import build_analyzer
from sitestack.features.feature_rows import iter_feature_rows
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds
from sitestack.features.vectors import build_term_matrix
from sitestack.spark import transfer
from sitestack.spark.stages.features import filter_analyzers

# An outer split, which is () for the final stack, and a candidate index.
ScoreKey = tuple[HeldOutFolds, int]


@dataclass(frozen=True)
class PrefixScorer:
    """Scores the training sites with prefixes of each naive Bayes candidate's term ranking.

    Attributes:
        features: Rows of the `features` table.
        trainers: The trainer of each naive Bayes candidate, by candidate index.
        training_set: The sites to score.
    """

    features: DataFrame
    trainers: Mapping[int, NaiveBayesTrainer]
    training_set: TrainingSet

    def compute_scores(self, feature_counts: Mapping[ScoreKey, Sequence[int]]) -> dict[ScoreKey, np.ndarray]:
        """Return, for each key of `feature_counts`, scores of shape (sites, its feature counts, classes).

        A site is scored by a model that excludes both the site's fold and the key's outer fold.
        """
        if not feature_counts:
            return {}
        # `score_partition` must not capture `self`, whose DataFrame cannot be serialized.
        training_set = self.training_set
        counts_by_candidate: dict[int, dict[HeldOutFolds, Sequence[int]]] = defaultdict(dict)
        for (outer_split, index), counts in feature_counts.items():
            counts_by_candidate[index][outer_split] = counts
        trainers = {index: self.trainers[index] for index in counts_by_candidate}
        analyzer_configs = list(dict.fromkeys(trainer.config.analyzer for trainer in trainers.values()))

        def score_partition(batches: transfer.Batches) -> transfer.KeyedObjects:
            dense_statistics = {
                index: DenseTermStatistics(trainer.ranked_terms.statistics)
                for index, trainer in trainers.items()
            }
            for rows in iter_feature_rows(batches, analyzer_configs, training_set.site_indexes):
                vectors = build_analyzer(rows.analyzer_config).to_feature_vectors(rows.output)
                folds = training_set.folds[rows.site_indexes]
                for index, trainer in trainers.items():
                    if trainer.config.analyzer != rows.analyzer_config:
                        continue
                    term_matrix = build_term_matrix(vectors, trainer.ranked_terms.statistics.terms)
                    scores_by_split = trainer.compute_nested_scores(
                        dense_statistics[index], term_matrix, folds, counts_by_candidate[index]
                    )
                    yield index, (rows.site_indexes, scores_by_split)

        scores = {
            key: np.full((len(training_set.sites), len(counts), len(training_set.classes)), np.nan)
            for key, counts in feature_counts.items()
        }
        results = transfer.map_partitions(filter_analyzers(self.features, analyzer_configs), score_partition)
        for index, (site_indexes, scores_by_split) in transfer.collect_objects(results):
            for outer_split, split_scores in scores_by_split.items():
                scores[outer_split, index][site_indexes] = split_scores
        return scores
