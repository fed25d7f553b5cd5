import ctypes
import os
import signal

import pytest

from sitestack.views.images.isolation import run_isolated
from sitestack.web.captures import RecordSkippedError


@pytest.mark.parametrize(
    ("function", "argument", "reason"),
    [
        (ctypes.string_at, 0, "parser_crashed"),
        (sum, range(10**15), "parser_timed_out"),
        (int, "x", "parser_failed_ValueError"),
    ],
)
def test_crash_timeout_or_exception_fails_only_the_current_call(function, argument, reason):
    with pytest.raises(RecordSkippedError, match=reason):
        run_isolated(0.3, function, argument)
    assert run_isolated(5, abs, -1) == 1


def test_killed_child_is_restarted_without_failing_a_call():
    child_pid = run_isolated(5, os.getpid)
    os.kill(child_pid, signal.SIGKILL)
    assert run_isolated(5, abs, -1) == 1
