import numpy as np
import polars as pl
import pytest

from sitestack.analysis.attribution import compute_attribution, list_term_contributions
from sitestack.config import MetaLearnerConfig
from sitestack.ensemble.estimator_trainer import Corpus, fit_base_model
from sitestack.ensemble.meta_classifier import fit_meta_classifier
from sitestack.ensemble.meta_learners import MetaFeatures
from sitestack.features.embeddings import Encoders
from sitestack.features.terms import analyze_texts
from sitestack.model.model import NO_FOLD, Model, Stack
from tests.helpers.features import (
    CLASS_WORD_COUNT,
    build_labeled_training_set,
    build_text_config,
    generate_corpus,
    get_first_class_word,
)

LINEAR_MODELS = {
    "words": {"learner": "linear_svm", "weighting": "nb_tfidf"},
    "bigrams": {"learner": "logistic", "ngrams": [1, 2], "weighting": "counts"},
    "characters": {"learner": "weighted_nb", "terms": "characters", "ngrams": [3, 4], "features": 50},
}


def train_model(base_models, class_count, meta_learner):
    """Return a model, and the analyzer outputs and view texts of its corpus."""
    texts, labels = generate_corpus(150, class_count, signal=0.2)
    config = build_text_config(base_models)
    training_set = build_labeled_training_set(labels, folds=3)
    outputs = analyze_texts(pl.Series(texts), config.analyzers)
    corpora = {
        analyzer_config: Corpus(analyzer_config, output, training_set, [(0,)], min_sites=2)
        for analyzer_config, output in outputs.items()
    }
    fits = {
        name: fit_base_model(base_model, corpora, training_set, (0,), seed=0)
        for name, base_model in config.base_models.items()
    }
    meta_features = MetaFeatures.from_scores(np.stack([fit.held_out_scores for fit in fits.values()], axis=1))
    meta_labels = labels[training_set.folds == 0]
    meta_folds = np.arange(len(meta_labels)) % 3
    meta_fit = fit_meta_classifier(
        meta_features, meta_labels, meta_folds, MetaLearnerConfig(learner=meta_learner), config
    )
    stack = Stack({name: fit.model for name, fit in fits.items()}, meta_fit.meta_classifier)
    model = Model("model", "0", config, training_set.classes, Encoders({}), stack, audit=None)
    return model, outputs, {"text": pl.Series(texts)}


def predict_sites(model, outputs):
    return model.stack.meta_classifier.predict(model.score_base_models(NO_FOLD, outputs).meta_features)


@pytest.fixture(
    scope="module",
    params=[(class_count, learner) for class_count in (2, 3) for learner in ("pooled", "logistic", "svm")],
    ids=str,
)
def linear_attribution(request):
    """The attribution of a stack of linear base models, its view texts, and each site's log-odds."""
    model, outputs, texts = train_model(LINEAR_MODELS, *request.param)
    attribution = compute_attribution(model, NO_FOLD, outputs)
    prediction = predict_sites(model, outputs)
    rows = np.arange(len(prediction.labels))
    label_probabilities = prediction.probabilities[rows, prediction.labels]
    runner_up_probabilities = prediction.probabilities[rows, attribution.runner_up_classes]
    return attribution, texts, np.log(label_probabilities / runner_up_probabilities)


def test_base_model_shares_sum_to_the_log_odds(linear_attribution):
    attribution, _, log_odds = linear_attribution
    np.testing.assert_allclose(
        attribution.prior + sum(attribution.base_model_contributions.values()), log_odds, atol=1e-6
    )


def test_linear_term_contributions_sum_to_the_log_odds(linear_attribution):
    attribution, texts, log_odds = linear_attribution
    contributions = list_term_contributions(attribution, texts)
    term_sums = np.bincount(contributions["row"], contributions["push"], len(log_odds))
    actual = attribution.prior + sum(attribution.constants.values()) + term_sums
    np.testing.assert_allclose(actual, log_odds, atol=1e-6)


@pytest.mark.parametrize("learner", ["linear_svm", "random_forest"])
def test_top_terms_are_the_words_of_the_predicted_class(learner):
    model, outputs, texts = train_model({"words": {"learner": learner, "features": 60}}, 2, "pooled")
    outputs = {config: output.select_sites(np.arange(40)) for config, output in outputs.items()}
    labels = predict_sites(model, outputs).labels
    top_terms = list_term_contributions(compute_attribution(model, NO_FOLD, outputs), texts, max_terms=1)
    word_indexes = top_terms["term"].str.slice(1).cast(int).to_numpy()
    word_offsets = word_indexes - get_first_class_word(labels[top_terms["row"]])
    assert len(top_terms) > 30
    assert ((word_offsets >= 0) & (word_offsets < CLASS_WORD_COUNT)).mean() > 0.8
