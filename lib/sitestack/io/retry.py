"""The retry policy of reads from web servers and object stores, and of input files on any filesystem."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# The delay before each retry. Together they cover an outage of 75 seconds.
RETRY_DELAYS_SECONDS: tuple[float, ...] = (0.5, 1, 2, 4, 8, 30, 30)
# The retry counts with `fail_fast`, which take 7.5 seconds for any error and 1.5 for an unreachable host.
_FAIL_FAST_RETRY_COUNT = 4
_FAIL_FAST_CONNECTION_RETRY_COUNT = 2
_MAX_RETRY_AFTER_SECONDS = 120


class PermanentReadError(OSError):
    """A read failed for a reason that a retry cannot change, such as a server without range support."""


class TransientReadError(OSError):
    """A server is overloaded or failing, and asks for a delay of at least `retry_after_seconds`."""

    def __init__(self, message: str, retry_after_seconds: float = 0) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


_PERMANENT_ERRORS = (
    FileNotFoundError,
    PermissionError,
    IsADirectoryError,
    NotADirectoryError,
    PermanentReadError,
)
# Arrow raises a plain OSError for most failures of an object store, with the cause only in the message.
_ARROW_ERROR_TYPES: dict[type[OSError], re.Pattern[str]] = {
    FileNotFoundError: re.compile(r"AWS Error (NO_SUCH_BUCKET|NO_SUCH_KEY|RESOURCE_NOT_FOUND)"),
    # A denied read aborts an ingest. As a PermissionError it would only mark the file as unreadable.
    PermanentReadError: re.compile(
        r"AWS Error (ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH)"
        r"|HTTP status (301|501|4(?!08|29)\d\d)|Status\((PERMISSION_DENIED|UNAUTHENTICATED)"
        r"|Azure Error: .*\b40[13] |is a directory"
    ),
    ConnectionError: re.compile(r"AWS Error NETWORK_CONNECTION|Could(n't| not) (resolve|connect)"),
}


def call_with_retries(operation: Callable[[], T], fail_fast: bool = False) -> T:
    """Return the result of `operation`, and call it again after each transient `OSError`.

    Args:
        operation: An idempotent read.
        fail_fast: Retry for a few seconds only. For the first access to a location, where a failure
            is more likely a wrong argument than an outage.

    Raises:
        OSError: The first permanent error, or else the last error with the attempt count.
    """
    retry_count = 0
    while True:
        try:
            return operation()
        except OSError as raw_error:
            error = _classify_error(raw_error)
        if isinstance(error, _PERMANENT_ERRORS):
            raise error
        delays = RETRY_DELAYS_SECONDS
        if fail_fast:
            is_unreachable = isinstance(error, ConnectionError)
            delays = delays[: _FAIL_FAST_CONNECTION_RETRY_COUNT if is_unreachable else _FAIL_FAST_RETRY_COUNT]
        if retry_count >= len(delays):
            raise OSError(f"{error}, after {retry_count + 1} attempts") from error
        requested_delay = error.retry_after_seconds if isinstance(error, TransientReadError) else 0
        time.sleep(max(delays[retry_count], min(requested_delay, _MAX_RETRY_AFTER_SECONDS)))
        retry_count += 1


def _classify_error(error: OSError) -> OSError:
    """Return `error` as the subclass of `OSError` that its message indicates."""
    if type(error) is OSError:
        for error_type, pattern in _ARROW_ERROR_TYPES.items():
            if pattern.search(str(error)):
                return error_type(str(error))
    return error
