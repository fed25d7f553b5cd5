"""Versions of the code that turns pages into predictions, and checks of stored data against them."""

import logging
from functools import cache
from importlib import resources
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from xxhash import xxh3_128

from sitestack.errors import InputError

logger = logging.getLogger(__name__)

_LIBRARIES = (
    "sitestack",
    "numpy",
    "scipy",
    "scikit-learn",
    "skops",
    "polars",
    "simplemma",
    "spark-nlp",
    "publicsuffixlist",
)


@cache
def get_library_versions() -> dict[str, str | None]:
    """Return the installed version of each library that predictions depend on, or None if it is absent."""
    versions: dict[str, str | None] = {}
    for name in _LIBRARIES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            versions[name] = None
    return versions


@cache
def compute_software_digest() -> str:
    """Return a hash of sitestack's source and its libraries' versions.

    The source is hashed because the package's version number does not change with every commit.
    """
    digest = xxh3_128(repr(get_library_versions()).encode())

    def add_sources(directory: Any) -> None:
        for entry in sorted(directory.iterdir(), key=lambda entry: entry.name):
            if entry.is_dir():
                add_sources(entry)
            elif entry.name.endswith(".py"):
                digest.update(entry.read_bytes())

    add_sources(resources.files("sitestack"))
    return digest.hexdigest()


def check_version(
    subject: str, component: str, stored_version: object, current_version: int, remedy: str
) -> None:
    """Check the version of `component` that produced stored data, and log a warning if it is an earlier one.

    Args:
        subject: The stored data, as the subject of a sentence.
        component: The name of the versioned component.
        stored_version: The version recorded with the data.
        current_version: The version of the installed code.
        remedy: An imperative clause that says how to regenerate the data.

    Raises:
        InputError: If `stored_version` is not between 1 and `current_version`.
    """
    mismatch = (
        f"{subject} was made with {component} version {stored_version}, "
        f"and this sitestack has {current_version}."
    )
    if stored_version not in range(1, current_version + 1):
        raise InputError(f"{mismatch} Upgrade sitestack, or {remedy}.")
    if stored_version != current_version:
        logger.warning(f"{mismatch} For the best accuracy, {remedy}.")
