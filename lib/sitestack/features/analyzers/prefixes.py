"""The analyzer for `terms: prefixes`."""

from dataclasses import replace

from sitestack.features.analyzers.base import TokenAnalyzer
from sitestack.text.tokenizer import Tokens


class PrefixAnalyzer(TokenAnalyzer):
    """Counts n-grams of words truncated to `prefix_length` characters. Special terms are not truncated."""

    has_subword_terms = True

    def transform_tokens(self, tokens: Tokens) -> Tokens:
        prefixes = tokens.vocabulary.str.head(self.config.prefix_length)
        return replace(tokens, vocabulary=tokens.vocabulary.zip_with(tokens.is_special, prefixes))

    def format_term(self, term_string: str) -> str:
        """Append an asterisk to each word of `term_string` that may have been truncated."""
        words = term_string.split(" ")
        return " ".join(f"{word}*" if len(word) == self.config.prefix_length else word for word in words)
