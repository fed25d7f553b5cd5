"""Formats the results of `compare` as text. A section that does not apply is the empty string."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sitestack.analysis.comparison import ComparisonRow, format_model_name, group_metric_by_model
from sitestack.config import Config
from sitestack.reporting.text_table import format_table
from sitestack.reporting.training_text import format_metrics, format_rules

SIGNIFICANCE_LEVEL = 0.05
_MAX_DISPLAYED_PAIRS = 30


def format_comparison(
    metrics: Mapping[str, Any],
    config: Config,
    rules: pa.Table | None,
    rows: Sequence[ComparisonRow],
    correlation_matrix: np.ndarray,
) -> str:
    """Return all sections of a comparison. The parameters are attributes of `sitestack.api.Comparison`."""
    model_rows = [row for row in rows if "features" not in row]
    sweep_rows = [row for row in rows if "features" in row]
    sections = [
        format_metrics(metrics, config),
        format_learner_tables(config, metrics["base_models"]),
        format_rules(rules, metrics),
        format_f1_leads(model_rows),
        format_correlations(list(config.base_models), correlation_matrix, config.correlation),
        format_stack_trials(model_rows),
        format_sweep(sweep_rows),
        format_rank_tests(metrics["significance"], "feature counts" if sweep_rows else "folds"),
    ]
    return "\n\n".join(filter(None, sections))


def build_learner_grid(config: Config) -> dict[str, dict[str, str]]:
    """Arrange the base models of `config` by feature set and learner.

    Feature sets that differ only in weighting count as one, which is named after its first base model without
    the last underscore and what follows it.

    Returns:
        The base model's name by feature set and learner. Empty unless there are several of both, and exactly
        one base model for each combination.
    """
    models_by_features: dict[tuple, dict[str, str]] = defaultdict(dict)
    for name, base_model in config.base_models.items():
        key = tuple(
            features.model_copy(update={"weighting": "tfidf"}) for features in base_model.feature_sets
        )
        models_by_features[key][base_model.learner] = name
    grid = {}
    for models_by_learner in models_by_features.values():
        first_name = next(iter(models_by_learner.values()))
        grid[first_name.rpartition("_")[0]] = models_by_learner
    learner_count = len({base_model.learner for base_model in config.base_models.values()})
    filled_cell_count = sum(map(len, grid.values()))
    is_complete = len(grid) * learner_count == len(config.base_models) == filled_cell_count
    return grid if is_complete and len(grid) > 1 and learner_count > 1 else {}


def format_learner_tables(config: Config, metrics_by_model: Mapping[str, Mapping[str, Any]]) -> str:
    """Return the F1 and the accuracy in `metrics_by_model`, by the feature sets and learners of `config`."""
    grid = build_learner_grid(config)
    if not grid:
        return ""
    learners = list(next(iter(grid.values())))
    sections = []
    for metric_name, title in (("f1", "F1"), ("accuracy", "accuracy")):
        rows = [
            [feature_set, *(metrics_by_model[models[learner]][metric_name] for learner in learners)]
            for feature_set, models in grid.items()
        ]
        table = format_table(["terms", *learners], rows)
        sections.append(f"Nested {title} of each set of terms under each learner:\n{table}")
    return "\n\n".join(sections)


def format_f1_leads(rows: Sequence[ComparisonRow]) -> str:
    """Return the F1 of the stack, which is the first of `rows`, minus that of each model other than pairs."""
    stack_row, *other_rows = (row for row in rows if row["kind"] != "pair")
    table = format_table(
        ["over", "lead", "from", "to"],
        (
            [format_model_name(row), stack_row["f1"] - row["f1"], row["lead_low"], row["lead_high"]]
            for row in other_rows
        ),
    )
    return f"The stack's lead in F1, with a 95% interval from a paired bootstrap over sites:\n{table}"


def format_correlations(names: Sequence[str], correlation_matrix: np.ndarray, correlation_kind: str) -> str:
    """Return the `correlation_matrix` of the models `names`. `correlation_kind` is `Config.correlation`."""
    header = ["", *(str(index + 1) for index in range(len(names)))]
    rows = [
        [f"{index + 1} {name}", *(f"{correlation:.2f}" for correlation in correlation_matrix[index])]
        for index, name in enumerate(names)
    ]
    title = f"Correlation of the base models' nested {correlation_kind.replace('_', ' ')}:"
    return f"{title}\n{format_table(header, rows)}"


def format_stack_trials(rows: Sequence[ComparisonRow]) -> str:
    """Return the F1 in `rows` of all base models, and of each pair of them, under each meta-learner."""
    trial_rows = [row for row in rows if row["kind"] in ("all", "pair")]
    if not trial_rows:
        return ""
    learners = dict.fromkeys(row["meta_learner"] for row in trial_rows)
    f1_by_subset = defaultdict(list)
    for row in trial_rows:
        subset_name = "all" if row["kind"] == "all" else row["base_models"].replace("+", " + ")
        f1_by_subset[subset_name].append(row["f1"])
    table = format_table(
        ["base models", *learners], ([name, *f1_scores] for name, f1_scores in f1_by_subset.items())
    )
    return (
        f"Nested F1 of base models under each meta-learner:\n{table}\n"
        "The maximum of many cells is biased upward. The stack's row in the first table is not."
    )


def format_sweep(sweep_rows: Sequence[ComparisonRow]) -> str:
    """Return each model's precision, recall and F1, averaged over the feature counts in `sweep_rows`."""
    if not sweep_rows:
        return ""
    metric_names = ("precision", "recall", "f1")
    means_by_model = defaultdict(list)
    for metric_name in metric_names:
        for name, values in group_metric_by_model(sweep_rows, metric_name).items():
            means_by_model[name].append(np.mean(values))
    table = format_table(["model", *metric_names], ([name, *means] for name, means in means_by_model.items()))
    min_count = sweep_rows[0]["features"]
    max_count = sweep_rows[-1]["features"]
    return f"Mean nested scores from {min_count:,} to {max_count:,} features:\n{table}"


def format_rank_tests(rank_tests: Mapping[str, Any], block_name: str) -> str:
    """Return `rank_tests` with the significant pairs. `block_name` is "folds" or "feature counts"."""
    pairs = sorted(rank_tests["pairs"], key=lambda pair: pair["signed_rank"])
    significant_pairs = [
        pair for pair in pairs if min(pair["signed_rank"], pair["rank_sum"]) < SIGNIFICANCE_LEVEL
    ]
    lines = [
        f"Rank tests of F1 over {rank_tests['blocks']} {block_name}. These are not independent samples, "
        "so the intervals above are more reliable.",
        f"Friedman's aligned ranks: {rank_tests['friedman_statistic']:.1f}, "
        f"p = {rank_tests['friedman_p']:.2g}.",
        f"Wilcoxon's tests with Bonferroni's correction: {len(significant_pairs)} of {len(pairs)} have "
        f"p < {SIGNIFICANCE_LEVEL}.",
    ]
    # The smallest p-value of the signed-rank test is the probability that all differences have the same sign.
    min_p_value = 2 ** (1 - rank_tests["blocks"]) * len(pairs)
    if min_p_value >= SIGNIFICANCE_LEVEL:
        lines.append(f"With so few {block_name}, the signed-rank test cannot reach that level.")
    if significant_pairs:
        rows = [
            [f"{pair['first']} and {pair['second']}", f"{pair['signed_rank']:.2g}", f"{pair['rank_sum']:.2g}"]
            for pair in significant_pairs[:_MAX_DISPLAYED_PAIRS]
        ]
        lines.append(format_table(["pair", "signed-rank p", "rank-sum p"], rows))
    return "\n".join(lines)
