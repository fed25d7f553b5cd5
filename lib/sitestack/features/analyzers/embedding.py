"""The analyzer for `terms: embedding`. It needs sentence-transformers, from the `embeddings` extra."""

from functools import lru_cache
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from sitestack.errors import InputError, SetupError
from sitestack.features.analyzers.base import Analyzer, TextBatch
from sitestack.features.outputs import Embeddings

_CHARACTERS_PER_TOKEN = 4
_DEFAULT_MAX_TOKENS = 512


class EmbeddingAnalyzer(Analyzer):
    """Embeds a text as the mean of the unit vectors of up to `passages` evenly spaced passages."""

    output_type = Embeddings

    def analyze_texts(self, batch: TextBatch) -> Embeddings:
        vectors = []
        for text, digest in zip(batch.texts, self.compute_digests(batch), strict=True):
            if digest in batch.cached_embeddings:
                vectors.append(batch.cached_embeddings[digest])
            else:
                vectors.append(self._embed_text(text))
        return Embeddings.from_vectors(vectors)

    def resolve_term_strings(self, batch: TextBatch, terms: np.ndarray) -> dict[int, str]:
        """Return no strings, because a dimension corresponds to no text."""
        return {}

    def compute_digests(self, batch: TextBatch) -> list[int]:
        """Return, for each text of `batch`, an int64 hash of the text, the encoder's probe and `passages`."""
        probe = batch.encoder_probes[self.config.encoder]
        seed = xxh3_64_intdigest(repr((probe, self.config.passages)).encode())
        return [xxh3_64_intdigest(text.encode(), seed) - 2**63 for text in batch.texts]

    def _embed_text(self, text: str) -> np.ndarray:
        if not text:
            return np.zeros(0, np.float32)
        encoder = load_encoder(self.config.encoder)
        passage_length = _CHARACTERS_PER_TOKEN * (encoder.max_seq_length or _DEFAULT_MAX_TOKENS)
        passages = _extract_passages(text, self.config.passages, passage_length)
        # Padding would make a vector depend on the other passages of its batch, for little gain in speed.
        return encoder.encode(passages, batch_size=1, normalize_embeddings=True).mean(axis=0)


@lru_cache(maxsize=2)
def load_encoder(name: str) -> Any:
    """Return the `SentenceTransformer` with the Hugging Face name or directory `name`."""
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar
    except ImportError:
        raise SetupError(
            "This config embeds text, which needs an extra: pip install '.[embeddings]'"
        ) from None
    disable_progress_bar()
    try:
        return SentenceTransformer(name, device="cpu")
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"Can't load the encoder '{name}' from Hugging Face or a directory ({cause}). Without a network, "
            "set `encoder` to a directory that contains the model."
        ) from None


def _extract_passages(text: str, max_count: int, passage_length: int) -> list[str]:
    """Return up to `max_count` passages at evenly spaced offsets, the first at the start of `text`."""
    count = min(max_count, max(round(len(text) / passage_length), 1))
    starts = (index * len(text) // count for index in range(count))
    # `passage_length` is an estimate. Twice that reaches the token limit, where the encoder truncates.
    return [text[start : start + 2 * passage_length] for start in starts]
