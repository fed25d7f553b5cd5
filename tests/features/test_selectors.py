import numpy as np
import pytest
from scipy import stats
from sklearn.feature_selection import f_classif

from sitestack.features.selectors import compute_chi_square, compute_fisher_exact, compute_fisher_score
from sitestack.features.term_statistics import ClassSums


def compute_class_sums(weights, labels):
    membership = np.eye(labels.max() + 1, dtype=int)[labels].T
    return ClassSums(
        membership.sum(axis=1), membership @ (weights > 0), membership @ weights, membership @ weights**2
    )


@pytest.fixture(params=[2, 4])
def weights_and_labels(request):
    class_count = request.param
    rng = np.random.default_rng(class_count)
    labels = rng.integers(0, class_count, 150)
    rates = rng.uniform(0.05, 0.6, (class_count, 30))
    is_present = rng.random((150, 30)) < rates[labels]
    return is_present * rng.random((150, 30)), labels


def test_chi_square_matches_scipy(weights_and_labels):
    sums = compute_class_sums(*weights_and_labels)
    tables = [[frequencies, sums.class_sizes - frequencies] for frequencies in sums.document_frequencies.T]
    expected = [stats.chi2_contingency(table, correction=False).statistic for table in tables]
    np.testing.assert_allclose(compute_chi_square(sums), expected)


def test_fisher_score_is_the_f_statistic_without_its_degrees_of_freedom(weights_and_labels):
    weights, labels = weights_and_labels
    degrees_of_freedom_ratio = (len(labels) - labels.max() - 1) / labels.max()
    scores = compute_fisher_score(compute_class_sums(weights, labels))
    np.testing.assert_allclose(scores * degrees_of_freedom_ratio, f_classif(weights, labels)[0])


def test_fisher_exact_matches_scipy_for_the_most_enriched_class(weights_and_labels):
    sums = compute_class_sums(*weights_and_labels)
    site_count = sums.class_sizes.sum()
    for frequencies, score in zip(sums.document_frequencies.T, compute_fisher_exact(sums), strict=True):
        p_values = [
            stats.hypergeom.sf(class_frequency - 1, site_count, class_size, frequencies.sum())
            for class_frequency, class_size in zip(frequencies, sums.class_sizes, strict=True)
            if class_frequency * site_count > frequencies.sum() * class_size
        ]
        assert score == pytest.approx(-np.log(min(p_values, default=1)))


def test_fisher_exact_ranks_terms_whose_p_values_underflow():
    frequencies = np.array([[9000, 9500], [100, 100]])
    sums = ClassSums(np.array([10_000, 10_000]), frequencies, frequencies, frequencies)
    weaker, stronger = compute_fisher_exact(sums)
    assert 745 < weaker < stronger < np.inf
