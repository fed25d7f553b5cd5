"""The analyzer for `terms: phrases`: word n-grams, selected by the rules of Bruni and Bianchi."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sitestack.features.analyzers.base import TextBatch, TokenAnalyzer
from sitestack.features.clustering import cluster_phrases
from sitestack.features.ngrams import count_distinct_terms, count_ngrams, hash_ngrams, hash_tokens
from sitestack.features.outputs import AnalyzerOutput, TermCounts, WordSequences
from sitestack.features.selection import RankedTerms, TermRanker, TermSelection, rank_terms
from sitestack.features.term_statistics import DenseTermStatistics, HeldOutFolds, Postings, TermStatistics
from sitestack.text.stop_words import STOP_WORDS
from sitestack.text.tokenizer import Tokens

# A content word is relevant if it occurs in at least this fraction of the sites of some class.
_MIN_RELEVANT_FRACTION = 0.01
_CONTENT_WORD_PATTERN = r"^[\p{L}\p{M}]+$"
_CONTENT_WORD_LENGTH_RANGE = 3, 12


class PhraseAnalyzer(TokenAnalyzer):
    """Outputs word sequences, because selecting a phrase depends on the labels and on its component words."""

    output_type = WordSequences

    def analyze_texts(self, batch: TextBatch) -> WordSequences:
        tokens = batch.tokens
        return WordSequences(tokens.offsets, hash_tokens(tokens), _is_content_word(tokens).astype(np.float32))

    def to_feature_vectors(self, output: AnalyzerOutput) -> TermCounts:
        assert isinstance(output, WordSequences)
        return count_ngrams(output.word_hashes, output.offsets, *self.config.ngrams)

    def build_term_ranker(
        self, output: AnalyzerOutput, statistics: TermStatistics, site_cells: np.ndarray
    ) -> TermRanker:
        assert isinstance(output, WordSequences)
        return PhraseRanker(statistics, output, self.config.ngrams, site_cells)

    def estimate_postings_from_output(self, entry_count: int) -> int:
        return entry_count * self.ngram_length_count


class PhraseRanker(TermRanker):
    """Ranks the phrases that contain a relevant word and contain no shorter selected phrase.

    Args:
        statistics: The statistics of the n-grams in `sequences`. A phrase is identified by its row here.
        sequences: The words of each training site.
        ngram_range: Minimum and maximum phrase length.
        site_cells: The (fold, class) cell of each site.
    """

    def __init__(
        self,
        statistics: TermStatistics,
        sequences: WordSequences,
        ngram_range: tuple[int, int],
        site_cells: np.ndarray,
    ) -> None:
        super().__init__(statistics)
        min_length, max_length = ngram_range
        words, offsets = sequences.word_hashes, sequences.offsets
        # Shape (positions, lengths): the row of the phrase that starts at each position, or -1.
        phrase_rows = _find_indexes(statistics.terms, hash_ngrams(words, offsets, min_length, max_length))
        length_count = phrase_rows.shape[1]
        occurrences = np.flatnonzero(phrase_rows >= 0)
        self._occurrence_rows = phrase_rows.ravel()[occurrences]
        self._site_occurrence_counts = np.diff(occurrences.searchsorted(offsets * length_count))

        # Any one occurrence of a phrase gives its length and its words.
        example_occurrences = np.zeros(len(statistics.terms), np.int64)
        example_occurrences[self._occurrence_rows] = occurrences
        # A length index is the phrase's length minus `min_length`.
        starts, self._length_indexes = np.divmod(example_occurrences, length_count)
        # The rows of each phrase without its last word, and without its first. Undefined at `min_length`.
        self._subphrase_rows = (
            phrase_rows[starts, self._length_indexes - 1],
            phrase_rows[starts + 1, self._length_indexes - 1],
        )

        # Multiplying by the mask turns other words into `NO_TERM`.
        content_counts = count_distinct_terms(words * (sequences.content_flags > 0), offsets)
        word_statistics = TermStatistics.from_postings(
            [Postings.from_vectors(content_counts, site_cells)], statistics.cell_sizes, min_sites=1
        )
        self._word_statistics = DenseTermStatistics(word_statistics)
        # Shape (phrases, max_length). A shorter phrase is padded by repeating its last word.
        word_offsets = np.minimum(np.arange(max_length), (self._length_indexes + min_length - 1)[:, None])
        self._word_rows = _find_indexes(word_statistics.terms, words[starts[:, None] + word_offsets])

    def rank_terms(self, selection: TermSelection, splits: Sequence[HeldOutFolds]) -> RankedTerms:
        unlimited_selection = replace(selection, feature_count=max(len(self.statistics.terms), 1))
        rankings = {}
        for held_out, ranking in rank_terms(self.statistics, unlimited_selection, splits).items():
            relevant_ranking = ranking[self._has_relevant_word(held_out)[ranking]]
            rankings[held_out] = self._select_minimal_phrases(relevant_ranking, selection.feature_count)
        return RankedTerms.from_rankings(self.statistics, rankings)

    def cluster_terms(
        self, terms: np.ndarray, is_training: np.ndarray, cluster_count: int, seed: int
    ) -> np.ndarray:
        index_by_row = np.full(len(self.statistics.terms), -1, np.int32)
        index_by_row[self.statistics.terms.searchsorted(terms)] = np.arange(len(terms))
        phrase_indexes = index_by_row[self._occurrence_rows]
        in_training_site = np.repeat(is_training, self._site_occurrence_counts)
        occurrences = np.flatnonzero((phrase_indexes >= 0) & in_training_site)
        site_indexes = np.cumsum(self._site_occurrence_counts).searchsorted(occurrences, "right")
        return cluster_phrases(phrase_indexes[occurrences], site_indexes, len(terms), cluster_count, seed)

    def _has_relevant_word(self, held_out: HeldOutFolds) -> np.ndarray:
        sums = self._word_statistics.compute_class_sums(held_out, weighted=False)
        min_frequencies = _MIN_RELEVANT_FRACTION * sums.class_sizes[:, None]
        is_relevant = (sums.document_frequencies >= min_frequencies).any(axis=0)
        # The appended entry serves row -1, which is not a content word.
        return np.append(is_relevant, False)[self._word_rows].any(axis=1)

    def _select_minimal_phrases(self, ranking: np.ndarray, count: int) -> np.ndarray:
        """Scan `ranking` until `count` phrases are selected. Each phrase evicts those that contain it."""
        step_count = len(ranking)
        ranks = np.full(len(self._length_indexes), step_count)
        ranks[ranking] = np.arange(step_count)
        # The best rank of any shorter phrase that each phrase contains, or `step_count` if there is none.
        subphrase_ranks = np.full(len(ranks), step_count)
        for length_index in range(1, self._length_indexes.max(initial=0) + 1):
            rows = np.flatnonzero(self._length_indexes == length_index)
            prefixes, suffixes = (subphrase_rows[rows] for subphrase_rows in self._subphrase_rows)
            subphrase_ranks[rows] = np.min(
                [ranks[prefixes], subphrase_ranks[prefixes], ranks[suffixes], subphrase_ranks[suffixes]],
                axis=0,
            )
        eviction_steps = np.maximum(subphrase_ranks[ranking], np.arange(step_count))
        selected_counts = np.cumsum(1 - np.bincount(eviction_steps, minlength=step_count + 1)[:step_count])
        last_step = np.append(np.flatnonzero(selected_counts >= count), step_count - 1)[0]
        return ranking[: last_step + 1][eviction_steps[: last_step + 1] > last_step]


def _is_content_word(tokens: Tokens) -> np.ndarray:
    """Mark the alphabetic words of medium length that are not stop words in their text's language.

    The language of a text is the one whose stop words occur most often in it.
    """
    words = tokens.vocabulary
    is_alphabetic = words.str.contains(_CONTENT_WORD_PATTERN)
    is_eligible = (is_alphabetic & words.str.len_chars().is_between(*_CONTENT_WORD_LENGTH_RANGE)).to_numpy()
    # Shape (languages, vocabulary).
    is_stop_word = np.array([words.is_in(list(stop_words)).to_numpy() for stop_words in STOP_WORDS.values()])
    text_languages = np.argmax([tokens.sum_by_text(mask[tokens.ids]) for mask in is_stop_word], axis=0)
    token_languages = np.repeat(text_languages, np.diff(tokens.offsets))
    return is_eligible[tokens.ids] & ~is_stop_word[token_languages, tokens.ids]


def _find_indexes(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the index in `terms` of each of `values`, or -1 where it is absent."""
    indexes = pc.index_in(values.ravel(), pa.array(terms))
    return indexes.fill_null(-1).to_numpy().reshape(values.shape)
