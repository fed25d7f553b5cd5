"""The `repr` of a config as it is hashed into the keys of the `searches` table. It is a stored format."""

import re

from sitestack.config.schema import Config
from sitestack.utils.hashing import VerbatimRepr

# The name that each config class had in the first release.
_STORED_CLASS_NAMES = {
    "CrawlConfig": "CrawlSettings",
    "IngestConfig": "IngestSettings",
    "SiteLimitsConfig": "SiteLimits",
    "AnalyzerConfig": "Recipe",
    "FeatureConfig": "Features",
    "BaseModelConfig": "Base",
    "SelectionConfig": "Select",
    "MetaLearnerConfig": "Meta",
    "SearchConfig": "Search",
    "SweepConfig": "Sweep",
    "CompareConfig": "Compare",
    "DecisionConfig": "Decision",
    "AnnotatorConfig": "Annotator",
    "LogoConfig": "Logo",
    "ImageConfig": "ImageReading",
    "OcrConfig": "Ocr",
    "FittingPagesConfig": "FittingPages",
    "ViewConfig": "View",
}
_CLASS_NAME_PATTERN = re.compile(rf"\b({'|'.join(_STORED_CLASS_NAMES)})(?=\()")


def format_stored_repr(config: Config) -> VerbatimRepr:
    """Return `repr(config)` with the stored class names, so that a search resumes after an upgrade."""
    return VerbatimRepr(_CLASS_NAME_PATTERN.sub(lambda match: _STORED_CLASS_NAMES[match[1]], repr(config)))
