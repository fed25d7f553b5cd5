"""Runs sitestack and its peers in child processes, and measures their time and memory."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# `drift` exits with 3 when it detects drift.
SUCCESS_EXIT_CODES = (0, 3)
_PROJECT_DIRECTORY = Path(__file__).parents[1]
_POLL_INTERVAL_SECONDS = 0.2
_MAX_ERROR_CHARACTERS = 3000


class ModuleRun(NamedTuple):
    """The start (in Unix time), duration and output of a child process."""

    start_time: float
    seconds: float
    stdout: str
    stderr: str


class ResourceUsage(NamedTuple):
    """A command's wall time, mean number of busy cores, and peak resident memory by kind of process."""

    seconds: float
    busy_cores: float
    driver_mb: int
    java_mb: int
    largest_worker_mb: int


def run_module(module_name, *arguments):
    """Run `python -m module_name arguments` in the project directory, and return a `ModuleRun`."""
    command = _build_command(module_name, arguments)
    start_time = time.time()
    process = subprocess.run(command, capture_output=True, text=True, cwd=_PROJECT_DIRECTORY)
    seconds = time.time() - start_time
    if process.returncode != 0:
        raise _build_exit_error(command, process.returncode, process.stderr)
    return ModuleRun(start_time, seconds, process.stdout, process.stderr)


def monitor_command(command_name, *arguments):
    """Run `sitestack command_name arguments`, print its steps' durations, and return its `ResourceUsage`."""
    command = _build_command("sitestack", [command_name, *arguments])
    peak_mb = Counter()
    cpu_seconds_by_pid = {}
    start_time = time.time()
    with tempfile.TemporaryFile("w+") as output_file:
        driver = psutil.Popen(command, stdout=output_file, stderr=subprocess.STDOUT)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for process in [driver, *driver.children(recursive=True)]:
                    kind = _get_process_kind(process, driver)
                    peak_mb[kind] = max(peak_mb[kind], process.memory_info().rss >> 20)
                    cpu_times = process.cpu_times()
                    cpu_seconds_by_pid[process.pid] = cpu_times.user + cpu_times.system
            time.sleep(_POLL_INTERVAL_SECONDS)
        output_file.seek(0)
        output = output_file.read()
    if driver.returncode not in SUCCESS_EXIT_CODES:
        raise _build_exit_error(command, driver.returncode, output)
    seconds = time.time() - start_time
    step_lines = [line for line in output.splitlines() if line.endswith(" s")]
    print(command_name, *step_lines, sep="; ", file=sys.stderr)
    busy_cores = sum(cpu_seconds_by_pid.values()) / seconds
    return ResourceUsage(seconds, busy_cores, peak_mb["driver"], peak_mb["java"], peak_mb["worker"])


def _build_command(module_name, arguments):
    return [sys.executable, "-m", module_name, *map(str, arguments)]


def _build_exit_error(command, exit_code, output):
    return RuntimeError(f"{' '.join(command)} exited with {exit_code}:\n{output[-_MAX_ERROR_CHARACTERS:]}")


def _get_process_kind(process, driver):
    if process is driver:
        return "driver"
    return "java" if process.name() == "java" else "worker"
