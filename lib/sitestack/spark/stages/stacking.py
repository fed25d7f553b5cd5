"""Fits the outer folds' stacks, and the stacks of a comparison, on executors."""

from collections.abc import Sequence

from pyspark.sql import SparkSession

from sitestack.config import Config
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.metrics import Prediction
from sitestack.ensemble.nested import (
    OuterResult,
    OuterSplit,
    SearchChoice,
    SearchChoices,
    StackResults,
    fit_outer_split,
    merge_fold_predictions,
    predict_outer_folds,
)
from sitestack.features.term_statistics import HeldOutFolds
from sitestack.spark import transfer
from sitestack.spark.stages.base_models import BaseModelResults

# A meta-learner's name, and the names of the base models that it reads.
StackSpec = tuple[str, tuple[str, ...]]


def _build_split(
    base_results: BaseModelResults, training_set: TrainingSet, held_out: HeldOutFolds
) -> OuterSplit:
    return OuterSplit.from_scores(
        base_results.get_scores(held_out), training_set, held_out, base_results.get_originals(held_out)
    )


def fit_stacks(
    spark: SparkSession,
    base_results: BaseModelResults,
    training_set: TrainingSet,
    config: Config,
    choices: SearchChoices | None = None,
) -> StackResults:
    """Fit a stack on `base_results` for each outer split of `training_set`, with a search's `choices`."""
    tasks = [
        (_build_split(base_results, training_set, held_out), choices[held_out] if choices else None)
        for held_out in training_set.outer_splits
    ]

    def fit_stack(task: tuple[OuterSplit, SearchChoice | None]) -> OuterResult:
        split, choice = task
        return fit_outer_split(split, config, choice)

    results = transfer.run_tasks(spark, tasks, fit_stack)
    # The first result is the final stack, which has no held-out fold.
    fold_results = results[1:]
    nested_predictions = {
        name: merge_fold_predictions(
            [result.predictions[name] for result in fold_results], training_set.folds
        )
        for name in fold_results[0].predictions
    }
    return StackResults(dict(zip(training_set.outer_splits, results, strict=True)), nested_predictions)


def evaluate_stacks(
    spark: SparkSession,
    stack_specs: Sequence[StackSpec],
    base_results: BaseModelResults,
    stack_results: StackResults,
    training_set: TrainingSet,
    config: Config,
) -> list[Prediction]:
    """Return the nested predictions of each of `stack_specs`, at the grid points of `stack_results`."""
    fold_inputs = [
        (
            _build_split(base_results, training_set, held_out),
            stack_results.outer_results[held_out].candidate_indexes,
        )
        for held_out in training_set.outer_splits[1:]
    ]

    def predict_stack(stack_spec: StackSpec) -> Prediction:
        learner, names = stack_spec
        splits = [
            split.select_base_models([candidate_indexes[name] for name in names])
            for split, candidate_indexes in fold_inputs
        ]
        return predict_outer_folds(splits, learner, config, training_set.folds)

    return transfer.run_tasks(spark, stack_specs, predict_stack)
