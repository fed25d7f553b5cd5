"""The analyzer registry, and the interface that every analyzer implements."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from sitestack.config import AnalyzerConfig
from sitestack.config.analyzers import ANALYZERS, AnalyzerSpec
from sitestack.config.loader import load_config
from sitestack.ensemble.base_models import BaseModelScorer
from sitestack.ensemble.estimator_trainer import Corpus, fit_base_model
from sitestack.errors import InputError
from sitestack.features.analyzers import TextBatch, TokenAnalyzer, base, build_analyzer
from sitestack.features.terms import analyze_texts
from sitestack.text.tokenizer import tokenize_texts
from tests.helpers.features import build_labeled_training_set, build_text_config

SVM_CONFIG = build_text_config({"svm": {"learner": "linear_svm"}})


class SuffixAnalyzer(TokenAnalyzer):
    """Counts n-grams of the last three characters of each word."""

    has_subword_terms = True

    def transform_tokens(self, tokens):
        return replace(tokens, vocabulary=tokens.vocabulary.str.tail(3))

    def format_term(self, term_string):
        return f"*{term_string}"


@pytest.fixture
def suffix_config(monkeypatch):
    """Register `SuffixAnalyzer`, and return a config whose base model `svm` uses it."""
    monkeypatch.setitem(ANALYZERS, "suffixes", AnalyzerSpec(f"{__name__}.SuffixAnalyzer"))
    return load_config(SVM_CONFIG, ["base_models.svm.terms=suffixes"])


def test_registered_analyzer_trains_and_scores_unseen_words(suffix_config):
    training_set = build_labeled_training_set(np.arange(12) % 2, folds=3)
    texts = pl.Series([f"stem{index}{('ing', 'ion')[index % 2]}" for index in range(12)])
    corpora = {
        config: Corpus(config, output, training_set, [()], min_sites=2)
        for config, output in analyze_texts(texts, suffix_config.analyzers).items()
    }
    fit = fit_base_model(suffix_config.base_models["svm"], corpora, training_set, (), seed=0)
    scorer = BaseModelScorer(suffix_config.base_models, {"svm": fit.model}, class_count=2)
    scores, _ = scorer.score_sites(analyze_texts(pl.Series(["shipping", "auction"]), suffix_config.analyzers))
    assert scores[:, 0].argmax(axis=1).tolist() == [0, 1]


def test_registered_analyzer_resolves_and_formats_its_terms(suffix_config):
    analyzer = build_analyzer(suffix_config.analyzers[0])
    batch = TextBatch(pl.Series(["shipping\nauction"]))
    term_strings = analyzer.resolve_term_strings(batch, analyzer.analyze_texts(batch).terms)
    assert sorted(map(analyzer.format_term, term_strings.values())) == ["*ing", "*ion"]


def test_unknown_analyzer_name_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no analyzer 'prefix'\. Did you mean 'prefixes'"):
        load_config(SVM_CONFIG, ["base_models.svm.terms=prefix"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefix_length": 4}, "prefix_length needs `terms: prefixes`"),
        ({"clusters": 4}, "clusters needs `terms: phrases`"),
        ({"ngrams": [3, 2]}, r"ngrams is \[shortest, longest\]"),
        ({"terms": "embedding", "ngrams": [1, 2]}, "an embedding has no ngrams"),
        ({"terms": "phrases"}, "phrases need ngrams that start at 2"),
        ({"terms": "phrases", "ngrams": [2, 3], "learner": "multinomial_nb"}, "not support `terms: phrases`"),
    ],
)
def test_options_that_the_analyzer_does_not_support_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        load_config(SVM_CONFIG, {"base_models.svm": options})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "text/words/1-1"),
        ({"terms": "prefixes", "prefix_length": 4, "ngrams": (1, 2)}, "text/prefixes4/1-2"),
        ({"terms": "characters", "ngrams": (3, 5)}, "text/characters/3-5"),
        ({"terms": "phrases", "ngrams": (2, 5)}, "text/phrases/2-5"),
        ({"terms": "embedding", "encoder": "org/encoder", "passages": 2}, "text/embedding/org/encoder/2"),
    ],
)
def test_analyzer_names_match_those_in_stored_tables(options, expected):
    assert AnalyzerConfig(view="text", **options).name == expected


@pytest.mark.parametrize(
    ("terms", "term_string", "expected"),
    [
        ("words", "online shop", "online shop"),
        ("prefixes", "onlin shop", "onlin* shop"),
        ("characters", " sho", "sho*"),
        ("characters", "hop ", "*hop"),
    ],
)
def test_format_term_marks_truncated_words(terms, term_string, expected):
    assert build_analyzer(AnalyzerConfig(view="text", terms=terms)).format_term(term_string) == expected


@pytest.mark.parametrize(
    ("terms", "from_text", "from_output"),
    [("words", 300, 50), ("characters", 1500, 50), ("phrases", 300, 150)],
)
def test_posting_estimates_depend_on_the_analyzer(terms, from_text, from_output):
    analyzer = build_analyzer(AnalyzerConfig(view="text", terms=terms, ngrams=(2, 4)))
    assert analyzer.estimate_postings_from_text(1000) == from_text
    assert analyzer.estimate_postings_from_output(50) == from_output


def test_analyzers_of_one_view_share_one_tokenization(monkeypatch):
    calls = []

    def record_tokenization(texts):
        calls.append(texts)
        return tokenize_texts(texts)

    monkeypatch.setattr(base, "tokenize_texts", record_tokenization)
    configs = [AnalyzerConfig(view="text", terms=terms, ngrams=(2, 3)) for terms in ("words", "characters")]
    analyze_texts(pl.Series(["online shop"]), configs)
    assert len(calls) == 1
