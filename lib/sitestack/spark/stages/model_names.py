"""Assigns each model directory a unique `model_name` in the workspace's training tables.

The `views` table records the directory that owns each name, in the column `OWNER_COLUMN`.
"""

import os
from collections.abc import Collection

from sitestack.errors.credentials import redact_location
from sitestack.io import storage
from sitestack.model.directory import is_model_directory
from sitestack.model.persistence import get_model_name
from sitestack.spark.workspace import Workspace

OWNER_COLUMN = "model_directory"
# The `model_name` of the rows that the latest `compare` wrote.
COMPARISON_NAME = "comparison"


def get_owner_key(workspace: Workspace, directory: storage.Location) -> str:
    """Return the value of `OWNER_COLUMN` for the model in `directory`.

    A local path is relative to a local `workspace`, so that both can be moved together.
    """
    path = storage.resolve_links(directory)
    if workspace.in_catalog or not storage.is_local(workspace.location) or not storage.is_local(path):
        return redact_location(path)
    return os.path.relpath(path, storage.resolve_links(workspace.location))


def _read_owner_keys(workspace: Workspace) -> dict[str, str | None]:
    """Return the owner key of each `model_name`, or None if its rows predate `OWNER_COLUMN`."""
    views = workspace.find_table("views")
    if views is None:
        return {}
    column_names = [name for name in ("model_name", OWNER_COLUMN) if name in views.columns]
    rows = views.select(column_names).distinct().collect()
    return {row.model_name: row.asDict().get(OWNER_COLUMN) for row in rows}


def _resolve_owner_directory(workspace: Workspace, owner_key: str) -> str:
    if owner_key.startswith("/") or "://" in owner_key:
        return owner_key
    return storage.make_absolute(f"{storage.resolve_links(workspace.location)}/{owner_key}")


def get_default_directory(workspace: Workspace, name: str) -> str:
    """Return the directory in which `run` stores the model `name` of `workspace` by default."""
    separator = "-" if workspace.in_catalog else "/"
    return f"{workspace.location}{separator}models/{name}"


def list_model_directories(workspace: Workspace, names: Collection[str]) -> list[str]:
    """Return the recorded and the default directories of the models of `workspace` with these `names`."""
    owner_keys = _read_owner_keys(workspace).values()
    directories = [_resolve_owner_directory(workspace, owner_key) for owner_key in owner_keys if owner_key]
    directories += [get_default_directory(workspace, name) for name in names]
    return [directory for directory in dict.fromkeys(directories) if get_model_name(directory) in names]


def find_model_name(workspace: Workspace, model: storage.Location) -> str:
    """Return the `model_name` in `workspace` of `model`, which is a directory or already such a name."""
    is_name = not is_model_directory(model) and (
        str(model) == get_model_name(model) or str(model) in _read_owner_keys(workspace)
    )
    return str(model) if is_name else resolve_model_name(workspace, model)


def resolve_model_name(workspace: Workspace, directory: storage.Location) -> str:
    """Return the `model_name` in `workspace` of the model in `directory`.

    That is the directory's name. If another model has it, parent directories are prepended, as in `b/topic`.
    """
    owner_keys = _read_owner_keys(workspace)
    directory_key = get_owner_key(workspace, directory)
    if owned_names := [name for name, owner_key in owner_keys.items() if owner_key == directory_key]:
        return min(owned_names)

    def is_available(name: str) -> bool:
        if name == COMPARISON_NAME:
            return False
        if name not in owner_keys:
            return True
        owner_key = owner_keys[name]
        if owner_key is None:
            # Rows without an owner are attributed to an existing model of that name.
            return is_model_directory(directory)
        return not is_model_directory(_resolve_owner_directory(workspace, owner_key))

    parent_names = redact_location(storage.make_absolute(directory)).split("/")[:-1]
    name = get_model_name(directory)
    while parent_names and not is_available(name):
        name = f"{parent_names.pop()}/{name}"
    return name
