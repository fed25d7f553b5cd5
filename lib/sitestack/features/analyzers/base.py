"""The interface of an analyzer, and a base class for analyzers that count n-grams of tokens."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np
import polars as pl

from sitestack.config import AnalyzerConfig
from sitestack.features.ngrams import count_ngrams, hash_ngrams, hash_tokens
from sitestack.features.outputs import AnalyzerOutput, FeatureVectors, TermCounts
from sitestack.features.selection import TermRanker
from sitestack.features.term_statistics import TermStatistics
from sitestack.text.tokenizer import Tokens, tokenize_texts
from sitestack.utils.arrays import compute_offsets, concatenate_ranges


@dataclass(frozen=True)
class TextBatch:
    """The input that all analyzers of one view share.

    Attributes:
        texts: The view's text for each site.
        encoder_probes: `Encoders.probes`. Only embeddings need it.
        cached_embeddings: Previously computed vectors, by digest.
    """

    texts: pl.Series
    encoder_probes: Mapping[str, list[float]] = field(default_factory=dict)
    cached_embeddings: Mapping[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def tokens(self) -> Tokens:
        """The tokenized `texts`, computed on first use. Analyzers must not modify them."""
        return tokenize_texts(self.texts)


class Analyzer(ABC):
    """Converts texts to terms. Only `analyze_texts` and `resolve_term_strings` have no default.

    Attributes:
        config: The analyzer's settings.
        output_type: The type that `analyze_texts` returns, and to which stored rows are decoded.
        has_subword_terms: Whether terms are parts of words. Reports prefer to show whole words.
        bytes_per_term: Approximate bytes of text for each distinct term of a site, at one n-gram length.
    """

    output_type: ClassVar[type[AnalyzerOutput]] = TermCounts
    has_subword_terms: ClassVar[bool] = False
    bytes_per_term: ClassVar[int] = 10

    def __init__(self, config: AnalyzerConfig) -> None:
        self.config = config

    @property
    def ngram_length_count(self) -> int:
        """The number of different n-gram lengths."""
        min_length, max_length = self.config.ngrams
        return max_length - min_length + 1

    @abstractmethod
    def analyze_texts(self, batch: TextBatch) -> AnalyzerOutput:
        """Return an `output_type` with a row for each text of `batch`."""

    @abstractmethod
    def resolve_term_strings(self, batch: TextBatch, terms: np.ndarray) -> dict[int, str]:
        """Return the string of each hash in `terms` that occurs in `batch`."""

    def to_feature_vectors(self, output: AnalyzerOutput) -> FeatureVectors:
        """Convert an `output` of `analyze_texts` to term counts or other vectors that learners can read."""
        assert isinstance(output, FeatureVectors)
        return output

    def format_term(self, term_string: str) -> str:
        """Return the display form of a `term_string` from `resolve_term_strings`."""
        return term_string

    def compute_digests(self, batch: TextBatch) -> Sequence[int | None]:
        """Return a cache key for the output of each text of `batch`, or None if it is not cached."""
        return [None] * len(batch.texts)

    def build_term_ranker(
        self, output: AnalyzerOutput, statistics: TermStatistics, site_cells: np.ndarray
    ) -> TermRanker:
        """Return the ranker that selects terms, given the training sites' `output`, `statistics` and cells.

        An analyzer that overrides this must be registered with `supports_term_statistics=False`.
        """
        return TermRanker(statistics)

    def estimate_postings_from_text(self, byte_count: int) -> int:
        """Estimate the number of distinct (site, term) pairs in `byte_count` bytes of text."""
        return byte_count * self.ngram_length_count // self.bytes_per_term

    def estimate_postings_from_output(self, entry_count: int) -> int:
        """Estimate the number of distinct (site, term) pairs in an output with `entry_count` entries."""
        return entry_count


class TokenAnalyzer(Analyzer):
    """Counts n-grams of tokens. A subclass usually overrides only `transform_tokens`.

    Attributes:
        token_separator: Joins the tokens of an n-gram in its term string.
    """

    token_separator: ClassVar[str] = " "

    def transform_tokens(self, tokens: Tokens) -> Tokens:
        """Return the elements of n-grams, given the word `tokens`. It must preserve `LINE_BREAK_TOKEN`."""
        return tokens

    def analyze_texts(self, batch: TextBatch) -> AnalyzerOutput:
        tokens = self.transform_tokens(batch.tokens)
        return count_ngrams(hash_tokens(tokens), tokens.offsets, *self.config.ngrams)

    def resolve_term_strings(self, batch: TextBatch, terms: np.ndarray) -> dict[int, str]:
        tokens = self.transform_tokens(batch.tokens)
        ngram_hashes = hash_ngrams(hash_tokens(tokens), tokens.offsets, *self.config.ngrams).ravel()
        matches = pl.Series(ngram_hashes).is_in(pl.Series(terms).implode()).arg_true().to_numpy()
        matched_terms, first_matches = np.unique(ngram_hashes[matches], return_index=True)
        starts, length_indexes = np.divmod(matches[first_matches].astype(np.int64), self.ngram_length_count)
        lengths = length_indexes + self.config.ngrams[0]
        token_strings = tokens.vocabulary.gather(tokens.ids[concatenate_ranges(starts, lengths)]).to_list()
        term_strings = (
            self.token_separator.join(token_strings[start:end])
            for start, end in pairwise(compute_offsets(lengths).tolist())
        )
        return dict(zip(matched_terms.tolist(), term_strings, strict=True))
