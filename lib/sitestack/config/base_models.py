"""Config sections for an analyzer, a feature set and a base model. Each extends the previous one.

Field names, their order and their defaults are stored formats: see `stored_repr`.
"""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, model_validator

from sitestack.config.analyzers import ANALYZERS
from sitestack.config.base import (
    ConfigSection,
    Grid,
    build_learner_validator,
    build_name_validator,
    expand_grid,
)
from sitestack.config.learners import LEARNERS

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Selector = Literal["chi_square", "fisher_score", "fisher_exact", "frequency"]
Weighting = Literal["binary", "counts", "tfidf", "nb_tfidf"]


class AnalyzerConfig(ConfigSection):
    """How a view is converted to terms. Base models with equal analyzer configs share the output.

    Attributes:
        view: Name of the view to analyze.
        terms: Name of the analyzer in `ANALYZERS`.
        ngrams: Minimum and maximum n-gram length.
        prefix_length: Number of characters to which a word is truncated.
        encoder: Hugging Face name or directory of a sentence encoder.
        passages: Maximum number of passages whose embeddings are averaged.
    """

    view: str
    terms: Annotated[str, build_name_validator("analyzer", ANALYZERS)] = "words"
    ngrams: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(le=8)]] = (1, 1)
    prefix_length: int = Field(5, ge=1)
    encoder: str = DEFAULT_ENCODER
    passages: int = Field(1, ge=1)

    @property
    def is_embedding(self) -> bool:
        """Whether the analyzer outputs dense vectors instead of terms."""
        return ANALYZERS[self.terms].is_embedding

    @property
    def name(self) -> str:
        """The key of this analyzer in the `recipe` column of the `features` table."""
        return f"{self.view}/{ANALYZERS[self.terms].name_format.format(config=self)}"

    @model_validator(mode="after")
    def _check_ngrams(self) -> "AnalyzerConfig":
        min_length, max_length = self.ngrams
        if min_length > max_length:
            raise ValueError(f"ngrams is [shortest, longest], not [{min_length}, {max_length}]")
        if self.is_embedding and self.ngrams != (1, 1):
            raise ValueError("an embedding has no ngrams")
        lower_bound = ANALYZERS[self.terms].min_ngram_length
        if min_length < lower_bound:
            raise ValueError(
                f"{self.terms} need ngrams that start at {lower_bound} or more, "
                f"such as [{lower_bound}, {max(lower_bound, 5)}]"
            )
        return self

    @model_validator(mode="after")
    def _check_analyzer_options(self) -> "AnalyzerConfig":
        """Reject an analyzer-specific key, of this class or a subclass, that the analyzer would ignore."""
        for key, field in type(self).model_fields.items():
            analyzer_names = [name for name, spec in ANALYZERS.items() if key in spec.options]
            if analyzer_names and self.terms not in analyzer_names and getattr(self, key) != field.default:
                alternatives = " or ".join(f"`terms: {name}`" for name in analyzer_names)
                raise ValueError(f"{key} needs {alternatives}")
        return self


AnalyzerConfigT = TypeVar("AnalyzerConfigT", bound=AnalyzerConfig)


class FeatureConfig(AnalyzerConfig):
    """A feature set: which of an analyzer's terms are selected, and how they are weighted.

    Attributes:
        weighting: How term counts are converted to feature values.
        selector: The statistic that ranks terms.
        features: Maximum number of terms to select.
        min_sites: Minimum document frequency of a selected term.
        clusters: Number of clusters into which the selected terms are merged, or None for a column per term.
    """

    weighting: Weighting = "tfidf"
    selector: Selector = "chi_square"
    features: int = Field(10_000, ge=1)
    min_sites: int = Field(2, ge=1)
    clusters: int | None = Field(None, ge=2)

    @property
    def uses_raw_counts(self) -> bool:
        """Whether feature values are counts, with no log scaling or normalization."""
        return self.weighting == "counts"

    @property
    def analyzer(self) -> AnalyzerConfig:
        """The analyzer's settings alone, as a hashable key."""
        return AnalyzerConfig(**{key: getattr(self, key) for key in AnalyzerConfig.model_fields})


class BaseModelConfig(FeatureConfig):
    """A base model: a feature set and the learner that is fitted on it.

    Attributes:
        learner: Name of the learner in `LEARNERS`.
        params: Parameters of the learner's estimator.
        grid: Candidate values of `features` and of the estimator's parameters.
        plus: A second feature set, whose columns follow those of the first.
        resample: The fraction of training rows to which the minority class is oversampled, or None.
    """

    learner: Annotated[str, build_learner_validator(LEARNERS)]
    params: dict[str, Any] = {}
    grid: Grid = {}
    plus: FeatureConfig | None = None
    resample: float | None = Field(None, gt=0, le=0.5)

    @property
    def feature_sets(self) -> list[FeatureConfig]:
        """The feature sets whose columns are concatenated into the learner's input."""
        values = {key: getattr(self, key) for key in FeatureConfig.model_fields}
        primary = FeatureConfig.model_construct(**values)
        return [primary, self.plus] if self.plus else [primary]

    @property
    def candidates(self) -> list["BaseModelConfig"]:
        """A copy of this config for each point of `grid`."""
        candidates = []
        for point in expand_grid(self.grid):
            feature_count = point.pop("features", self.features)
            update = {"features": feature_count, "params": {**self.params, **point}, "grid": {}}
            candidates.append(self.model_copy(update=update))
        return candidates

    @model_validator(mode="before")
    @classmethod
    def _apply_learner_defaults(cls, values: Any) -> Any:
        if isinstance(values, dict) and (learner := LEARNERS.get(str(values.get("learner")))):
            return {**learner.settings, **values}
        return values

    @model_validator(mode="after")
    def _check_learner_supports_features(self) -> "BaseModelConfig":
        learner = LEARNERS[self.learner]
        if self.is_embedding and (learner.uses_term_statistics or learner.is_binary):
            raise ValueError(f"{self.learner} counts terms, and an embedding has none")
        if learner.is_binary and any(feature_set.weighting != "binary" for feature_set in self.feature_sets):
            raise ValueError(f"{self.learner} needs `weighting: binary`")
        if not learner.uses_term_statistics:
            return self
        if self.weighting not in ("binary", "tfidf"):
            raise ValueError(f"{self.learner} takes the weighting binary or tfidf, not {self.weighting}")
        reason = f"{self.learner} is fitted from aggregated term statistics"
        if not ANALYZERS[self.terms].supports_term_statistics:
            raise ValueError(f"{reason}, so it does not support `terms: {self.terms}`")
        if self.plus or self.resample:
            raise ValueError(f"{reason}, so it does not support plus or resample")
        return self

    @model_validator(mode="after")
    def _check_grid_feature_counts(self) -> "BaseModelConfig":
        for feature_count in self.grid.get("features", ()):
            if not isinstance(feature_count, int) or feature_count <= 0:
                raise ValueError(f"grid.features takes positive integers, not {feature_count!r}")
        return self
