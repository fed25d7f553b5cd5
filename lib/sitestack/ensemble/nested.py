"""Fits and evaluates the stack of one outer fold, from scores that do not depend on that fold's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from sitestack.config import Config, MetaLearnerConfig
from sitestack.ensemble.correlation import compute_error_correlations, select_uncorrelated_models
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.meta_classifier import (
    CalibratedMetaClassifier,
    MetaClassifierFit,
    fit_meta_classifier,
)
from sitestack.ensemble.meta_learners import MetaFeatures, VoteMetaModel
from sitestack.ensemble.metrics import Prediction, compute_log_loss
from sitestack.features.term_statistics import HeldOutFolds

# A base model evaluated by itself gets this meta-learner, which over one input only calibrates it. Without
# the calibration and decision rule that the stack has, it would lose to the stack for that reason alone.
CALIBRATION_LEARNER = "pooled"


@dataclass(frozen=True)
class OuterSplit:
    """The training and test data of one stack. It omits the test labels, so no fit can depend on them.

    Attributes:
        held_out: The test fold, or () for the final stack.
        training: The meta-features of the sites outside `held_out`.
        labels: Those sites' class indexes.
        folds: Those sites' folds.
        test: The meta-features of the sites in `held_out`.
    """

    held_out: HeldOutFolds
    training: MetaFeatures
    labels: np.ndarray
    folds: np.ndarray
    test: MetaFeatures

    @classmethod
    def from_scores(
        cls,
        scores: np.ndarray,
        training_set: TrainingSet,
        held_out: HeldOutFolds,
        originals: sparse.csr_array | None = None,
    ) -> "OuterSplit":
        """Split the sites of `training_set` by `held_out`.

        `scores` (sites, candidates, classes) and `originals` must have been computed for `held_out`.
        """
        is_test = np.isin(training_set.folds, held_out)
        is_training = ~is_test
        meta_features = MetaFeatures.from_scores(scores, originals)
        return cls(
            held_out,
            meta_features.select_sites(is_training),
            training_set.labels[is_training],
            training_set.folds[is_training],
            meta_features.select_sites(is_test),
        )

    def select_base_models(self, indexes: list[int]) -> "OuterSplit":
        """Return this split with only the base models at `indexes`."""
        return replace(
            self,
            training=self.training.select_base_models(indexes),
            test=self.test.select_base_models(indexes),
        )

    def fit_meta_classifier(self, meta_config: MetaLearnerConfig, config: Config) -> MetaClassifierFit:
        """Fit `meta_config` on the training sites, with the `seed` and `decision` of `config`."""
        return fit_meta_classifier(self.training, self.labels, self.folds, meta_config, config)


@dataclass(frozen=True)
class SearchChoice:
    """A decoded genome: what a search chose for one stack.

    Attributes:
        candidate_indexes: By base model, its grid point as an index into `Config.candidates`.
        feature_counts: By naive Bayes base model, its feature count.
        included_models: The base models that the meta-learner reads.
        meta_learner: The meta-learner's name.
    """

    candidate_indexes: dict[str, int]
    feature_counts: dict[str, int]
    included_models: list[str]
    meta_learner: str

    def to_record(self) -> dict[str, object]:
        """Return the value of the `choice` column of the `searches` table. Its keys are a stored format."""
        return {
            "winners": self.candidate_indexes,
            "features": self.feature_counts,
            "taking_part": self.included_models,
            "meta_learner": self.meta_learner,
        }


@dataclass(frozen=True)
class OuterResult:
    """The stack of one outer split.

    Attributes:
        candidate_indexes: By base model, its best grid point as an index into `Config.candidates`.
        selected_indexes: The items of `candidate_indexes` that the meta-learner reads.
        meta_classifier: The fitted meta-learner, calibration and decision rule.
        meta_config: The meta-learner's best grid point.
        choice: The search's result, if there was a search.
        predictions: For the held-out fold, by "stack", "vote" and each base model's name.
    """

    candidate_indexes: dict[str, int]
    selected_indexes: dict[str, int]
    meta_classifier: CalibratedMetaClassifier
    meta_config: MetaLearnerConfig
    choice: SearchChoice | None
    predictions: dict[str, Prediction]


def fit_outer_split(split: OuterSplit, config: Config, choice: SearchChoice | None = None) -> OuterResult:
    """Fit the stack of `config` on the training sites of `split`, and predict its test sites.

    A search's `choice` replaces the selection of grid points, base models and meta-learner.
    """
    names = [name for name, _ in config.candidates]
    calibration_config = MetaLearnerConfig(learner=CALIBRATION_LEARNER)
    single_fits = [
        split.select_base_models([index]).fit_meta_classifier(calibration_config, config)
        for index in range(len(names))
    ]
    if choice:
        candidate_indexes = choice.candidate_indexes
        selected = [candidate_indexes[name] for name in choice.included_models]
        meta_config = config.meta.with_learner(choice.meta_learner)
    else:
        candidate_indexes, selected = _select_candidates(split, names, single_fits, config)
        meta_config = config.meta

    stack_fit = split.select_base_models(selected).fit_meta_classifier(meta_config, config)
    meta_model, selected = stack_fit.meta_classifier.meta_model.drop_unused_base_models(selected)
    meta_classifier = replace(stack_fit.meta_classifier, meta_model=meta_model)

    predictions = {}
    if split.held_out:
        predictions["stack"] = meta_classifier.predict(split.test.select_base_models(selected))
        vote_features = split.test.select_base_models(list(candidate_indexes.values()))
        predictions["vote"] = VoteMetaModel().predict_majority(vote_features)
        for name, index in candidate_indexes.items():
            predictions[name] = single_fits[index].meta_classifier.predict(
                split.test.select_base_models([index])
            )
    selected_by_name = {names[index]: index for index in selected}
    return OuterResult(
        candidate_indexes, selected_by_name, meta_classifier, stack_fit.meta_config, choice, predictions
    )


def _select_candidates(
    split: OuterSplit, names: list[str], single_fits: list[MetaClassifierFit], config: Config
) -> tuple[dict[str, int], list[int]]:
    """Return each base model's candidate with the lowest log loss, and those that `meta.select` keeps."""
    losses = [compute_log_loss(fit.probabilities, split.labels) for fit in single_fits]
    candidate_indexes = {}
    for name in config.base_models:
        grid_indexes = [index for index, candidate_name in enumerate(names) if candidate_name == name]
        candidate_indexes[name] = min(grid_indexes, key=losses.__getitem__)
    best_indexes = list(candidate_indexes.values())
    if not config.meta.select:
        return candidate_indexes, best_indexes

    best_fits = [single_fits[index] for index in best_indexes]
    is_error = np.column_stack(
        [fit.meta_classifier.rule.predict_labels(fit.probabilities) != split.labels for fit in best_fits]
    )
    correlations = compute_error_correlations(is_error, split.folds, config.correlation)
    best_losses = [losses[index] for index in best_indexes]
    positions = select_uncorrelated_models(best_losses, correlations, config.meta.select)
    return candidate_indexes, [best_indexes[position] for position in positions]


def predict_outer_folds(
    splits: Sequence[OuterSplit], learner: str, config: Config, folds: np.ndarray
) -> Prediction:
    """Return all sites' nested predictions by the meta-learner `learner` over every base model of `splits`.

    `splits` has one split for each fold, in order, and `folds` is each site's fold.
    """
    meta_config = config.meta.with_learner(learner)
    fold_predictions = [
        split.fit_meta_classifier(meta_config, config).meta_classifier.predict(split.test) for split in splits
    ]
    return merge_fold_predictions(fold_predictions, folds)


def merge_fold_predictions(fold_predictions: list[Prediction], folds: np.ndarray) -> Prediction:
    """Merge `fold_predictions`, which are in fold order, into site order. `folds` is each site's fold."""
    site_order = np.argsort(np.argsort(folds, kind="stable"))
    labels = np.concatenate([prediction.labels for prediction in fold_predictions])[site_order]
    probabilities = [
        prediction.probabilities for prediction in fold_predictions if prediction.probabilities is not None
    ]
    if not probabilities:
        return Prediction(labels)
    return Prediction(labels, np.concatenate(probabilities)[site_order])


SearchChoices = dict[HeldOutFolds, SearchChoice]


@dataclass(frozen=True)
class StackResults:
    """The results of all outer splits.

    Attributes:
        outer_results: Each split's stack, by its held-out folds. The final stack is at ().
        nested_predictions: All sites' out-of-fold predictions, with the keys of `OuterResult.predictions`.
    """

    outer_results: dict[HeldOutFolds, OuterResult]
    nested_predictions: dict[str, Prediction]
