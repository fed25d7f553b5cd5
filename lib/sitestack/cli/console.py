"""Prints results on standard output, and progress and warnings on standard error."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from sitestack.cli.option_names import to_option_names
from sitestack.utils.control_characters import replace_control_characters
from sitestack.utils.progress import PROGRESS_LOGGER_NAME, STEP_ATTRIBUTE

# Site names and labels are printed, so no text may be interpreted as markup or as a terminal escape sequence.
_stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_stdout = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _sanitize_text(text: str) -> Text:
    return Text("\n".join(map(replace_control_characters, text.split("\n"))))


def print_result(text: str) -> None:
    """Print `text` on standard output."""
    _stdout.print(_sanitize_text(text))


def print_diagnostic(text: str) -> None:
    """Print `text` on standard error."""
    _stderr.print(_sanitize_text(text))


class _ConsoleHandler(logging.Handler):
    """Shows a spinner for the innermost running step, and prints other records with option names."""

    def __init__(self) -> None:
        super().__init__()
        self._running_steps: list[str] = []
        self._spinner: Status | None = None

    def emit(self, record: logging.LogRecord) -> None:
        is_step_record = hasattr(record, STEP_ATTRIBUTE)
        if not is_step_record and record.levelno < logging.INFO:
            return
        message = record.getMessage()
        # Both streams may be one terminal, on which a result would be appended to the spinner's line.
        self._stop_spinner()
        if is_step_record:
            self._update_running_steps(message, getattr(record, STEP_ATTRIBUTE))
        elif record.levelno >= logging.WARNING or record.name == PROGRESS_LOGGER_NAME:
            print_diagnostic(to_option_names(message))
        else:
            print_result(to_option_names(message))
        self._start_spinner()

    def close(self) -> None:
        self._stop_spinner()
        super().close()

    def _update_running_steps(self, step_name: str, is_running: bool) -> None:
        if is_running:
            self._running_steps.append(step_name)
        elif step_name in self._running_steps:
            self._running_steps.remove(step_name)

    def _start_spinner(self) -> None:
        if self._running_steps and _stderr.is_terminal:
            self._spinner = _stderr.status(_sanitize_text(self._running_steps[-1]))
            self._spinner.start()

    def _stop_spinner(self) -> None:
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None


@contextmanager
def print_log_records() -> Iterator[None]:
    """Print the records of the `sitestack` logger for the duration of the block."""
    logger = logging.getLogger("sitestack")
    handler = _ConsoleHandler()
    previous_level = logger.level
    previous_propagate = logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    # A platform may have a root handler, which would print each record again.
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate
