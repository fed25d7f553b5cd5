from random import Random

import polars as pl
import pytest
import simplemma

from sitestack.config import ViewConfig
from sitestack.demo.phrases import LANGUAGES
from sitestack.text.lemmas import normalize_texts
from sitestack.text.stop_words import STOP_WORDS
from sitestack.views.builder import build_views
from tests.helpers.pages import build_site_pages

PAGES = {
    "http://a.example/": "<p>Our companies are developing new sensors for the laboratories of the world",
    "http://a.example/it": "<p>Le nostre aziende sviluppano prodotti innovativi nei laboratori di ricerca",
    "http://a.example/pl": "<p>Nasze firmy prowadzą badania nad innowacyjnymi czujnikami oraz pompami",
    "http://a.example/zz": "<p>The mice",
}


def build_page_tokens(**view_options):
    """Return the tokens of each of `PAGES` in a view with `view_options`."""
    view = ViewConfig(fields=["text"], pages=9, **view_options)
    view_batch = build_views(build_site_pages({"a.example": PAGES}), {"body": view})
    text = view_batch.views["body"]["text"].item()
    return [line.split() for line in text.split("\n")]


def test_each_page_is_lemmatized_in_its_detected_language():
    english, italian, polish, _ = build_page_tokens(lemmas=True, drop_stop_words=True)
    assert english == ["company", "develop", "new", "sensor", "laboratory", "world"]
    assert italian[:2] == ["azienda", "sviluppare"]
    assert polish[0] == "firma"
    assert polish[3:] == ["innowacyjny", "czujnik", "pompa"]


def test_short_page_is_lemmatized_in_site_language():
    *_, short_page = build_page_tokens(lemmas=True, drop_stop_words=True)
    assert short_page == ["mouse"]


def test_drop_stop_words_does_not_lemmatize():
    english, *_ = build_page_tokens(drop_stop_words=True)
    assert english[:2] == ["companies", "developing"]


def test_lemmatization_does_not_drop_stop_words():
    english, *_ = build_page_tokens(lemmas=True)
    assert english[1:3] == ["company", "be"]


def lemmatize_word(word, language):
    return simplemma.lemmatize(word, language).lower() if simplemma.is_known(word, language) else word


@pytest.mark.parametrize("seed", range(3))
def test_batch_matches_per_word_simplemma_lookup(seed):
    rng = Random(seed)
    languages = rng.choices(["en", "it", "xx", None], k=30)
    corpus = " ".join(LANGUAGES["en"].everyday + LANGUAGES["it"].everyday).lower()
    vocabulary = [word for word in corpus.split() if word.isalpha()]
    word_lists = [rng.choices(vocabulary, k=rng.randrange(8)) for _ in languages]
    normalized_texts = normalize_texts(
        pl.Series([" ".join(words) for words in word_lists]),
        pl.Series(languages),
        ViewConfig(fields="text", lemmas=True, drop_stop_words=True),
    )
    for words, language, actual in zip(word_lists, languages, normalized_texts, strict=True):
        expected = words
        if language in ("en", "it"):
            expected = [lemmatize_word(word, language) for word in words if word not in STOP_WORDS[language]]
        assert actual.split() == expected


def test_stop_words_exclude_predictive_words():
    predictive_words = {"buy", "research", "shop", "new", "order", "system", "nowy", "ricerca"}
    assert not predictive_words & set().union(*STOP_WORDS.values())
