"""`run`, with a search, gives the same predictions however it is deployed. `make test-cluster`.

Drivers and executors get sitestack only from what `make environment` packs.
"""

import os
import signal
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs
from warcio.archiveiterator import ArchiveIterator

from sitestack.spark import jars
from sitestack.spark.java import find_java
from tests.cluster import services
from tests.cluster.services import HOST, KEY, MINIMAL_ENVIRONMENT, ROOT, SECRET, get_spark_home

SETTINGS = ["folds=3", "search.enabled=true", "search.genomes=12", "search.population=6"]
CONFIG = ["--config", "innovation", *(f"--set={setting}" for setting in SETTINGS)]
ENVIRONMENT_BY_SPARK_VERSION = {"4.1": ".venv", "3.5": ".venv-nlp"}


def build_run_arguments(demo, workspace="w", out="out.csv"):
    return [demo / "crawl", "--labels", demo / "labels.csv", "--workspace", workspace, "--out", out, *CONFIG]


@pytest.fixture(scope="module")
def expected(demo, tmp_path_factory):
    directory = tmp_path_factory.mktemp("local")
    subprocess.run(
        [sys.executable, "-m", "sitestack", "run", *build_run_arguments(demo, directory / "w")],
        cwd=directory,
        check=True,
    )
    return (directory / "out.csv").read_text()


def submit_job(
    version,
    master,
    arguments,
    directory,
    job="run",
    conf=None,
    extra_jars=(),
    environment=None,
    on_output_line=None,
):
    """Run `job` with spark-submit as docs/clusters.md describes. `on_output_line` gets each line."""
    delta = jars.fetch_jars(jars.get_delta_jars(version), find_java("3.5"))
    python = str(ROOT / "dist/environment/bin/python")
    settings = {
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.shuffle.partitions": 2,
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.pyspark.driver.python": python,
        "spark.pyspark.python": python if master.startswith("local") else "./environment/bin/python",
        "spark.driver.host": HOST,
        "spark.ui.enabled": "false",
        **(conf or {}),
    }
    installation = get_spark_home(ENVIRONMENT_BY_SPARK_VERSION[version])
    command = [
        installation / "bin/spark-submit",
        "--master",
        master,
        "--jars",
        ",".join(map(str, [*delta, *extra_jars])),
    ]
    if not master.startswith("local"):
        command += ["--archives", f"{ROOT}/dist/environment.tar.gz#environment"]
    for key, value in settings.items():
        command += ["--conf", f"{key}={value}"]
    command.append(ROOT / f"jobs/{job}.py")
    variables = {
        **MINIMAL_ENVIRONMENT,
        "SPARK_HOME": str(installation),
        "HOME": str(directory),
        "PYTHONUNBUFFERED": "1",
        **(environment or {}),
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    lines = []
    with subprocess.Popen(
        ["timeout", "900", *command, *arguments], cwd=directory, env=variables, **pipes
    ) as process:
        for line in process.stdout:
            lines.append(line)
            if on_output_line:
                on_output_line(line)
    (directory / f"{job}.log").write_text("".join(lines))
    assert process.returncode == 0, "".join(line[:300] for line in lines[-40:])
    return "".join(lines)


def test_standalone_with_an_executor_killed(demo, expected, tmp_path):
    with services.start_standalone_cluster(get_spark_home(".venv"), tmp_path) as (master, workers):

        def kill_executor(line):
            if line.startswith("Counting terms"):
                time.sleep(1)
                (executor,) = services.list_executor_pids(workers[0])
                os.kill(executor, signal.SIGKILL)

        output = submit_job(
            "4.1", master, build_run_arguments(demo, tmp_path / "w"), tmp_path, on_output_line=kill_executor
        )
    assert "Lost executor" in output
    assert (tmp_path / "out.csv").read_text() == expected


def test_standalone_on_spark_3_5_with_catalog_tables(demo, expected, tmp_path):
    warehouse = {"spark.sql.warehouse.dir": tmp_path / "warehouse"}
    with services.start_standalone_cluster(get_spark_home(".venv-nlp"), tmp_path) as (master, _):
        submit_job("3.5", master, build_run_arguments(demo, "spark_catalog.survey"), tmp_path, conf=warehouse)
    assert (tmp_path / "out.csv").read_text() == expected
    assert (tmp_path / "warehouse/survey.db/predictions/_delta_log").is_dir()


CONNECT_JOB = """
import sys
from pyspark.sql import SparkSession
from pyspark.sql.connect.dataframe import DataFrame
from sitestack.cli import main
from sitestack.spark.session import build_local_settings, configure_worker_python

# Serverless compute has none of these.
DataFrame.cache = DataFrame.persist = DataFrame.checkpoint = DataFrame.localCheckpoint = None
configure_worker_python()
settings = {key: value for key, value in build_local_settings().items() if key != "spark.master"}
settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
assert isinstance(spark.range(1), DataFrame)
main(["run", *sys.argv[1:]])
"""


def test_spark_connect_without_a_cache(demo, expected, tmp_path):
    command = [sys.executable, "-c", CONNECT_JOB, *build_run_arguments(demo, tmp_path / "w")]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=900)
    assert (tmp_path / "out.csv").read_text() == expected


def build_record_index(crawl):
    rows = []
    for path in sorted(crawl.iterdir()):
        with path.open("rb") as file:
            for record in (records := ArchiveIterator(file)):
                byte_range = {
                    "warc_record_offset": records.get_record_offset(),
                    "warc_record_length": records.get_record_length(),
                }
                rows.append(
                    {
                        "url": record.rec_headers["WARC-Target-URI"],
                        "warc_filename": f"crawl/{path.name}",
                        **byte_range,
                    }
                )
    return pa.Table.from_pylist(rows)


@pytest.fixture
def s3_store(demo, tmp_path, monkeypatch):
    """Yield a filesystem whose bucket `survey` holds the demo's inputs, and options for `submit_job`."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    directory = jars.get_jar_directory() / "hadoop-aws-3.4.2"
    jars.fetch_with_dependencies(
        directory, [jars.Jar("org.apache.hadoop", "hadoop-aws", "3.4.2")], find_java("4.1")
    )
    with services.start_object_store(tmp_path) as endpoint:
        keys = {"access_key": KEY, "secret_key": SECRET}
        store = fs.S3FileSystem(
            endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True, **keys
        )
        store.create_dir("survey")
        for path in [demo / "labels.csv", *(demo / "crawl").iterdir()]:
            fs.copy_files(str(path), f"survey/{path.relative_to(demo)}", destination_filesystem=store)
        pq.write_table(build_record_index(demo / "crawl"), "survey/index/rows.parquet", filesystem=store)
        hadoop = {
            "endpoint": endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "access.key": KEY,
            "secret.key": SECRET,
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }
        arrow = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        submit_options = {
            "conf": {f"spark.hadoop.fs.s3a.{key}": value for key, value in hadoop.items()},
            "extra_jars": [f"local://{jar}" for jar in directory.iterdir()],
            "environment": arrow,
        }
        yield store, submit_options


def test_inputs_workspace_and_model_on_s3(s3_store, expected, tmp_path):
    store, submit_options = s3_store
    locations = [
        "--labels",
        "s3a://survey/labels.csv",
        "--workspace",
        "s3a://survey/w",
        "--out",
        "s3a://survey/out.csv",
    ]
    submit_job("4.1", "local[2]", ["s3a://survey/crawl", *locations, *CONFIG], tmp_path, **submit_options)
    assert store.open_input_stream("survey/out.csv").read().decode() == expected
    assert store.get_file_info("survey/w/models/innovative/manifest.json").is_file


def test_ingest_reads_index_rows_from_s3(s3_store, tmp_path):
    _, submit_options = s3_store
    (tmp_path / "units.csv").write_text("site\nsynthetic-0039.example\nsynthetic-0079.example\n")
    ingest_arguments = [
        "s3a://survey/index",
        "--base-url",
        "s3a://survey",
        "--units",
        "units.csv",
        "--workspace",
        tmp_path / "w",
    ]
    assert "Pages: 2." in submit_job(
        "4.1", "local[2]", ingest_arguments, tmp_path, job="ingest", **submit_options
    )
