"""Compares the presets `default` and `embeddings` with a linear SVM, on the same sites and folds.

Workspaces are kept in WORK, if it is given, so that a second run reuses their embeddings.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from benchmarks import svm_peer
from benchmarks.datasets import DATASETS_BY_TASK, get_pages_path
from benchmarks.harness import print_table, run_benchmark
from sitestack import api
from sitestack.config.base_models import DEFAULT_ENCODER
from sitestack.config.loader import load_config
from sitestack.datasets.labels import read_labels
from sitestack.ensemble.metrics import Prediction, compute_metrics
from sitestack.spark import transfer
from sitestack.spark.session import get_session
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.pages import read_pages
from sitestack.spark.stages.stacking import fit_stacks
from sitestack.spark.stages.table_sources import read_string_table
from sitestack.spark.stages.training import select_candidates, train_base_models
from sitestack.spark.stages.training_data import prepare_training_data
from sitestack.spark.workspace import Workspace

PRESETS = ("default", "embeddings")
METRIC_NAMES = ("f1", "log_loss", "calibration_error")


@dataclass(frozen=True)
class Sizes:
    tasks: tuple[str, ...] = tuple(DATASETS_BY_TASK)
    seed_count: int = 3
    fold_count: int = 5


DEFAULT_SIZES = Sizes()


def read_site_texts(workspace, crawls, site_keys):
    """Return the concatenated titles, descriptions and texts of each site's pages."""
    texts = defaultdict(str)
    for page in read_pages(workspace, crawls, site_keys, ["title", "description", "text"]).collect():
        texts[page.site] += f"{page.title}\n{page.description}\n{page.text}\n"
    return texts


def predict_with_presets(workspace, crawls, labels, overrides):
    """Return the training set, and the nested prediction of each of `PRESETS` with `overrides`."""
    # The base models of `embeddings` include those of `default`, so they are fitted once for both.
    data = prepare_training_data(workspace, crawls, labels, None, load_config("embeddings", overrides))
    base_results = train_base_models(data).results
    predictions = {}
    for preset in PRESETS:
        config = data.config.select_views(load_config(preset).views)
        candidate_indexes = [
            index for index, (name, _) in enumerate(data.config.candidates) if name in config.base_models
        ]
        preset_results = select_candidates(base_results, candidate_indexes)
        stack_results = fit_stacks(workspace.spark, preset_results, data.training_set, config)
        predictions[preset] = stack_results.nested_predictions["stack"]
    return data.training_set, predictions


def evaluate_task(workspace, labels, sizes, encoder):
    """Return, for the peer and each preset, a list of its metrics under each seed."""
    crawls = read_catalog(workspace).select_crawls()
    overrides = {
        "folds": sizes.fold_count,
        "baseline": False,
        "base_models.meaning.encoder": encoder,
        "base_models.meaning_linear.encoder": encoder,
    }
    runs = [
        predict_with_presets(workspace, crawls, labels, {**overrides, "seed": seed})
        for seed in range(sizes.seed_count)
    ]
    training_sets = [training_set for training_set, _ in runs]
    texts = read_site_texts(workspace, crawls, labels.site_keys)
    word_counts = svm_peer.count_words(texts[site] for site in training_sets[0].sites)

    def predict_with_peer(training_set):
        return Prediction(*svm_peer.predict_nested(word_counts, training_set.labels, training_set.folds))

    peer_predictions = transfer.run_tasks(workspace.spark, training_sets, predict_with_peer)
    metrics_by_model = defaultdict(list)
    for (training_set, predictions), peer_prediction in zip(runs, peer_predictions, strict=True):
        for name, prediction in {"peer": peer_prediction, **predictions}.items():
            metrics = compute_metrics(prediction, training_set.labels, len(training_set.classes))
            metrics_by_model[name].append(metrics)
    return metrics_by_model


def build_metric_rows(results_by_task, metric_name):
    """Return a row for each model with `metric_name` by task, averaged over seeds. F1 adds the leads."""
    task_means = {}
    for model_name in ("peer", *PRESETS):
        task_means[model_name] = np.array(
            [
                np.mean([metrics[metric_name] for metrics in metrics_by_model[model_name]])
                for metrics_by_model in results_by_task.values()
            ]
        )
    if metric_name == "f1":
        for preset in PRESETS:
            task_means[f"{preset} - peer"] = task_means[preset] - task_means["peer"]
    return [
        {"model": name, **dict(zip(results_by_task, means.tolist(), strict=True)), "mean": means.mean()}
        for name, means in task_means.items()
    ]


def main(data_directory, work_directory, sizes=DEFAULT_SIZES, encoder=DEFAULT_ENCODER):
    """Print a table for each of `METRIC_NAMES`, and return their rows by metric name."""
    spark = get_session()
    workspaces = {}
    results_by_task = {}
    for task in sizes.tasks:
        dataset_name = DATASETS_BY_TASK[task]
        dataset_directory = data_directory / dataset_name
        if dataset_name not in workspaces:
            api.ingest(spark, get_pages_path(dataset_directory), workspace=work_directory / dataset_name)
            workspaces[dataset_name] = Workspace(work_directory / dataset_name, spark)
        workspace = workspaces[dataset_name]
        label_table = read_string_table(dataset_directory / "labels.csv", workspace)
        labels = read_labels(label_table, api.Columns(label=task), None)
        results_by_task[task] = evaluate_task(workspace, labels, sizes, encoder)

    rows_by_metric = {name: build_metric_rows(results_by_task, name) for name in METRIC_NAMES}
    for metric_name, rows in rows_by_metric.items():
        print(f"\nNested {metric_name}, mean of {sizes.seed_count} seeds")
        print_table(rows, {"mean": ".4f"})
    return rows_by_metric


if __name__ == "__main__":
    run_benchmark(main, __doc__, has_cache=True)
