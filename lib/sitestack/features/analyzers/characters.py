"""The analyzer for `terms: characters`."""

from sitestack.features.analyzers.base import TextBatch, TokenAnalyzer
from sitestack.features.ngrams import NO_TERM, count_distinct_terms, hash_ngrams, hash_tokens
from sitestack.features.outputs import TermCounts
from sitestack.text.tokenizer import LINE_BREAK_TOKEN, Tokens
from sitestack.utils.arrays import compute_offsets

_MAX_WORD_LENGTH = 64


class CharacterAnalyzer(TokenAnalyzer):
    """Counts character n-grams within words that are padded with a space at each end."""

    has_subword_terms = True
    bytes_per_term = 2
    token_separator = ""

    def transform_tokens(self, tokens: Tokens) -> Tokens:
        """Return the characters of `tokens.vocabulary`, with a row for each distinct word, not each text."""
        padded_words = " " + tokens.vocabulary.str.head(_MAX_WORD_LENGTH) + " "
        return Tokens.from_lists(
            padded_words.replace(f" {LINE_BREAK_TOKEN} ", LINE_BREAK_TOKEN).str.split("")
        )

    def analyze_texts(self, batch: TextBatch) -> TermCounts:
        # The n-grams of each distinct word are hashed once, then substituted for the word's occurrences.
        characters = self.transform_tokens(batch.tokens)
        ngram_hashes = hash_ngrams(hash_tokens(characters), characters.offsets, *self.config.ngrams).ravel()
        is_term = ngram_hashes != NO_TERM
        word_offsets = compute_offsets(is_term)[characters.offsets * self.ngram_length_count]
        terms, text_offsets = batch.tokens.substitute_ids(ngram_hashes[is_term], word_offsets)
        return count_distinct_terms(terms, text_offsets)

    def format_term(self, term_string: str) -> str:
        """Put an asterisk at each end of `term_string` that is not a word boundary."""
        return f"*{term_string}*".removeprefix("* ").removesuffix(" *")
