from collections import Counter
from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from sitestack.ensemble.base_models import BaseModelScorer
from sitestack.ensemble.estimator_trainer import Corpus, fit_base_model, resample_rows
from sitestack.features.analyzers import TextBatch, build_analyzer
from sitestack.features.clustering import cluster_phrases
from sitestack.features.terms import analyze_texts
from sitestack.model.model import Stack
from sitestack.model.stack_files import deserialize_stack, serialize_stack
from tests.helpers.ensemble import DUMMY_META_CLASSIFIER
from tests.helpers.features import build_labeled_training_set, build_text_config

CONTENT_WORDS = ["".join(letters) for letters in product("bk", "aeo", "rt")]
WORDS = [*CONTENT_WORDS, "the", "with", "ox", "incomprehensible", "\n"]
PHRASES = {"view": "text", "terms": "phrases", "ngrams": [2, 5]}


def generate_phrase_corpus(seed, site_count=90):
    """Return random texts, 70% of which end with their class's slogan, and their training set."""
    rng = np.random.default_rng(seed)
    labels = np.arange(site_count) % 3 // 2
    slogans = ["bar the ket kor bet", "the with ox bot kat"]
    texts = []
    for label in labels:
        body = " ".join(rng.choice(WORDS, 25))
        slogan = slogans[label] if rng.random() < 0.7 else ""
        texts.append(f"the {body} with {slogan}")
    return texts, build_labeled_training_set(labels, folds=3)


def extract_ngrams(text):
    lines = [line.split() for line in text.split("\n")]
    return {
        " ".join(words[start : start + length])
        for words in lines
        for length in range(2, 6)
        for start in range(len(words) - length + 1)
    }


def select_phrases(texts, training_set, held_out, **options):
    """Return the selected phrases, best first, and the hash of every phrase in the corpus vocabulary."""
    config = build_text_config({"model": {**PHRASES, "learner": "logistic", **options}}).base_models["model"]
    analyzer = build_analyzer(config)
    batch = TextBatch(pl.Series(texts))
    corpus = Corpus(config.analyzer, analyzer.analyze_texts(batch), training_set, [held_out], min_sites=2)
    terms = corpus.vectorize_sites(config.feature_sets[0], held_out, seed=0).vectorizer.terms
    term_strings = analyzer.resolve_term_strings(batch, corpus.vocabulary)
    hashes = {phrase: term for term, phrase in term_strings.items()}
    return [term_strings[term] for term in terms.tolist()], hashes


def select_reference_phrases(texts, labels, hashes, feature_count):
    """Apply the paper's rules directly to strings. `hashes` breaks ties."""
    class_frequencies = [Counter(), Counter()]
    for text, label in zip(texts, labels, strict=True):
        class_frequencies[label].update(extract_ngrams(text))
    class_sizes = np.bincount(labels)

    def compute_sort_key(phrase):
        frequencies = np.array([counter[phrase] for counter in class_frequencies])
        statistic = chi2_contingency([frequencies, class_sizes - frequencies], correction=False).statistic
        return -round(statistic, 4), hashes[phrase]

    candidates = [
        phrase
        for phrase, frequency in (class_frequencies[0] + class_frequencies[1]).items()
        if frequency >= 2 and set(phrase.split()) & set(CONTENT_WORDS)
    ]
    selected = []
    scanned = []
    for candidate in sorted(candidates, key=compute_sort_key):
        scanned.append(candidate)
        selected = [
            phrase
            for phrase in [*selected, candidate]
            if not any(other != phrase and f" {other} " in f" {phrase} " for other in scanned)
        ]
        if len(selected) == feature_count:
            break
    return selected


@pytest.mark.parametrize(("seed", "feature_count"), [(0, 5), (1, 30), (2, 80), (3, 10_000)])
def test_selection_matches_the_reference_implementation(seed, feature_count):
    texts, training_set = generate_phrase_corpus(seed)
    actual, hashes = select_phrases(texts, training_set, (0,), features=feature_count)
    rows = np.flatnonzero(training_set.folds != 0)
    training_texts = [texts[row] for row in rows]
    assert actual == select_reference_phrases(
        training_texts, training_set.labels[rows], hashes, feature_count
    )


def test_selected_phrase_needs_a_word_in_one_percent_of_a_class():
    texts = ["the kor"] * 2 + ["the bar"] * 3 + ["the end"] * 595
    phrases, _ = select_phrases(texts, build_labeled_training_set(np.arange(600) // 300, folds=3), ())
    assert set(phrases) == {"the bar", "the end"}


def test_phrases_with_the_same_contexts_share_a_cluster():
    sites = np.repeat(np.arange(90), 8)
    phrases = sites % 3 * 10 + np.random.default_rng(0).integers(0, 10, len(sites))
    clusters = cluster_phrases(phrases, sites, phrase_count=30, cluster_count=3, seed=0).reshape(3, 10)
    assert (clusters == clusters[:, :1]).all()
    assert len(set(clusters[:, 0])) == 3


def fit_without_first_fold(config, texts, training_set):
    """Return the serialized stack and the held-out scores of the base model `model`."""
    corpora = {
        analyzer_config: Corpus(analyzer_config, output, training_set, [(0,)], min_sites=2)
        for analyzer_config, output in analyze_texts(pl.Series(texts), config.analyzers).items()
    }
    fit = fit_base_model(config.base_models["model"], corpora, training_set, (0,), seed=0)
    return serialize_stack(Stack({"model": fit.model}, DUMMY_META_CLASSIFIER)), fit.held_out_scores


@pytest.fixture(
    scope="module",
    params=[
        {**PHRASES, "learner": "logistic", "resample": 0.4},
        {**PHRASES, "learner": "logistic", "clusters": 6},
        {**PHRASES, "learner": "slad", "clusters": 6},
        {"learner": "logistic", "weighting": "counts"},
        {"learner": "svm", "plus": {**PHRASES, "features": 20}},
    ],
)
def fitted(request):
    texts, training_set = generate_phrase_corpus(seed=5)
    config = build_text_config({"model": {"features": 20, **request.param}})
    files, scores = fit_without_first_fold(config, texts, training_set)
    return SimpleNamespace(
        config=config,
        texts=texts,
        training_set=training_set,
        is_held_out=training_set.folds == 0,
        files=files,
        scores=scores,
    )


def test_model_is_independent_of_held_out_labels(fitted):
    labels = fitted.training_set.labels
    flipped = build_labeled_training_set(
        np.where(fitted.is_held_out, 1 - labels, labels), fitted.training_set.folds
    )
    files, _ = fit_without_first_fold(fitted.config, fitted.texts, flipped)
    assert files == fitted.files


def test_model_predicts_held_out_labels(fitted):
    y_true = fitted.training_set.labels[fitted.is_held_out]
    assert (fitted.scores.argmax(axis=1) == y_true).mean() > 0.6


def test_deserialized_model_reproduces_held_out_scores(fitted):
    scorer = BaseModelScorer(fitted.config.base_models, deserialize_stack(fitted.files).base_models, 2)
    texts = pl.Series(fitted.texts).filter(fitted.is_held_out)
    scores, _ = scorer.score_sites(analyze_texts(texts, fitted.config.analyzers))
    np.testing.assert_allclose(scores[:, 0], fitted.scores, atol=1e-5)


@pytest.mark.parametrize(("positive_count", "expected_count"), [(10, 40), (45, 45), (90, 60)])
def test_resampling_preserves_the_size_and_every_minority_row(positive_count, expected_count):
    labels = (np.arange(100) < positive_count).astype(int)
    rows = resample_rows(labels, minority_fraction=0.4, seed=0)
    assert len(rows) == 100
    assert labels[rows].sum() == expected_count
    minority_label = int(positive_count < 50)
    assert set(np.flatnonzero(labels == minority_label)) <= set(rows)
