"""Config sections for the meta-learner, the search, comparisons and the decision rule."""

from collections import ChainMap
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from sitestack.config.base import ConfigSection, Grid, build_learner_validator, expand_grid, split_list
from sitestack.config.base_models import FeatureConfig
from sitestack.config.learners import LEARNERS
from sitestack.config.meta_learners import META_LEARNERS, get_meta_learner_spec

Proportion = Annotated[float, Field(gt=0, le=1)]
# A ChainMap is a live view, so validation sees entries that are registered after this module is imported.
MetaLearnerName = Annotated[str, build_learner_validator(ChainMap[str, Any](LEARNERS, META_LEARNERS))]
MetaLearnerNames = Annotated[tuple[MetaLearnerName, ...], BeforeValidator(split_list)]


class SelectionConfig(ConfigSection):
    """`meta.select`: keep the `count` best base models, skipping any too correlated with a better one."""

    count: int = Field(3, ge=1)
    max_correlation: float = Field(0.7, ge=-1, le=1)


class MetaLearnerConfig(ConfigSection):
    """`meta`: the learner that combines the base models' scores."""

    learner: MetaLearnerName = "pooled"
    params: dict[str, Any] = {}
    grid: Grid = {}
    select: SelectionConfig | None = None
    originals: FeatureConfig | None = None
    max_sites: int = Field(20_000, ge=100)
    calibration_folds: int = Field(4, ge=2)

    @model_validator(mode="after")
    def _check_configurable(self) -> "MetaLearnerConfig":
        has_options = self.params or self.grid or self.originals
        if has_options and not get_meta_learner_spec(self.learner).is_configurable:
            raise ValueError(f"{self.learner} takes no params, grid or originals")
        return self

    @property
    def candidates(self) -> list["MetaLearnerConfig"]:
        """This config at each point of its `grid`."""
        return [
            self.model_copy(update={"params": {**self.params, **point}}) for point in expand_grid(self.grid)
        ]

    def with_learner(self, learner: str) -> "MetaLearnerConfig":
        """Return this config for `learner`. `params` and `grid` are specific to a learner, and are reset."""
        if learner == self.learner:
            return self
        originals = self.originals if get_meta_learner_spec(learner).is_configurable else None
        return self.model_copy(update={"learner": learner, "params": {}, "grid": {}, "originals": originals})


class SearchConfig(ConfigSection):
    """`search`: the search over feature counts, grid points, base models and meta-learners."""

    enabled: bool = False
    method: Literal["genetic", "random"] = "genetic"
    genomes: int = Field(300, ge=1)
    population: int = Field(20, ge=2)
    patience: int = Field(8, ge=1)  # generations without improvement
    min_features: int = Field(100, ge=1)
    aligned: bool = False
    base_models: bool = False
    meta_learners: MetaLearnerNames = ()


class SweepConfig(ConfigSection):
    """`compare.sweep`: the feature counts at which the naive Bayes base models are evaluated."""

    enabled: bool = False
    first: int = Field(600, ge=1)
    last: int = 10_100
    step: int = Field(100, ge=1)

    @property
    def counts(self) -> range:
        """The feature counts from `first` to `last`, inclusive."""
        return range(self.first, self.last + 1, self.step)

    @model_validator(mode="after")
    def _check_point_count(self) -> "SweepConfig":
        if not 2 <= len(self.counts) <= 1000:
            raise ValueError(
                f"first, last and step give {len(self.counts)} feature counts; 2 to 1,000 are allowed"
            )
        return self


class CompareConfig(ConfigSection):
    """`compare`: the stacks that a comparison evaluates."""

    meta_learners: MetaLearnerNames = ("vote", "pooled", "logistic")
    pairs: bool = True
    sweep: SweepConfig = SweepConfig()


class DecisionConfig(ConfigSection):
    """`decision`: the target of a two-class threshold. With neither target, the threshold maximizes F1."""

    recall: Proportion | None = None
    precision: Proportion | None = None

    @model_validator(mode="after")
    def _check_single_target(self) -> "DecisionConfig":
        if self.recall and self.precision:
            raise ValueError("set recall or precision, not both")
        return self
