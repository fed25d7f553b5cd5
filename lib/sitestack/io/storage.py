"""Reads and writes files on a local disk, an object store or a web server, without Spark.

The filesystem layer is `pyarrow.fs` and not fsspec, whose HTTP and S3 backends need aiohttp and s3fs on every
executor, and whose S3 backend has a retry policy of its own. Remote reads are retried by `io.retry`.
"""

import os
import re
import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
from pyarrow import fs

from sitestack.errors import InputError
from sitestack.io import http_files
from sitestack.io.retry import call_with_retries
from sitestack.io.seekable_file import SeekableFile
from sitestack.utils.scratch import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE, remove_if_abandoned, try_lock

T = TypeVar("T")

Location = str | os.PathLike[str]
PATH_TYPES = (str, os.PathLike)

_SCHEME = re.compile(r"[a-z][a-z0-9]+:/", re.IGNORECASE)
_ACL_ATTRIBUTE = "system.posix_acl_access"
_TEMPORARY_NAME = re.compile(r"\.(?P<target>.+)\.[0-9a-f]{32}\.tmp")


def make_absolute(location: Location) -> str:
    """Return `location` as a URL or an absolute path, which does not depend on the working directory."""
    text = re.sub(r"^file:(//)?", "", os.fspath(location))
    return text.rstrip("/") if _SCHEME.match(text) else os.path.abspath(os.path.expanduser(text))


def is_local(location: Location) -> bool:
    """Return whether `location` is a path on the local filesystem."""
    return not _SCHEME.match(make_absolute(location))


def resolve_links(location: Location) -> str:
    """Return the absolute `location` with symbolic links resolved."""
    return os.path.realpath(make_absolute(location)) if is_local(location) else make_absolute(location)


def resolve_filesystem(location: Location) -> tuple[fs.FileSystem, str]:
    """Return the filesystem of `location`, and the path within that filesystem."""
    text = make_absolute(location)
    if is_local(text):
        return fs.LocalFileSystem(), text
    try:
        # Arrow knows neither Hadoop's schemes s3a and s3n nor Databricks's scheme dbfs.
        if match := re.fullmatch(r"s3[an]?://([^/]+)(.*)", text, re.DOTALL):
            filesystem, bucket = _open_s3_filesystem(match[1], os.getpid())
            return filesystem, bucket + match[2]
        return fs.FileSystem.from_uri(re.sub(r"^dbfs:/+", "/dbfs/", text))
    except pa.ArrowInvalid as error:
        raise InputError(f"Can't open {text}: {error}") from None


@cache
def _open_s3_filesystem(bucket: str, process_id: int) -> tuple[fs.FileSystem, str]:
    """Cached for each process, because it requests the bucket's region from AWS unless an endpoint is set."""
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        region = os.environ.get("AWS_REGION", "us-east-1")
        return fs.S3FileSystem(endpoint_override=endpoint, region=region), bucket
    return fs.FileSystem.from_uri(f"s3://{bucket}")


def _retry_if_remote(location: Location, operation: Callable[[], T]) -> T:
    return operation() if is_local(location) else call_with_retries(operation, fail_fast=True)


def get_file_info(location: Location) -> fs.FileInfo:
    """Return the type, size and modification time of `location`. The type is `NotFound` if it is absent."""
    absolute_location = make_absolute(location)
    if http_files.is_http_url(absolute_location):
        try:
            return _retry_if_remote(location, lambda: http_files.get_file_info(absolute_location))
        except OSError as error:
            raise InputError(f"Can't open {absolute_location}: {error}") from None
    filesystem, path = resolve_filesystem(location)
    return _retry_if_remote(location, lambda: filesystem.get_file_info(path))


def is_present(location: Location) -> bool:
    """Return whether a file or a directory exists at `location`."""
    return bool(get_file_info(location).type != fs.FileType.NotFound)


def _open_without_retries(location: Location) -> pa.NativeFile | http_files.HttpFile:
    absolute_location = make_absolute(location)
    if http_files.is_http_url(absolute_location):
        return http_files.HttpFile(absolute_location)
    filesystem, path = resolve_filesystem(location)
    return filesystem.open_input_file(path)


class RetryingFile(SeekableFile):
    """The file at `location`, opened on the first read and again after each failed one.

    Every read goes through `call_with_retries`, which also defines `fail_fast` and the errors.
    """

    def __init__(self, location: Location, fail_fast: bool = False) -> None:
        self._location = location
        self._fail_fast = fail_fast
        self._file: Any = None

    @cached_property
    def size(self) -> int:  # type: ignore[override]
        return int(self._call_with_retries(lambda file: file.size()))

    def read_at(self, size: int, position: int) -> bytes:
        return bytes(self._call_with_retries(lambda file: file.read_at(size, position)))

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()

    def _call_with_retries(self, operation: Callable[[Any], T]) -> T:
        def run_attempt() -> T:
            if self._file is None:
                self._file = _open_without_retries(self._location)
            try:
                return operation(self._file)
            except OSError:
                self._file = None
                raise

        return call_with_retries(run_attempt, self._fail_fast)


def open_file(location: Location) -> pa.NativeFile | RetryingFile:
    """Open `location` as an unbuffered, seekable stream. Reads of a remote file are retried."""
    return _open_without_retries(location) if is_local(location) else RetryingFile(location, fail_fast=True)


def read_bytes(location: Location) -> bytes:
    """Return the content of the file `location`. Raise `InputError` if there is no such file."""
    if not get_file_info(location).is_file:
        raise InputError(f"There is no file {location}.")

    def read_content() -> bytes:
        with closing(_open_without_retries(location)) as file:
            return bytes(file.read())

    return _retry_if_remote(location, read_content)


def list_file_infos(
    directory: Location, recursive: bool = True, allow_not_found: bool = False
) -> dict[str, fs.FileInfo]:
    """Return the files in `directory`, by their path after that of `directory`, with its leading slash.

    `recursive` and `allow_not_found` are as in `pyarrow.fs.FileSelector`.
    """
    filesystem, path = resolve_filesystem(directory)
    selector = fs.FileSelector(path, allow_not_found=allow_not_found, recursive=recursive)
    entries = _retry_if_remote(directory, lambda: filesystem.get_file_info(selector))
    return {entry.path[len(path) :]: entry for entry in entries if entry.is_file}


def list_files(directory: Location) -> set[str]:
    """Return the relative paths of all files under `directory`, which need not exist."""
    return {path[1:] for path in list_file_infos(directory, allow_not_found=True)}


def is_absent_or_empty(directory: Path) -> bool:
    """Return whether the local `directory` has no entries."""
    return not directory.exists() or not any(directory.iterdir())


def create_private_directory(directory: Path) -> None:
    """Create `directory` with access for its owner alone, or restrict it likewise if it exists and is empty.

    An existing directory with the setgid bit was prepared for a group, and keeps the group's access.
    """
    if not is_absent_or_empty(directory):
        return
    if not directory.exists():
        directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        return
    mode = stat.S_IMODE(directory.stat().st_mode)
    removed_bits = stat.S_IRWXO if mode & stat.S_ISGID else stat.S_IRWXO | stat.S_IRWXG
    # Only the owner may change the mode, and some mounted stores have none.
    with suppress(OSError):
        directory.chmod(mode & ~removed_bits)


def copy_permissions(source: str, destination: str) -> None:
    """Give the local file `destination` the mode, group, owner and ACL of `source`, where allowed."""
    source_stat = os.stat(source)
    for user_id, group_id in ((-1, source_stat.st_gid), (source_stat.st_uid, -1)):
        with suppress(OSError):
            os.chown(destination, user_id, group_id)
    with suppress(OSError):
        os.chmod(destination, stat.S_IMODE(source_stat.st_mode))
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(destination, _ACL_ATTRIBUTE, os.getxattr(source, _ACL_ATTRIBUTE))


@contextmanager
def open_atomic(location: Location, is_private: bool = False) -> Iterator[pa.NativeFile]:
    """Yield a stream whose content atomically replaces the file `location` when the block succeeds.

    A replaced file keeps its permissions, and a symbolic link keeps its target. With `is_private`, a new
    file is readable by its owner alone.
    """
    filesystem, path = resolve_filesystem(resolve_links(location))
    directory, name = path.rsplit("/", 1)
    temporary_path = f"{directory}/.{name}.{uuid.uuid4().hex}.tmp"
    with ExitStack() as cleanup:
        if is_local(location):
            descriptor = _create_local_temporary_file(
                Path(temporary_path), is_private or os.path.exists(path)
            )
            cleanup.callback(os.close, descriptor)
        else:
            _remove_remote_temporary_files(filesystem, directory, name)
        cleanup.callback(_delete_if_present, filesystem, temporary_path)
        with filesystem.open_output_stream(temporary_path, compression=None) as stream:
            yield stream
        if is_local(location):
            os.fsync(descriptor)
            if os.path.exists(path):
                copy_permissions(path, temporary_path)
        filesystem.move(temporary_path, path)


def _create_local_temporary_file(temporary_path: Path, is_private: bool) -> int:
    """Create and lock `temporary_path`, and return its descriptor. Remove abandoned siblings first."""
    temporary_path.parent.mkdir(parents=True, exist_ok=True)
    for sibling in temporary_path.parent.glob(".*.tmp"):
        # An empty file may belong to a process that has not locked it yet.
        with suppress(FileNotFoundError):
            if _TEMPORARY_NAME.fullmatch(sibling.name) and sibling.is_file() and sibling.stat().st_size:
                remove_if_abandoned(sibling)
    mode = PRIVATE_FILE_MODE if is_private else 0o666
    descriptor = os.open(temporary_path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode)
    try_lock(descriptor)
    return descriptor


def _remove_remote_temporary_files(filesystem: fs.FileSystem, directory: str, name: str) -> None:
    """An object store has no locks, so only the temporary files of the file `name` are removed."""
    with suppress(OSError):
        for entry in filesystem.get_file_info(fs.FileSelector(directory, allow_not_found=True)):
            if (match := _TEMPORARY_NAME.fullmatch(entry.base_name)) and match["target"] == name:
                filesystem.delete_file(entry.path)


def _delete_if_present(filesystem: fs.FileSystem, path: str) -> None:
    with suppress(FileNotFoundError):
        filesystem.delete_file(path)
