import numpy as np
import pytest

from sitestack.ensemble.folds import assign_folds

pytestmark = pytest.mark.parametrize("seed", range(10))


def generate_sites(seed):
    """Return the labels and group keys of 200 sites, of which the first ten duplicate the next ten."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    group_keys = rng.integers(-(2**62), 2**62, 200)
    labels[:10] = labels[10:20]
    group_keys[:10] = group_keys[10:20]
    return labels, group_keys


def test_sites_with_equal_keys_share_a_fold(seed):
    folds = assign_folds(*generate_sites(seed), 5, seed)
    np.testing.assert_array_equal(folds[:10], folds[10:20])


def test_folds_are_stratified(seed):
    labels, group_keys = generate_sites(seed)
    folds = assign_folds(labels, group_keys, 5, seed)
    for label in range(3):
        assert np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 1


def test_folds_do_not_depend_on_site_order(seed):
    labels, group_keys = generate_sites(seed)
    order = np.random.default_rng(seed).permutation(200)
    expected = assign_folds(labels, group_keys, 5, seed)[order]
    np.testing.assert_array_equal(assign_folds(labels[order], group_keys[order], 5, seed), expected)


def test_folds_depend_on_the_seed(seed):
    labels, group_keys = generate_sites(seed)
    assert (assign_folds(labels, group_keys, 5, seed) != assign_folds(labels, group_keys, 5, seed + 1)).any()
