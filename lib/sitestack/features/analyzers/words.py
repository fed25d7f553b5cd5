"""The analyzer for `terms: words`."""

from sitestack.features.analyzers.base import TokenAnalyzer


class WordAnalyzer(TokenAnalyzer):
    """Counts n-grams of the tokenizer's words."""
