"""Evaluates `estimate`, `explain`, `drift` and `review` on the public data sets, with the preset `default`.

Models are kept in WORK, if it is given, so that a second run reuses them.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
from warcio.archiveiterator import ArchiveIterator

from benchmarks.datasets import BINARY_TASKS, DATASETS_BY_TASK, get_pages_path
from benchmarks.harness import print_table, run_benchmark, time_call
from sitestack import api
from sitestack.api._drift import DEFAULT_MAX_DISTANCE
from sitestack.model.persistence import load_model, read_training_sites
from sitestack.web.urls import SiteKeys
from tests.helpers import population_trials

REVIEW_TASK = "topic"
FLIPPED_SHARE = 0.05
SAMPLE_SIMULATIONS = {
    "random": population_trials.simulate_random_sample,
    "by-class": population_trials.simulate_by_class_sample,
}


@dataclass(frozen=True)
class Sizes:
    """`estimate_tasks` have two classes, and `drift_tasks` are tasks of homepages."""

    estimate_tasks: tuple[str, ...] = BINARY_TASKS
    drift_tasks: tuple[str, ...] = ("topic", "company")
    fold_count: int = 5
    trial_count: int = 500
    sample_sizes: tuple[int, ...] = (1000, 300)
    explanations_per_task: int = 3
    review_seed_count: int = 3


DEFAULT_SIZES = Sizes()


def train_if_missing(workspace, labels_path, task, model_directory, sizes, crawl=(), baseline=True):
    """Train a model of the column `task` unless `model_directory` exists, and return `model_directory`."""
    if not model_directory.exists():
        api.train(
            None,
            workspace=workspace,
            labels=labels_path,
            model=model_directory,
            crawl=crawl,
            columns=api.Columns(label=task),
            overrides={"folds": sizes.fold_count, "baseline": baseline},
        )
    return model_directory


def read_nested_predictions(model_directory):
    """Return a model's training sites, its classes, and nested probabilities of shape (sites, classes)."""
    sites = read_training_sites(model_directory)
    classes = load_model(model_directory).classes
    return sites, classes, sites.select(f"p_{name}" for name in classes).to_numpy()


def evaluate_estimates(models, sizes):
    """Print and return the rows of simulated simple samples, and those of simulated register samples."""
    sample_rows = []
    register_rows = []
    for task in sizes.estimate_tasks:
        sites, classes, probabilities = read_nested_predictions(models[task])
        y_pred = (sites["nested_label"] == classes[1]).to_numpy().astype(int)
        y_true = (sites["label"] == classes[1]).to_numpy().astype(int)
        pool = population_trials.PredictionPool(probabilities, y_pred, y_true)
        for sample_size in sizes.sample_sizes:
            for sample_name, simulate in SAMPLE_SIMULATIONS.items():
                metrics = population_trials.run_trials(simulate, pool, sample_size, sizes.trial_count)[None]
                sample_rows.append(
                    {
                        "task": task,
                        "sample": sample_name,
                        "labels": sample_size,
                        "coverage": metrics["coverage"],
                        "error, points": 100 * metrics["share"],
                        "survey alone": 100 * metrics["survey_share"],
                        "counting": 100 * metrics["counted_share"],
                        "ratio": metrics["share"] / metrics["counted_share"],
                    }
                )
            metrics_by_region = population_trials.run_trials(
                population_trials.simulate_register, pool, sample_size, sizes.trial_count
            )
            coverage = {region or "all": metrics["coverage"] for region, metrics in metrics_by_region.items()}
            register_rows.append({"task": task, "labels": sample_size, **coverage})
    print_table(sample_rows, dict.fromkeys(["error, points", "survey alone", "counting"], ".2f"))
    print("Coverage in a register, by region")
    print_table(register_rows)
    return sample_rows, register_rows


def evaluate_explanations(work_directory, models, sizes):
    """Print and return the largest differences of the summed contributions from two scores.

    Returns:
        The difference from the explanation's score, and that from the nested score that training stored.
    """
    errors = []
    durations = []
    for task, model_directory in models.items():
        workspace = work_directory / DATASETS_BY_TASK[task]
        sites = read_training_sites(model_directory).sample(sizes.explanations_per_task, seed=0)
        for site in sites.to_dicts():
            explanation, seconds = time_call(
                api.explain, None, site["site"], workspace=workspace, model=model_directory
            )
            parts = explanation.parts.collect()
            # A remainder would make the sum equal the score by construction.
            assert "rest" not in {part.kind for part in parts}
            contribution_sum = sum(part.push for part in parts)
            stored_score = np.log(site[f"p_{explanation.label}"] / site[f"p_{explanation.rival}"])
            errors.append([abs(contribution_sum - explanation.score), abs(contribution_sum - stored_score)])
            durations.append(seconds)
    score_error, stored_score_error = np.max(errors, axis=0)
    print(
        f"In {len(errors)} explanations, the sum of the contributions differs from the score by at most "
        f"{score_error:.1g}, and from the nested score that training stored by at most "
        f"{stored_score_error:.1g}. The median time is {np.median(durations):.1f} s."
    )
    return score_error, stored_score_error


def read_site_records(crawl_directory):
    """Return, for each site in `crawl_directory`, the concatenated gzip members of its WARC records."""
    records_by_site = defaultdict(bytes)
    for path in sorted(crawl_directory.glob("*.warc.gz")):
        content = path.read_bytes()
        with path.open("rb") as file:
            records = ArchiveIterator(file)
            for record in records:
                site = SiteKeys().get_site_from_url(record.rec_headers["WARC-Target-URI"] or "")
                if site:
                    offset = records.get_record_offset()
                    records_by_site[site] += content[offset : offset + records.get_record_length()]
    return list(records_by_site.values())


def ingest_drift_crawls(data_directory, work_directory):
    """Ingest three crawls into the workspace `same`, and all except `seen` into the workspace `other`.

    `seen` and `unseen` are random halves of homepages. `mixed` is `unseen` with a fifth replaced from shops.
    """
    rng = np.random.default_rng(1)
    homepages = read_site_records(data_directory / "homepages/crawl")
    shops = read_site_records(data_directory / "shops/crawl")
    rng.shuffle(homepages)
    rng.shuffle(shops)
    unseen = homepages[1::2]
    replaced_count = len(unseen) // 5
    crawls = {
        "seen": homepages[::2],
        "unseen": unseen,
        "mixed": shops[:replaced_count] + unseen[replaced_count:],
    }
    for crawl_name, records in crawls.items():
        path = work_directory / f"{crawl_name}.warc.gz"
        if path.exists():
            continue
        path.write_bytes(b"".join(records))
        api.ingest(None, path, workspace=work_directory / "same", crawl=crawl_name)
        if crawl_name != "seen":
            api.ingest(None, path, workspace=work_directory / "other", crawl=crawl_name)


def evaluate_drift(data_directory, work_directory, sizes):
    """Print and return `drift` results in the training workspace, and in one without the training crawl."""
    ingest_drift_crawls(data_directory, work_directory)
    labels_path = data_directory / "homepages/labels.csv"
    rows = []
    for task in sizes.drift_tasks:
        model_directory = work_directory / f"half-{task}"
        train_if_missing(work_directory / "same", labels_path, task, model_directory, sizes, crawl="seen")
        for workspace_name in ("same", "other"):
            for crawl_name in ("unseen", "mixed"):
                shifts = api.drift(
                    None, workspace=work_directory / workspace_name, model=model_directory, crawl=crawl_name
                ).shifts
                drifted_measures = [
                    f"{shift.measure} {shift.distance:.2f}"
                    for shift in shifts
                    if shift.is_drift(DEFAULT_MAX_DISTANCE)
                ]
                rows.append(
                    {
                        "task": task,
                        "workspace": workspace_name,
                        "crawl": crawl_name,
                        "lowest p": min(shift.p_value for shift in shifts),
                        "drift": ", ".join(drifted_measures) or "none",
                    }
                )
    print_table(rows)
    return rows


def evaluate_review(work_directory, clean_model_directory, sizes):
    """Flip labels and retrain. Print and return the share of flipped labels in as many rows of `review`."""
    workspace = work_directory / DATASETS_BY_TASK[REVIEW_TASK]
    labels_path = work_directory / "noisy.csv"
    sites, classes, probabilities = read_nested_predictions(clean_model_directory)
    y_true = np.array([classes.index(label) for label in sites["label"]])
    runner_up_classes = (probabilities - np.eye(len(classes))[y_true]).argmax(axis=1)
    flipped_count = round(FLIPPED_SHARE * len(y_true))
    rows = []
    for noise_kind in ("random", "runner-up"):
        shares = {}
        for seed in range(sizes.review_seed_count):
            rng = np.random.default_rng(seed)
            flipped_indexes = rng.choice(len(y_true), flipped_count, replace=False)
            if noise_kind == "random":
                wrong_classes = (y_true + rng.integers(1, len(classes), len(y_true))) % len(classes)
            else:
                wrong_classes = runner_up_classes
            y_noisy = y_true.copy()
            y_noisy[flipped_indexes] = wrong_classes[flipped_indexes]
            sites.select("site", label=pl.Series(classes).gather(y_noisy)).write_csv(labels_path)

            model_directory = work_directory / f"{noise_kind}-{seed}"
            train_if_missing(workspace, labels_path, "label", model_directory, sizes, baseline=False)
            first_rows = api.review(None, workspace=workspace, model=model_directory).head(flipped_count)
            is_flipped = np.isin([row.site for row in first_rows], sites["site"].gather(flipped_indexes))
            shares[f"seed {seed}"] = float(is_flipped.mean())
        rows.append({"flipped to": noise_kind, **shares, "mean": float(np.mean(list(shares.values())))})
    print(f"Share of flipped labels among the first {flipped_count} rows")
    print_table(rows)
    return rows


def main(data_directory, work_directory, sizes=DEFAULT_SIZES):
    """Print each evaluation, and return their results by command name."""
    tasks = [*sizes.estimate_tasks, REVIEW_TASK]
    for name in dict.fromkeys(DATASETS_BY_TASK[task] for task in tasks):
        api.ingest(None, get_pages_path(data_directory / name), workspace=work_directory / name)
    models = {}
    for task in tasks:
        name = DATASETS_BY_TASK[task]
        labels_path = data_directory / name / "labels.csv"
        models[task] = train_if_missing(
            work_directory / name, labels_path, task, work_directory / task, sizes
        )
    return {
        "estimate": evaluate_estimates(models, sizes),
        "explain": evaluate_explanations(work_directory, models, sizes),
        "drift": evaluate_drift(data_directory, work_directory, sizes),
        "review": evaluate_review(work_directory, models[REVIEW_TASK], sizes),
    }


if __name__ == "__main__":
    run_benchmark(main, __doc__, has_cache=True)
