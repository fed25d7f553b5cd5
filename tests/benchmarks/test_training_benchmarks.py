"""Runs the benchmarks that time training and the search, on tiny inputs."""

import json
import re

import pytest

from benchmarks import training_speed
from benchmarks.processes import run_module
from tests.helpers.benchmark_data import FOLD_COUNT, PAGES_PER_SITE, SITE_COUNT


def test_training_speed_trains_both_presets_and_the_peer(spark, data_directory, tmp_path):
    sizes = training_speed.Sizes(
        tasks=("business",),
        innovation_fold_count=FOLD_COUNT,
        default_fold_count=FOLD_COUNT,
        warmup_site_count=45,
    )
    measurements, accuracies = training_speed.main(data_directory, tmp_path, sizes)
    assert measurements["french-sites"]["pages"] == SITE_COUNT * PAGES_PER_SITE
    assert {"innovation: train s", "default: predict s"} <= measurements["french-sites"].keys()
    assert 0.7 < accuracies["mllib"] <= 1
    assert 0.7 < accuracies["stack"] <= 1


@pytest.mark.jvm
def test_search_cost_reports_every_measurement(data_directory):
    sizes = {
        "fold_count": FOLD_COUNT,
        "genome_count": 3,
        "grid_size": 2,
        "sweep_repeat_count": 1,
        "mllib_repeat_count": 1,
    }
    # This benchmark stops its Spark session, so it must not use the shared one.
    output = run_module("benchmarks.search_cost", data_directory, f"--sizes={json.dumps(sizes)}").stdout
    search_line, sweep_line, grid_line, mllib_line, one_core_line = output.splitlines()
    assert "the search of 12 genomes" in search_line
    assert "With the sweep's 96" in sweep_line
    mean_lead = re.search(r"grid of 8 points, over 4 searches: mean (\S+),", grid_line)[1]
    assert -1 < float(mean_lead) < 1
    assert "MLlib's refit" in mllib_line
    assert one_core_line.startswith("On one core")
