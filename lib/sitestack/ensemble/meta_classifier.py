"""The part of a stack above its base models: meta-learner, calibration and decision rule."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from sitestack.config import Config, MetaLearnerConfig
from sitestack.ensemble.decision import DecisionRule, fit_decision_rule
from sitestack.ensemble.meta_learners import MetaFeatures, MetaModel, get_meta_model_class
from sitestack.ensemble.metrics import Prediction, compute_log_loss
from sitestack.ensemble.pooled_softmax import PooledSoftmax


@dataclass(frozen=True)
class CalibratedMetaClassifier:
    """Applies `meta_model`, then `calibration`, then `rule`."""

    meta_model: MetaModel
    calibration: PooledSoftmax
    rule: DecisionRule

    def compute_logits(self, meta_features: MetaFeatures) -> np.ndarray:
        """Return the calibrated logits for `meta_features`, of shape (sites, classes)."""
        return self.calibration.compute_logits(self.meta_model.compute_scores(meta_features)[:, None])

    def predict(self, meta_features: MetaFeatures) -> Prediction:
        """Return the labels and calibrated probabilities for `meta_features`."""
        probabilities = softmax(self.compute_logits(meta_features), axis=1)
        return Prediction(self.rule.predict_labels(probabilities), probabilities)


@dataclass(frozen=True)
class CalibrationResult:
    """One point of a meta-learner's grid, calibrated on the training sites.

    Attributes:
        meta_config: The grid point.
        calibration: Maps the meta-learner's scores to probabilities.
        probabilities: Of the training sites. They are cross-validated unless the meta-learner is
            self-calibrating.
        meta_model: The model fitted on all training sites, if calibrating required it.
    """

    meta_config: MetaLearnerConfig
    calibration: PooledSoftmax
    probabilities: np.ndarray
    meta_model: MetaModel | None = None


@dataclass(frozen=True)
class MetaClassifierFit:
    """A fitted `meta_classifier`, with the `meta_config` and `probabilities` of its best grid point."""

    meta_config: MetaLearnerConfig
    probabilities: np.ndarray
    meta_classifier: CalibratedMetaClassifier


def validate_meta_learner(
    meta_features: MetaFeatures,
    labels: np.ndarray,
    folds: np.ndarray,
    meta_config: MetaLearnerConfig,
    config: Config,
) -> tuple[CalibrationResult, DecisionRule]:
    """Return the grid point with the lowest log loss, and the decision rule for its probabilities.

    This is `fit_meta_classifier` without the final fit on all sites, and takes the same arguments.
    """
    results = (
        _calibrate_candidate(meta_features, labels, folds, candidate, config.seed)
        for candidate in meta_config.candidates
    )
    best = min(results, key=lambda result: compute_log_loss(result.probabilities, labels))
    return best, fit_decision_rule(best.probabilities, labels, config.decision)


def fit_meta_classifier(
    meta_features: MetaFeatures,
    labels: np.ndarray,
    folds: np.ndarray,
    meta_config: MetaLearnerConfig,
    config: Config,
) -> MetaClassifierFit:
    """Fit a meta-learner at its best grid point, with its calibration and decision rule.

    Args:
        meta_features: The training sites' out-of-fold features.
        labels: Each site's class index.
        folds: Each site's fold. Cross-validation keeps a fold's sites together.
        meta_config: The meta-learner and its grid, used instead of `config.meta`.
        config: Supplies `seed` and `decision`.
    """
    best, rule = validate_meta_learner(meta_features, labels, folds, meta_config, config)
    meta_model = best.meta_model
    if meta_model is None:
        model_class = get_meta_model_class(meta_config.learner)
        meta_model = model_class.fit(meta_features, labels, best.meta_config, config.seed)
    meta_classifier = CalibratedMetaClassifier(meta_model, best.calibration, rule)
    return MetaClassifierFit(best.meta_config, best.probabilities, meta_classifier)


def _calibrate_candidate(
    meta_features: MetaFeatures,
    labels: np.ndarray,
    folds: np.ndarray,
    meta_config: MetaLearnerConfig,
    seed: int,
) -> CalibrationResult:
    model_class = get_meta_model_class(meta_config.learner)
    class_count = meta_features.scores.shape[2]
    if model_class.is_self_calibrating:
        meta_model = model_class.fit(meta_features, labels, meta_config, seed)
        identity = PooledSoftmax(np.ones(1), np.zeros(class_count))
        probabilities = identity.compute_probabilities(meta_model.compute_scores(meta_features)[:, None])
        return CalibrationResult(meta_config, identity, probabilities, meta_model)

    calibration_folds = np.unique(folds, return_inverse=True)[1] % meta_config.calibration_folds
    scores = np.zeros((len(labels), 1, class_count))
    for fold in np.unique(calibration_folds):
        is_training = calibration_folds != fold
        fold_model = model_class.fit(
            meta_features.select_sites(is_training), labels[is_training], meta_config, seed
        )
        scores[~is_training, 0] = fold_model.compute_scores(meta_features.select_sites(~is_training))
    calibration = PooledSoftmax.fit(scores, labels)
    return CalibrationResult(meta_config, calibration, calibration.compute_probabilities(scores))
