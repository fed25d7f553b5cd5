"""Runs the commands of docs/tutorial.md in order, and compares their output with the page."""

import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from sitestack.cli import main
from tests.helpers.files import read_csv

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
# Each command, and the output that the page shows directly after it.
STEPS = re.findall(r"```sh\n(sitestack .*)\n```\n(?:\n```text\n((?s:.*?))\n```)?", TUTORIAL)
DECIMAL = re.compile(r"\d+\.\d+%?")
# Other library versions may give slightly different metrics.
TOLERANCE = 0.03


@pytest.fixture(scope="module")
def tutorial_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tutorial")


@pytest.fixture(scope="module")
def outputs(spark, tutorial_directory):
    """The standard output of each command."""
    outputs = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tutorial_directory)
        for command, _ in STEPS:
            with redirect_stdout(io.StringIO()) as stdout:
                main(shlex.split(command)[1:])
            outputs[command] = stdout.getvalue()
    return outputs


def mask_decimals(line):
    return DECIMAL.sub("#", line).split()


def parse_decimals(line):
    return [float(text[:-1]) / 100 if text.endswith("%") else float(text) for text in DECIMAL.findall(line)]


def test_every_command_of_the_page_is_found():
    assert len(STEPS) == TUTORIAL.count("```sh") > 0


@pytest.mark.parametrize(
    ("command", "expected_output"), [pytest.param(*step, id=step[0].split()[1]) for step in STEPS if step[1]]
)
def test_a_command_prints_what_the_page_shows(outputs, command, expected_output):
    actual_lines = outputs[command].splitlines()
    for expected_line in expected_output.splitlines():
        if expected_line != "...":
            matches = [line for line in actual_lines if mask_decimals(line) == mask_decimals(expected_line)]
            assert matches, f"{expected_line!r} is not in:\n{outputs[command]}"
            expected_values = pytest.approx(parse_decimals(expected_line), abs=TOLERANCE, rel=0.1)
            assert parse_decimals(matches[0]) == expected_values


def test_the_estimates_have_narrower_intervals_than_the_survey_alone(outputs, tutorial_directory):
    rows = read_csv(tutorial_directory / "estimates.csv")
    assert {row["group"] for row in rows} == {"", "large", "small"}
    for row in rows:
        assert float(row["high"]) - float(row["low"]) < float(row["survey_high"]) - float(row["survey_low"])
