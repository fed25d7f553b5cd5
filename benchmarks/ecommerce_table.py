"""Times building the e-commerce paper's six records, and reproduces its table of records by learners."""

from dataclasses import dataclass

from benchmarks.datasets import DATASETS_BY_TASK, get_label_options, get_pages_path, train_task_base_models
from benchmarks.harness import run_benchmark, time_call
from sitestack import api
from sitestack.config.loader import load_config
from sitestack.reporting.comparison_text import format_comparison
from sitestack.spark.workspace import Workspace

TIMED_TASK = "business"


@dataclass(frozen=True)
class Sizes:
    tasks: tuple[str, ...] = ("business", "shop")
    fold_count: int = 5


DEFAULT_SIZES = Sizes()


def build_records(dataset_directory, workspace_directory, sizes):
    """Ingest, and build the six records for each training set. Only the cheapest learner is fitted.

    Returns:
        The `TrainingData`.
    """
    config = load_config("ecommerce", {"folds": sizes.fold_count})
    logistic_models = {
        name: base_model.model_copy(update={"grid": {}})
        for name, base_model in config.base_models.items()
        if base_model.learner == "logistic"
    }
    config = config.model_copy(update={"base_models": logistic_models})
    api.ingest(None, get_pages_path(dataset_directory), workspace=workspace_directory)
    data, _ = train_task_base_models(Workspace(workspace_directory), dataset_directory, TIMED_TASK, config)
    return data


def main(data_directory, work_directory, sizes=DEFAULT_SIZES):
    """Print the time to build the records, and each task's comparison. Return the comparisons by task."""
    dataset_directory = data_directory / DATASETS_BY_TASK[TIMED_TASK]
    data, seconds = time_call(build_records, dataset_directory, work_directory / "records", sizes)
    print(
        f"{len(data.config.base_models)} records of {len(data.training_set.sites):,} sites, for each of "
        f"{len(data.training_set.nested_splits)} training sets, with Spark's startup and ingest: "
        f"{seconds:.0f} s"
    )
    comparisons = {}
    for task in sizes.tasks:
        dataset_directory = data_directory / DATASETS_BY_TASK[task]
        comparison, seconds = time_call(
            api.compare,
            None,
            get_pages_path(dataset_directory),
            workspace=work_directory / dataset_directory.name,
            config="ecommerce",
            overrides={"folds": sizes.fold_count},
            **get_label_options(dataset_directory, task),
        )
        text = format_comparison(
            comparison.metrics,
            comparison.config,
            comparison.rules,
            comparison.rows,
            comparison.correlation_matrix,
        )
        print(f"\nComparing on {task}: {seconds:.1f} s\n\n{text}")
        comparisons[task] = comparison
    return comparisons


if __name__ == "__main__":
    run_benchmark(main, __doc__)
