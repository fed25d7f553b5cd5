"""Sums by term, fold and class. The sums of any split are the totals minus those of its held-out folds.

A cell is a (fold, class) pair, with the index `fold * class_count + class_index`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sitestack.features.outputs import FeatureVectors

# Identifies a split by the folds that are excluded from fitting.
HeldOutFolds = tuple[int, ...]

# Weights are summed as integer multiples of this unit. Integer addition is associative and subtraction is
# exact, so results depend neither on partitioning nor, even in the last bit, on held-out labels.
WEIGHT_UNIT = 2.0**-36


@dataclass(frozen=True)
class Postings:
    """Parallel arrays with an entry for each distinct (site, term) pair.

    Attributes:
        terms: The term's hash.
        cells: The site's cell index.
        weights: The term's unit weight in the site, in multiples of `WEIGHT_UNIT`.
    """

    terms: np.ndarray
    cells: np.ndarray
    weights: np.ndarray

    @classmethod
    def from_vectors(cls, vectors: FeatureVectors, site_cells: np.ndarray) -> "Postings":
        """Build the postings of `vectors`, whose row `i` is a site in the cell `site_cells[i]`."""
        terms, _ = vectors.arrays
        weights = np.rint(vectors.unit_weights / WEIGHT_UNIT).astype(np.int64)
        return cls(terms, site_cells.astype(np.int32)[vectors.site_indexes], weights)

    def split_buckets(self, bucket_count: int) -> list["Postings"]:
        """Partition the postings by term hash modulo `bucket_count`."""
        buckets = (self.terms % bucket_count).astype(np.min_scalar_type(bucket_count))
        order = buckets.argsort(kind="stable")
        bucket_ends = np.bincount(buckets, minlength=bucket_count).cumsum()
        return [
            Postings(self.terms[indexes], self.cells[indexes], self.weights[indexes])
            for indexes in np.split(order, bucket_ends[:-1])
        ]


@dataclass(frozen=True)
class ClassSums:
    """Sums over the training sites of one split.

    Attributes:
        class_sizes: The number of sites, of shape (classes,).
        document_frequencies: The number of sites that contain each term, of shape (classes, terms).
        weights: The sum of each term's weights, of shape (classes, terms).
        squared_weights: The sum of each term's squared weights, of shape (classes, terms).
    """

    class_sizes: np.ndarray
    document_frequencies: np.ndarray
    weights: np.ndarray
    squared_weights: np.ndarray

    def select_terms(self, columns: np.ndarray) -> "ClassSums":
        """Return the sums of the terms at the indexes `columns`."""
        return ClassSums(
            self.class_sizes,
            self.document_frequencies[:, columns],
            self.weights[:, columns],
            self.squared_weights[:, columns],
        )

    @property
    def idf(self) -> np.ndarray:
        """The smoothed inverse document frequency of each term, as scikit-learn defines it."""
        return np.log((1 + self.class_sizes.sum()) / (1 + self.document_frequencies.sum(axis=0))) + 1


@dataclass(frozen=True)
class TermStatistics:
    """Sparse sums by term and cell. Each matrix has the shape (terms, cells).

    Attributes:
        terms: The ascending term hashes.
        cell_sizes: The number of sites, of shape (folds, classes).
        document_frequencies: The number of sites that contain the term.
        weights: The sum of the term's weights, in multiples of `WEIGHT_UNIT`.
        squared_weights: The sum of the term's squared weights, in multiples of `WEIGHT_UNIT`.
    """

    terms: np.ndarray
    cell_sizes: np.ndarray
    document_frequencies: sparse.csr_array
    weights: sparse.csr_array
    squared_weights: sparse.csr_array

    @classmethod
    def from_postings(
        cls, postings: Sequence[Postings], cell_sizes: np.ndarray, min_sites: int
    ) -> "TermStatistics":
        """Aggregate `postings`, dropping the terms that occur in fewer than `min_sites` sites."""
        terms = np.concatenate([part.terms for part in postings])
        order = terms.argsort()
        # The sentinels make the start of the first run and the end of the last one boundaries too.
        run_offsets = np.flatnonzero(
            np.diff(terms[order], prepend=terms[order[:1]] - 1, append=terms[order[-1:]] + 1)
        )
        frequencies = np.diff(run_offsets)
        is_frequent = frequencies >= min_sites
        indexes = order[np.repeat(is_frequent, frequencies)]
        cells = np.concatenate([part.cells for part in postings])[indexes]
        weights = np.concatenate([part.weights for part in postings])[indexes]
        offsets = np.concatenate([[0], np.cumsum(frequencies[is_frequent])])

        def sum_by_cell(values: np.ndarray) -> sparse.csr_array:
            shape = len(offsets) - 1, cell_sizes.size
            matrix = sparse.csr_array((values, cells, offsets), shape, copy=True)
            matrix.sum_duplicates()
            return matrix

        squared_weights = np.rint(weights.astype(float) ** 2 * WEIGHT_UNIT).astype(np.int64)
        return cls(
            terms=terms[order[run_offsets[:-1][is_frequent]]],
            cell_sizes=cell_sizes,
            document_frequencies=sum_by_cell(np.ones(len(indexes), np.int32)),
            weights=sum_by_cell(weights),
            squared_weights=sum_by_cell(squared_weights),
        )

    @classmethod
    def from_parts(cls, parts: Sequence["TermStatistics"]) -> "TermStatistics":
        """Merge `parts`, whose terms must be disjoint."""
        unsorted = cls(
            terms=np.concatenate([part.terms for part in parts]),
            cell_sizes=parts[0].cell_sizes,
            document_frequencies=sparse.vstack([part.document_frequencies for part in parts], "csr"),
            weights=sparse.vstack([part.weights for part in parts], "csr"),
            squared_weights=sparse.vstack([part.squared_weights for part in parts], "csr"),
        )
        return unsorted.select_terms(unsorted.terms.argsort())

    def select_terms(self, rows: np.ndarray | slice) -> "TermStatistics":
        """Return the statistics of the terms at `rows`."""
        return TermStatistics(
            self.terms[rows],
            self.cell_sizes,
            self.document_frequencies[rows],
            self.weights[rows],
            self.squared_weights[rows],
        )


class _FoldSums:
    """An integer array whose first axis is the fold, with its precomputed total over that axis."""

    def __init__(self, by_fold: np.ndarray) -> None:
        self._by_fold = by_fold
        self._total = by_fold.sum(axis=0, dtype=by_fold.dtype)

    def sum_training_folds(self, held_out: HeldOutFolds) -> np.ndarray:
        total = self._total
        for fold in held_out:
            total = total - self._by_fold[fold]
        return total


class DenseTermStatistics:
    """A lazily densified copy of `statistics`: fast to subtract folds from, but too large to serialize."""

    def __init__(self, statistics: TermStatistics) -> None:
        self._statistics = statistics
        self._class_sizes = _FoldSums(statistics.cell_sizes)

    def compute_class_sums(self, held_out: HeldOutFolds, weighted: bool = True) -> ClassSums:
        """Return the sums over all folds except `held_out`. With `weighted=False`, every weight is 1."""
        class_sizes = self._class_sizes.sum_training_folds(held_out)
        frequencies = self._document_frequencies.sum_training_folds(held_out)
        if not weighted:
            return ClassSums(class_sizes, frequencies, frequencies, frequencies)
        weights = self._weights.sum_training_folds(held_out) * WEIGHT_UNIT
        squared_weights = self._squared_weights.sum_training_folds(held_out) * WEIGHT_UNIT
        return ClassSums(class_sizes, frequencies, weights, squared_weights)

    @cached_property
    def _document_frequencies(self) -> _FoldSums:
        return self._to_fold_sums(self._statistics.document_frequencies)

    @cached_property
    def _weights(self) -> _FoldSums:
        return self._to_fold_sums(self._statistics.weights)

    @cached_property
    def _squared_weights(self) -> _FoldSums:
        return self._to_fold_sums(self._statistics.squared_weights)

    def _to_fold_sums(self, matrix: sparse.csr_array) -> _FoldSums:
        return _FoldSums(matrix.T.toarray(order="C").reshape(*self._statistics.cell_sizes.shape, -1))
