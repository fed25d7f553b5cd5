"""A site's label must not leak into its own nested prediction."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sitestack.config.loader import load_config
from sitestack.spark.stages.base_models import fit_base_models
from sitestack.spark.stages.stacking import fit_stacks
from tests.helpers.features import (
    build_features,
    build_labeled_training_set,
    build_text_config,
    generate_corpus,
)

CONFIG = build_text_config(
    {
        "bernoulli": {"learner": "bernoulli_nb", "weighting": "binary", "ngrams": [1, 2], "features": 40},
        "multinomial": {"learner": "multinomial_nb", "selector": "fisher_score", "features": 40},
        "searched": {
            "learner": "linear_svm",
            "weighting": "nb_tfidf",
            "grid": {"C": [0.1, 1], "features": [9, 40]},
        },
    },
    meta={"learner": "svm", "originals": {"view": "text", "features": 10}},
)


@pytest.fixture(scope="module")
def training_data(spark):
    texts, labels = generate_corpus(240)
    training_set = build_labeled_training_set(labels)
    return training_set, build_features(spark, texts, training_set, CONFIG)


def compute_nested_predictions(features, training_set, meta_overrides):
    """Return the nested predictions under each of `meta_overrides`, from one fit of the base models."""
    base_results = fit_base_models(features, CONFIG, training_set, 0)
    configs = (load_config(CONFIG, {"meta": override}) for override in meta_overrides)
    return [
        fit_stacks(features.sparkSession, base_results, training_set, config).nested_predictions
        for config in configs
    ]


def compute_nested_auc(features, labels):
    (predictions,) = compute_nested_predictions(features, build_labeled_training_set(labels), [{}])
    return roc_auc_score(labels, predictions["stack"].probabilities[:, 1])


def test_shuffled_labels_give_an_auc_near_one_half(training_data):
    training_set, features = training_data
    permutations = [np.random.default_rng(seed).permutation(training_set.labels) for seed in range(5)]
    assert np.mean([compute_nested_auc(features, labels) for labels in permutations]) == pytest.approx(
        0.5, abs=0.05
    )


def test_true_labels_give_a_high_auc(training_data):
    training_set, features = training_data
    assert compute_nested_auc(features, training_set.labels) > 0.85


def test_flipping_the_labels_of_a_fold_changes_only_the_predictions_of_other_folds(training_data):
    training_set, features = training_data
    meta_overrides = [
        {"learner": "pooled", "originals": None},
        {},
        {"learner": "knn", "grid": {"n_neighbors": [1, 9]}, "select": {"count": 2}},
    ]
    in_fold = training_set.folds == 2
    flipped_set = replace(
        training_set, labels=np.where(in_fold, 1 - training_set.labels, training_set.labels)
    )
    original_predictions = compute_nested_predictions(features, training_set, meta_overrides)
    flipped_predictions = compute_nested_predictions(features, flipped_set, meta_overrides)
    for original, flipped in zip(original_predictions, flipped_predictions, strict=True):
        for name in original:
            np.testing.assert_array_equal(original[name].labels[in_fold], flipped[name].labels[in_fold])
        is_changed = original["stack"].probabilities != flipped["stack"].probabilities
        assert not is_changed[in_fold].any()
        assert is_changed[~in_fold].mean() > 0.9
