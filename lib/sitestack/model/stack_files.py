"""Converts a stack to and from files: arrays in Parquet and JSON, estimators in skops. Nothing is pickled.

The file names, column names and JSON keys in this module are a stored format.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sitestack.ensemble.base_models import EstimatorModel, FittedBaseModel, LinearModel
from sitestack.ensemble.decision import DecisionRule
from sitestack.ensemble.learners import compute_class_scores
from sitestack.ensemble.meta_classifier import CalibratedMetaClassifier
from sitestack.ensemble.meta_learners import ESTIMATOR_KEY, get_meta_model_kind, restore_meta_model
from sitestack.ensemble.pooled_softmax import PooledSoftmax
from sitestack.features.vectors import Vectorizer
from sitestack.io.serialization import serialize_json, serialize_parquet
from sitestack.model.estimator_files import deserialize_estimator, serialize_estimator
from sitestack.model.model import Stack

# The content of each file, by its path relative to the stack.
FileContents = dict[str, bytes]

_STACK_FILE = "stack.json"
_META_ESTIMATOR_FILE = "meta.skops"
_ORIGINALS_FILE = "originals.parquet"
_VOCABULARY_PREFIX = "vocabularies/"


def serialize_stack(stack: Stack) -> FileContents:
    """Return the files that store `stack`. Equal stacks give equal bytes."""
    files = {}
    if stack.originals:
        files[_ORIGINALS_FILE] = _serialize_feature_set(stack.originals)
    for view, terms in stack.vocabularies.items():
        files[f"{_VOCABULARY_PREFIX}{view}.parquet"] = serialize_parquet(pa.table({"term": terms}))

    intercepts: dict[str, np.ndarray | None] = {}
    for name, base_model in stack.base_models.items():
        for path, feature_set in zip(_get_feature_set_paths(name), base_model.feature_sets, strict=False):
            files[path] = _serialize_feature_set(feature_set)
        if isinstance(base_model, EstimatorModel):
            files[_get_estimator_path(name)] = serialize_estimator(base_model.estimator)
            intercepts[name] = None
        else:
            intercepts[name] = base_model.intercepts

    meta_classifier = stack.meta_classifier
    meta_state = {
        "kind": get_meta_model_kind(meta_classifier.meta_model),
        **meta_classifier.meta_model.get_state(),
    }
    if ESTIMATOR_KEY in meta_state:
        files[_META_ESTIMATOR_FILE] = serialize_estimator(meta_state.pop(ESTIMATOR_KEY))
    files[_STACK_FILE] = serialize_json(
        {
            "intercepts": intercepts,
            "meta": meta_state,
            "calibration": meta_classifier.calibration.get_state(),
            "rule": meta_classifier.rule.get_state(),
        }
    )
    return files


def deserialize_stack(files: Mapping[str, bytes]) -> Stack:
    """Return the stack that `serialize_stack` stored as `files`."""
    document = json.loads(files[_STACK_FILE])
    base_models = {
        name: _deserialize_base_model(name, intercepts, files)
        for name, intercepts in document["intercepts"].items()
    }
    originals = _deserialize_vectorizer(files[_ORIGINALS_FILE]) if _ORIGINALS_FILE in files else None

    meta_state = document["meta"]
    kind = meta_state.pop("kind")
    if _META_ESTIMATOR_FILE in files:
        meta_state[ESTIMATOR_KEY] = deserialize_estimator(files[_META_ESTIMATOR_FILE])
    meta_classifier = CalibratedMetaClassifier(
        restore_meta_model(kind, meta_state),
        PooledSoftmax.from_state(document["calibration"]),
        DecisionRule.from_state(document["rule"]),
    )
    vocabularies = {
        path.removeprefix(_VOCABULARY_PREFIX).removesuffix(".parquet"): _read_columns(data)["term"]
        for path, data in files.items()
        if path.startswith(_VOCABULARY_PREFIX)
    }
    return Stack(base_models, meta_classifier, originals, vocabularies)


def probe_estimators(stack: Stack) -> None:
    """Score one row with each scikit-learn estimator in `stack`, so that an unusable one raises now.

    sitestack's own learners hold only arrays. They have no `n_features_in_`, and are skipped.
    """
    estimators = [
        model.estimator for model in stack.base_models.values() if isinstance(model, EstimatorModel)
    ]
    estimators.append(stack.meta_classifier.meta_model.get_state().get(ESTIMATOR_KEY))
    for estimator in estimators:
        if feature_count := getattr(estimator, "n_features_in_", 0):
            compute_class_scores(estimator, np.ones((1, feature_count)))


def _get_feature_set_paths(name: str) -> list[str]:
    """Return the paths of the base model's own feature set and of its optional `plus` feature set."""
    return [f"base/{name}.parquet", f"base/{name}.plus.parquet"]


def _get_estimator_path(name: str) -> str:
    return f"base/{name}.skops"


def _serialize_feature_set(feature_set: LinearModel | Vectorizer) -> bytes:
    columns: dict[str, Any] = {"term": feature_set.terms}
    if feature_set.factors is not None:
        columns["factor"] = feature_set.factors
    if isinstance(feature_set, LinearModel):
        columns["coefficients"] = pa.FixedSizeListArray.from_arrays(
            feature_set.coefficients.ravel(), len(feature_set.intercepts)
        )
    elif feature_set.clusters is not None:
        columns["cluster"] = feature_set.clusters
    return serialize_parquet(pa.table(columns))


def _deserialize_base_model(
    name: str, intercepts: list[float] | None, files: Mapping[str, bytes]
) -> FittedBaseModel:
    """Return a linear model, or an estimator model if `intercepts` is None."""
    paths = _get_feature_set_paths(name)
    if intercepts is None:
        vectorizers = tuple(_deserialize_vectorizer(files[path]) for path in paths if path in files)
        return EstimatorModel(vectorizers, deserialize_estimator(files[_get_estimator_path(name)]))
    columns = _read_columns(files[paths[0]])
    coefficients = columns["coefficients"].reshape(-1, len(intercepts))
    return LinearModel(columns["term"], coefficients, np.array(intercepts), columns.get("factor"))


def _deserialize_vectorizer(data: bytes) -> Vectorizer:
    columns = _read_columns(data)
    return Vectorizer(columns["term"], columns["factor"], columns.get("cluster"))


def _read_columns(data: bytes) -> dict[str, np.ndarray]:
    """Return the columns of the Parquet file `data`, with `coefficients` flattened."""
    table = pq.read_table(pa.BufferReader(data))
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    if "coefficients" in columns:
        columns["coefficients"] = columns["coefficients"].flatten()
    return {name: column.to_numpy() for name, column in columns.items()}
