"""Converts analyzer outputs to the feature matrices that learners read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sitestack.config import FeatureConfig, Weighting
from sitestack.features.analyzers import build_analyzer
from sitestack.features.outputs import AnalyzerOutput, FeatureVectors
from sitestack.features.term_statistics import ClassSums
from sitestack.utils.arrays import compute_offsets

# The pseudo-count of sites that is added to each term's document frequencies, split by the class priors.
_RATIO_SMOOTHING = 2


def build_term_matrix(vectors: FeatureVectors, terms: np.ndarray, raw: bool = False) -> sparse.csr_array:
    """Return a matrix with a row for each site of `vectors` and a column for each of the ascending `terms`.

    The values are unit weights, or with `raw=True` the counts. Other terms are dropped.
    """
    feature_ids, raw_values = vectors.arrays
    columns = terms.searchsorted(feature_ids)
    is_known = np.append(terms, 0)[columns] == feature_ids
    offsets = compute_offsets(is_known)[vectors.offsets]
    values = raw_values[is_known].astype(float) if raw else vectors.unit_weights[is_known]
    return sparse.csr_array((values, columns[is_known], offsets), (len(vectors), len(terms)))


def compute_coverage(term_matrix: sparse.csr_array, column_mask: np.ndarray) -> np.ndarray:
    """Return the fraction of each site's squared unit weights that is in the columns of `column_mask`."""
    return term_matrix.power(2) @ column_mask.astype(float)


def apply_weighting(
    term_matrix: sparse.csr_array, weighting: Weighting, factors: np.ndarray | None = None
) -> sparse.csr_array:
    """Return `term_matrix`, binarized if `weighting` is binary, with its columns scaled by `factors`."""
    values = np.ones(term_matrix.nnz) if weighting == "binary" else term_matrix.data
    if factors is not None:
        values = values * factors[term_matrix.indices]
    return sparse.csr_array((values, term_matrix.indices, term_matrix.indptr), term_matrix.shape)


def compute_inverse_norms(squared_norms: np.ndarray) -> np.ndarray:
    """Return `1 / sqrt(squared_norms)`, or 1 where a norm is 0."""
    return 1 / np.sqrt(np.where(squared_norms > 0, squared_norms, 1))


def compute_term_factors(sums: ClassSums, weighting: Weighting) -> np.ndarray:
    """Return the factor by which `weighting` scales the column of each term in `sums`."""
    if weighting in ("binary", "counts"):
        return np.ones(sums.document_frequencies.shape[1])
    if weighting == "tfidf":
        return sums.idf
    return sums.idf * np.sqrt(_compute_log_count_ratios(sums))


def _compute_log_count_ratios(sums: ClassSums) -> np.ndarray:
    """Return each term's one-vs-rest naive Bayes log-count ratio, as a root mean square over the classes."""
    class_sizes = sums.class_sizes[:, None]
    priors = class_sizes / class_sizes.sum()
    class_rates = (sums.document_frequencies + _RATIO_SMOOTHING * priors) / class_sizes
    rest_frequencies = sums.document_frequencies.sum(axis=0) - sums.document_frequencies
    rest_rates = (rest_frequencies + _RATIO_SMOOTHING * (1 - priors)) / (class_sizes.sum() - class_sizes)
    return np.sqrt((priors * np.log(class_rates / rest_rates) ** 2).sum(axis=0))


@dataclass(frozen=True)
class Vectorizer:
    """A fitted feature set.

    Attributes:
        terms: The hashes of the selected terms, best first.
        factors: The scale factor of each term, such as its IDF.
        clusters: The cluster index of each term, or None. With clusters, a column counts the distinct terms
            of one cluster.
    """

    terms: np.ndarray
    factors: np.ndarray
    clusters: np.ndarray | None = None

    def transform_matrix(
        self, term_matrix: sparse.csr_array, vocabulary: np.ndarray, config: FeatureConfig
    ) -> Any:
        """Convert a `term_matrix` over the ascending `vocabulary`, a superset of `terms`, to features.

        Returns:
            A row for each site, L2-normalized unless `config.uses_raw_counts`. The matrix is dense for an
            embedding, and otherwise sparse.
        """
        matrix = term_matrix[:, vocabulary.searchsorted(self.terms)]
        if self.clusters is None:
            matrix = apply_weighting(matrix, config.weighting, self.factors)
        else:
            membership = sparse.eye_array(config.clusters, format="csr")[self.clusters]
            matrix = apply_weighting(apply_weighting(matrix, "binary") @ membership, config.weighting)
            if not config.uses_raw_counts:
                matrix.data = np.log1p(matrix.data)
        if not config.uses_raw_counts:
            inverse_norms = compute_inverse_norms(matrix.power(2).sum(axis=1))
            matrix.data *= np.repeat(inverse_norms, np.diff(matrix.indptr))
        return matrix.toarray() if config.is_embedding else matrix.sorted_indices()

    def transform_output(self, output: AnalyzerOutput, config: FeatureConfig) -> Any:
        """Convert the `output` of the analyzer of `config` to features, as `transform_matrix` does."""
        vocabulary = np.sort(self.terms)
        return self.transform_matrix(build_output_matrix(output, vocabulary, config), vocabulary, config)


def build_output_matrix(output: AnalyzerOutput, terms: np.ndarray, config: FeatureConfig) -> sparse.csr_array:
    """Return the term matrix of `output` over the ascending `terms`, with the values that `config` needs."""
    vectors = build_analyzer(config).to_feature_vectors(output)
    return build_term_matrix(vectors, terms, config.uses_raw_counts)


def stack_columns(matrices: Sequence[Any]) -> Any:
    """Concatenate `matrices` horizontally into a sparse matrix. A single matrix is returned unchanged."""
    if len(matrices) == 1:
        return matrices[0]
    return sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], "csr")
