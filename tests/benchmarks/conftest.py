import io
import time
from contextlib import redirect_stderr, redirect_stdout

import pytest

from benchmarks import processes, scoring_job
from sitestack import cli
from tests.helpers.benchmark_data import write_benchmark_data


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("benchmark-data")
    write_benchmark_data(directory)
    return directory


@pytest.fixture(scope="module")
def in_process_commands(spark):
    """Run the benchmarks' sitestack command lines in the shared session, instead of starting a JVM for each.

    The peers still run in child processes, and test_processes.py covers the functions that this replaces.
    """
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("benchmarks.command_times.monitor_command", _run_command_in_process)
        monkeypatch.setattr("benchmarks.scaling.monitor_command", _run_command_in_process)
        monkeypatch.setattr("benchmarks.scoring_speed.run_module", _run_module_in_process)
        yield


def _run_command_in_process(*arguments):
    start_time = time.time()
    try:
        cli.main(list(map(str, arguments)))
    except SystemExit as exit_request:
        if exit_request.code not in processes.SUCCESS_EXIT_CODES:
            raise
    return processes.ResourceUsage(time.time() - start_time, 0.0, 0, 0, 0)


def _run_module_in_process(module_name, *arguments):
    if module_name == "benchmarks.scoring_peers":
        return processes.run_module(module_name, *arguments)
    start_time = time.time()
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        if module_name == "sitestack":
            cli.main(list(map(str, arguments)))
        else:
            assert module_name == scoring_job.__name__
            scoring_job.main(*map(str, arguments))
    return processes.ModuleRun(start_time, time.time() - start_time, stdout.getvalue(), stderr.getvalue())
