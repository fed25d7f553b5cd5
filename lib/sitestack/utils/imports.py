"""Imports the classes that registries name. A registry holds paths, so that reading it imports nothing."""

from importlib import import_module
from typing import Any


def import_class(path: str) -> type[Any]:
    """Import and return the class at the dotted `path`."""
    module_name, _, class_name = path.rpartition(".")
    return getattr(import_module(module_name), class_name)
