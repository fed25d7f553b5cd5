"""Runs the benchmarks that time command lines, on tiny inputs."""

import math

import polars as pl
import pytest

from benchmarks import command_times, scaling, scoring_speed
from tests.helpers.benchmark_data import FOLD_COUNT, SITE_COUNT


def test_command_times_runs_every_command_through_both_interfaces(in_process_commands, tmp_path):
    sizes = command_times.Sizes(
        "tiny", site_count=40, label_count=30, served_site_count=1, fold_count=FOLD_COUNT
    )
    rows = command_times.main(tmp_path, [sizes])
    assert [row["command"] for row in rows] == [
        *("crawl", "ingest", "train", "predict", "predict again", "explain"),
        *("estimate", "review", "drift", "export pages", "compare"),
    ]
    assert all(list(row) == ["command", "command line, tiny", "Python, tiny"] for row in rows)
    # `export pages` is the last command that writes this file.
    assert [pl.read_csv(path).height for path in tmp_path.glob("*/out.csv")] == [40, 40]


def test_scaling_ingests_trains_and_predicts_at_each_size(in_process_commands, tmp_path):
    sizes = scaling.Sizes(
        medium_site_count=30,
        large_site_count=50,
        sites_per_file=20,
        sites_per_small_file=5,
        default_label_counts=(30,),
        naive_bayes_label_counts=(45,),
        fold_count=FOLD_COUNT,
    )
    rows = scaling.main(tmp_path / "crawls", tmp_path, sizes)
    assert [row["command"] for row in rows] == [
        "ingest 30 sites in one file",
        "ingest 30 sites in 6 files",
        "ingest 30 sites in 2 files",
        "ingest 50 sites in 3 files",
        "train default on 30 sites",
        "train naive Bayes on 45 sites",
        "predict 30 sites",
        "predict 50 sites",
    ]
    assert pl.read_csv(tmp_path / "large.csv").height == 50


def test_scoring_speed_scores_the_same_sites_as_its_peers(in_process_commands, data_directory, tmp_path):
    sizes = scoring_speed.Sizes(
        page_count=SITE_COUNT, file_count=3, tiny_page_count=8, round_count=1, fold_count=FOLD_COUNT
    )
    rows = scoring_speed.main(data_directory, tmp_path, tmp_path / "scratch", sizes)
    assert len(rows) == len(scoring_speed.COMPARISONS)
    assert all(math.isfinite(row["ratio"]) for row in rows)
    # Each peer's last run is on the tiny crawl.
    sites = set(pl.read_csv(tmp_path / "scratch/0/tiny-default.csv")["site"])
    assert sites
    assert set(pl.read_csv(tmp_path / "peer.csv", has_header=False).to_series()) == sites
    assert set(pl.read_csv(tmp_path / "mllib.csv/*.csv", has_header=False).to_series()) == sites


@pytest.mark.parametrize(("peer_total_seconds", "break_even"), [(42, "400"), (12, "never")])
def test_scoring_break_even_is_where_the_saving_repays_the_fixed_cost(peer_total_seconds, break_even):
    sizes = scoring_speed.Sizes(page_count=1020, tiny_page_count=20)
    total_seconds = {"job": 30, "peer": peer_total_seconds}
    row = scoring_speed.build_comparison_row("job", "peer", total_seconds, {"job": 10, "peer": 2}, sizes)
    assert row["faster from, pages"] == break_even
