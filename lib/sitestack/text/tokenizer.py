"""Tokenizes batches of texts. Unicode normalization runs once per distinct word, not once per occurrence.

`tokenizer_kernels` is imported inside functions, because it imports Numba, which the driver rarely needs.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sitestack.utils.arrays import compute_offsets

# Increment this when a change makes the same text produce different terms.
TOKENIZER_VERSION = 1

# The token for a line break. No n-gram crosses it.
LINE_BREAK_TOKEN = "\x01"
# Delimiters of a special term, such as ⟨phrase:venture_capital⟩, which remains a single token.
SPECIAL_TERM_START, SPECIAL_TERM_END = "⟨", "⟩"
# Bounded repetitions of \w in this pattern would nearly double the tokenization time.
_SPECIAL_TERM_PATTERN = (
    f"{SPECIAL_TERM_START}[^:{SPECIAL_TERM_END}]+:[^{SPECIAL_TERM_END}]+{SPECIAL_TERM_END}"
)
_TOKEN_PATTERN = rf"{_SPECIAL_TERM_PATTERN}|[\p{{L}}\p{{N}}\p{{M}}]+|\p{{Sc}}|{LINE_BREAK_TOKEN}"
_INVISIBLE_CHARACTER = "[\u00ad\u200c\u200d\u2060\ufeff]"
# Scripts without spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED_CHARACTER = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002fa1f]"
)
_UNSPACED_RUN = re.compile(f"({_UNSPACED_CHARACTER}+)")
_MAX_SPECIAL_TERM_LENGTH = 100

# The initial size of the pre-tokenizer's hash table, chosen for prose. A smaller table is faster.
_INPUT_BYTES_PER_SLOT = 32
_MIN_SLOT_COUNT = 16
_TABLE_GROWTH_FACTOR = 4


@dataclass(frozen=True)
class Tokens:
    """A batch of tokenized texts. The tokens of text i are `vocabulary[ids[offsets[i]:offsets[i + 1]]]`.

    Attributes:
        vocabulary: The distinct tokens.
        ids: The vocabulary index of each token, with shape (token_count,).
        offsets: The offsets of the texts in `ids`, with shape (text_count + 1,).
    """

    vocabulary: pl.Series
    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_lists(cls, token_lists: pa.Array | pl.Series) -> "Tokens":
        """Dictionary-encode `token_lists`, which has one list of strings per text."""
        array = _to_arrow(token_lists)
        encoded = array.flatten().dictionary_encode()
        lengths = pc.list_value_length(array).to_numpy()
        return cls(
            pl.Series(encoded.dictionary, dtype=pl.String),
            encoded.indices.to_numpy().copy(),
            compute_offsets(lengths),
        )

    def replace_vocabulary(self, token_lists: pa.Array | pl.Series) -> "Tokens":
        """Return the texts with each `vocabulary[i]` replaced by the zero or more `token_lists[i]`."""
        replacements = Tokens.from_lists(token_lists)
        ids, offsets = self.substitute_ids(replacements.ids, replacements.offsets)
        return Tokens(replacements.vocabulary, ids, offsets)

    def substitute_ids(self, replacements: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Replace each ID i by `replacements[offsets[i]:offsets[i + 1]]`.

        Return the new values of all texts, concatenated, and the offsets of the texts in them.
        """
        from sitestack.text import tokenizer_kernels

        return tokenizer_kernels.substitute_ids(self.ids, self.offsets, replacements, offsets)

    @property
    def is_break(self) -> np.ndarray:
        """The mask of `ids` that are line breaks."""
        return (self.vocabulary == LINE_BREAK_TOKEN).to_numpy()[self.ids]

    @property
    def is_special(self) -> pl.Series:
        """The mask of `vocabulary` entries that are special terms."""
        return self.vocabulary.str.starts_with(SPECIAL_TERM_START)

    def sum_by_text(self, values: np.ndarray) -> np.ndarray:
        """Return each text's sum of `values`, which has one element per token."""
        return np.diff(compute_offsets(values)[self.offsets])


def tokenize_texts(texts: pl.Series) -> Tokens:
    """Tokenize `texts` after NFKC normalization and lowercasing. A null text is empty.

    A token is a run of letters and digits, a currency symbol, a special term or `LINE_BREAK_TOKEN`.
    Text in scripts without spaces is split into overlapping character bigrams.
    """
    pretokens = _pretokenize_texts(texts)
    tokens = pretokens.replace_vocabulary(_split_pretokens(pretokens.vocabulary))
    unspaced_ids = (tokens.vocabulary.str.contains(_UNSPACED_CHARACTER) & ~tokens.is_special).arg_true()
    if len(unspaced_ids):
        bigrams = [" ".join(_split_unspaced_runs(word)) for word in tokens.vocabulary.gather(unspaced_ids)]
        token_lists = tokens.vocabulary.clone().scatter(unspaced_ids, bigrams).str.split(" ")
        tokens = tokens.replace_vocabulary(token_lists)
    return tokens


def format_special_terms(kind: str, texts: pl.Expr) -> pl.Expr:
    """Return each of `texts` as the special term `⟨kind:text⟩`, or null if it has no letter or digit."""
    normalized = texts.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]+", "_")
    name = normalized.str.head(_MAX_SPECIAL_TERM_LENGTH).str.strip_chars("_")
    return pl.when(name != "").then(f"{SPECIAL_TERM_START}{kind}:" + name + SPECIAL_TERM_END)


def _to_arrow(values: pa.Array | pl.Series) -> pa.Array:
    return values.rechunk().to_arrow() if isinstance(values, pl.Series) else values


def _pretokenize_texts(texts: pl.Series) -> Tokens:
    """Split ASCII text into words, leaving whole each whitespace-delimited run that is not all ASCII."""
    from sitestack.text.tokenizer_kernels import pretokenize_bytes

    array = _to_arrow(texts.cast(pl.String).fill_null("")).cast(pa.large_string())
    _, offset_buffer, data_buffer = array.buffers()
    text_offsets = np.frombuffer(offset_buffer, np.int64, array.offset + len(array) + 1)[array.offset :]
    data = np.frombuffer(data_buffer, np.uint8)
    slot_count = 1 << (len(data) // _INPUT_BYTES_PER_SLOT + _MIN_SLOT_COUNT).bit_length()
    while True:
        vocabulary_bytes, vocabulary_offsets, ids, offsets = pretokenize_bytes(data, text_offsets, slot_count)
        vocabulary_size = len(vocabulary_offsets) - 1
        if vocabulary_size < slot_count // 2:
            break
        slot_count *= _TABLE_GROWTH_FACTOR
    vocabulary = pa.LargeStringArray.from_buffers(
        vocabulary_size, pa.py_buffer(vocabulary_offsets), pa.py_buffer(vocabulary_bytes)
    )
    return Tokens(pl.Series(vocabulary), ids, offsets)


def _split_pretokens(pretokens: pl.Series) -> pl.Series:
    """Return the list of tokens in each of `pretokens`. An ASCII pre-token is already a single token."""
    pretoken = pl.col("pretoken")
    non_ascii = pl.when(pretoken.str.len_bytes() > pretoken.str.len_chars()).then(pretoken)
    normalized = non_ascii.str.normalize("NFKC").str.to_lowercase().str.replace_all(_INVISIBLE_CHARACTER, "")
    token_lists = pl.coalesce(normalized.str.extract_all(_TOKEN_PATTERN), pl.concat_list(pretoken))
    return pretokens.to_frame("pretoken").select(token_lists).to_series()


def _split_unspaced_runs(word: str) -> list[str]:
    """Split `word` into the character bigrams of its unspaced runs, and the text between those runs."""
    tokens = []
    # The pattern has a capturing group, so its matches are at the odd indexes.
    for index, run in enumerate(_UNSPACED_RUN.split(word)):
        if index % 2 and len(run) > 1:
            tokens += [run[start : start + 2] for start in range(len(run) - 1)]
        elif run:
            tokens.append(run)
    return tokens
