"""Killed jobs, concurrent jobs and unusable input. SITESTACK_KILLS=20 runs the kill test 20 times."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random
from unittest.mock import Mock

import pytest

from sitestack import api
from sitestack.cli import main
from sitestack.errors import InputError
from sitestack.model import directory
from sitestack.model.directory import is_model_directory
from sitestack.model.persistence import load_model

TABLE_NAMES = ("pages", "views", "features", "terms", "meta", "predictions")
# The line that the job prints before it ingests, trains and predicts, and that phase's approximate duration.
PHASE_SECONDS = {"Starting Spark": 14, "Crawl 'main'": 14, "Model: ": 4}


def export_tables(spark, workspace):
    return {
        name: sorted(map(str, api.export(spark, name, workspace=workspace).collect())) for name in TABLE_NAMES
    }


def start_and_kill_job(demo, working_directory, phase, random):
    """Start `sitestack run`, and kill its process group at a random time after it prints `phase`."""
    command = [sys.executable, "-um", "sitestack", "run", demo / "crawl", "--labels", demo / "labels.csv"]
    command += ["--config", "innovation", "--set", "folds=4", "--workspace", "w", "--out", "out.csv"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    environment["TMPDIR"] = str(working_directory)
    pipe_options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        command, cwd=working_directory, env=environment, start_new_session=True, **pipe_options
    ) as job:
        assert any(line.startswith(phase) for line in job.stdout)
        time.sleep(random.uniform(0, PHASE_SECONDS[phase]))
        os.killpg(job.pid, signal.SIGKILL)


@pytest.mark.parametrize("trial_index", range(int(os.environ.get("SITESTACK_KILLS", "1"))))
def test_rerunning_a_killed_job_gives_identical_results(
    spark, demo_run, demo, tmp_path, monkeypatch, trial_index
):
    def run_job():
        arguments = {"labels": demo / "labels.csv", "out": tmp_path / "out.csv", "overrides": {"folds": 4}}
        api.run(spark, demo / "crawl", workspace=tmp_path / "w", config="innovation", **arguments)

    start_and_kill_job(
        demo, tmp_path, list(PHASE_SECONDS)[trial_index % len(PHASE_SECONDS)], Random(trial_index)
    )
    assert [path.name[:10] for path in tmp_path.glob("*-*")] == ["sitestack-"]
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp_path))
        main(["--help"])
    assert list(tmp_path.glob("*-*")) == []
    model_directory = tmp_path / "w/models/innovative"
    if is_model_directory(model_directory):
        assert load_model(model_directory).id == load_model(demo_run.model).id
    if trial_index == 0:
        # The default run has only this trial, so it also simulates a kill while the model is being saved.
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(directory, "_write_file", Mock(side_effect=KeyboardInterrupt))
            run_job()
        assert not is_model_directory(model_directory)
    run_job()
    assert (tmp_path / "out.csv").read_text() == (demo / "predictions.csv").read_text()
    assert export_tables(spark, tmp_path / "w") == export_tables(spark, demo / "workspace")


def test_concurrent_ingests_store_no_duplicates(spark, demo_run, demo, tmp_path):
    def ingest_demo(_):
        return api.ingest(spark, demo / "crawl", workspace=tmp_path, units=demo / "labels.csv")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ingest_demo, range(2)))
    pages = spark.read.format("delta").load(str(tmp_path / "records")).where("kind = 'page'")
    assert pages.count() == pages.select("url").distinct().count() > 1000
    assert api.export(spark, "units", workspace=tmp_path).count() == 162
    assert api.export(spark, "files", workspace=tmp_path).count() == 4


def test_too_many_unreadable_files_fail_the_ingest_after_readable_files_are_stored(spark, demo, tmp_path):
    (tmp_path / "broken.warc.gz").write_text("<html>Slow down</html>")
    inputs = [demo / "crawl", tmp_path / "broken.warc.gz"]
    with pytest.raises(InputError, match=r"(?s)1 of 5 files are unreadable.*broken\.warc\.gz: it is an HTML"):
        api.ingest(spark, inputs, workspace=tmp_path / "w", overrides={"ingest.max_unreadable_share": 0.1})
    assert api.export(spark, "pages", workspace=tmp_path / "w").count() > 1000


def test_labels_of_another_crawl_are_rejected_before_feature_extraction(spark, demo_run, demo, tmp_path):
    (tmp_path / "labels.csv").write_text(
        "site,label\n" + "".join(f"s{index}.example,{index % 2}\n" for index in range(20))
    )
    api.ingest(spark, demo / "crawl/synthetic-0.warc.gz", workspace=tmp_path / "w")
    with pytest.raises(InputError, match=r"None of the 20 labeled sites .* s0\.example \(row 2\)"):
        api.train(spark, workspace=tmp_path / "w", labels=tmp_path / "labels.csv", model=tmp_path / "m")
    assert not (tmp_path / "w/features").exists()
