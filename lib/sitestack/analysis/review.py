"""Ranks labels by their likelihood of error, and selects the unlabeled sites that are most uncertain."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sitestack.analysis.attribution import get_runner_up_classes
from sitestack.datasets.labels import CONFLICTING_LABELS_REASON, REVIEW_COLUMN
from sitestack.io.string_table import normalize_column_name

# The values of `REVIEW_COLUMN`.
CHECK_TASK = "check"
LABEL_TASK = "label"
KEEP_TASK = "keep"

REVIEW_SCHEMA = pa.schema(
    [
        ("site", pa.string()),
        (REVIEW_COLUMN, pa.string()),
        ("label", pa.string()),
        ("suggested", pa.string()),
        ("probability", pa.float64()),
        ("excerpt", pa.string()),
    ]
)
_MIN_PROBABILITY = 1e-300


def rank_by_label_error(training_sites: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """Sort `training_sites` by the nested log-odds of the runner-up class against their label.

    Args:
        training_sites: The columns `site`, `label`, and `p_<class>` for each of `classes`.
        classes: The model's classes.

    Returns:
        The columns of `REVIEW_SCHEMA` except `excerpt`, by descending log-odds. The task is `CHECK_TASK`
        if the log-odds are positive, and otherwise `KEEP_TASK`.
    """
    probabilities = training_sites.select(f"p_{name}" for name in classes).to_numpy()
    row_indexes = np.arange(len(training_sites))
    y_true = np.array([classes.index(label) for label in training_sites["label"]])
    runner_up_classes = get_runner_up_classes(probabilities, y_true)
    runner_up_probabilities = probabilities[row_indexes, runner_up_classes].clip(_MIN_PROBABILITY)
    label_probabilities = probabilities[row_indexes, y_true].clip(_MIN_PROBABILITY)
    error_log_odds = np.log(runner_up_probabilities / label_probabilities)
    rows = pl.DataFrame(
        {
            "site": training_sites["site"],
            REVIEW_COLUMN: np.where(error_log_odds > 0, CHECK_TASK, KEEP_TASK),
            "label": training_sites["label"],
            "suggested": pl.Series(classes).gather(probabilities.argmax(axis=1)),
            "probability": probabilities.max(axis=1),
        }
    )
    return rows[np.argsort(-error_log_odds, kind="stable")]


def split_labels_by_task(
    ranked_labels: pl.DataFrame, unused_labels: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the labels to check and the labels to keep.

    Args:
        ranked_labels: The result of `rank_by_label_error`.
        unused_labels: The `site`, `label` and `reason` of each label that training excluded.
    """
    # If a site has conflicting labels, at least one of them is wrong.
    task = (
        pl.when(pl.col("reason") == CONFLICTING_LABELS_REASON)
        .then(pl.lit(CHECK_TASK))
        .otherwise(pl.lit(KEEP_TASK))
    )
    unused_rows = unused_labels.select("site", "label", task.alias(REVIEW_COLUMN))
    labels = pl.concat([ranked_labels, unused_rows], how="diagonal")
    needs_check = pl.col(REVIEW_COLUMN) == CHECK_TASK
    return labels.filter(needs_check), labels.filter(~needs_check)


def select_smallest_margins(candidates: pl.DataFrame, count: int) -> pl.DataFrame:
    """Return the `count` rows of `candidates` with the smallest `margin` in each `suggested` class."""
    # Duplicate sites have equal margins, and only one of them needs a label.
    distinct_rows = candidates.sort("margin", "site").unique("margin", keep="first", maintain_order=True)
    return distinct_rows.filter(pl.int_range(pl.len()).over("suggested") < count)


def select_uncertain_sites(candidate_frames: Sequence[pl.DataFrame], count: int) -> pl.DataFrame:
    """Return the `count` sites closest to the decision boundary, in round-robin order of predicted class.

    Each of `candidate_frames` has the columns `site`, `suggested`, `probability` and `margin`. In the
    result, `REVIEW_COLUMN` replaces `margin`.
    """
    rows: list[tuple[Any, ...]] = []
    if candidate_frames:
        candidates = select_smallest_margins(pl.concat(candidate_frames), count).drop("margin")
        rows_by_class = [class_rows.rows() for class_rows in candidates.partition_by("suggested")]
        for rows_of_rank in zip_longest(*rows_by_class):
            rows += [row for row in rows_of_rank if row is not None]
    schema = {"site": pl.String, "suggested": pl.String, "probability": pl.Float64}
    sites = pl.DataFrame(rows[:count], schema, orient="row")
    return sites.with_columns(pl.lit(LABEL_TASK).alias(REVIEW_COLUMN))


def build_review_table(
    task_rows: pl.DataFrame, excerpts: Sequence[str | None], labels_to_keep: pl.DataFrame
) -> pa.Table:
    """Return `task_rows` with their `excerpts`, followed by `labels_to_keep`, in `REVIEW_SCHEMA`."""
    task_rows = task_rows.with_columns(excerpt=pl.Series(excerpts, dtype=pl.String))
    rows = pl.concat([task_rows, labels_to_keep], how="diagonal").with_columns(pl.col("probability").round(4))
    return rows.select(REVIEW_SCHEMA.names).to_arrow().cast(REVIEW_SCHEMA)


def append_group_column(table: pa.Table, labels_record: Mapping[str, Any]) -> pa.Table:
    """Append the group column that `labels_record` names, unless `table` has a column of that name.

    A review file replaces the labels file, so training on it needs the original groups.
    """
    column_name = labels_record.get("group_column")
    reserved_names = map(normalize_column_name, table.column_names)
    if not column_name or normalize_column_name(column_name) in reserved_names:
        return table
    groups = [labels_record["groups"].get(site) for site in table["site"].to_pylist()]
    return table.append_column(column_name, pa.array(groups, pa.string()))
