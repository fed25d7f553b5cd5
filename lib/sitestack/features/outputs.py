"""The types that analyzers output. Each is a ragged array with a row for each site."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from sitestack.utils.arrays import compute_offsets, concatenate_ranges

OutputT = TypeVar("OutputT", bound="AnalyzerOutput")


@dataclass(frozen=True)
class AnalyzerOutput(ABC):
    """Two parallel arrays, in which site `i` has the entries `offsets[i]:offsets[i + 1]`.

    A subclass declares the arrays as fields: first the int64 array that the `features` table stores in its
    column `terms`, then the float32 array that it stores in `values`.
    """

    offsets: np.ndarray

    @property
    @abstractmethod
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The two parallel arrays, in field order."""

    @classmethod
    def from_arrays(cls: type[OutputT], offsets: np.ndarray, *arrays: np.ndarray) -> OutputT:
        """Build an instance of a subclass from `offsets` and its two `arrays`."""
        return cls(offsets, *arrays)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def site_indexes(self) -> np.ndarray:
        """The site index of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def select_sites(self: OutputT, site_indexes: np.ndarray) -> OutputT:
        """Return the rows at `site_indexes`, in that order."""
        lengths = np.diff(self.offsets)[site_indexes]
        positions = concatenate_ranges(self.offsets[site_indexes], lengths)
        return self.from_arrays(compute_offsets(lengths), *(array[positions] for array in self.arrays))


def concatenate_outputs(outputs: Sequence[OutputT]) -> OutputT:
    """Return the rows of all `outputs`, which must have the same type."""
    lengths = np.concatenate([np.diff(output.offsets) for output in outputs])
    first_arrays, second_arrays = zip(*(output.arrays for output in outputs), strict=True)
    return outputs[0].from_arrays(
        compute_offsets(lengths), np.concatenate(first_arrays), np.concatenate(second_arrays)
    )


class FeatureVectors(AnalyzerOutput):
    """An output whose rows are sparse vectors: `arrays` are ascending feature ids and their raw values."""

    @property
    @abstractmethod
    def unit_weights(self) -> np.ndarray:
        """The float64 weight of each entry, such that a site's vector has at most unit length."""


@dataclass(frozen=True)
class TermCounts(FeatureVectors):
    """The distinct terms of each site.

    Attributes:
        terms: 64-bit term hashes, ascending within a site.
        counts: The number of occurrences of each term in its site.
    """

    terms: np.ndarray
    counts: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.terms, self.counts

    @cached_property
    def unit_weights(self) -> np.ndarray:
        """1 + log(count), L2-normalized within each site.

        IDF is applied later, so that these weights do not depend on the split and can be summed by fold.
        """
        weights = 1 + np.log(self.counts, dtype=float)
        norms = np.sqrt(np.bincount(self.site_indexes, weights**2, len(self)))
        return weights / norms[self.site_indexes]


@dataclass(frozen=True)
class Embeddings(FeatureVectors):
    """A dense vector for each site. The row of an empty text has no entries.

    Attributes:
        dimensions: The 1-based dimension of each entry, which is its feature id.
        values: The vector's component in that dimension.
    """

    dimensions: np.ndarray
    values: np.ndarray

    @classmethod
    def from_vectors(cls, vectors: Sequence[np.ndarray]) -> "Embeddings":
        """Build a row from each of `vectors`."""
        lengths = np.array([len(vector) for vector in vectors])
        dimensions = concatenate_ranges(np.ones_like(lengths), lengths)
        return cls(compute_offsets(lengths), dimensions, np.concatenate(vectors))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.dimensions, self.values

    @cached_property
    def unit_weights(self) -> np.ndarray:
        return self.values.astype(float)


@dataclass(frozen=True)
class WordSequences(AnalyzerOutput):
    """The words of each site's text, in text order.

    Attributes:
        word_hashes: The 64-bit hash of each word, or `NO_TERM` for a line break.
        content_flags: 1 for a content word, otherwise 0.
    """

    word_hashes: np.ndarray
    content_flags: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.word_hashes, self.content_flags
