"""Synthetic texts, training sets, configs and `features` tables for tests."""

import numpy as np
import pyarrow as pa

from sitestack.config import Config
from sitestack.config.loader import load_config
from sitestack.ensemble.folds import TrainingSet, assign_folds
from sitestack.features.embeddings import Encoders
from sitestack.spark import transfer
from sitestack.spark.stages.features import build_features_table

CLASS_WORD_COUNT = 12


def get_first_class_word(label):
    """Return the index of the first of the `CLASS_WORD_COUNT` consecutive words that indicate `label`."""
    return 20 + 7 * label


def generate_corpus(sites=120, classes=2, seed=0, signal=0.15):
    """Return texts of Zipf-distributed words `w1` to `w400`, and their labels.

    A fraction `signal` of each text is replaced by its class's words. Class 0 has twice as many sites.
    """
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(sites) % (classes + 1) % classes)
    texts = []
    for label in labels:
        words = np.minimum(rng.zipf(1.3, rng.integers(10, 60)), 400)
        is_class_word = rng.random(len(words)) < signal
        word_offsets = rng.integers(0, CLASS_WORD_COUNT, is_class_word.sum())
        words[is_class_word] = get_first_class_word(label) + word_offsets
        texts.append(" ".join(f"w{word}" for word in words))
    return texts, labels


def build_labeled_training_set(labels, folds=4):
    """Return a `TrainingSet` of unrelated sites. `folds` is a fold count, or the fold of each site."""
    if isinstance(folds, int):
        folds = assign_folds(labels, np.arange(len(labels)), folds, seed=0)
    sites = [f"site{index:04}.example" for index in range(len(labels))]
    classes = [f"class{label}" for label in range(labels.max() + 1)]
    return TrainingSet(sites, labels, folds, classes, np.arange(len(labels)))


def build_text_config(base_models, **overrides):
    """Return a config with `overrides`, whose `base_models` all read the single view `text`."""
    config = Config.model_validate(
        {
            "views": {"text": {"fields": ["text"]}},
            "base_models": {name: {"view": "text", **values} for name, values in base_models.items()},
            "baseline": False,
        }
    )
    return load_config(config, overrides)


def build_features(spark, texts, training_set, config):
    """Return the materialized `features` table of `texts`, in two partitions."""
    table = pa.table({"site": training_set.sites, "view": ["text"] * len(texts), "text": texts})
    views = transfer.to_frame(spark, table).repartition(2)
    return build_features_table(views, config.analyzers, Encoders({})).localCheckpoint()
