"""The root of the config schema."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field, model_validator

from sitestack.config.base import ConfigSection, Name
from sitestack.config.base_models import AnalyzerConfig, AnalyzerConfigT, BaseModelConfig, FeatureConfig
from sitestack.config.ensemble import CompareConfig, DecisionConfig, MetaLearnerConfig, SearchConfig
from sitestack.config.inputs import CrawlConfig, IngestConfig, SiteLimitsConfig
from sitestack.config.learners import LEARNERS
from sitestack.config.views import AnnotatorConfig, OcrConfig, ViewConfig, get_fitting_view_name
from sitestack.errors.messages import format_suggestion

BASELINE = "baseline"
_RESERVED_NAMES = ("stack", "vote", BASELINE)
_BASELINE_VIEW = ViewConfig(fields=("title", "description", "text"), pages=50, max_characters=50_000)


class Config(ConfigSection):
    """A complete, validated config. docs/configuration.md describes each key."""

    seed: int = Field(0, ge=0, lt=2**31)
    folds: int = Field(5, ge=3, le=20)
    crawl: CrawlConfig = CrawlConfig()
    ingest: IngestConfig = IngestConfig()
    sites: SiteLimitsConfig = SiteLimitsConfig()
    logos: str = ""
    ocr: OcrConfig = OcrConfig()
    views: dict[Name, ViewConfig]
    base_models: dict[Name, BaseModelConfig] = Field(min_length=1)
    meta: MetaLearnerConfig = MetaLearnerConfig()
    decision: DecisionConfig = DecisionConfig()
    correlation: Literal["errors", "fold_accuracies"] = "errors"
    search: SearchConfig = SearchConfig()
    compare: CompareConfig = CompareConfig()
    baseline: bool = True
    max_task_gb: float = Field(8, gt=0)

    @model_validator(mode="after")
    def _check_view_references(self) -> "Config":
        for key, feature_config in self.feature_configs.items():
            if feature_config.view not in self.views:
                suggestion = format_suggestion(feature_config.view, self.views)
                raise ValueError(f"{key} has no view '{feature_config.view}'. {suggestion}")
        return self

    @model_validator(mode="after")
    def _reject_reserved_names(self) -> "Config":
        for name in _RESERVED_NAMES:
            if name in self.base_models:
                raise ValueError(f"base_models.{name} needs another name: '{name}' is reserved in results")
        return self

    @model_validator(mode="after")
    def _check_sweep_range(self) -> "Config":
        sweep = self.compare.sweep
        feature_counts = [
            candidate.features
            for _, candidate in self.candidates
            if LEARNERS[candidate.learner].uses_term_statistics
        ]
        if sweep.enabled and min(feature_counts, default=0) < sweep.counts[-1]:
            raise ValueError(
                "compare.sweep needs naive Bayes base models whose `features` all reach its last count, "
                f"{sweep.counts[-1]}"
            )
        return self

    @property
    def feature_configs(self) -> dict[str, FeatureConfig]:
        """Every feature set, by its dotted key in the config."""
        feature_configs = {}
        for name, base_model in self.base_models.items():
            feature_configs[f"base_models.{name}"] = base_model.feature_sets[0]
            if base_model.plus:
                feature_configs[f"base_models.{name}.plus"] = base_model.plus
        if self.meta.originals:
            feature_configs["meta.originals"] = self.meta.originals
        return feature_configs

    @property
    def analyzers(self) -> list[AnalyzerConfig]:
        """The distinct analyzers that prediction needs."""
        return list(dict.fromkeys(feature_set.analyzer for feature_set in self.feature_configs.values()))

    @property
    def training_analyzers(self) -> list[AnalyzerConfig]:
        """The distinct analyzers that training needs: `analyzers`, and those of `fitting_pages` texts."""
        fitting_analyzers = (
            self.get_fitting_config(feature_set.analyzer)
            for base_model in self.base_models.values()
            for feature_set in base_model.feature_sets
        )
        return list(dict.fromkeys([*self.analyzers, *fitting_analyzers]))

    @property
    def drift_analyzers(self) -> dict[AnalyzerConfig, int]:
        """For each view, the analyzer and index of its first candidate that is not an embedding.

        Drift is measured by the coverage of the terms that those candidates select.
        """
        first_by_view: dict[str, tuple[AnalyzerConfig, int]] = {}
        for index, (_, candidate) in enumerate(self.candidates):
            if not candidate.is_embedding:
                first_by_view.setdefault(candidate.view, (candidate.analyzer, index))
        return dict(first_by_view.values())

    @property
    def candidates(self) -> list[tuple[str, BaseModelConfig]]:
        """The name and config of every base model at every point of its grid."""
        return [
            (name, candidate)
            for name, base_model in self.base_models.items()
            for candidate in base_model.candidates
        ]

    @property
    def crawl_query(self) -> list[str]:
        """The words of `crawl.query`, followed by those of every view's query."""
        view_words = [word for view in self.views.values() for word in view.query]
        return [*self.crawl.query, *view_words]

    @property
    def annotators(self) -> list[AnnotatorConfig]:
        """The distinct Spark NLP annotators that the views use."""
        annotators = (annotator for view in self.views.values() for annotator in view.nlp.values())
        return list(dict.fromkeys(annotators))

    @property
    def columns(self) -> list[str]:
        """The sorted names of the unit columns that the views read."""
        return sorted({column for view in self.views.values() for column in view.columns})

    def select_views(self, view_names: Collection[str]) -> "Config":
        """Return a copy without whatever reads a view outside `view_names`, and without unused views."""
        base_models = {
            name: base_model
            for name, base_model in self.base_models.items()
            if all(feature_set.view in view_names for feature_set in base_model.feature_sets)
        }
        originals = self.meta.originals
        if originals and originals.view not in view_names:
            originals = None
        meta = self.meta.model_copy(update={"originals": originals})
        config = self.model_copy(update={"base_models": base_models, "meta": meta})
        used_views = {analyzer.view: self.views[analyzer.view] for analyzer in config.analyzers}
        return config.model_copy(update={"views": used_views})

    def get_fitting_config(self, analyzer: AnalyzerConfigT) -> AnalyzerConfigT:
        """Return `analyzer` with the view that models are fitted on.

        That view differs only under `fitting_pages`. Its text depends on the label, so it is never scored.
        """
        if not self.views[analyzer.view].fitting_pages:
            return analyzer
        return analyzer.model_copy(update={"view": get_fitting_view_name(analyzer.view)})

    def with_baseline(self) -> "Config":
        """Return a copy whose last base model is the baseline: a linear SVM on TF-IDF word weights."""
        equal_views = (name for name, view in self.views.items() if view == _BASELINE_VIEW)
        view_name = next(equal_views, f"{BASELINE}/text")
        views = {**self.views, view_name: _BASELINE_VIEW}
        base_models = {**self.base_models, BASELINE: BaseModelConfig(view=view_name, learner="linear_svm")}
        return self.model_copy(update={"views": views, "base_models": base_models})
