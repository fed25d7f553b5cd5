"""Identifies the encoders that a model uses, and reads cached embeddings."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from sitestack.config import AnalyzerConfig
from sitestack.errors import InputError
from sitestack.features.analyzers import TextBatch, build_analyzer
from sitestack.features.analyzers.embedding import load_encoder
from sitestack.features.outputs import AnalyzerOutput
from sitestack.features.terms import analyze_texts
from sitestack.views.attachments import CACHED_EMBEDDINGS

_PROBE_TEXT = "A company that designs, makes and sells things."
_PROBE_DIMENSION_COUNT = 8
_PROBE_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Encoders:
    """The encoders that a config uses.

    Attributes:
        probes: By encoder name, the first components of its vector for a fixed text. The probe identifies
            the encoder, because the weights behind a name or a directory can change.
    """

    probes: dict[str, list[float]]

    @classmethod
    def from_analyzers(cls, analyzer_configs: Iterable[AnalyzerConfig]) -> "Encoders":
        """Load and probe the encoder of each embedding in `analyzer_configs`."""
        names = {config.encoder for config in analyzer_configs if config.is_embedding}
        return cls({name: _compute_probe(name) for name in sorted(names)})

    def check_unchanged(self) -> None:
        """Raise `InputError` if an encoder no longer reproduces its probe."""
        for name, probe in sorted(self.probes.items()):
            if not np.allclose(_compute_probe(name), probe, atol=_PROBE_TOLERANCE):
                raise InputError(f"The encoder '{name}' is not the one that the model was trained with.")

    def compute_features(
        self,
        texts: pl.Series,
        analyzer_configs: Collection[AnalyzerConfig],
        cached_embeddings: Mapping[int, np.ndarray],
    ) -> dict[AnalyzerConfig, AnalyzerOutput]:
        """Return the output of each of `analyzer_configs` for one view's `texts`.

        A text whose digest is in `cached_embeddings` is not embedded again.
        """
        batch = TextBatch(texts, self.probes, cached_embeddings)
        embeddings = {
            config: build_analyzer(config).analyze_texts(batch)
            for config in analyzer_configs
            if config.is_embedding
        }
        return {**analyze_texts(texts, analyzer_configs), **embeddings}


def _compute_probe(encoder_name: str) -> list[float]:
    vector = load_encoder(encoder_name).encode(_PROBE_TEXT, normalize_embeddings=True)
    return vector[:_PROBE_DIMENSION_COUNT].astype(float).round(4).tolist()


def get_cached_embeddings(rows: pl.DataFrame) -> dict[int, np.ndarray]:
    """Return, by digest, the vectors from `read_stored_embeddings` that were joined to `rows`."""
    stored = CACHED_EMBEDDINGS.read_rows(rows)
    return {
        digest: values.to_numpy() for digest, values in zip(stored["digest"], stored["values"], strict=True)
    }
