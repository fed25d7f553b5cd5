"""The second step of `train` and `compare`: extracts features, and fits and scores the base models."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.config import BASELINE, BaseModelConfig, Config, MetaLearnerConfig
from sitestack.config.learners import LEARNERS
from sitestack.datasets.labels import Labels
from sitestack.ensemble.estimator_trainer import estimate_task_bytes
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.learners import build_estimator
from sitestack.ensemble.metrics import Prediction
from sitestack.ensemble.nested import OuterSplit, SearchChoices, predict_outer_folds
from sitestack.ensemble.training_set import SiteSummary, get_fold_count
from sitestack.errors import InputError
from sitestack.features.analyzers import build_analyzer
from sitestack.features.embeddings import Encoders
from sitestack.features.term_statistics import HeldOutFolds
from sitestack.spark.nlp.pipelines import check_pipelines_available
from sitestack.spark.stages.base_models import BaseModelResults, fit_base_models
from sitestack.spark.stages.features import build_features_table, read_stored_embeddings
from sitestack.spark.stages.search import SearchProgress, run_search
from sitestack.spark.stages.training_data import TrainingData
from sitestack.utils.progress import log_progress, log_step

logger = logging.getLogger(__name__)

# By held-out folds and view, the ascending terms against which drift measures coverage.
DriftVocabularies = dict[HeldOutFolds, dict[str, np.ndarray]]


@dataclass(frozen=True)
class TrainedBaseModels:
    """The base models of every outer split, with their out-of-fold scores.

    Attributes:
        features: The stored features that the base models were fitted on.
        encoders: The encoders that computed the embeddings among `features`.
        results: The models and scores of the config's candidates, which exclude the baseline. After a
            search, they have the feature counts that it selected.
        vocabularies: The terms that each outer split selected before any search.
        baseline: The baseline's nested prediction, or None if it was not fitted.
        search_choices: What the search selected for each outer split, or None without a search.
        search_progress: The best fitness after each generation. Empty without a search.
    """

    features: DataFrame
    encoders: Encoders
    results: BaseModelResults
    vocabularies: DriftVocabularies
    baseline: Prediction | None
    search_choices: SearchChoices | None
    search_progress: SearchProgress


def check_config(config: Config) -> None:
    """Raise an error if a pipeline, learner or encoder of `config` cannot be loaded."""
    check_pipelines_available(config.select_views(config.views).annotators)
    candidates: list[BaseModelConfig | MetaLearnerConfig] = [
        *(base_model for _, base_model in config.candidates),
        *config.meta.candidates,
    ]
    for candidate in candidates:
        if candidate.learner in LEARNERS:
            build_estimator(candidate.learner, candidate.params, config.seed)
    if any(analyzer.is_embedding for analyzer in config.analyzers):
        with log_step("Loading the encoder"):
            Encoders.from_analyzers(config.analyzers)


def check_labels(config: Config, labels: Labels) -> None:
    """Raise `InputError` if `labels` has too many classes for `config`, or too few sites in a class."""
    if len(labels.classes) > 2:
        remedy = "Select one with `columns.positive`."
        if config.decision.recall or config.decision.precision:
            raise InputError(f"A target for recall or precision needs two classes. {remedy}")
        if any(view.fitting_pages for view in config.select_views(config.views).views.values()):
            raise InputError(f"fitting_pages needs two classes. {remedy}")
        if any(base_model.resample for base_model in config.base_models.values()):
            raise InputError(f"This config resamples, which needs two classes. {remedy}")
    labels.check_class_sizes(get_fold_count(labels, config))


def train_base_models(data: TrainingData) -> TrainedBaseModels:
    """Fit the base models and the baseline on every nested split of `data`, and run the search if enabled.

    Raises:
        InputError: A base model would need more memory than `max_task_gb`.
    """
    config = data.config
    training_set = data.training_set
    has_baseline = config.baseline and _can_fit_baseline(config, training_set, data.site_summary)
    fitted_config = config.with_baseline() if has_baseline else config
    encoders = Encoders.from_analyzers(config.analyzers)
    features = _store_features(data, fitted_config, encoders)
    with log_step(f"Fitting base models on {len(training_set.nested_splits)} training sets"):
        _check_task_memory(config, training_set, features)
        posting_count = max(map(data.site_summary.estimate_postings, config.training_analyzers))
        results = fit_base_models(features, fitted_config, training_set, posting_count)

    baseline = None
    if has_baseline:
        results, baseline = separate_baseline(results, fitted_config, training_set)
    # This precedes the search, which gives each split a different number of terms.
    vocabularies = _get_drift_vocabularies(results, config, training_set)
    search_choices = None
    search_progress: SearchProgress = {}
    if config.search.enabled:
        results, search_choices, search_progress = run_search(
            data.context.workspace, data.tables.model_name, results, training_set, config
        )
    return TrainedBaseModels(
        features, encoders, results, vocabularies, baseline, search_choices, search_progress
    )


def _store_features(data: TrainingData, config: Config, encoders: Encoders) -> DataFrame:
    analyzers = config.training_analyzers
    passages_per_site = sum(analyzer.passages for analyzer in analyzers if analyzer.is_embedding)
    if passages_per_site:
        log_progress(
            f"Embedding up to {len(data.training_set.sites) * passages_per_site:,} passages. "
            "With the default encoder, one core embeds about 300 a minute."
        )
    with log_step("Counting terms and embedding" if encoders.probes else "Counting terms"):
        stored_embeddings = read_stored_embeddings(data.context.workspace) if encoders.probes else None
        rows = build_features_table(data.views, analyzers, encoders, stored_embeddings)
        return data.tables.replace_rows("features", rows)


def separate_baseline(
    results: BaseModelResults, config: Config, training_set: TrainingSet
) -> tuple[BaseModelResults, Prediction]:
    """Remove the base model named `BASELINE` from `results`, which were fitted with `config`.

    Returns:
        The results of the other candidates, and the baseline's nested prediction for `training_set`.
    """
    names = [name for name, _ in config.candidates]
    baseline_index = names.index(BASELINE)
    splits = [
        OuterSplit.from_scores(results.get_scores(held_out)[:, [baseline_index]], training_set, held_out)
        for held_out in training_set.outer_splits[1:]
    ]
    prediction = predict_outer_folds(splits, "pooled", config, training_set.folds)
    other_indexes = [index for index, name in enumerate(names) if name != BASELINE]
    return select_candidates(results, other_indexes), prediction


def select_candidates(results: BaseModelResults, candidate_indexes: Sequence[int]) -> BaseModelResults:
    """Return the `results` of the candidates at `candidate_indexes`, renumbered from 0 in that order."""
    new_indexes = {old_index: new_index for new_index, old_index in enumerate(candidate_indexes)}
    models = {
        (held_out, new_indexes[index]): model
        for (held_out, index), model in results.models.items()
        if index in new_indexes
    }
    trainers = {
        new_indexes[index]: trainer
        for index, trainer in results.prefix_scorer.trainers.items()
        if index in new_indexes
    }
    return replace(
        results,
        scores=results.scores.take(candidate_indexes, axis=2),
        prefix_scorer=replace(results.prefix_scorer, trainers=trainers),
        models=models,
    )


def _get_drift_vocabularies(
    results: BaseModelResults, config: Config, training_set: TrainingSet
) -> DriftVocabularies:
    return {
        held_out: {
            analyzer.view: np.sort(results.models[held_out, candidate_index].feature_sets[0].terms)
            for analyzer, candidate_index in config.drift_analyzers.items()
        }
        for held_out in training_set.outer_splits
    }


def _estimate_task_gb(base_model: BaseModelConfig, training_set: TrainingSet, posting_count: int) -> float:
    return (
        estimate_task_bytes(base_model, len(training_set.sites), len(training_set.classes), posting_count)
        / 1e9
    )


def _can_fit_baseline(config: Config, training_set: TrainingSet, site_summary: SiteSummary) -> bool:
    baseline = config.with_baseline().base_models[BASELINE]
    task_gb = _estimate_task_gb(baseline, training_set, site_summary.estimate_postings(baseline.analyzer))
    if task_gb > config.max_task_gb:
        logger.info(
            f"The baseline is skipped: it would take about {task_gb:.1f} GB, which exceeds max_task_gb."
        )
        return False
    return True


def _check_task_memory(config: Config, training_set: TrainingSet, features: DataFrame) -> None:
    # A learner that is fitted from term statistics never holds the whole term matrix in one task.
    candidates = [
        (name, base_model)
        for name, base_model in config.candidates
        if not LEARNERS[base_model.learner].uses_term_statistics
    ]
    if not candidates:
        return
    postings_by_analyzer = dict(map(tuple, features.groupBy("recipe").agg(F.sum(F.size("terms"))).collect()))
    for name, base_model in candidates:
        posting_count = 0
        for feature_set in base_model.feature_sets:
            stored_count = postings_by_analyzer.get(feature_set.analyzer.name, 0)
            posting_count += build_analyzer(feature_set).estimate_postings_from_output(stored_count)
        task_gb = _estimate_task_gb(base_model, training_set, posting_count)
        if task_gb > config.max_task_gb:
            raise InputError(
                f"Fitting the base model {name} would take about {task_gb:.1f} GB on an executor, and "
                f"max_task_gb is {config.max_task_gb:g}. Raise max_task_gb, give the model fewer features or "
                "its view less text, or use naive Bayes, which has no such limit."
            )
