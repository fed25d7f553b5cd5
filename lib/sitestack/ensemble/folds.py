"""Fold assignment, and the splits of nested cross-validation."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from xxhash import xxh3_64_intdigest

from sitestack.features.term_statistics import HeldOutFolds


def assign_folds(labels: np.ndarray, group_keys: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Return each site's fold, stratified by `labels` and shuffled by `seed`.

    Sites with equal 64-bit `group_keys` share a fold. The result does not depend on the order of the sites.
    """
    unique_keys, group_indexes = np.unique(group_keys, return_inverse=True)
    group_class_counts = np.zeros((len(unique_keys), labels.max() + 1), int)
    np.add.at(group_class_counts, (group_indexes, labels), 1)
    shuffle_keys = np.array([xxh3_64_intdigest(key.tobytes(), seed) for key in unique_keys], np.uint64)
    majority_classes = group_class_counts.argmax(axis=1)
    fold_class_counts = np.zeros((fold_count, group_class_counts.shape[1]), int)
    group_folds = np.zeros(len(unique_keys), int)
    # Large groups are assigned first, so that single sites can correct the imbalance that they cause.
    for group in np.lexsort((shuffle_keys, majority_classes, -group_class_counts.sum(axis=1))):
        # Choose the fold with the fewest sites of the group's majority class, then with the fewest sites.
        fold = np.lexsort((fold_class_counts.sum(axis=1), fold_class_counts[:, majority_classes[group]]))[0]
        group_folds[group] = fold
        fold_class_counts[fold] += group_class_counts[group]
    return group_folds[group_indexes]


@dataclass(frozen=True)
class TrainingSet:
    """The sites to train on.

    Attributes:
        sites: The site names, sorted.
        labels: Each site's index into `classes`.
        folds: Each site's fold.
        classes: The class names.
        groups: Each site's group index, which related sites share.
    """

    sites: list[str]
    labels: np.ndarray
    folds: np.ndarray
    classes: list[str]
    groups: np.ndarray

    @cached_property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def site_indexes(self) -> dict[str, int]:
        return {site: index for index, site in enumerate(self.sites)}

    @property
    def cells(self) -> np.ndarray:
        """Each site's flat index into a (folds, classes) table."""
        return self.folds * len(self.classes) + self.labels

    @property
    def cell_sizes(self) -> np.ndarray:
        """The site counts, of shape (folds, classes)."""
        counts = np.bincount(self.cells, minlength=self.fold_count * len(self.classes))
        return counts.reshape(self.fold_count, -1)

    @property
    def outer_splits(self) -> list[HeldOutFolds]:
        """The held-out folds of the stacks that are stored: none, then each fold in turn."""
        return [(), *((fold,) for fold in range(self.fold_count))]

    @property
    def nested_splits(self) -> list[HeldOutFolds]:
        """`outer_splits`, then every pair of folds.

        A model fitted without folds i and j scores fold j to train the stack that is tested on fold i, and
        fold i to train the stack that is tested on fold j.
        """
        return [*self.outer_splits, *combinations(range(self.fold_count), 2)]


def get_partner_folds(held_out: HeldOutFolds, folds: np.ndarray) -> np.ndarray:
    """Return the other member of `held_out` for each of `folds`, or the fold itself if it is the only one."""
    return held_out[0] + held_out[-1] - folds
