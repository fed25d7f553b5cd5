"""Applies several analyzers to the texts of one view."""

from collections.abc import Iterable

import polars as pl

from sitestack.config import AnalyzerConfig
from sitestack.features.analyzers import TextBatch, build_analyzer
from sitestack.features.outputs import AnalyzerOutput


def analyze_texts(
    texts: pl.Series, analyzer_configs: Iterable[AnalyzerConfig]
) -> dict[AnalyzerConfig, AnalyzerOutput]:
    """Return the output for `texts` of each of `analyzer_configs`, tokenizing at most once.

    Embeddings are skipped, because they need `Encoders.compute_features`.
    """
    batch = TextBatch(texts)
    return {
        config: build_analyzer(config).analyze_texts(batch)
        for config in analyzer_configs
        if not config.is_embedding
    }
