"""Builds the output of `estimate`: a row for each class, in the whole population and in each group."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from sitestack.analysis.population.by_class import ClassProfiles
from sitestack.analysis.population.survey import compute_expected_classes, estimate_group_shares
from sitestack.datasets.survey_design import SurveyDesign, normalize_groups
from sitestack.datasets.units import Units
from sitestack.errors import InputError

MAX_GROUPS = 5000
ESTIMATES_SCHEMA = pa.schema(
    [
        ("group", pa.string()),
        ("class", pa.string()),
        ("units", pa.int64()),
        ("scored", pa.int64()),
        ("sampled", pa.int64()),
        ("share", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("survey_share", pa.float64()),
        ("survey_low", pa.float64()),
        ("survey_high", pa.float64()),
        ("counted_share", pa.float64()),
    ]
)


def read_groups(units: Units | None, column_name: str | None) -> list[str] | None:
    """Return each unit's group from the column `column_name` of `units`, or None if no column is named."""
    if column_name is None:
        return None
    if units is None:
        raise InputError("`by` names a column of the units, so it requires `units`.")
    groups = normalize_groups(units.get_column(column_name))
    group_count = len(set(groups))
    if group_count > MAX_GROUPS:
        raise InputError(
            f"The column '{column_name}' has {group_count:,} distinct values, and `by` allows at most "
            f"{MAX_GROUPS:,}."
        )
    return groups


def build_estimates_table(
    probabilities: np.ndarray,
    y_pred: np.ndarray,
    groups: Sequence[str] | None,
    classes: Sequence[str],
    sample: SurveyDesign | ClassProfiles,
) -> pa.Table:
    """Estimate the share of each class in the whole population and in each group.

    Args:
        probabilities: Shape (n_units, n_classes). The row of a unit without a prediction is NaN.
        y_pred: Each unit's predicted class index, of shape (n_units,).
        groups: Each unit's group, or None for no groups.
        classes: The class names.
        sample: The design of a random sample, or the profiles of a sample by class.

    Returns:
        A table in `ESTIMATES_SCHEMA`. The whole population comes first, with a null `group`. A value that
        cannot be estimated is null.
    """
    is_scored = ~np.isnan(probabilities[:, 0])
    if isinstance(sample, SurveyDesign):
        expected = compute_expected_classes(probabilities, sample)
    rows = []
    for group, unit_indexes in _iter_groups(groups, len(probabilities)):
        scored_indexes = unit_indexes[is_scored[unit_indexes]]
        scored_count = len(scored_indexes)
        group_values: dict[str, Any] = {"group": group, "units": len(unit_indexes), "scored": scored_count}
        class_columns: dict[str, np.ndarray] = {}
        if isinstance(sample, SurveyDesign):
            is_in_group = np.isin(sample.units, unit_indexes)
            group_values["sampled"] = int(is_in_group.sum())
            class_columns = _estimate_survey_columns(expected, unit_indexes, sample, is_in_group)
        elif scored_count:
            mean_probabilities = probabilities[scored_indexes].mean(axis=0)
            class_columns = sample.estimate_shares(mean_probabilities, scored_count).to_columns()
        if scored_count:
            class_counts = np.bincount(y_pred[scored_indexes], minlength=len(classes))
            class_columns["counted_share"] = class_counts / scored_count
        for index, class_name in enumerate(classes):
            class_values = {
                name: values[index] for name, values in class_columns.items() if not np.isnan(values[index])
            }
            rows.append({**group_values, "class": class_name, **class_values})
    return pa.Table.from_pylist(rows, ESTIMATES_SCHEMA)


def _estimate_survey_columns(
    expected: np.ndarray, unit_indexes: np.ndarray, design: SurveyDesign, is_in_group: np.ndarray
) -> dict[str, np.ndarray]:
    """Return one group's estimates with the model and from the survey alone, by column name."""
    group_mean = expected[unit_indexes].mean(axis=0)
    sample_expected = expected[design.units]
    model_estimate = estimate_group_shares(group_mean, sample_expected, design, is_in_group)
    survey_estimate = estimate_group_shares(
        np.zeros_like(group_mean), np.zeros_like(sample_expected), design, is_in_group
    )
    if model_estimate is None or survey_estimate is None:
        return {}
    return model_estimate.to_columns() | survey_estimate.to_columns("survey_")


def _iter_groups(groups: Sequence[str] | None, unit_count: int) -> Iterator[tuple[str | None, np.ndarray]]:
    """Yield `(group, unit_indexes)` for the whole population, as None, and then for each group by name."""
    yield None, np.arange(unit_count)
    if groups is not None:
        names, group_indexes, sizes = np.unique(
            np.array(groups, object), return_inverse=True, return_counts=True
        )
        unit_indexes = np.split(group_indexes.argsort(kind="stable"), sizes.cumsum()[:-1])
        yield from zip(names, unit_indexes, strict=True)
