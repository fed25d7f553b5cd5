"""Log records and spinners on a terminal."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

STEPS_SCRIPT = """
import logging
from sitestack.cli.console import print_log_records
from sitestack.utils.progress import log_step

logger = logging.getLogger("sitestack.test")
with print_log_records(), log_step("Outer"):
    with log_step("Inner"), log_step("Inner"):
        logger.info("Result \\x1b[31m for `columns.site`")
    logger.warning("Warning")
"""
HIDE_CURSOR = "\x1b[?25l"
SHOW_CURSOR = "\x1b[?25h"
ERASE_LINE = "\x1b[2K"


@pytest.fixture(scope="module")
def terminal_output():
    """What `STEPS_SCRIPT` writes to a pseudoterminal that is both its standard output and standard error."""
    controller, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "PYTHONIOENCODING": "utf-8"}
    output = b""
    with subprocess.Popen(
        [sys.executable, "-c", STEPS_SCRIPT], stdout=terminal, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        # On Linux, reading raises EIO once the process has closed the terminal.
        with suppress(OSError):
            while chunk := os.read(controller, 4096):
                output += chunk
    os.close(controller)
    assert process.returncode == 0, output
    return output.decode()


def test_a_result_starts_on_an_erased_line(terminal_output):
    assert f"{ERASE_LINE}Result" in terminal_output


def test_escape_sequences_are_replaced_and_parameters_become_options(terminal_output):
    assert "Result \ufffd[31m for --site-column" in terminal_output


def test_the_outer_spinner_resumes_after_a_nested_step(terminal_output):
    after_nested_steps = terminal_output.partition("Warning")[2]
    assert re.search(r"Outer(?!:)", after_nested_steps)


def test_the_cursor_is_restored(terminal_output):
    assert terminal_output.rindex(SHOW_CURSOR) > terminal_output.rindex(HIDE_CURSOR)
