"""Builds the `meta` table, which exposes the base models' out-of-fold scores to users."""

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.nested import StackResults
from sitestack.utils.arrays import to_arrow_maps


def compute_log_odds(scores: np.ndarray) -> np.ndarray:
    """Return each class's log-odds against the others, along the last axis of the logits `scores`.

    The result is exact even where the probabilities round to 0 or 1.
    """
    prefix_sums = np.logaddexp.accumulate(scores, axis=-1)
    suffix_sums = np.logaddexp.accumulate(scores[..., ::-1], axis=-1)[..., ::-1]
    log_zero = np.full((*scores.shape[:-1], 1), -np.inf)
    earlier_classes = np.concatenate([log_zero, prefix_sums[..., :-1]], axis=-1)
    later_classes = np.concatenate([suffix_sums[..., 1:], log_zero], axis=-1)
    return scores - np.logaddexp(earlier_classes, later_classes)


def build_meta_table(scores: np.ndarray, stack_results: StackResults, training_set: TrainingSet) -> pa.Table:
    """Return one row for each site of `training_set` and each base model.

    `scores` has shape (sites, partner folds, candidates, classes). Each base model is taken at the grid
    point that `stack_results` chose without the site's fold.
    """
    names = list(stack_results.outer_results[()].candidate_indexes)
    candidate_indexes = np.array(
        [
            list(stack_results.outer_results[held_out].candidate_indexes.values())
            for held_out in training_set.outer_splits[1:]
        ]
    )
    site_indexes, model_indexes = np.divmod(np.arange(len(training_set.sites) * len(names)), len(names))
    folds = training_set.folds[site_indexes]
    out_of_fold_scores = scores[site_indexes, folds, candidate_indexes[folds, model_indexes]]
    return pa.table(
        {
            "site": pa.array(training_set.sites).take(site_indexes),
            "fold": folds.astype(np.int32),
            "label": pa.array(training_set.classes).take(training_set.labels[site_indexes]),
            "base_model": pa.array(names).take(model_indexes),
            "log_odds": to_arrow_maps(compute_log_odds(out_of_fold_scores), training_set.classes),
            "probabilities": to_arrow_maps(softmax(out_of_fold_scores, axis=1), training_set.classes),
        }
    )
