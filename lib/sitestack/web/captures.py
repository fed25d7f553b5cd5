"""The result types of the readers of archives and page tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime


class RecordSkippedError(Exception):
    """Input that yields no page. The ingest summary counts `record_count` records under `reason`."""

    def __init__(self, reason: str, record_count: int = 1) -> None:
        super().__init__(reason)
        self.record_count = record_count


@contextmanager
def skip_on_failure() -> Iterator[None]:
    """Convert any failure while parsing one record into a `RecordSkippedError`."""
    try:
        yield
    except (RecordSkippedError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in a Rust extension does not derive from Exception.
        raise RecordSkippedError(f"parser_failed_{type(error).__name__}") from None


@dataclass(frozen=True)
class CorruptRange:
    """A byte range, starting at `offset`, that could not be parsed because of `cause`."""

    offset: int
    cause: str

    def __str__(self) -> str:
        return f"{self.cause} at byte {self.offset:,}"


@dataclass(frozen=True)
class Capture:
    """One fetch of one URL.

    Attributes:
        offset: The position of the record in its input file.
        url: The requested URL.
        fetched_at: The time of the fetch, if known.
        content: A complete HTTP response if `is_http`, and otherwise only the body.
        content_type: The media type of `content`.
        is_http: Whether `content` includes the status line and headers.
        status: The HTTP status code, unless `is_http`.
        title: The page title, if the input stores it separately.
        description: The page description, if the input stores it separately.
        warning: A problem that the ingest summary counts although the capture is kept.
    """

    offset: int
    url: str
    fetched_at: datetime | None
    content: bytes | str
    content_type: str = "text/html"
    is_http: bool = False
    status: int = 200
    title: str = ""
    description: str = ""
    warning: str | None = None


ReadResult = Capture | RecordSkippedError | CorruptRange
