"""Attributes a site's score to base models and terms.

The score is the log-odds of the predicted class against the runner-up, the most probable other class.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from sitestack.config import AnalyzerConfig, BaseModelConfig
from sitestack.ensemble.base_models import EstimatorModel, LinearModel
from sitestack.ensemble.learners import compute_class_scores
from sitestack.ensemble.meta_classifier import CalibratedMetaClassifier
from sitestack.ensemble.meta_learners import MetaFeatures
from sitestack.features.analyzers import TextBatch, build_analyzer
from sitestack.features.outputs import AnalyzerOutput
from sitestack.features.vectors import (
    apply_weighting,
    build_output_matrix,
    compute_inverse_norms,
    stack_columns,
)
from sitestack.model.model import Model

# Ablation evaluates the estimator once per term, so it is limited to each site's best-ranked terms.
_MAX_ABLATED_TERMS = 100
# `source` is an index in `Attribution.term_contributions`.
_ENTRY_SCHEMA = pl.Schema({"row": pl.Int64, "source": pl.Int64, "hash": pl.Int64, "push": pl.Float64})
_CONTRIBUTION_SCHEMA = pl.Schema(
    {"row": pl.Int64, "base_model": pl.String, "term": pl.String, "push": pl.Float64}
)


@dataclass(frozen=True)
class TermContributions:
    """The contributions of the terms of one feature set to each site's score.

    Attributes:
        base_model: The name of the base model.
        analyzer_config: The analyzer of the feature set.
        terms: The ascending term hashes.
        values: Shape (sites, terms).
    """

    base_model: str
    analyzer_config: AnalyzerConfig
    terms: np.ndarray
    values: sparse.csr_array


@dataclass(frozen=True)
class Attribution:
    """A decomposition of each site's score into `prior` plus the sum of `base_model_contributions`.

    Arrays have shape (sites,).

    Attributes:
        runner_up_classes: The index of the class against which the score is measured.
        prior: The score when all base model scores are 0.
        base_model_contributions: The contribution of each base model, by name.
        constants: For each linear base model, the part of its share that comes from its intercepts.
        term_contributions: An entry for each feature set that is not an embedding.
    """

    runner_up_classes: np.ndarray
    prior: np.ndarray
    base_model_contributions: dict[str, np.ndarray]
    constants: dict[str, np.ndarray]
    term_contributions: list[TermContributions]


def get_runner_up_classes(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each row of `probabilities`, the most probable class other than its entry in `labels`."""
    # Subtracting 2 puts the label's entry below every probability.
    label_penalties = 2 * np.eye(probabilities.shape[1])[labels]
    return (probabilities - label_penalties).argmax(axis=1)


def compute_meta_contributions(
    meta_classifier: CalibratedMetaClassifier,
    meta_features: MetaFeatures,
    labels: np.ndarray,
    runner_up_classes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Decompose the log-odds of `labels` against `runner_up_classes` over the columns of `meta_features`.

    Columns are enabled one at a time, in forward and in reverse order, and the two increments are averaged.
    The increments always sum to the score. For the pooled meta-learner they do not depend on the order.

    Returns:
        The score with all columns at 0, of shape (sites,), and each column's contribution, of shape
        (sites, base models, classes).
    """
    sites = np.arange(len(labels))

    def compute_log_odds(scores: np.ndarray) -> np.ndarray:
        logits = meta_classifier.compute_logits(MetaFeatures(scores, meta_features.originals))
        return logits[sites, labels] - logits[sites, runner_up_classes]

    prior = compute_log_odds(np.zeros_like(meta_features.scores))
    contributions = np.zeros_like(meta_features.scores)
    columns = list(np.ndindex(*meta_features.scores.shape[1:]))
    for order in (columns, columns[::-1]):
        enabled_scores = np.zeros_like(meta_features.scores)
        previous = prior
        for model_index, class_index in order:
            enabled_scores[:, model_index, class_index] = meta_features.scores[:, model_index, class_index]
            current = compute_log_odds(enabled_scores)
            contributions[:, model_index, class_index] += (current - previous) / 2
            previous = current
    return prior, contributions


def compute_attribution(
    model: Model, fold: int, outputs: Mapping[AnalyzerConfig, AnalyzerOutput]
) -> Attribution:
    """Decompose the scores that `model.get_stack(fold)` gives the sites in the analyzers' `outputs`."""
    stack = model.get_stack(fold)
    base_output = model.score_base_models(fold, outputs)
    prediction = stack.meta_classifier.predict(base_output.meta_features)
    assert prediction.probabilities is not None
    runner_up_classes = get_runner_up_classes(prediction.probabilities, prediction.labels)
    prior, contributions = compute_meta_contributions(
        stack.meta_classifier, base_output.meta_features, prediction.labels, runner_up_classes
    )
    # A slope is the contribution per unit of a base model's raw score, through the meta-feature transform
    # and the meta-learner. The shape is (sites, base models, classes).
    centered_scores = base_output.scores - base_output.scores.mean(axis=2, keepdims=True)
    slopes = np.divide(
        contributions, centered_scores, out=np.zeros_like(contributions), where=centered_scores != 0
    )
    slopes -= slopes.mean(axis=2, keepdims=True)

    constants = {}
    term_contributions: list[TermContributions] = []
    for index, (name, base_model) in enumerate(stack.base_models.items()):
        config = model.config.base_models[name]
        model_slopes = slopes[:, index]
        if isinstance(base_model, EstimatorModel):
            term_contributions += _iter_ablation_contributions(
                name, config, base_model, outputs, model_slopes
            )
            continue
        constants[name] = model_slopes @ base_model.intercepts
        if not config.is_embedding:
            term_contributions.append(
                _compute_linear_contributions(
                    name, config, base_model, outputs[config.analyzer], model_slopes
                )
            )
    shares = dict(zip(stack.base_models, contributions.sum(axis=2).T, strict=True))
    return Attribution(runner_up_classes, prior, shares, constants, term_contributions)


def _compute_linear_contributions(
    name: str, config: BaseModelConfig, model: LinearModel, output: AnalyzerOutput, slopes: np.ndarray
) -> TermContributions:
    """Return exact contributions, which sum to the base model's share minus its constant."""
    order = model.terms.argsort()
    vocabulary = model.terms[order]
    weights = apply_weighting(build_output_matrix(output, vocabulary, config), config.weighting)
    if model.factors is not None:
        squared_norms = weights.power(2) @ model.factors[order].astype(float) ** 2
        slopes = slopes * compute_inverse_norms(squared_norms)[:, None]
    entry_sites = np.repeat(np.arange(len(slopes)), np.diff(weights.indptr))
    entry_slopes = (model.coefficients[order[weights.indices]] * slopes[entry_sites]).sum(axis=1)
    weights.data = weights.data * entry_slopes
    return TermContributions(name, config.analyzer, vocabulary, weights)


def _iter_ablation_contributions(
    name: str,
    config: BaseModelConfig,
    model: EstimatorModel,
    outputs: Mapping[AnalyzerConfig, AnalyzerOutput],
    slopes: np.ndarray,
) -> Iterator[TermContributions]:
    """Yield, for each feature set, the decrease in score when one term is removed. These are not additive."""
    feature_sets = list(zip(config.feature_sets, model.feature_sets, strict=True))
    full_matrices = [
        vectorizer.transform_output(outputs[feature_config.analyzer], feature_config)
        for feature_config, vectorizer in feature_sets
    ]
    full_scores = compute_class_scores(model.estimator, stack_columns(full_matrices))
    for set_index, (feature_config, vectorizer) in enumerate(feature_sets):
        if feature_config.is_embedding:
            continue
        vocabulary = np.sort(vectorizer.terms)
        column_ranks = vectorizer.terms.argsort()
        term_matrix = build_output_matrix(outputs[feature_config.analyzer], vocabulary, feature_config)
        values = term_matrix * 0.0
        for site in range(len(slopes)):
            entries = np.arange(term_matrix.indptr[site], term_matrix.indptr[site + 1])
            ablated = column_ranks[term_matrix.indices[entries]].argsort()[:_MAX_ABLATED_TERMS]
            if not len(ablated):
                continue
            # Row i is a copy of the site without its entry `ablated[i]`.
            repeated_site = np.full(len(ablated), site)
            ablated_matrix = term_matrix[repeated_site]
            ablated_matrix.data[ablated_matrix.indptr[:-1] + ablated] = 0
            ablated_matrix.eliminate_zeros()
            ablated_features = vectorizer.transform_matrix(ablated_matrix, vocabulary, feature_config)
            matrices = [
                ablated_features if index == set_index else matrix[repeated_site]
                for index, matrix in enumerate(full_matrices)
            ]
            ablated_scores = compute_class_scores(model.estimator, stack_columns(matrices))
            values.data[entries[ablated]] = (full_scores[site] - ablated_scores) @ slopes[site]
        yield TermContributions(name, feature_config.analyzer, vocabulary, values)


def list_term_contributions(
    attribution: Attribution, texts: Mapping[str, pl.Series], max_terms: int | None = None
) -> pl.DataFrame:
    """Tabulate the nonzero term contributions of `attribution`.

    Args:
        attribution: The result of `compute_attribution`.
        texts: The sites' texts by view name, from which term hashes are resolved to strings.
        max_terms: If not None, keep only this many of the largest positive contributions for each site and
            feature set.

    Returns:
        The columns `row` (the site index), `base_model`, `term` and `push` (the contribution), sorted by
        `row` and descending `push`.
    """
    entries = _build_entry_table(attribution.term_contributions)
    if max_terms is None:
        entries = entries.filter(pl.col("push") != 0)
    else:
        # Feature sets can share terms, so each keeps `max_terms` to leave enough after deduplication.
        rank = pl.col("push").rank("ordinal", descending=True).over("row", "source")
        entries = entries.filter(pl.col("push") > 0).filter(rank <= max_terms)
    frames = [pl.DataFrame(schema=_CONTRIBUTION_SCHEMA)]
    for source_entries in entries.partition_by("source"):
        source = attribution.term_contributions[source_entries["source"][0]]
        analyzer = build_analyzer(source.analyzer_config)
        term_strings = analyzer.resolve_term_strings(
            TextBatch(texts[source.analyzer_config.view]), source_entries["hash"].unique().to_numpy()
        )
        display_strings = {term: analyzer.format_term(string) for term, string in term_strings.items()}
        base_model = pl.lit(source.base_model).alias("base_model")
        term = pl.col("hash").replace_strict(display_strings, return_dtype=pl.String).alias("term")
        frames.append(source_entries.select("row", base_model, term, "push"))
    return pl.concat(frames).sort("row", "push", "term", descending=[False, True, False])


def _build_entry_table(term_contributions: list[TermContributions]) -> pl.DataFrame:
    frames = [pl.DataFrame(schema=_ENTRY_SCHEMA)]
    for index, source in enumerate(term_contributions):
        entries = source.values.tocoo()
        columns = {
            "row": entries.row,
            "source": np.full(entries.nnz, index),
            "hash": source.terms[entries.col],
            "push": entries.data,
        }
        frames.append(pl.DataFrame(columns).cast(_ENTRY_SCHEMA))
    return pl.concat(frames)


def find_top_terms(
    model: Model,
    fold: int,
    outputs: Mapping[AnalyzerConfig, AnalyzerOutput],
    texts: Mapping[str, pl.Series],
    count: int,
) -> dict[int, list[str]]:
    """Return, by row index, the `count` terms that contribute most to each site's label.

    The other arguments are those of `compute_attribution` and `list_term_contributions`.
    """
    contributions = list_term_contributions(compute_attribution(model, fold, outputs), texts, count)
    top_terms = pl.col("term").unique(maintain_order=True).head(count)
    return dict(contributions.group_by("row").agg(top_terms).rows())
