"""The last step of `compare`: evaluates alternative stacks on the same nested folds."""

from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame

from sitestack.analysis.comparison import (
    ComparisonRow,
    build_comparison_table,
    build_sweep_rows,
    compute_f1_by_fold,
    compute_rank_tests,
    evaluate_models,
    group_metric_by_model,
    list_compared_models,
    list_stack_trials,
)
from sitestack.analysis.training_metrics import compute_base_model_correlations
from sitestack.spark import transfer
from sitestack.spark.stages.model_terms import store_rules
from sitestack.spark.stages.report_data import build_report
from sitestack.spark.stages.stacking import evaluate_stacks, fit_stacks
from sitestack.spark.stages.sweep import run_sweep
from sitestack.spark.stages.training import TrainedBaseModels
from sitestack.spark.stages.training_data import TrainingData
from sitestack.spark.stages.training_result import TrainingResult, summarize_training
from sitestack.utils.progress import log_step


@dataclass(frozen=True)
class ComparisonResult:
    """The results of `compare_stacks`.

    Attributes:
        training_result: The config's own stack. Its metrics include the rank tests, under `significance`.
        rows: A row for each compared model, followed by the rows of the sweep.
        table: The same rows, read from the `comparisons` table.
        correlation_matrix: The correlations of the base models' nested errors.
        report: The content of the HTML report.
    """

    training_result: TrainingResult
    rows: list[ComparisonRow]
    table: DataFrame
    correlation_matrix: np.ndarray
    report: bytes


def compare_stacks(data: TrainingData, base_models: TrainedBaseModels) -> ComparisonResult:
    """Evaluate the stacks of `base_models` that `data.config.compare` lists, and store their metrics."""
    spark = data.spark
    config = data.config
    training_set = data.training_set
    results = base_models.results
    trials = list_stack_trials(config)
    with log_step(f"Evaluating {len(trials):,} stacks"):
        stack_results = fit_stacks(spark, results, training_set, config, base_models.search_choices)
        predictions = evaluate_stacks(spark, trials, results, stack_results, training_set, config)
    sweep_rows = []
    if config.compare.sweep.enabled:
        with log_step(f"Sweeping {len(config.compare.sweep.counts)} feature counts"):
            sweep_metrics = run_sweep(spark, results, stack_results, training_set, config)
        sweep_rows = build_sweep_rows(sweep_metrics, list(config.base_models))

    result = summarize_training(data, base_models, stack_results)
    correlation_matrix = compute_base_model_correlations(stack_results, training_set, config)
    models = list_compared_models(
        stack_results, dict(zip(trials, predictions, strict=True)), correlation_matrix
    )
    rows = evaluate_models(models, training_set, config.seed) + sweep_rows
    sweep_f1 = group_metric_by_model(sweep_rows, "f1")
    result.metrics["significance"] = compute_rank_tests(sweep_f1 or compute_f1_by_fold(models, training_set))

    stored_rows = data.tables.replace_rows(
        "comparisons", transfer.to_frame(spark, build_comparison_table(rows))
    )
    store_rules(data.tables, result.rules)
    report = build_report(data, base_models, result, "Comparison of models", sweep_f1)
    return ComparisonResult(result, rows, stored_rows.orderBy("row").drop("row"), correlation_matrix, report)
