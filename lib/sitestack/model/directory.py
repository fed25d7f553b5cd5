"""Replaces the files of a model's directory so that it holds the old model or the new one at every moment.

An object store cannot rename a directory, so one protocol serves all filesystems. The new files are written
to STAGING, and its manifest last. That write is the commit: from then on a reader takes each file from
STAGING if it is still there. The files are then moved to their final paths, the manifest last.
"""

import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io import storage

MANIFEST = "manifest.json"
STAGING = ".staged"


class ModelDirectory:
    """Reads the files of the model that was last committed to `location`."""

    def __init__(self, location: storage.Location) -> None:
        self.location = storage.make_absolute(location)
        self._staging = f"{self.location}/{STAGING}"
        is_staged = storage.is_present(f"{self._staging}/{MANIFEST}")
        self.staged_names = storage.list_files(self._staging) if is_staged else set()

    def _get_path(self, name: str) -> str:
        return f"{self._staging if name in self.staged_names else self.location}/{name}"

    def contains(self, name: str) -> bool:
        """Return whether the model has the file or subdirectory `name`."""
        is_staged = any(staged_name.startswith(f"{name}/") for staged_name in self.staged_names)
        return is_staged or storage.is_present(self._get_path(name))

    def read_file(self, name: str) -> bytes | None:
        """Return the content of the file `name`, or None if it is absent."""
        path = self._get_path(name)
        return storage.read_bytes(path) if storage.is_present(path) else None


def is_model_directory(location: storage.Location) -> bool:
    """Return whether `location` holds a model's manifest, published or staged."""
    return bool(_list_model_files(location) or _list_model_files(f"{location}/{STAGING}"))


def _list_model_files(directory: storage.Location) -> set[str]:
    """Return the files that the manifest in `directory` lists, itself included, or none without one."""
    with suppress(InputError, OSError, ValueError, KeyError, TypeError):
        manifest = json.loads(storage.read_bytes(f"{directory}/{MANIFEST}"))
        if "content_hash" in manifest:
            return {MANIFEST, *manifest["files"]}
    return set()


def check_only_model_files(location: storage.Location) -> None:
    """Raise `InputError` unless `location` is absent, empty or a model: saving deletes nothing else."""
    if storage.get_file_info(location).is_file:
        raise InputError(f"The model directory {location} is a file. Use an empty or new directory.")
    names = {name for name in storage.list_files(location) if not name.startswith(f"{STAGING}/")}
    model_names = _list_model_files(location) | _list_model_files(f"{location}/{STAGING}")
    foreign_names = sorted(name for name in names - model_names if not name.endswith(".DS_Store"))
    if foreign_names:
        raise InputError(
            f"{location} contains files that are not listed in a model's {MANIFEST}: "
            f"{format_truncated_list(foreign_names, 3)}. Use an empty or new directory."
        )


def replace_model_files(
    location: storage.Location,
    manifest: bytes,
    files: Mapping[str, bytes],
    verify: Callable[[ModelDirectory], object],
) -> None:
    """Commit `manifest` and `files` to `location`, unless `verify` raises on the staged files."""
    directory = storage.resolve_links(location)
    staging = f"{directory}/{STAGING}"
    filesystem, staging_path = storage.resolve_filesystem(staging)
    with _lock_directory(directory):
        check_only_model_files(directory)
        _publish_staged_files(directory)
        if storage.is_local(directory):
            storage.create_private_directory(Path(staging))
        try:
            for name, data in files.items():
                _write_file(f"{staging}/{name}", data)
            verify(ModelDirectory(staging))
            with storage.open_atomic(f"{staging}/{MANIFEST}") as stream:
                stream.write(manifest)
        except BaseException:
            with suppress(OSError):
                # Delete the staged manifest first: if it exists, the commit has happened and must be undone.
                if storage.is_present(f"{staging}/{MANIFEST}"):
                    filesystem.delete_file(f"{staging_path}/{MANIFEST}")
                filesystem.delete_dir(staging_path)
            raise
        _publish_staged_files(directory)


@contextmanager
def _lock_directory(directory: str) -> Iterator[None]:
    """Create a local `directory` with owner-only permissions, and lock it against concurrent saves."""
    if not storage.is_local(directory):
        yield
        return
    storage.create_private_directory(Path(directory))
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        # Some mounted filesystems do not support flock.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _write_file(location: str, data: bytes) -> None:
    filesystem, path = storage.resolve_filesystem(location)
    if storage.is_local(location):
        filesystem.create_dir(path.rpartition("/")[0])
    with filesystem.open_output_stream(path, compression=None) as stream:
        stream.write(data)
    if storage.is_local(location):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def _publish_staged_files(directory: str) -> None:
    """Move committed files out of STAGING and delete it. An interrupted call can be repeated."""
    filesystem, root = storage.resolve_filesystem(directory)
    staging = f"{directory}/{STAGING}"
    if new_names := _list_model_files(staging):
        existing_names = storage.list_files(directory)
        for name in (_list_model_files(directory) - new_names) & existing_names:
            filesystem.delete_file(f"{root}/{name}")
        staged_names = (storage.list_files(staging) & new_names) - {MANIFEST}
        for name in [*sorted(staged_names), MANIFEST]:
            if storage.is_local(directory):
                filesystem.create_dir(f"{root}/{name}".rpartition("/")[0])
                if name in existing_names:
                    storage.copy_permissions(f"{root}/{name}", f"{root}/{STAGING}/{name}")
            filesystem.move(f"{root}/{STAGING}/{name}", f"{root}/{name}")
    if storage.is_present(staging):
        filesystem.delete_dir(f"{root}/{STAGING}")
    if storage.is_local(directory):
        _remove_empty_subdirectories(directory)


def _remove_empty_subdirectories(directory: str) -> None:
    # A bottom-up walk yields `directory` itself last.
    for subdirectory, _, _ in list(os.walk(directory, topdown=False))[:-1]:
        with suppress(OSError):
            os.rmdir(subdirectory)


def check_outside_stored_data(location: storage.Location) -> None:
    """Raise `InputError` if `location`, with symbolic links resolved, is inside a model or a Delta table."""
    path = storage.resolve_links(location)
    parents = [path[: slash.start()] for slash in re.finditer(r"(?<![:/])/", path) if slash.start()]
    for parent in reversed(parents):
        if is_model_directory(parent):
            raise InputError(f"{location} is inside the model {parent}. Use a path outside it.")
        if _is_delta_table(parent):
            raise InputError(f"{location} is inside the Delta table {parent}. Use a path outside it.")


def _is_delta_table(directory: str) -> bool:
    try:
        return storage.is_present(f"{directory}/_delta_log")
    except OSError:
        # Access to a store is often limited to one prefix.
        return False
