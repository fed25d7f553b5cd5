"""Runs native decoders in a child process, so that a crash or a hang fails only the current image."""

import os
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from sitestack.web.captures import RecordSkippedError

T = TypeVar("T")

MAX_DECODER_MEMORY_BYTES = 2 << 30
# The child may have been killed or corrupted before the current call, so a crash is retried once.
_MAX_ATTEMPTS = 2
_READY_LINE = b"ready\n"


def run_isolated(timeout_seconds: float, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, computed in the child process.

    `timeout_seconds` is CPU time, so that load on the machine causes no timeout.

    Raises:
        RecordSkippedError: The call raised an exception, timed out or crashed. The message is the reason.
    """
    request = pickle.dumps((timeout_seconds, function, arguments), pickle.HIGHEST_PROTOCOL)
    for _ in range(_MAX_ATTEMPTS):
        child = _get_child_process(os.getpid())
        assert child.stdin and child.stdout
        try:
            child.stdin.write(request)
            child.stdin.flush()
            outcome = pickle.load(child.stdout)
        except BaseException as error:
            _get_child_process.cache_clear()
            child.kill()
            with suppress(BrokenPipeError):
                child.communicate()
            if not isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                raise
            if child.wait() == -signal.SIGPROF:
                raise RecordSkippedError("parser_timed_out") from None
            continue
        if isinstance(outcome, RecordSkippedError):
            raise outcome
        return outcome
    raise RecordSkippedError("parser_crashed")


@cache
def _get_child_process(parent_pid: int) -> "subprocess.Popen[bytes]":
    """Return the child, which exits when its stdin closes. It is cached by `parent_pid`, as Spark forks."""
    child = subprocess.Popen(
        [sys.executable, "-c", f"from {__name__} import _serve_requests; _serve_requests()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # Spark adds a job's shipped files to `sys.path`, but not to PYTHONPATH.
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert child.stdout
    if not any(line == _READY_LINE for line in child.stdout):
        raise RuntimeError(f"The image decoder process did not start (exit code {child.wait()}).")
    return child


def _serve_requests() -> None:
    # A failed import must stop the child at startup, and not be stored as the outcome of each image.
    import sitestack.views.images.decoding  # noqa: F401

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # This fails on macOS, and where the existing hard limit is lower.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_DECODER_MEMORY_BYTES, MAX_DECODER_MEMORY_BYTES))
    # The signal's default action ends the process, even inside native code.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    requests = sys.stdin.buffer
    responses = sys.stdout.buffer
    responses.write(b"\n" + _READY_LINE)
    responses.flush()
    while requests.peek(1):  # type: ignore[union-attr]
        timeout_seconds, function, arguments = pickle.load(requests)
        signal.setitimer(signal.ITIMER_PROF, timeout_seconds)
        try:
            outcome = function(*arguments)
        except RecordSkippedError as error:
            outcome = error
        except Exception as error:
            outcome = RecordSkippedError(f"parser_failed_{type(error).__name__}")
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(outcome, responses, pickle.HIGHEST_PROTOCOL)
        responses.flush()
