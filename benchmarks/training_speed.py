"""Times `ingest`, `train` and `predict` in a running Spark session, and compares training with MLlib."""

import json
from dataclasses import dataclass

from benchmarks import mllib_peer
from benchmarks.datasets import DATASETS_BY_TASK, get_innovation_overrides, get_label_options, get_pages_path
from benchmarks.harness import print_table, run_benchmark, time_call
from sitestack import api
from sitestack.demo.sites import write_demo
from sitestack.model.persistence import load_model, read_model_file, read_training_sites
from sitestack.spark.session import get_session

WARMUP_FOLD_COUNT = 3


@dataclass(frozen=True)
class Sizes:
    """MLlib takes minutes on each task, so it runs only on the first of `tasks`."""

    tasks: tuple[str, ...] = ("business", "company", "shop")
    innovation_fold_count: int = 10
    default_fold_count: int = 5
    warmup_site_count: int = 120


DEFAULT_SIZES = Sizes()


def time_sitestack(spark, dataset_directory, task, directory, innovation_fold_count, default_fold_count):
    """Ingest, train and predict, with the workspace and a model for each preset in `directory`.

    Returns:
        The frame of ingested pages, and the measurements by name.
    """
    workspace = directory / "workspace"
    overrides_by_preset = {
        "innovation": {"folds": innovation_fold_count, **get_innovation_overrides(dataset_directory)},
        "default": {"folds": default_fold_count},
    }
    pages, ingest_seconds = time_call(
        api.ingest, spark, get_pages_path(dataset_directory), workspace=workspace
    )
    page_count = pages.count()
    measurements = {"pages": page_count, "ingest s": round(ingest_seconds, 1)}
    label_options = get_label_options(dataset_directory, task)
    for preset, overrides in overrides_by_preset.items():
        options = {"workspace": workspace, "model": directory / preset}
        _, train_seconds = time_call(
            api.train, spark, config=preset, overrides=overrides, **label_options, **options
        )
        _, predict_seconds = time_call(api.predict, spark, out=directory / "out.csv", **options)
        scoring_seconds = ingest_seconds + predict_seconds
        measurements |= {
            f"{preset}: train s": round(train_seconds, 1),
            f"{preset}: predict s": round(predict_seconds, 1),
            f"{preset}: pages/s, ingest and predict": round(page_count / scoring_seconds),
            f"{preset}: pages/s, with training": round(page_count / (scoring_seconds + train_seconds)),
        }
    return pages, measurements


def time_mllib(spark, pages, directory):
    """Cross-validate the peer on the sites and folds of the `innovation` model in `directory`.

    Returns:
        The accuracy of each base model, and the seconds taken.
    """
    model = load_model(directory / "innovation")
    sites = read_training_sites(directory / "innovation").to_dicts()
    rows = [(site["site"], float(model.classes.index(site["label"])), site["fold"]) for site in sites]
    labels = spark.createDataFrame(rows, mllib_peer.LABELS_SCHEMA)
    # The peer reads a Parquet table whose site keys are already computed and whose duplicates are removed.
    pages_path = str(directory / "pages")
    pages.write.parquet(pages_path)
    return time_call(mllib_peer.cross_validate, spark.read.parquet(pages_path), labels, model.config)


def run_warmup(spark, directory, sizes):
    """Run sitestack and the peer on a small crawl, so that the timed runs load no JVM classes."""
    write_demo(directory, sites=sizes.warmup_site_count)
    pages, _ = time_sitestack(
        spark, directory, "innovative", directory, WARMUP_FOLD_COUNT, sizes.default_fold_count
    )
    time_mllib(spark, pages, directory)


def main(data_directory, work_directory, sizes=DEFAULT_SIZES):
    """Print the times. Return the measurements by data set, and the accuracies of MLlib and the stack."""
    spark = get_session()
    run_warmup(spark, work_directory / "warmup", sizes)
    pages = {}
    measurements = {}
    for task in sizes.tasks:
        name = DATASETS_BY_TASK[task]
        pages[name], measurements[name] = time_sitestack(
            spark,
            data_directory / name,
            task,
            work_directory / name,
            sizes.innovation_fold_count,
            sizes.default_fold_count,
        )
    peer_dataset = DATASETS_BY_TASK[sizes.tasks[0]]
    rows = []
    for key in measurements[peer_dataset]:
        rows.append({"": key, **{name: str(values[key]) for name, values in measurements.items()}})
    print_table(rows)

    peer_accuracies, peer_seconds = time_mllib(spark, pages[peer_dataset], work_directory / peer_dataset)
    train_seconds = measurements[peer_dataset]["innovation: train s"]
    metrics = json.loads(read_model_file(work_directory / peer_dataset / "innovation", "metrics.json"))
    accuracies = {"mllib": max(peer_accuracies.values()), "stack": metrics["nested"]["accuracy"]}
    print(
        f"\nOn {peer_dataset}, MLlib takes {peer_seconds:.1f} s and sitestack {train_seconds} s: "
        f"{peer_seconds / train_seconds:.1f} times faster.\n"
        f"Accuracy: MLlib's best base model {accuracies['mllib']:.3f}, the stack {accuracies['stack']:.3f}."
    )
    return measurements, accuracies


if __name__ == "__main__":
    run_benchmark(main, __doc__)
