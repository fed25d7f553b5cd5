"""The implementations of the analyzers that `sitestack.config.analyzers` registers, one in each module."""

from sitestack.config import AnalyzerConfig
from sitestack.config.analyzers import ANALYZERS
from sitestack.features.analyzers.base import Analyzer, TextBatch, TokenAnalyzer
from sitestack.utils.imports import import_class

__all__ = ["Analyzer", "TextBatch", "TokenAnalyzer", "build_analyzer"]


def build_analyzer(config: AnalyzerConfig) -> Analyzer:
    """Return an instance of the analyzer class that is registered under `config.terms`."""
    return import_class(ANALYZERS[config.terms].path)(config)
