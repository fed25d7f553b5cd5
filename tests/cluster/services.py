"""A standalone Spark cluster and an S3 store, started on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOST, KEY, SECRET = "127.0.0.1", "sitestack-test", "sitestack-test-secret"
# The services get none of the developer's settings or credentials, and no client looks any up.
MINIMAL_ENVIRONMENT = {
    **{name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ},
    # A different OpenBLAS kernel would round the last digit differently from the local run.
    **{name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")},
    "SPARK_LOCAL_IP": HOST,
    "AWS_EC2_METADATA_DISABLED": "true",
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def find_free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def start_service(command, directory, ready_text, environment=MINIMAL_ENVIRONMENT):
    """Yield the process once its output contains `ready_text`, and kill it after the block."""
    directory.mkdir(parents=True)
    with (directory / "log").open("w") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=directory,
            env=environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 90
        while ready_text not in (output := (directory / "log").read_text()):
            assert process.poll() is None and time.monotonic() < deadline, output[-3000:]
            time.sleep(0.2)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def get_spark_home(environment):
    return next((ROOT / environment).glob("lib/python*/site-packages/pyspark"))


@contextmanager
def start_standalone_cluster(spark_home, directory):
    """Yield the master's URL and the processes of two single-core workers."""
    master_port, master_ui_port, *worker_ui_ports = find_free_ports(4)
    url = f"spark://{HOST}:{master_port}"
    environment = {
        **MINIMAL_ENVIRONMENT,
        "SPARK_HOME": str(spark_home),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    launcher = spark_home / "bin/spark-class"
    with ExitStack() as stack:
        command = [launcher, "org.apache.spark.deploy.master.Master", "-h", HOST, "-p", master_port]
        command += ["--webui-port", master_ui_port]
        stack.enter_context(start_service(command, directory / "master", "ALIVE", environment))
        workers = []
        for index, ui_port in enumerate(worker_ui_ports):
            worker_directory = directory / f"worker{index}"
            command = [launcher, "org.apache.spark.deploy.worker.Worker", "-h", HOST, "-c", 1, "-m", "2g"]
            command += ["-d", worker_directory, "--webui-port", ui_port, url]
            worker = start_service(command, worker_directory, "Successfully registered", environment)
            workers.append(stack.enter_context(worker))
        yield url, workers


def list_executor_pids(worker):
    children_files = Path(f"/proc/{worker.pid}/task").glob("*/children")
    child_pids = [int(pid) for path in children_files for pid in path.read_text().split()]
    return [pid for pid in child_pids if "ExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_text()]


@contextmanager
def start_object_store(directory):
    """Yield the endpoint's URL."""
    identity = {
        "name": "test",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, find_free_ports(len(names)), strict=True))
    command = [ROOT / ".seaweedfs/bin/weed", "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}", "-s3"]
    command += [f"-s3.config={directory / 's3.json'}", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += [
        "-master.volumeSizeLimitMB=100",
        "-volume.max=30",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with start_service(command, directory / "store", "Start Seaweed S3 API Server"):
        yield f"http://{HOST}:{ports['s3.port']}"
