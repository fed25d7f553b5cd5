"""Compares naive Bayes from term statistics with scikit-learn's, refitted on scikit-learn's own matrices."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import f_classif
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from xxhash import xxh3_64_intdigest

from sitestack.ensemble.naive_bayes_trainer import NaiveBayesTrainer
from sitestack.features.selection import RankedTerms, TermSelection
from sitestack.features.term_statistics import DenseTermStatistics
from sitestack.features.terms import analyze_texts
from sitestack.features.vectors import build_term_matrix
from sitestack.spark.stages.base_models import fit_base_models
from sitestack.spark.stages.features import aggregate_term_statistics
from tests.helpers.features import (
    build_features,
    build_labeled_training_set,
    build_text_config,
    generate_corpus,
)

FEATURE_COUNT = 60
BASE_MODELS = {
    "bernoulli": {"learner": "bernoulli_nb", "weighting": "binary", "selector": "fisher_exact"},
    "multinomial": {"learner": "multinomial_nb", "weighting": "tfidf", "selector": "fisher_score"},
    "complement": {"learner": "complement_nb", "weighting": "tfidf", "selector": "chi_square"},
    "binary_multinomial": {"learner": "multinomial_nb", "weighting": "binary", "selector": "chi_square"},
}
CONFIG = build_text_config(
    {name: {**options, "features": FEATURE_COUNT} for name, options in BASE_MODELS.items()}
)
ESTIMATORS = {"bernoulli_nb": BernoulliNB, "multinomial_nb": MultinomialNB, "complement_nb": ComplementNB}


def compute_selector_scores(selector, weights, labels):
    if selector == "fisher_score":
        return f_classif(weights, labels)[0] * labels.max() / (len(labels) - labels.max() - 1)
    class_frequencies = np.array([(weights[labels == label] > 0).sum(axis=0) for label in np.unique(labels)])
    frequencies = class_frequencies.sum(axis=0)
    class_sizes = np.bincount(labels)[:, None]
    if selector == "fisher_exact":
        scores = -stats.hypergeom.logsf(class_frequencies - 1, len(labels), class_sizes, frequencies)
        is_enriched = class_frequencies * len(labels) > frequencies * class_sizes
        return (scores * is_enriched).max(axis=0)
    observed = np.vstack([class_frequencies, class_sizes - class_frequencies])
    expected = np.vstack([class_sizes * frequencies, class_sizes * (len(labels) - frequencies)]) / len(labels)
    return ((observed - expected) ** 2 / np.maximum(expected, 1e-30)).sum(axis=0)


def compute_reference_scores(config, texts, training_set, held_out, feature_count):
    """Return every site's joint log-likelihoods from scikit-learn, fitted without the folds `held_out`."""
    is_training = ~np.isin(training_set.folds, held_out)
    labels = training_set.labels[is_training]
    vectorizer = CountVectorizer()
    counts = vectorizer.fit_transform(texts)
    words = vectorizer.get_feature_names_out()
    hashes = np.array([xxh3_64_intdigest(word.encode()) for word in words], np.uint64).view(np.int64)
    weights = TfidfTransformer(use_idf=False, sublinear_tf=True).fit_transform(counts).toarray()
    frequent = np.flatnonzero((weights[is_training] > 0).sum(axis=0) >= 2)
    scores = compute_selector_scores(config.selector, weights[is_training][:, frequent], labels)
    ranking = np.lexsort((hashes[frequent], -scores.round(12).astype(np.float32)))
    selected = frequent[ranking[:feature_count]]
    if config.weighting == "binary":
        matrix = weights[:, selected] > 0
        alpha = 1.0
    else:
        matrix = weights[:, selected] * TfidfTransformer().fit(counts[is_training]).idf_[selected]
        alpha = 0.1
    estimator = ESTIMATORS[config.learner](alpha=alpha).fit(matrix[is_training], labels)
    return estimator.predict_joint_log_proba(matrix)


@pytest.fixture(scope="module", params=[2, 3])
def corpus(request, spark):
    texts, labels = generate_corpus(classes=request.param, seed=request.param)
    training_set = build_labeled_training_set(labels)
    return texts, training_set, build_features(spark, texts, training_set, CONFIG)


def test_scores_match_scikit_learn_for_every_outer_split_and_feature_count(corpus):
    texts, training_set, features = corpus
    base_models = list(CONFIG.base_models.values())
    (statistics,) = aggregate_term_statistics(features, base_models, training_set, posting_count=0).values()
    (term_counts,) = analyze_texts(pl.Series(texts), CONFIG.analyzers).values()
    for config in base_models:
        selection = TermSelection.from_config(config)
        ranked_terms = RankedTerms.from_statistics(statistics, selection, training_set.nested_splits)
        trainer = NaiveBayesTrainer(config, ranked_terms)
        dense_statistics = DenseTermStatistics(ranked_terms.statistics)
        term_matrix = build_term_matrix(term_counts, ranked_terms.statistics.terms)
        for held_out in training_set.outer_splits:
            prefix_scores = trainer.build_prefix_scores(dense_statistics, held_out, term_matrix)
            for feature_count in (1, 7, 30, FEATURE_COUNT):
                actual = prefix_scores.compute_scores([feature_count])[:, 0]
                expected = compute_reference_scores(config, texts, training_set, held_out, feature_count)
                np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


def test_nested_scores_exclude_both_the_site_fold_and_the_outer_fold(corpus):
    texts, training_set, features = corpus
    # This many postings need enough buckets to trigger the second merge on the executors.
    scores = fit_base_models(features, CONFIG, training_set, posting_count=50_000_000).scores
    for index, config in enumerate(CONFIG.base_models.values()):
        for site_fold, outer_fold in np.ndindex(training_set.fold_count, training_set.fold_count):
            held_out = site_fold, outer_fold
            expected = compute_reference_scores(config, texts, training_set, held_out, FEATURE_COUNT)
            rows = training_set.folds == site_fold
            np.testing.assert_allclose(scores[rows, outer_fold, index], expected[rows], rtol=0, atol=1e-6)
