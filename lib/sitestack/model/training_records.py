"""Serializes the files of a model directory that describe its training. Prediction reads none of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from sitestack.datasets.labels import REPEATED_SITE_REASON, Labels
from sitestack.ensemble.folds import TrainingSet
from sitestack.ensemble.metrics import Prediction
from sitestack.io.csv_files import serialize_csv
from sitestack.io.serialization import serialize_json, serialize_parquet
from sitestack.model.persistence import LABELS_RECORD
from sitestack.model.stack_files import FileContents

EXCLUDED_ROWS_FILE = "audit/left_out.csv"
_EXCLUDED_ROWS_SCHEMA = pa.schema([("row", pa.int64()), ("name", pa.string()), ("reason", pa.string())])
_UNUSED_LABELS_SCHEMA = pa.schema([("site", pa.string()), ("label", pa.string()), ("reason", pa.string())])


def serialize_label_records(
    labels: Labels, source_hash: str, declared_groups: Iterable[tuple[str, str]]
) -> FileContents:
    """Return the files that describe the label file and its excluded rows, by path in the model directory.

    Args:
        labels: The labels that the model was trained on.
        source_hash: The hash of the label file's path.
        declared_groups: The (site, value) pairs of the group column.
    """
    labels_record = {
        "source": source_hash,
        "is_from_review": labels.is_from_review,
        "rest_counts": labels.rest_counts,
        "group_column": labels.group_column,
        "groups": dict(sorted(declared_groups)),
    }
    classes_by_row = {row.row: labels.classes[row.label] for row in labels.rows}
    unused_labels = [
        {"site": row.name, "label": classes_by_row[row.row], "reason": row.reason}
        for row in labels.excluded_rows
        if row.row in classes_by_row and row.reason != REPEATED_SITE_REASON
    ]
    excluded_rows = [{"row": row.row, "name": row.name, "reason": row.reason} for row in labels.excluded_rows]
    return {
        LABELS_RECORD: serialize_json(labels_record),
        "audit/unused_labels.parquet": serialize_parquet(
            pa.Table.from_pylist(unused_labels, _UNUSED_LABELS_SCHEMA)
        ),
        EXCLUDED_ROWS_FILE: serialize_csv(pa.Table.from_pylist(excluded_rows, _EXCLUDED_ROWS_SCHEMA)),
    }


def serialize_result_records(
    metrics: Mapping[str, Any],
    terms: pa.Table,
    drift_reference: Mapping[str, Any],
    nested_prediction: Prediction,
    training_set: TrainingSet,
) -> FileContents:
    """Return the files that hold the results of training, by path in the model directory.

    Args:
        metrics: The content of metrics.json.
        terms: The `terms` table of the final stack.
        drift_reference: The content of reference.json.
        nested_prediction: The stack's nested prediction for each site of `training_set`.
        training_set: The training sites, with their labels and folds.
    """
    assert nested_prediction.probabilities is not None
    classes = pa.array(training_set.classes)
    site_columns = {
        "site": training_set.sites,
        "label": classes.take(training_set.labels),
        "fold": training_set.folds,
        "nested_label": classes.take(nested_prediction.labels),
    }
    for index, class_name in enumerate(training_set.classes):
        site_columns[f"p_{class_name}"] = nested_prediction.probabilities[:, index]
    return {
        "metrics.json": serialize_json(metrics),
        "terms.parquet": serialize_parquet(terms.select(["base_model", "term", "spelling"])),
        "reference.json": serialize_json(drift_reference),
        "audit/sites.parquet": serialize_parquet(pa.table(site_columns)),
    }
