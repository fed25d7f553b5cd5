"""Ranks and selects terms for each split. A split is identified by its held-out folds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from sitestack.config import FeatureConfig, Selector
from sitestack.features.selectors import SELECTORS
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds, TermStatistics

# The number of (term, cell) entries that are densified at a time.
_MAX_DENSE_ENTRIES = 1 << 22
# A score at or below this is rounding error, and is treated as 0.
_SCORE_EPSILON = 1e-12
_ROW_MASK = 0xFFFFFFFF


@dataclass(frozen=True)
class TermSelection:
    """The settings that determine a ranking. Feature sets with equal selections share it.

    Attributes:
        selector: The statistic that ranks terms.
        is_weighted: Whether the statistic is computed from term weights instead of presence.
        feature_count: Maximum number of terms to select.
        min_sites: Minimum document frequency of a selected term.
    """

    selector: Selector
    is_weighted: bool
    feature_count: int
    min_sites: int

    @classmethod
    def from_config(cls, config: FeatureConfig) -> "TermSelection":
        """Extract the selection settings of `config`."""
        is_weighted = config.selector == "fisher_score" and config.weighting != "binary"
        return cls(config.selector, is_weighted, config.features, config.min_sites)


def rank_terms(
    statistics: TermStatistics, selection: TermSelection, splits: Sequence[HeldOutFolds]
) -> dict[HeldOutFolds, np.ndarray]:
    """Return, for each of `splits`, the rows of `statistics` that `selection` selects, best first.

    Of terms with equal scores, the one with the smaller hash ranks first.
    """
    best_keys = dict.fromkeys(splits, np.zeros(0, np.int64))
    chunk_size = max(_MAX_DENSE_ENTRIES // statistics.cell_sizes.size, 1)
    for start in range(0, len(statistics.terms), chunk_size):
        chunk = DenseTermStatistics(statistics.select_terms(slice(start, start + chunk_size)))
        for held_out in splits:
            sums = chunk.compute_class_sums(held_out, selection.is_weighted)
            rows = np.flatnonzero(sums.document_frequencies.sum(axis=0) >= selection.min_sites)
            scores = SELECTORS[selection.selector](sums)[rows]
            keys = np.concatenate([best_keys[held_out], _compute_sort_keys(scores, rows + start)])
            if len(keys) > selection.feature_count:
                keys = np.partition(keys, selection.feature_count)[: selection.feature_count].copy()
            best_keys[held_out] = keys
    return {held_out: (np.sort(keys) & _ROW_MASK).astype(np.int32) for held_out, keys in best_keys.items()}


def _compute_sort_keys(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return int64 keys that sort by descending score, then by row, which is in the low 32 bits.

    Casting to float32 equates scores that differ only by rounding. The bit pattern of a non-negative float
    has the same order as its value.
    """
    score_bits = np.where(scores > _SCORE_EPSILON, scores, 0).astype(np.float32).view(np.int32)
    return (-score_bits.astype(np.int64) << 32) + rows


@dataclass(frozen=True)
class RankedTerms:
    """The result of term selection on several splits.

    Attributes:
        statistics: The statistics of the terms that at least one split selects.
        rankings: For each split, the rows of `statistics` that it selects, best first.
    """

    statistics: TermStatistics
    rankings: dict[HeldOutFolds, np.ndarray]

    @classmethod
    def from_statistics(
        cls, statistics: TermStatistics, selection: TermSelection, splits: Sequence[HeldOutFolds]
    ) -> "RankedTerms":
        """Apply `selection` to `statistics` for each of `splits`."""
        return cls.from_rankings(statistics, rank_terms(statistics, selection, splits))

    @classmethod
    def from_rankings(
        cls, statistics: TermStatistics, rankings: dict[HeldOutFolds, np.ndarray]
    ) -> "RankedTerms":
        """Drop the rows of `statistics` that are in none of `rankings`, and reindex the rankings."""
        is_selected = _mark_rows(len(statistics.terms), rankings.values())
        new_rows = (np.cumsum(is_selected) - 1).astype(np.int32)
        return cls(
            statistics.select_terms(np.flatnonzero(is_selected)),
            {held_out: new_rows[rows] for held_out, rows in rankings.items()},
        )

    def get_terms(self, held_out: HeldOutFolds) -> np.ndarray:
        """Return the hashes of the terms selected without the folds `held_out`, best first."""
        return self.statistics.terms[self.rankings[held_out]]


class TermRanker:
    """Ranks terms by their `statistics` alone. An analyzer with other selection rules subclasses this."""

    def __init__(self, statistics: TermStatistics) -> None:
        self.statistics = statistics

    def rank_terms(self, selection: TermSelection, splits: Sequence[HeldOutFolds]) -> RankedTerms:
        """Apply `selection` for each of `splits`."""
        return RankedTerms.from_statistics(self.statistics, selection, splits)

    def cluster_terms(
        self, terms: np.ndarray, is_training: np.ndarray, cluster_count: int, seed: int
    ) -> np.ndarray:
        """Return the cluster index of each of `terms`, using only the sites where `is_training` is true.

        Only the ranker of an analyzer that is registered with the option `clusters` implements this.
        """
        raise NotImplementedError(f"{type(self).__name__} does not support `clusters`.")


def prune_unselected_terms(
    statistics: TermStatistics, selections: Iterable[TermSelection], splits: Sequence[HeldOutFolds]
) -> TermStatistics:
    """Return the `statistics` of the terms that any of `selections` selects for any of `splits`.

    A pruned term could not be selected from a superset of the terms either, so buckets are pruned separately.
    """
    rankings = (
        rows for selection in selections for rows in rank_terms(statistics, selection, splits).values()
    )
    return statistics.select_terms(np.flatnonzero(_mark_rows(len(statistics.terms), rankings)))


def _mark_rows(row_count: int, rankings: Iterable[np.ndarray]) -> np.ndarray:
    is_selected = np.zeros(row_count, bool)
    for rows in rankings:
        is_selected[rows] = True
    return is_selected
