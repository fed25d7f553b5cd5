"""Saves and loads a model: its manifest, its stacks and its records."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from sitestack.config import Config
from sitestack.errors import InputError
from sitestack.features.embeddings import Encoders
from sitestack.ingest.schema import EXTRACTOR_VERSION
from sitestack.io import storage
from sitestack.io.serialization import serialize_json
from sitestack.model.directory import (
    MANIFEST,
    ModelDirectory,
    check_only_model_files,
    check_outside_stored_data,
    replace_model_files,
)
from sitestack.model.migrations import migrate_stack_files
from sitestack.model.model import Model, Stack, TrainingAudit
from sitestack.model.stack_files import FileContents, deserialize_stack, probe_estimators, serialize_stack
from sitestack.text.tokenizer import TOKENIZER_VERSION
from sitestack.utils.versions import check_version, get_library_versions
from sitestack.views.builder import VERSION_1_URL_FIELDS, VIEWS_VERSION
from sitestack.web.urls import SiteKeys

FORMAT_VERSION = 2
LABELS_RECORD = "audit/labels.json"
_STACK_FILE_PREFIXES = ("base/", "stack.", "meta.", "originals.", "vocabularies/")
_ESTIMATOR_LIBRARIES = ("scikit-learn", "skops", "numpy", "scipy")


def get_model_name(location: storage.Location) -> str:
    """Return the name of the model at `location`, which is the last component of its absolute path."""
    return storage.make_absolute(location).rpartition("/")[2]


def check_model_destination(location: storage.Location) -> None:
    """Raise `InputError` if `location` holds files other than a model's, or is inside other stored data."""
    check_only_model_files(location)
    check_outside_stored_data(location)


def save_model(
    location: storage.Location,
    config: Config,
    classes: list[str],
    encoders: Encoders,
    stack: Stack,
    audit: TrainingAudit,
    records: FileContents,
) -> None:
    """Write a model to `location`. An existing model is replaced only after the new one has loaded.

    Args:
        location: The model's directory.
        config: The config that the model was trained with.
        classes: The class names, in label order.
        encoders: The embedding encoders, of which only the probes are stored.
        stack: The stack that was fitted on all training sites.
        audit: The training sites' folds and each fold's stack. It is not part of the content hash.
        records: Other files by name, which scoring does not need. They are not part of the content hash.
    """
    files = serialize_stack(stack)
    scoring_fields = {
        "classes": classes,
        "config": config.model_dump(mode="json"),
        "encoders": encoders.probes,
    }
    content_hash = _compute_digest(serialize_json([scoring_fields, _compute_file_digests(files)]))
    for fold, fold_stack in enumerate(audit.fold_stacks):
        files.update(
            {f"audit/fold-{fold}/{name}": data for name, data in serialize_stack(fold_stack).items()}
        )
    files["audit/site_prefixes.json"] = serialize_json(sorted(audit.site_keys.prefixes))
    files["audit/site_folds.json"] = serialize_json(dict(sorted(audit.site_folds.items())))
    files.update(records)
    versions = {"extractor": EXTRACTOR_VERSION, "tokeniser": TOKENIZER_VERSION, "views": VIEWS_VERSION}
    manifest = serialize_json(
        {
            "format_version": FORMAT_VERSION,
            "content_hash": content_hash[:12],
            **scoring_fields,
            "versions": {**versions, **get_library_versions()},
            "files": _compute_file_digests(files),
        }
    )

    def verify_staged_model(staged: ModelDirectory) -> None:
        try:
            _build_model(get_model_name(location), staged, json.loads(manifest))
        except InputError as error:
            raise InputError(f"The new model does not load, so {location} is unchanged. {error}") from None

    replace_model_files(location, manifest, files, verify_staged_model)


def load_model(location: storage.Location) -> Model:
    """Load the model in `location`, after checking its versions and the checksum of each file."""
    directory = ModelDirectory(location)
    return _build_model(get_model_name(location), directory, _read_manifest(directory))


def _build_model(name: str, directory: ModelDirectory, manifest: Mapping[str, Any]) -> Model:
    config = Config.model_validate(manifest["config"])
    digests = manifest["files"]
    outdated_views = _check_text_versions(name, config, manifest["versions"])

    def load_stack(prefix: str) -> Stack:
        stack_prefixes = tuple(prefix + file_prefix for file_prefix in _STACK_FILE_PREFIXES)
        paths = [path for path in digests if path.startswith(stack_prefixes)]
        files = {path.removeprefix(prefix): _read_verified_file(directory, path, digests) for path in paths}
        return _deserialize_stack(name, files, manifest)

    audit = None
    if directory.contains("audit"):
        site_folds = json.loads(_read_verified_file(directory, "audit/site_folds.json", digests))
        prefixes = json.loads(_read_verified_file(directory, "audit/site_prefixes.json", digests))
        fold_stacks = [load_stack(f"audit/fold-{fold}/") for fold in range(config.folds)]
        audit = TrainingAudit(site_folds, fold_stacks, SiteKeys(frozenset(prefixes)))
    encoders = Encoders(manifest["encoders"])
    return Model(
        name,
        manifest["content_hash"],
        config,
        manifest["classes"],
        encoders,
        load_stack(""),
        audit,
        outdated_views,
    )


def _check_text_versions(name: str, config: Config, versions: Mapping[str, Any]) -> frozenset[str]:
    """Check the versions of the code that made the model's terms. Return the views whose text has changed."""
    subject = f"The model {name}"
    remedy = "train it again"
    check_version(subject, "extractor", versions.get("extractor"), EXTRACTOR_VERSION, remedy)
    check_version(subject, "tokeniser", versions.get("tokeniser"), TOKENIZER_VERSION, remedy)
    views_version = versions.get("views", 1)
    url_views = frozenset(
        view_name for view_name, view in config.views.items() if VERSION_1_URL_FIELDS & set(view.fields)
    )
    # Version 1 differs only in the fields that hold URLs.
    if views_version != 1 or url_views:
        check_version(subject, "views", views_version, VIEWS_VERSION, remedy)
    return url_views if views_version == 1 else frozenset()


def _deserialize_stack(name: str, files: FileContents, manifest: Mapping[str, Any]) -> Stack:
    """Migrate and deserialize `files`. Any failure becomes an `InputError` that names the model."""
    saved_versions = manifest["versions"]
    installed_versions = get_library_versions()
    changed_libraries = [
        library
        for library in _ESTIMATOR_LIBRARIES
        if saved_versions.get(library) != installed_versions[library]
    ]

    def format_versions(versions: Mapping[str, Any]) -> str:
        return ", ".join(f"{library} {versions.get(library)}" for library in changed_libraries)

    try:
        stack = deserialize_stack(migrate_stack_files(files, int(manifest["format_version"])))
        if changed_libraries:
            # An estimator from another version may load, and lack an attribute that scoring needs.
            probe_estimators(stack)
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if not changed_libraries:
            raise InputError(f"The model {name} can't be loaded. {cause}") from None
        raise InputError(
            f"The model {name} was saved with {format_versions(saved_versions)}, and does not work with "
            f"{format_versions(installed_versions)}. Install the versions that it was saved with, or train "
            f"it again. ({cause})"
        ) from None
    return stack


def read_model_file(location: storage.Location, name: str) -> bytes:
    """Return the content of the file `name` of the model at `location`, after verifying its checksum."""
    directory = ModelDirectory(location)
    return _read_verified_file(directory, name, _read_manifest(directory)["files"])


def read_labels_record(location: storage.Location) -> dict[str, Any]:
    """Return the labels file's metadata from the model at `location`, or {} for an early model without it."""
    directory = ModelDirectory(location)
    digests = _read_manifest(directory)["files"]
    return (
        json.loads(_read_verified_file(directory, LABELS_RECORD, digests)) if LABELS_RECORD in digests else {}
    )


def read_model_table(location: storage.Location, name: str) -> pl.DataFrame:
    """Return the Parquet file `name` of the model at `location`."""
    return pl.read_parquet(read_model_file(location, name))


def read_training_sites(location: storage.Location) -> pl.DataFrame:
    """Return `site`, `label`, `fold`, `nested_label` and `p_<class>` for the model at `location`."""
    return read_model_table(location, "audit/sites.parquet")


def _read_manifest(directory: ModelDirectory) -> dict[str, Any]:
    if (data := directory.read_file(MANIFEST)) is None:
        raise InputError(f"{directory.location} is not a model: it has no {MANIFEST}.")
    try:
        manifest = json.loads(data)
        format_version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{directory.location}/{MANIFEST} is not the manifest of a sitestack model."
        ) from None
    if format_version > FORMAT_VERSION:
        raise InputError(
            f"The model {get_model_name(directory.location)} has format {format_version}, and this "
            f"sitestack reads up to format {FORMAT_VERSION}. Upgrade sitestack."
        )
    return dict(manifest)


def _read_verified_file(directory: ModelDirectory, name: str, digests: Mapping[str, str]) -> bytes:
    data = directory.read_file(name)
    if data is None or _compute_digest(data) != digests.get(name):
        raise InputError(
            f"The model {directory.location} is damaged: {name} is missing or changed. "
            "Copy or train it again."
        )
    return data


def _compute_file_digests(files: FileContents) -> dict[str, str]:
    return {name: _compute_digest(data) for name, data in sorted(files.items())}


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
