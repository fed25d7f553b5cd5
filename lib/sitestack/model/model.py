"""The in-memory representation of a trained model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from sitestack.config import AnalyzerConfig, Config
from sitestack.ensemble.base_models import BaseModelScorer, FittedBaseModel
from sitestack.ensemble.meta_classifier import CalibratedMetaClassifier
from sitestack.ensemble.meta_learners import MetaFeatures
from sitestack.features.embeddings import Encoders
from sitestack.features.outputs import AnalyzerOutput
from sitestack.features.vectors import Vectorizer
from sitestack.web.urls import SiteKeys, get_default_site, parse_address

# The fold of a site that is not a training site. The final stack scores it.
NO_FOLD = -1


@dataclass(frozen=True)
class Stack:
    """Fitted base models and the meta-classifier that combines their scores.

    Attributes:
        base_models: The base models by name, in the order that `meta_classifier` expects.
        meta_classifier: The meta-learner with its calibration and decision rule.
        originals: The vectorizer of `meta.originals`, or None.
        vocabularies: By view name, the ascending terms of the candidate in `Config.drift_analyzers`.
    """

    base_models: dict[str, FittedBaseModel]
    meta_classifier: CalibratedMetaClassifier
    originals: Vectorizer | None = None
    vocabularies: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingAudit:
    """The data needed to score each training site with a stack that was fitted without its fold.

    Attributes:
        site_folds: The fold of each training site, by site key.
        fold_stacks: For each fold, the stack that was fitted without it.
        site_keys: The mapping from addresses to site keys that training used.
    """

    site_folds: dict[str, int]
    fold_stacks: list[Stack]
    site_keys: SiteKeys

    def get_fold(self, site: str) -> int:
        """Return the fold of `site`, or `NO_FOLD` if it is not a training site.

        A site under a training site's domain gets that site's fold, because training included its pages.
        """
        if site in self.site_folds:
            return self.site_folds[site]
        address = parse_address(site)
        if not address:
            return NO_FOLD
        return self.site_folds.get(get_default_site(address), NO_FOLD)


@dataclass(frozen=True)
class BaseModelOutput:
    """The output of a stack's base models for a batch of sites.

    Attributes:
        scores: Shape (sites, base models, classes).
        meta_features: The input of the meta-classifier.
        coverage: By view name, each site's coverage by `Stack.vocabularies`.
    """

    scores: np.ndarray
    meta_features: MetaFeatures
    coverage: dict[str, np.ndarray]


@dataclass(frozen=True)
class Model:
    """A trained model.

    Attributes:
        name: The model's name.
        content_hash: A hash of the stored files that determine predictions, excluding `audit/`.
        config: The config that the model was trained with.
        classes: The class names, in the order of the scores.
        encoders: The encoders that the model's embeddings need.
        stack: The final stack, fitted on all training sites.
        audit: The contents of `audit/`, or None if it is absent.
        outdated_views: The views whose text has changed since the version that trained the model.
    """

    name: str
    content_hash: str
    config: Config
    classes: list[str]
    encoders: Encoders
    stack: Stack
    audit: TrainingAudit | None
    outdated_views: frozenset[str] = frozenset()
    _scorers: dict[int, BaseModelScorer] = field(default_factory=dict, repr=False, compare=False)

    @property
    def id(self) -> str:
        """The identifier in the `model` column of predictions."""
        return f"{self.name}@{self.content_hash}"

    @property
    def sorted_site_folds(self) -> list[tuple[str, int]] | None:
        """The sorted (site, fold) pairs of `audit`. They affect predictions but not `content_hash`."""
        return sorted(self.audit.site_folds.items()) if self.audit else None

    def get_folds(self, sites: list[str]) -> np.ndarray:
        """Return the fold of each of `sites`, or `NO_FOLD` where it has none."""
        if not self.audit:
            return np.full(len(sites), NO_FOLD)
        return np.array([self.audit.get_fold(site) for site in sites], int)

    def get_stack(self, fold: int) -> Stack:
        """Return the stack that was fitted without `fold`, or the final stack for `NO_FOLD`."""
        if self.audit and fold != NO_FOLD:
            return self.audit.fold_stacks[fold]
        return self.stack

    def iter_folds(
        self, outputs: Mapping[AnalyzerConfig, AnalyzerOutput], folds: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, Mapping[AnalyzerConfig, AnalyzerOutput]]]:
        """Yield each distinct value of `folds`, the indexes of its sites, and those rows of `outputs`."""
        for fold in np.unique(folds).tolist():
            rows = np.flatnonzero(folds == fold)
            if len(rows) == len(folds):
                yield fold, rows, outputs
            else:
                yield fold, rows, {config: output.select_sites(rows) for config, output in outputs.items()}

    def score_base_models(
        self, fold: int, outputs: Mapping[AnalyzerConfig, AnalyzerOutput]
    ) -> BaseModelOutput:
        """Apply the base models of `get_stack(fold)` to the analyzers' `outputs`."""
        vectorizer = self.get_stack(fold).originals
        originals_config = self.config.meta.originals
        originals = None
        if vectorizer and originals_config:
            matrix = vectorizer.transform_output(outputs[originals_config.analyzer], originals_config)
            originals = sparse.csr_array(matrix)
        scores, coverage = self._get_scorer(fold).score_sites(outputs)
        return BaseModelOutput(scores, MetaFeatures.from_scores(scores, originals), coverage)

    def _get_scorer(self, fold: int) -> BaseModelScorer:
        if fold not in self._scorers:
            stack = self.get_stack(fold)
            coverage_vocabularies = {
                config: stack.vocabularies[config.view]
                for config in self.config.drift_analyzers
                if config.view in stack.vocabularies
            }
            self._scorers[fold] = BaseModelScorer(
                self.config.base_models, stack.base_models, len(self.classes), coverage_vocabularies
            )
        return self._scorers[fold]
