"""Returns the Spark session that a command uses, and starts a local one if there is none."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from threading import Thread

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from xxhash import xxh3_64_hexdigest

from sitestack.errors import SetupError
from sitestack.io import storage
from sitestack.spark import jars
from sitestack.spark.java import find_java
from sitestack.utils.progress import log_step
from sitestack.utils.scratch import PRIVATE_FILE_MODE, get_scratch_directory

_DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}

# Environment variables that show that Spark Connect, Databricks or spark-submit provides the session.
_PLATFORM_VARIABLES = ("SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION")
_SPARK_SUBMIT_VARIABLE = "PYSPARK_GATEWAY_PORT"

_IS_SPARK_3 = pyspark.__version__.startswith("3.")
# A row may be a 20 MB page, but Spark's default batch sizes assume small rows. These settings bound each
# batch by bytes, or by a row count at which the largest pages fit. All can be set in a running session.
BATCH_SETTINGS = {
    "spark.sql.execution.arrow.maxBytesPerBatch": str(16 << 20),
    # Spark 3.5 has no limit in bytes.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100" if _IS_SPARK_3 else "1000",
    "spark.sql.parquet.columnarReaderBatchSize": "8",
    # A row group is buffered while it is written. By default its size is checked every 100 to 10,000 rows.
    "parquet.block.size": str(16 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "4",
}


def get_log_path() -> Path:
    """Return the path of the file that receives the standard error of a local JVM."""
    return jars.get_cache_directory() / "spark.log"


def build_local_settings() -> dict[str, str]:
    """Return the Spark settings for local mode with Delta Lake, after downloading any missing jars."""
    java = find_java(pyspark.__version__)
    class_path = jars.fetch_jars(jars.get_delta_jars(pyspark.__version__), java)
    core_count = int(os.environ.get("SITESTACK_CORES") or _count_usable_cores())
    memory = os.environ.get("SITESTACK_MEMORY") or f"{2 + core_count // 2}g"
    scratch_directory = get_scratch_directory()
    return {
        **_DELTA_SETTINGS,
        **BATCH_SETTINGS,
        "spark.master": f"local[{core_count}]",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, class_path)),
        "spark.driver.memory": memory,
        "spark.driver.maxResultSize": "0",
        "spark.driver.extraJavaOptions": f"-Xms{memory} {_build_java_options()}",
        # A local job listens on the loopback interface only.
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": str(core_count),
        # Shuffle files and the temporary files of Python workers hold page text and labels.
        "spark.local.dir": str(scratch_directory),
        "spark.executorEnv.TMPDIR": str(scratch_directory),
        # The default of 50 makes each read of a small table take seconds.
        "spark.databricks.delta.snapshotPartitions": "1",
        # A command plans hundreds of small queries. These settings let it reuse their generated code.
        "spark.sql.codegen.cache.maxEntries": "2000",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.python.daemon.module": "sitestack.spark.worker_daemon",
        **_build_spark_nlp_settings(),
    }


def get_class_archive_path() -> Path:
    """Return the path of the class data archive that `prepare` writes. The JVM ignores a stale archive."""
    return jars.get_cache_directory() / f"classes-{xxh3_64_hexdigest(os.fsencode(pyspark.__file__))}.jsa"


def _build_java_options() -> str:
    options = [
        # Python workers do most of the computation, so the optimizing JIT compiler costs more than it saves.
        "-XX:TieredStopAtLevel=1",
        "-XX:ReservedCodeCacheSize=256m",
        "-XX:+UseParallelGC",
        "-XX:NewRatio=7",
        "-XX:MetaspaceSize=512m",
        # Spark hangs if one of its service threads runs out of memory.
        "-XX:+ExitOnOutOfMemoryError",
        f'"-Djava.io.tmpdir={get_scratch_directory()}"',
    ]
    if sys.platform == "linux":
        options.append("-XX:+UseTransparentHugePages")
    if get_class_archive_path().exists():
        options.append(f'"-XX:SharedArchiveFile={get_class_archive_path()}"')
    # By default the JVM writes warnings to standard output, which is reserved for results.
    options += ["-Xlog:disable", "-Xlog:all=warning:stderr"]
    return " ".join(options)


def _build_spark_nlp_settings() -> dict[str, str]:
    """Add Spark NLP's jars if an earlier command downloaded them, since a running session cannot add jars."""
    jar_paths = sorted(jars.get_spark_nlp_directory().glob("*.jar"))
    if not jar_paths or not find_spec("sparknlp") or not _IS_SPARK_3:
        return {}
    jar_uris = [path.absolute().as_uri().replace("file:", "local:", 1) for path in jar_paths]
    return {
        # These jars hold other versions of some of Spark's libraries. Unlike `extraClassPath`, `spark.jars`
        # puts them after Spark's own.
        "spark.jars": ",".join(jar_uris),
        "spark.jsl.settings.onnx.intraOpNumThreads": "1",
    }


def should_start_locally() -> bool:
    """Return whether `get_session` would start a local session, because no platform provides one."""
    is_provided = any(name in os.environ for name in (*_PLATFORM_VARIABLES, _SPARK_SUBMIT_VARIABLE))
    return SparkSession.getActiveSession() is None and not is_provided


def configure_worker_python() -> None:
    """Make local workers run this interpreter, single-threaded because Spark runs one worker per core."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")


def get_session(persistent_catalog: bool = False) -> SparkSession:
    """Return the active session, the one that spark-submit or the platform provides, or a new local one.

    Args:
        persistent_catalog: Whether a new local session stores its catalog in the working directory.
    """
    if (active := SparkSession.getActiveSession()) is not None:
        return active
    if not should_start_locally():
        is_submitted = os.environ.keys().isdisjoint(_PLATFORM_VARIABLES)
        return _get_submitted_session() if is_submitted else SparkSession.builder.getOrCreate()
    builder = SparkSession.builder.appName("sitestack").config(map=dict(build_local_settings()))
    if persistent_catalog:
        builder = builder.enableHiveSupport()
        storage.create_private_directory(Path("spark-warehouse"))
    configure_worker_python()
    with log_step("Starting Spark"), _redirect_stderr_descriptor(get_log_path()):
        spark = builder.getOrCreate()
    Thread(target=_start_workers, args=[spark], daemon=True).start()
    return spark


@contextmanager
def apply_batch_settings(spark: SparkSession) -> Iterator[None]:
    """Set each of BATCH_SETTINGS that `spark` does not set, for the duration of the block."""
    applied_keys = []
    for key, value in BATCH_SETTINGS.items():
        # Serverless platforms refuse most settings.
        with suppress(PySparkException):
            if spark.conf.get(key, None) is None:
                spark.conf.set(key, value)
                applied_keys.append(key)
    try:
        yield
    finally:
        # If the session has failed, the exception from the block is the one to report.
        with suppress(Exception):
            for key in applied_keys:
                spark.conf.unset(key)


def _start_workers(spark: SparkSession) -> None:
    """Start a Python worker while Spark plans the first query. That query reports any failure."""
    with suppress(Exception):
        spark.range(0, 1, 1, 1).mapInArrow(lambda batches: batches, "id long").collect()


def _get_submitted_session() -> SparkSession:
    spark = SparkSession.builder.getOrCreate()
    if "Delta" not in (spark.conf.get("spark.sql.extensions", "") or ""):
        options = " ".join(f"--conf {key}={value}" for key, value in _DELTA_SETTINGS.items())
        package = jars.get_delta_jars(spark.version)[0]
        raise SetupError(f"This Spark has no Delta Lake. Add to spark-submit: --packages {package} {options}")
    # spark-submit logs thousands of INFO lines by default. A level that the user set is kept.
    if spark.conf.get("spark.log.level", None) is None:
        spark.sparkContext.setLogLevel("WARN")
    return spark


def _count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _redirect_stderr_descriptor(log_path: Path) -> Iterator[None]:
    """The JVM inherits file descriptor 2, and writes warnings to it before any log setting applies."""
    log_path.parent.mkdir(parents=True, exist_ok=True)
    original_descriptor = os.dup(2)
    try:
        log_path.touch(PRIVATE_FILE_MODE)
        with log_path.open("w") as file:
            os.dup2(file.fileno(), 2)
        yield
    finally:
        os.dup2(original_descriptor, 2)
        os.close(original_descriptor)
