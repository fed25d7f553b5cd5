"""Prepares the sections of report.html. The report is meant for sharing, so it names no site and no file."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sitestack.config import AnalyzerConfig, Config
from sitestack.ensemble.base_models import FittedBaseModel, LinearModel
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.nested import StackResults
from sitestack.features.analyzers import build_analyzer
from sitestack.features.term_statistics import HeldOutFolds
from sitestack.ingest.catalog import CrawlSelection
from sitestack.reporting import charts

# Formatted terms by the class that they favor. The key is empty if the base model is not linear.
TermsByClass = dict[str, list[str]]

# A term of fewer groups of related sites could identify a company, and would reveal its class.
MIN_TERM_GROUPS = 10
# These limits apply to each class.
_MAX_CANDIDATE_TERMS = 500
_MAX_BINARY_TERMS = 15
_MAX_MULTICLASS_TERMS = 6


def summarize_crawls(crawls: CrawlSelection) -> dict[str, Any]:
    """Return the name of `crawls`, with counts of their files, stored records and skipped records."""
    return {
        "name": crawls.key,
        "files": len(crawls.files),
        "failed_files": sum(bool(file.error or file.damage) for file in crawls.files),
        **{name: crawls.sum_counts(name) for name in ("records", "pages", "redirects", "images")},
        "skipped": sum((file.skipped for file in crawls.files), Counter()).most_common(),
    }


def plot_charts(
    stack_results: StackResults,
    training_set: TrainingSet,
    config: Config,
    weights: Mapping[str, float],
    sweep_f1: Mapping[str, Sequence[float]] | None,
    search_progress: Mapping[HeldOutFolds, Sequence[float]],
) -> dict[str, str]:
    """Return the SVG of each chart for which there is data, by its name in the template.

    Args:
        stack_results: Supplies the nested predictions and the final stack's threshold.
        training_set: Supplies the true labels.
        config: The config that was trained.
        weights: The weight of each base model that the final stack uses.
        sweep_f1: Each model's F1 at the feature counts of the sweep, if there was one.
        search_progress: The best fitness after each generation, or empty without a search.
    """
    predictions = stack_results.nested_predictions
    probabilities = predictions["stack"].probabilities
    assert probabilities is not None
    y_true = training_set.labels
    threshold = stack_results.outer_results[()].meta_classifier.rule.threshold
    svg_by_name = {
        "thresholds": charts.plot_thresholds(probabilities, y_true, threshold),
        "calibration": charts.plot_calibration(probabilities, y_true),
    }
    if len(config.base_models) >= 3:
        top_models = sorted(config.base_models, key=lambda name: -weights.get(name, 0))[:3]
        probabilities_by_model = {name: np.asarray(predictions[name].probabilities) for name in top_models}
        svg_by_name["meta_space"] = charts.plot_meta_space(
            probabilities_by_model, y_true, predictions["stack"].labels, training_set.classes
        )
    if sweep_f1:
        svg_by_name["sweep"] = charts.plot_sweep(config.compare.sweep.counts, sweep_f1)
    if search_progress:
        svg_by_name["search"] = charts.plot_search(search_progress)
    return svg_by_name


def summarize_views(
    config: Config, weights: Mapping[str, float], terms_by_view: Mapping[str, TermsByClass]
) -> list[dict[str, Any]]:
    """Return each view of `config` with its terms and its base models' total `weights`, largest first."""
    views: list[dict[str, Any]] = [
        {"name": view, "weight": sum(weights[name] for name in names), "terms": terms_by_view.get(view, {})}
        for view, names in _group_models_by_view(config, weights).items()
    ]
    return sorted(views, key=lambda view: -view["weight"])


def select_displayed_models(config: Config, weights: Mapping[str, float], terms: pa.Table) -> dict[str, str]:
    """Return, for each view of `config`, the base model whose terms represent it.

    Among the models in `terms`, those of whole words are preferred, and then those with larger `weights`.
    """
    models_with_terms = set(terms["base_model"].unique().to_pylist())

    def has_partial_words(name: str) -> bool:
        return build_analyzer(config.base_models[name]).has_subword_terms

    displayed_models = {}
    for view, names in _group_models_by_view(config, weights).items():
        if candidates := [name for name in names if name in models_with_terms]:
            displayed_models[view] = min(candidates, key=has_partial_words)
    return displayed_models


def _group_models_by_view(config: Config, weights: Mapping[str, float]) -> dict[str, list[str]]:
    """Return the base models of each view, largest weight first."""
    models_by_view = defaultdict(list)
    for name in sorted(weights, key=lambda name: -weights[name]):
        models_by_view[config.base_models[name].view].append(name)
    return models_by_view


def rank_terms(terms: pa.Table, name: str, model: FittedBaseModel) -> pl.DataFrame:
    """Return the strongest rows of `terms` for each class, for the base model `model` named `name`."""
    model_terms = pl.DataFrame(terms).filter(pl.col("base_model") == name)
    if isinstance(model, LinearModel) and model.factors is not None:
        # The weight includes the IDF, which would rank the rarest terms first.
        model_terms = model_terms.sort(
            pl.col("weight") / pl.Series(model.factors).clip(1e-9), descending=True
        )
    return model_terms.filter(pl.int_range(pl.len()).over("favours") < _MAX_CANDIDATE_TERMS)


def format_top_terms(
    ranked_terms: pl.DataFrame, allowed_terms: np.ndarray, analyzer: AnalyzerConfig, class_count: int
) -> TermsByClass:
    """Return the first of `ranked_terms` for each class, among the term hashes in `allowed_terms`.

    `analyzer` determines how a term is formatted, and `class_count` how many are returned.
    """
    max_terms = _MAX_BINARY_TERMS if class_count == 2 else _MAX_MULTICLASS_TERMS
    terms = ranked_terms.filter(pl.col("term").is_in(pl.Series(allowed_terms).implode()))
    format_term = build_analyzer(analyzer).format_term
    terms_by_class = terms.group_by("favours", maintain_order=True).agg(pl.col("spelling").head(max_terms))
    return {
        class_name or "": [format_term(string) for string in strings]
        for class_name, strings in terms_by_class.sort("favours").rows()
    }
