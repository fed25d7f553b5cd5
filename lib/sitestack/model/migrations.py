"""Converts the files of an earlier model format to the current one, in memory."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

# The class paths in the `.skops` files of format 1, and their current paths.
_FORMAT_1_CLASS_PATHS = {
    f"sitestack.learners.{old_path}": f"sitestack.estimators.{new_path}"
    for old_path, new_path in {
        "presence_bayes.PresenceBayes": "binary_naive_bayes.BinaryNaiveBayes",
        "presence_bayes.AttributeWeightedBayes": "binary_naive_bayes.AttributeWeightedNaiveBayes",
        "kernel_ridge.KernelRidge": "kernel_ridge.KernelRidge",
        "discriminant.RegularisedDiscriminant": "discriminant.RegularizedDiscriminant",
        "centroids.ShrunkenCentroids": "shrunken_centroids.ShrunkenCentroids",
        "conditional_tree.ConditionalTree": "conditional_tree.ConditionalTree",
        "slad.Slad": "slad.Slad",
    }.items()
}
# By format 1 class path, the fitted attributes that have been renamed.
_FORMAT_1_ATTRIBUTE_NAMES = {
    "sitestack.learners.kernel_ridge.KernelRidge": {"centres_": "centers_"},
    "sitestack.learners.discriminant.RegularisedDiscriminant": {"roots_": "cholesky_factors_"},
    "sitestack.learners.slad.Slad": {"favours_": "pattern_classes_"},
}


def migrate_stack_files(files: Mapping[str, bytes], format_version: int) -> dict[str, bytes]:
    """Return `files`, the files of one stack of model format `format_version`, in the current format."""
    if format_version > 1:
        return dict(files)
    return {name: _migrate_archive(data) if name.endswith(".skops") else data for name, data in files.items()}


def _migrate_archive(data: bytes) -> bytes:
    """Return the skops archive `data` with the current class paths and attribute names in its schema."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as destination:
        for name in source.namelist():
            content = source.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=_migrate_node)).encode()
            destination.writestr(name, content)
    return buffer.getvalue()


def _migrate_node(node: dict[str, Any]) -> dict[str, Any]:
    old_path = f"{node.get('__module__')}.{node.get('__class__')}"
    if old_path not in _FORMAT_1_CLASS_PATHS:
        return node
    node["__module__"], _, node["__class__"] = _FORMAT_1_CLASS_PATHS[old_path].rpartition(".")
    # The content of an object's node is the node of its `__dict__`.
    attributes = node["content"]["content"]
    new_names = _FORMAT_1_ATTRIBUTE_NAMES.get(old_path, {})
    node["content"]["content"] = {new_names.get(name, name): value for name, value in attributes.items()}
    return node
