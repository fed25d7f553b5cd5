"""Tests the child processes and the tables of the benchmarks, without Spark."""

import pytest

from benchmarks.harness import print_table
from benchmarks.processes import monitor_command, run_module


def test_run_module_returns_the_output(tmp_path):
    path = tmp_path / "input.json"
    path.write_text("[1]")
    assert run_module("json.tool", "--compact", path).stdout == "[1]\n"


def test_run_module_reports_the_error_output_of_a_failure(tmp_path):
    path = tmp_path / "input.json"
    path.write_text("[")
    with pytest.raises(RuntimeError, match="exited with 1:\nExpecting value"):
        run_module("json.tool", path)


def test_monitor_command_measures_the_driver(tmp_path):
    usage = monitor_command("demo", tmp_path / "demo")
    assert (tmp_path / "demo/labels.csv").exists()
    assert usage.driver_mb > 0
    assert usage.java_mb == 0


def test_monitor_command_reports_the_output_of_a_failure():
    with pytest.raises(RuntimeError, match=r"(?s)exited with 2:.*No such command"):
        monitor_command("unknown")


def test_print_table_applies_the_format_of_each_column(capsys):
    print_table([{"name": "first", "s": 1.26, "f1": 0.5}], {"s": ".1f"})
    assert capsys.readouterr().out.split() == ["name", "s", "f1", "first", "1.3", "0.500"]
