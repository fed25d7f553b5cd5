"""The config schema, its loader, and the registries of analyzers and learners."""

from sitestack.config.base_models import AnalyzerConfig, BaseModelConfig, FeatureConfig, Selector, Weighting
from sitestack.config.ensemble import (
    CompareConfig,
    DecisionConfig,
    MetaLearnerConfig,
    SearchConfig,
    SelectionConfig,
)
from sitestack.config.inputs import CrawlConfig, IngestConfig, SiteLimitsConfig
from sitestack.config.schema import BASELINE, Config
from sitestack.config.views import AnnotatorConfig, ViewConfig

__all__ = [
    "BASELINE",
    "AnalyzerConfig",
    "AnnotatorConfig",
    "BaseModelConfig",
    "CompareConfig",
    "Config",
    "CrawlConfig",
    "DecisionConfig",
    "FeatureConfig",
    "IngestConfig",
    "MetaLearnerConfig",
    "SearchConfig",
    "SelectionConfig",
    "Selector",
    "SiteLimitsConfig",
    "ViewConfig",
    "Weighting",
]
