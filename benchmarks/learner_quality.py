"""Evaluates every learner alone on each of the innovation paper's three views, for the task `company`."""

from dataclasses import dataclass

from benchmarks.datasets import DATASETS_BY_TASK, get_label_options, get_pages_path
from benchmarks.harness import print_table, run_benchmark
from sitestack import api
from sitestack.config import Config
from sitestack.config.learners import LEARNERS
from sitestack.config.loader import load_config

TASK = "company"
EXCLUDED_LEARNERS = ("knn1", "knn3", "knn9")


@dataclass(frozen=True)
class Sizes:
    learners: tuple[str, ...] = tuple(name for name in LEARNERS if name not in EXCLUDED_LEARNERS)
    fold_count: int = 5


DEFAULT_SIZES = Sizes()


def main(data_directory, work_directory, sizes=DEFAULT_SIZES):
    """Print and return a row for each learner, with its nested F1 on each view."""
    preset = load_config("innovation")
    views = preset.select_views(preset.views).views
    base_models = {
        f"{view}_{learner}": {"view": view, "learner": learner}
        for view in views
        for learner in sizes.learners
    }
    config = Config(
        folds=sizes.fold_count, views=views, base_models=base_models, compare={"meta_learners": []}
    )
    dataset_directory = data_directory / DATASETS_BY_TASK[TASK]
    comparison = api.compare(
        None,
        get_pages_path(dataset_directory),
        workspace=work_directory,
        config=config,
        **get_label_options(dataset_directory, TASK),
    )
    metrics_by_model = comparison.metrics["base_models"]
    rows = []
    for learner in sizes.learners:
        f1_by_view = {view: metrics_by_model[f"{view}_{learner}"]["f1"] for view in views}
        rows.append({"learner": learner, **f1_by_view})
    print("Nested F1")
    print_table(rows)
    return rows


if __name__ == "__main__":
    run_benchmark(main, __doc__)
