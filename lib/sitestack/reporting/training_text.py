"""Formats the results of `train` as text."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from sitestack.config import Config
from sitestack.errors.messages import format_truncated_list
from sitestack.reporting.text_table import format_table
from sitestack.utils.control_characters import replace_control_characters

_METRIC_COLUMNS = ("precision", "recall", "f1", "accuracy", "error")
_RULE_COLUMNS = ("rule", "favours", "weight", "coverage", "precision")
_MAX_RULES_PER_CLASS = 6


def format_training_results(metrics: Mapping[str, Any], config: Config, rules: pa.Table | None) -> str:
    """Return the sections for the `metrics` and the `rules` of a model that was trained with `config`."""
    return "\n\n".join(filter(None, [format_metrics(metrics, config), format_rules(rules, metrics)]))


def format_metrics(metrics: Mapping[str, Any], config: Config) -> str:
    """Return a table of the nested `metrics` of each model, and what training selected under `config`."""
    if metrics["positive"]:
        scope = f"the class '{replace_control_characters(metrics['positive'])}'"
    else:
        scope = "the mean over classes"
    stack_name = "searched" if config.search.enabled else config.meta.learner
    metrics_by_model = {
        f"stack ({stack_name})": metrics["nested"],
        "vote": metrics["vote"],
        **metrics["base_models"],
    }
    if metrics["baseline"]:
        metrics_by_model["baseline (TF-IDF)"] = metrics["baseline"]
    rows = ([name, *(values[key] for key in _METRIC_COLUMNS)] for name, values in metrics_by_model.items())
    f1_low, f1_high = metrics["nested"]["f1_interval"]
    lines = [
        f"Nested scores in {metrics['folds']} folds. Precision, recall and F1 are for {scope}.",
        format_table(["model", *_METRIC_COLUMNS], rows),
        f"The stack's F1 has a 95% interval of {f1_low:.3f} to {f1_high:.3f}.",
        *_format_selections(metrics, config),
    ]
    for metric_name, target in (("recall", config.decision.recall), ("precision", config.decision.precision)):
        if target:
            nested_value = metrics["nested"][metric_name]
            lines.append(
                f"The target {metric_name} is {target}; the nested {metric_name} is {nested_value:.3f}."
            )
    return "\n".join(lines)


def _format_selections(metrics: Mapping[str, Any], config: Config) -> list[str]:
    lines = []
    if config.search.enabled:
        feature_counts = metrics["searched_features"]
        base_models = ", ".join(
            f"{name} ({feature_counts[name]:,} features)" if name in feature_counts else name
            for name in metrics["selected"]
        )
        lines.append(f"The search on all sites chose {metrics['meta_learner']} over {base_models}.")
    elif config.meta.select:
        lines.append(f"Selected by correlation, on all sites: {', '.join(metrics['selected'])}.")
    for name, grid_point in metrics["grid_winners"].items():
        values = format_truncated_list(f"{key}={value}" for key, value in grid_point.items())
        lines.append(f"Best in the grid of {name}, on all sites: {values}.")
    return lines


def format_rules(rules: pa.Table | None, metrics: Mapping[str, Any]) -> str:
    """Return the strongest `rules` of the SLAD model with the best F1 in `metrics`, or "" without rules."""
    if rules is None or not len(rules):
        return ""
    all_rules = rules.to_pylist()
    best_model = max(
        (rule["base_model"] for rule in all_rules), key=lambda name: metrics["base_models"][name]["f1"]
    )
    model_rules = [rule for rule in all_rules if rule["base_model"] == best_model]
    rows = []
    # In reverse, so that the positive class is first.
    for class_name in reversed(metrics["classes"]):
        class_rules = [rule for rule in model_rules if rule["favours"] == class_name]
        rows += [[rule[key] for key in _RULE_COLUMNS] for rule in class_rules[:_MAX_RULES_PER_CLASS]]
    return (
        f"The strongest of the {len(model_rules)} rules of {best_model}. Coverage and precision are "
        "measured on its training sites. The table `rules` has all rules.\n"
        f"{format_table(_RULE_COLUMNS, rows)}"
    )
