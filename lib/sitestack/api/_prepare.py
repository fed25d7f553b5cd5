"""The `prepare` command."""

import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sitestack.demo.sites import write_demo
from sitestack.errors import SetupError
from sitestack.spark.session import build_local_settings, get_class_archive_path
from sitestack.utils.progress import log_step

logger = logging.getLogger(__name__)

_WARMUP_ARGUMENTS = (
    "run crawl --labels labels.csv --workspace work --out out.csv --config innovation --set folds=3"
)
_ARCHIVE_NAME = "classes.jsa"


def prepare() -> None:
    """Reduce the startup time of later commands that use a local Spark session.

    This downloads the required jars and runs a small job. The job fills Numba's cache of compiled functions,
    and makes the JVM write a class data sharing archive, which later JVMs map into memory.

    Raises:
        SetupError: Java or a jar is unavailable, or the job failed.
    """
    # Called for its checks and downloads, so that their errors are raised by this process.
    build_local_settings()
    archive_path = get_class_archive_path()
    archive_path.parent.mkdir(parents=True, exist_ok=True)
    archive_path.unlink(missing_ok=True)
    with log_step("Running a warm-up job"), tempfile.TemporaryDirectory(dir=archive_path.parent) as directory:
        _run_warmup_job(Path(directory))
        new_archive_path = Path(directory, _ARCHIVE_NAME)
        if not new_archive_path.exists():
            logger.info("This JVM wrote no class archive, so Spark's startup time is unchanged.")
            return
        new_archive_path.replace(archive_path)
    logger.info(f"Ready. Spark's classes are in {archive_path}.")


def _run_warmup_job(directory: Path) -> None:
    write_demo(directory, sites=60)
    # Reading the output to its end also waits for the JVM, which writes the archive as it exits.
    process = subprocess.run(
        [sys.executable, "-m", "sitestack", *_WARMUP_ARGUMENTS.split()],
        cwd=directory,
        env={**os.environ, "SPARK_SUBMIT_OPTS": f"-XX:ArchiveClassesAtExit={_ARCHIVE_NAME}"},
        capture_output=True,
        text=True,
        check=False,
    )
    if process.returncode:
        raise SetupError(f"The warm-up job failed. {process.stderr[-1000:]}")
