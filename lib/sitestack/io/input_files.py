"""Opens the input files of an ingest, so that a failed read is never reported as a corrupt file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO

from sitestack.errors import FileAccessError, SetupError
from sitestack.io import storage
from sitestack.io.retry import PermanentReadError
from sitestack.io.seekable_file import SeekableFile

_LOCAL_BUFFER_BYTES = 1 << 16
# Larger, because each read of a remote file is a request.
_REMOTE_BUFFER_BYTES = 1 << 22


def open_input(path: str) -> IO[bytes]:
    """Open `path` as a buffered, seekable stream whose reads are retried.

    Its reads raise `FileAccessError` if the file is missing or cannot be opened by this user, and
    `SetupError` on any other failure, such as a denied request to an object store.
    """
    buffer_size = _LOCAL_BUFFER_BYTES if storage.is_local(path) else _REMOTE_BUFFER_BYTES
    return io.BufferedReader(_InputStream(path), buffer_size)


def read_range(path: str, position: int, size: int) -> bytes:
    """Return up to `size` bytes of `path` from the offset `position`. Errors are as for `open_input`."""
    with _InputStream(path) as stream:
        return stream.read_at(size, position)


class _InputStream(SeekableFile):
    def __init__(self, path: str) -> None:
        self._path = path
        # Local paths are retried too, because they may be on a mounted object store.
        self._file = storage.RetryingFile(path)

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        with self._convert_errors():
            return self._file.size

    def read_at(self, size: int, position: int) -> bytes:
        with self._convert_errors():
            return self._file.read_at(size, position)

    def close(self) -> None:
        self._file.close()
        super().close()

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        """Replace each `OSError`, which zipfile and the Parquet reader would report as a corrupt file."""
        try:
            yield
        except (FileNotFoundError, PermissionError) as error:
            raise FileAccessError(f"an executor can't open it ({type(error).__name__})") from None
        except PermanentReadError as error:
            raise SetupError(f"Reading {self._path} failed ({error}).") from None
        except OSError as error:
            raise SetupError(
                f"Reading {self._path} failed ({error}). "
                "Run the command again: it skips the files that are already ingested."
            ) from None
