"""Collects the data of report.html. The report is meant for sharing, so it names no site and no file."""

from collections.abc import Iterable, Mapping, Sequence

from sitestack.analysis.training_metrics import compute_base_model_correlations, compute_base_model_weights
from sitestack.ensemble.meta_learners import MetaFeatures
from sitestack.reporting.html_report import render_report
from sitestack.reporting.report_sections import (
    MIN_TERM_GROUPS,
    TermsByClass,
    format_top_terms,
    plot_charts,
    rank_terms,
    select_displayed_models,
    summarize_crawls,
    summarize_views,
)
from sitestack.spark.stages.features import find_widespread_terms
from sitestack.spark.stages.training import TrainedBaseModels
from sitestack.spark.stages.training_data import TrainingData
from sitestack.spark.stages.training_result import TrainingResult


def build_report(
    data: TrainingData,
    base_models: TrainedBaseModels,
    result: TrainingResult,
    title: str,
    sweep_f1: Mapping[str, Sequence[float]] | None = None,
) -> bytes:
    """Return the HTML report of `result`, which was trained from `data` and `base_models`.

    `title` is its heading. `sweep_f1` has each model's F1 at the feature counts of the config's sweep.
    """
    config = data.config
    stack_results = result.stack_results
    results = base_models.results
    meta_features = MetaFeatures.from_scores(results.get_scores(()), results.get_originals(()))
    weights = compute_base_model_weights(stack_results.outer_results[()], meta_features)
    displayed_models = select_displayed_models(config, weights, result.terms)
    terms_by_model = _collect_top_terms(data, base_models, result, displayed_models.values())
    terms_by_view = {view: terms_by_model[name] for view, name in displayed_models.items()}
    return render_report(
        title=title,
        metrics=result.metrics,
        crawl=summarize_crawls(data.context.crawls),
        views=summarize_views(config, weights, terms_by_view),
        weights=weights,
        min_term_groups=MIN_TERM_GROUPS,
        correlation_kind=config.correlation.replace("_", " "),
        correlation_matrix=compute_base_model_correlations(stack_results, data.training_set, config).tolist(),
        charts=plot_charts(
            stack_results, data.training_set, config, weights, sweep_f1, base_models.search_progress
        ),
    )


def _collect_top_terms(
    data: TrainingData, base_models: TrainedBaseModels, result: TrainingResult, names: Iterable[str]
) -> dict[str, TermsByClass]:
    """Return each base model's strongest terms among those of at least `MIN_TERM_GROUPS` site groups."""
    training_set = data.training_set
    candidate_indexes = result.stack_results.outer_results[()].selected_indexes
    ranked_terms = {}
    analyzers = {}
    for name in names:
        model = base_models.results.models[(), candidate_indexes[name]]
        ranked_terms[name] = rank_terms(result.terms, name, model)
        feature_sets = data.config.base_models[name].feature_sets
        analyzers[name] = next(features.analyzer for features in feature_sets if not features.is_embedding)
    candidate_terms = {analyzers[name]: terms["term"].to_numpy() for name, terms in ranked_terms.items()}
    widespread_terms = find_widespread_terms(
        base_models.features, candidate_terms, training_set.site_indexes, training_set.groups, MIN_TERM_GROUPS
    )
    return {
        name: format_top_terms(
            terms, widespread_terms[analyzers[name]], analyzers[name], len(training_set.classes)
        )
        for name, terms in ranked_terms.items()
    }
