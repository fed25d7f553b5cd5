"""The results of stacking that `train` and `compare` both report."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sitestack.analysis.training_metrics import compute_training_metrics
from sitestack.ensemble.nested import StackResults
from sitestack.spark.stages.model_terms import collect_terms_and_rules
from sitestack.spark.stages.training import TrainedBaseModels
from sitestack.spark.stages.training_data import TrainingData


@dataclass(frozen=True)
class TrainingResult:
    """The fitted stacks, with their metrics, terms and rules.

    Attributes:
        stack_results: The stack of each outer split, and the nested predictions.
        metrics: The content of metrics.json.
        terms: The terms of the base models that the final stack uses.
        rules: The rules of the SLAD base models that were fitted on all sites, or None without such models.
    """

    stack_results: StackResults
    metrics: dict[str, Any]
    terms: pa.Table
    rules: pa.Table | None


def summarize_training(
    data: TrainingData, base_models: TrainedBaseModels, stack_results: StackResults
) -> TrainingResult:
    """Compute the metrics, terms and rules of `stack_results`, which combine `base_models` on `data`."""
    terms, rules = collect_terms_and_rules(data, base_models.results, stack_results.outer_results[()])
    metrics = compute_training_metrics(
        stack_results, data.training_set, data.labels, data.config, base_models.baseline
    )
    return TrainingResult(stack_results, metrics, terms, rules)
