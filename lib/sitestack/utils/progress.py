"""Reports progress through `logging`. The command line renders these records on standard error."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

PROGRESS_LOGGER_NAME = "sitestack.progress"
# Attribute of the DEBUG records that enclose a step: True when it starts, False when it ends.
STEP_ATTRIBUTE = "is_step_running"

_logger = logging.getLogger(PROGRESS_LOGGER_NAME)


def log_progress(message: str) -> None:
    """Log `message` as progress, which is not part of a command's result."""
    _logger.info(message)


@contextmanager
def log_step(name: str) -> Iterator[None]:
    """Log the start and the end of the block as the step `name`, and its duration if it succeeds."""
    start_time = time.monotonic()
    _logger.debug(name, extra={STEP_ATTRIBUTE: True})
    try:
        yield
    finally:
        _logger.debug(name, extra={STEP_ATTRIBUTE: False})
    log_progress(f"{name}: {time.monotonic() - start_time:.1f} s")
