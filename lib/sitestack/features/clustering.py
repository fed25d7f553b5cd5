"""Clusters phrases by the contexts in which they occur."""

import warnings

import numpy as np
from scipy import sparse

_WINDOW_SIZE = 5
_MAX_DIMENSIONS = 50


def cluster_phrases(
    phrase_indexes: np.ndarray, site_indexes: np.ndarray, phrase_count: int, cluster_count: int, seed: int
) -> np.ndarray:
    """Return the cluster index of each phrase, by k-means on co-occurrence vectors.

    Args:
        phrase_indexes: The phrase of each occurrence, in text order, in `range(phrase_count)`.
        site_indexes: The site of each occurrence.
        phrase_count: The number of distinct phrases.
        cluster_count: The maximum number of clusters.
        seed: The random seed of the SVD and of k-means.
    """
    from sklearn.cluster import KMeans

    if phrase_count <= cluster_count:
        return np.arange(phrase_count, dtype=np.int32)
    with warnings.catch_warnings():
        # KMeans warns if there are fewer distinct vectors than clusters. Empty clusters are harmless.
        warnings.simplefilter("ignore")
        vectors = _embed_phrases(phrase_indexes, site_indexes, phrase_count, seed)
        return KMeans(cluster_count, random_state=seed).fit_predict(vectors)


def _embed_phrases(
    phrase_indexes: np.ndarray, site_indexes: np.ndarray, phrase_count: int, seed: int
) -> np.ndarray:
    """Return a unit vector for each phrase, from an SVD of the positive pointwise mutual information matrix.

    Levy and Goldberg (2014) show that word2vec factorizes nearly the same matrix.
    """
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    matrix = _count_cooccurrences(phrase_indexes, site_indexes, phrase_count)
    totals = matrix.sum(axis=1)
    expected = totals[matrix.row] * totals[matrix.col] / totals.sum().clip(1)
    matrix.data = np.log(matrix.data / expected).clip(0)
    dimension_count = min(_MAX_DIMENSIONS, phrase_count)
    vectors, singular_values, _ = randomized_svd(matrix.tocsr(), dimension_count, random_state=seed)
    return normalize(vectors * np.sqrt(singular_values))


def _count_cooccurrences(
    phrase_indexes: np.ndarray, site_indexes: np.ndarray, phrase_count: int
) -> sparse.coo_array:
    """Return a symmetric matrix of the number of sites in which two phrases occur within `_WINDOW_SIZE`."""
    keys = []
    for distance in range(1, _WINDOW_SIZE + 1):
        pairs = np.sort([phrase_indexes[:-distance], phrase_indexes[distance:]], axis=0).astype(np.int64)
        site_pair_keys = (site_indexes[distance:] * phrase_count + pairs[0]) * phrase_count + pairs[1]
        keys.append(site_pair_keys[site_indexes[:-distance] == site_indexes[distance:]])
    # A pair counts once per site. Otherwise repeated menus and footers would dominate the counts.
    rows, columns = np.divmod(np.unique(np.concatenate(keys)) % phrase_count**2, phrase_count)
    upper_triangle = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (phrase_count, phrase_count))
    return (upper_triangle + upper_triangle.T).tocoo()
