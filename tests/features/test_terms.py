from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from sitestack.config import AnalyzerConfig
from sitestack.features.analyzers import TextBatch, build_analyzer
from sitestack.features.terms import analyze_texts
from tests.helpers.features import generate_corpus


def count_term_strings(texts, **options):
    """Return a dict from term string to count for each of `texts`."""
    analyzer = build_analyzer(AnalyzerConfig(view="text", **options))
    batch = TextBatch(pl.Series(texts))
    output = analyzer.analyze_texts(batch)
    term_strings = analyzer.resolve_term_strings(batch, np.unique(output.terms))
    counts_by_text = [{} for _ in texts]
    for row, term, count in zip(output.site_indexes, output.terms.tolist(), output.counts, strict=True):
        counts_by_text[row][term_strings[term]] = count
    return counts_by_text


@pytest.mark.parametrize("ngrams", [(1, 1), (1, 2), (2, 4)])
def test_word_counts_match_scikit_learn(ngrams):
    texts = ["", *generate_corpus(40)[0], "w1", ""]
    vectorizer = CountVectorizer(ngram_range=ngrams)
    matrix = vectorizer.fit_transform(texts).toarray()
    names = vectorizer.get_feature_names_out()
    expected = [{names[column]: row[column] for column in row.nonzero()[0]} for row in matrix]
    assert count_term_strings(texts, ngrams=ngrams) == expected


def test_character_ngram_counts_match_scikit_learn():
    texts = ["Zażółć gęślą\njaźń jaźń", "", "online shopping"]
    extract_ngrams = CountVectorizer(analyzer="char_wb", ngram_range=(3, 5)).build_analyzer()
    expected = [Counter(extract_ngrams(text)) for text in texts]
    assert count_term_strings(texts, terms="characters", ngrams=(3, 5)) == expected


def test_prefixes_merge_inflected_forms():
    actual = count_term_strings(["Innowacje innowacyjny ul"], terms="prefixes", ngrams=(1, 2))
    assert actual == [{"innow": 2, "ul": 1, "innow innow": 1, "innow ul": 1}]


def test_ngrams_do_not_cross_line_or_site_boundaries():
    assert count_term_strings(["a b\nc", "d"], ngrams=(2, 2)) == [{"a b": 1}, {}]


def test_term_hashes_match_those_in_stored_models():
    config = AnalyzerConfig(view="text", ngrams=(1, 2))
    terms = analyze_texts(pl.Series(["Online shop"]), [config])[config].terms
    assert terms.tolist() == [-865891553337307943, -782381139344389594, 5224234154292072400]
