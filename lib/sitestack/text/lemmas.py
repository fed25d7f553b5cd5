"""Lemmatization, dictionary filtering and stop word removal, in the language of each page."""

import unicodedata
from functools import cache, lru_cache
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sitestack.config import ViewConfig
from sitestack.text.stop_words import STOP_WORDS
from sitestack.text.tokenizer import LINE_BREAK_TOKEN, SPECIAL_TERM_START, Tokens, tokenize_texts

# The language codes that differ between CLD2, the language detector, and simplemma.
_SIMPLEMMA_LANGUAGE_CODES = {"no": "nb", "iw": "he", "hr": "hbs", "sr": "hbs", "bs": "hbs"}
# In-memory dictionaries are 20 times faster than streamed ones, but the Polish one alone would use most of a
# worker's memory.
_IN_MEMORY_LANGUAGES = frozenset(["en", "fr", "it"])


def normalize_texts(texts: pl.Series, languages: pl.Series, view: ViewConfig) -> pl.Series:
    """Tokenize `texts`, and apply the `lemmas`, `dictionary` and `drop_stop_words` options of `view`.

    `languages` has the language code of each text, or null. Return each text as its space-separated tokens,
    with line breaks preserved.
    """
    pages = pl.DataFrame({"text": texts, "language": languages}).with_row_index()
    normalized_groups = []
    for (language,), group in pages.group_by("language"):
        tokens = tokenize_texts(group["text"])
        replacements = _normalize_vocabulary(tokens.vocabulary.to_list(), str(language), view)
        # Arrow converts Python lists many times faster than Polars does.
        tokens = tokens.replace_vocabulary(pa.array(replacements, pa.list_(pa.string())))
        normalized_groups.append(group.select("index", text=_join_tokens(tokens)))
    return pl.concat(normalized_groups).sort("index")["text"]


def _normalize_vocabulary(words: list[str], language: str, view: ViewConfig) -> list[list[str]]:
    """Return the replacement of each of `words`: a list of one token, or an empty list to drop the word."""
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    dictionary_language = _SIMPLEMMA_LANGUAGE_CODES.get(language, language)
    uses_dictionary = (view.lemmas or view.dictionary) and dictionary_language in SUPPORTED_LANGUAGES
    stop_words = STOP_WORDS.get(language, ()) if view.drop_stop_words else ()
    replacements: list[list[str]] = []
    for word in words:
        if word in stop_words:
            replacements.append([])
        elif uses_dictionary:
            replacements.append(_normalize_word(word, dictionary_language, view))
        else:
            replacements.append([word])
    return replacements


def _normalize_word(word: str, language: str, view: ViewConfig) -> list[str]:
    """Return `[word]`, `[lemma]`, or an empty list if `view.dictionary` excludes `word`."""
    is_currency_symbol = unicodedata.category(word[0]) == "Sc"
    if word[0] in (LINE_BREAK_TOKEN, SPECIAL_TERM_START) or is_currency_symbol:
        return [word]
    lemma = _lookup_lemma(word, language)
    if lemma is None and view.dictionary:
        # Sites in every language use English words such as "shop" and "checkout".
        lemma = _lookup_lemma(word, "en")
    if view.dictionary and (lemma is None or word[0].isdigit()):
        return []
    return [lemma if lemma and view.lemmas else word]


def _join_tokens(tokens: Tokens) -> pl.Series:
    vocabulary = tokens.vocabulary.replace(LINE_BREAK_TOKEN, "\n").to_arrow().cast(pa.large_string())
    token_lists = pa.LargeListArray.from_arrays(tokens.offsets, vocabulary.take(tokens.ids))
    return pl.Series(pc.binary_join(token_lists, pa.scalar(" ", pa.large_string())))


@cache
def _load_dictionary(language: str) -> Any:
    from simplemma.strategies import DictionaryLookupStrategy
    from simplemma.strategies.dictionaries import DefaultDictionaryFactory, StreamDictionaryFactory

    factory = DefaultDictionaryFactory if language in _IN_MEMORY_LANGUAGES else StreamDictionaryFactory
    return DictionaryLookupStrategy(factory())


@lru_cache(maxsize=300_000)
def _lookup_lemma(word: str, language: str) -> str | None:
    lemma = _load_dictionary(language).get_lemma(word, language)
    return lemma.lower() if lemma else None
