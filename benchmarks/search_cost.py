"""Times the sweep and the genetic search, with the preset `innovation` on the task `business`."""

import json
import os
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchmarks import mllib_peer
from benchmarks.datasets import (
    DATASETS_BY_TASK,
    get_innovation_overrides,
    get_pages_path,
    train_task_base_models,
)
from benchmarks.harness import build_parser, enable_progress_logging, open_work_directory, time_call
from benchmarks.processes import run_module
from sitestack import api
from sitestack.config.loader import load_config
from sitestack.ensemble.search.space import SearchSpace
from sitestack.spark.session import get_session
from sitestack.spark.stages.base_models import BaseModelResults, fit_base_models
from sitestack.spark.stages.search import compute_fitness, run_search
from sitestack.spark.stages.training_data import TrainingData
from sitestack.spark.workspace import Workspace

TASK = "business"
MIN_FEATURE_COUNT = 100
MAX_FEATURE_COUNT = 10_100


@dataclass(frozen=True)
class Sizes:
    """`grid_size` is per base model. The sweep and MLlib report the fastest of their repeats."""

    fold_count: int = 10
    genome_count: int = 300
    grid_size: int = 5
    sweep_repeat_count: int = 3
    mllib_repeat_count: int = 2


DEFAULT_SIZES = Sizes()


class SearchRun(NamedTuple):
    """The inputs of a search, the seconds to compute `base_results`, and the seconds of the search."""

    workspace: Workspace
    pages: DataFrame
    data: TrainingData
    base_results: BaseModelResults
    base_seconds: float
    search_seconds: float


def time_search(data_directory, work_directory, sizes):
    """Ingest into `work_directory`, fit the base models, and run the search. Return a `SearchRun`."""
    dataset_directory = data_directory / DATASETS_BY_TASK[TASK]
    workspace = Workspace(work_directory, get_session())
    pages = api.ingest(workspace.spark, get_pages_path(dataset_directory), workspace=work_directory)
    overrides = {
        **get_innovation_overrides(dataset_directory),
        "folds": sizes.fold_count,
        "search.genomes": sizes.genome_count,
        # This disables early stopping, so that every search evaluates all its genomes.
        "search.patience": sizes.genome_count,
    }
    config = load_config("innovation", overrides)
    (data, base_models), base_seconds = time_call(
        train_task_base_models, workspace, dataset_directory, TASK, config
    )
    base_results = base_models.results
    _, search_seconds = time_call(
        run_search, workspace, "bench", base_results, data.training_set, data.config
    )
    return SearchRun(workspace, pages, data, base_results, base_seconds, search_seconds)


def print_sweep_cost(run, repeat_count):
    """Print the time from term counts to all nested base scores, without and with the sweep."""
    config = run.data.config
    training_set = run.data.training_set
    scorer = run.base_results.prefix_scorer

    def compute_prefix_scores(feature_counts):
        keys = product(training_set.outer_splits[1:], scorer.trainers)
        return scorer.compute_scores(dict.fromkeys(keys, feature_counts))

    def time_fastest_call(function, *args):
        return min(time_call(function, *args)[1] for _ in range(repeat_count))

    sweep_counts = config.compare.sweep.counts
    fit_seconds = time_fastest_call(fit_base_models, scorer.features, config, training_set, 0)
    sweep_seconds = time_fastest_call(compute_prefix_scores, sweep_counts)
    single_count_seconds = time_fastest_call(compute_prefix_scores, [MAX_FEATURE_COUNT])
    total_seconds = fit_seconds + sweep_seconds
    print(
        f"Base scores at one feature count: {fit_seconds:.1f} s. With the sweep's {len(sweep_counts)}: "
        f"{total_seconds:.1f} s, {total_seconds / fit_seconds:.2f} times as long. Prefix scoring alone: "
        f"{single_count_seconds:.1f} s for one count, {sweep_seconds:.1f} s for {len(sweep_counts)}."
    )


def compare_with_grid(run, grid_size):
    """Print how far the best fitness of each outer split's search exceeds that of a grid search."""
    config = run.data.config
    training_set = run.data.training_set
    outer_splits = training_set.outer_splits
    space = SearchSpace(config)
    default_choice = space.decode_genome(space.default_genome)
    model_names = list(default_choice.feature_counts)
    feature_counts = (
        np.geomspace(MIN_FEATURE_COUNT, MAX_FEATURE_COUNT, grid_size).round().astype(int).tolist()
    )
    grid_choices = [
        replace(default_choice, feature_counts=dict(zip(model_names, counts, strict=True)))
        for counts in product(feature_counts, repeat=len(model_names))
    ]
    split_choices = list(product(outer_splits, grid_choices))
    fitness = compute_fitness(run.workspace, split_choices, run.base_results, training_set, config)
    best_grid_fitness = np.reshape(fitness, (len(outer_splits), -1)).max(axis=1)
    # The final stack's fold is null, which sorts first, as in `outer_splits`.
    best_search_rows = (
        run.workspace.read_table("searches")
        .groupBy("held_out_fold")
        .agg(F.max("fitness").alias("fitness"))
        .orderBy("held_out_fold")
        .collect()
    )
    leads = np.array([row.fitness for row in best_search_rows]) - best_grid_fitness
    print(
        f"The search's best fitness minus that of a grid of {len(grid_choices)} points, over {len(leads)} "
        f"searches: mean {leads.mean():+.4f}, worst {leads.min():+.4f}, best {leads.max():+.4f}."
    )


def time_mllib_refit(run, repeat_count):
    """Return the seconds for MLlib to fit each base model on cached vectors, for one fold of one genome."""
    config = run.data.config
    training_set = run.data.training_set
    rows = zip(
        training_set.sites,
        training_set.labels.astype(float).tolist(),
        training_set.folds.tolist(),
        strict=True,
    )
    labels = run.workspace.spark.createDataFrame(list(rows), mllib_peer.LABELS_SCHEMA)
    vectors_by_model = mllib_peer.vectorize_sites(run.pages.localCheckpoint(), labels, config)

    def refit_models(fold):
        for name, base_model in config.base_models.items():
            mllib_peer.predict_fold(vectors_by_model[name], base_model, fold).collect()

    return min(time_call(refit_models, fold)[1] for fold in range(repeat_count))


def time_search_on_one_core(data_directory, sizes):
    """Return the seconds of the search in a child process that is restricted to one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        child = run_module(
            "benchmarks.search_cost", data_directory, "--search-only", f"--sizes={json.dumps(asdict(sizes))}"
        )
    finally:
        os.sched_setaffinity(0, cores)
    return float(child.stdout)


def main(data_directory, work_directory, sizes=DEFAULT_SIZES):
    """Print all measurements, and stop the Spark session."""
    run = time_search(data_directory, work_directory, sizes)
    genome_count = run.workspace.read_table("searches").count()
    print(
        f"Base scores took {run.base_seconds:.0f} s, and the search of {genome_count:,} genomes "
        f"{run.search_seconds:.0f} s."
    )
    print_sweep_cost(run, sizes.sweep_repeat_count)
    compare_with_grid(run, sizes.grid_size)
    genome_seconds = run.search_seconds / genome_count
    refit_seconds = time_mllib_refit(run, sizes.mllib_repeat_count)
    print(
        f"A genome takes {genome_seconds:.3f} s and MLlib's refit for one fold {refit_seconds:.1f} s: "
        f"{refit_seconds / genome_seconds:.0f} times as long."
    )
    run.workspace.spark.stop()
    one_core_seconds = time_search_on_one_core(data_directory, sizes)
    print(
        f"On one core the search takes {one_core_seconds:.0f} s: "
        f"{one_core_seconds / run.search_seconds:.2f} times as long."
    )


if __name__ == "__main__":
    parser = build_parser(__doc__)
    parser.add_argument("--search-only", action="store_true", help="print only the search's time in seconds")
    parser.add_argument("--sizes", type=json.loads, default={}, help="a JSON object with fields of `Sizes`")
    args = parser.parse_args()
    enable_progress_logging()
    with open_work_directory() as work_directory:
        if args.search_only:
            print(time_search(args.data_directory, work_directory, Sizes(**args.sizes)).search_seconds)
        else:
            main(args.data_directory, work_directory, Sizes(**args.sizes))
