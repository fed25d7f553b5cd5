"""Reads the labeled sample of `estimate`, and matches its rows to units or sites."""

import json
import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sitestack.analysis.population.by_class import ClassProfiles
from sitestack.datasets.classes import (
    check_na_is_missing,
    is_missing,
    map_labels_to_classes,
    select_certain_negatives,
)
from sitestack.datasets.columns import find_address_column, find_id_column
from sitestack.datasets.labels import REVIEW_COLUMN, Columns, Labels, find_label_column, read_labels
from sitestack.datasets.survey_design import SurveyColumns, match_rows_to_units
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.storage import Location
from sitestack.io.string_table import StringTable
from sitestack.model.persistence import read_labels_record, read_model_file

logger = logging.getLogger(__name__)

# The sampling methods.
RANDOM = "random"
BY_CLASS = "by-class"


@dataclass(frozen=True)
class LabeledSample:
    """A table of labels, mapped to a model's classes.

    Attributes:
        table: The table as the user gave it.
        columns: The user's column names for `table`.
        label_column: The name of the column that holds the labels.
        classes: The model's classes.
        class_by_row: The class index of each labeled row that is not from a review, by 0-based row index.
        method: `RANDOM` or `BY_CLASS`.
        survey_columns: The columns that hold the weights and strata of a random sample.
        crawl_name: The crawl whose time the labels describe, or None to infer it.
    """

    table: StringTable
    columns: Columns
    label_column: str
    classes: list[str]
    class_by_row: dict[int, int]
    method: str
    survey_columns: SurveyColumns
    crawl_name: str | None


def parse_sampling_method(sample: str) -> str:
    """Return `RANDOM` or `BY_CLASS` for the argument `sample`, ignoring case and accepting an underscore."""
    method = sample.strip().lower().replace("_", "-")
    if method not in (RANDOM, BY_CLASS):
        raise InputError(
            f"`sample` must state how the labels were drawn: '{RANDOM}' (from all units) or '{BY_CLASS}' (at "
            f"random within each class), not '{sample}'. Labels picked by hand, from rankings or through "
            "`review()` can train a model, but they are not a random sample, and cannot support an estimate."
        )
    return method


def read_sample(
    table: StringTable,
    model_directory: Location,
    classes: list[str],
    *,
    method: str,
    columns: Columns,
    survey_columns: SurveyColumns,
    crawl_name: str | None,
) -> LabeledSample:
    """Validate `table`, and map its labels to the `classes` of the model in `model_directory`.

    The keyword arguments are described in `LabeledSample`. The label column defaults to the one that the
    model was trained on.

    Raises:
        InputError: `table` is a review file, a label is not a class, or the arguments are inconsistent.
    """
    review_rows = _find_review_rows(table)
    if review_rows and len(review_rows) == len(table.row_numbers):
        raise InputError(
            f"{table.name} comes from `review()`, whose rows are selected by the model, so it is not a "
            "random sample. Use the labels as they were originally drawn."
        )
    if method == BY_CLASS and (survey_columns.weight or survey_columns.stratum):
        raise InputError(f"`design.weight` and `design.stratum` require `sample='{RANDOM}'`.")
    label_column = _find_sample_label_column(table, columns, model_directory)
    cells = table.columns[label_column]
    check_na_is_missing(cells, f"The column '{label_column}' of {table.name}")
    labels = {
        index: cell for index, cell in enumerate(cells) if not is_missing(cell) and index not in review_rows
    }
    if columns.negative and len(classes) > 2:
        raise InputError(
            f"`columns.negative` requires a model of two classes, and this one has {len(classes)}."
        )
    rest_counts = read_labels_record(model_directory).get("rest_counts", {})
    negative_labels = [*select_certain_negatives(rest_counts, classes[1]), *columns.negative]
    class_by_label = map_labels_to_classes(labels.values(), classes, negative_labels)
    class_by_row = {index: class_by_label[label] for index, label in labels.items()}
    return LabeledSample(
        table, columns, label_column, classes, class_by_row, method, survey_columns, crawl_name
    )


def _find_review_rows(table: StringTable) -> set[int]:
    """Return the indexes of the rows that came from a review file."""
    column_name = table.find_column(REVIEW_COLUMN)
    if not column_name:
        return set()
    return {index for index, task in enumerate(table.columns[column_name]) if not is_missing(task)}


def _find_sample_label_column(table: StringTable, columns: Columns, model_directory: Location) -> str:
    metrics = json.loads(read_model_file(model_directory, "metrics.json"))
    training_column = table.find_column(metrics["label_column"])
    other_columns = {
        find_address_column(table, columns.site and table.find_column(columns.site)),
        find_id_column(table, None),
        table.find_column(REVIEW_COLUMN),
    }
    return find_label_column(table, columns.label or training_column, other_columns)


def match_sampled_units(sample: LabeledSample, units: Units) -> dict[int, tuple[int, int]]:
    """Return `(row_index, class_index)` for each unit in a random `sample`, by its index in `units`.

    Raises:
        InputError: A unit has conflicting labels, or fewer than two units are labeled.
    """
    table = sample.table
    excluded_counts = _count_unlabeled_rows(sample)
    unit_indexes = match_rows_to_units(table, list(sample.class_by_row), sample.columns, units)
    responses: dict[int, tuple[int, int]] = {}
    for (row_index, class_index), unit_index in zip(sample.class_by_row.items(), unit_indexes, strict=True):
        if unit_index not in responses:
            responses[unit_index] = row_index, class_index
            continue
        first_row_index, first_class_index = responses[unit_index]
        if first_class_index != class_index:
            row_numbers = [table.row_numbers[first_row_index], table.row_numbers[row_index]]
            raise InputError(
                f"Rows {format_truncated_list(row_numbers)} of {table.name} give one unit different labels."
            )
        excluded_counts["repeated_unit"] += 1
    _log_excluded_rows(excluded_counts)
    if len(responses) < 2:
        raise InputError(f"{table.name} labels fewer than two units.")
    return responses


def read_sample_addresses(sample: LabeledSample, units: Units | None) -> Labels:
    """Read the labeled rows of `sample` as training labels, which finds their addresses by URL or unit id."""
    table = sample.table
    # The prefix stops a class name from being parsed as a missing value or as another class's spelling.
    cells = [""] * len(table.row_numbers)
    for row_index, class_index in sample.class_by_row.items():
        cells[row_index] = f"class {sample.classes[class_index]}"
    relabeled_table = replace(table, columns={**table.columns, sample.label_column: cells})
    return read_labels(
        relabeled_table, Columns(sample.columns.site, sample.columns.id, sample.label_column), units
    )


def get_site_classes(sample: LabeledSample, site_labels: Labels) -> dict[str, int]:
    """Return the class index of each site in `site_labels`: `read_sample_addresses` grouped by site."""
    row_numbers = sample.table.row_numbers
    class_by_row_number = {
        row_numbers[index]: class_index for index, class_index in sample.class_by_row.items()
    }
    return {site.site: class_by_row_number[site.row] for site in site_labels.sites}


def build_class_profiles(
    sample: LabeledSample,
    site_labels: Labels,
    class_by_site: Mapping[str, int],
    probabilities: Mapping[str, np.ndarray],
) -> ClassProfiles:
    """Return the profiles of a sample by class, and log the number of rows excluded for each reason.

    Args:
        sample: The labeled sample.
        site_labels: The result of `read_sample_addresses`, grouped by site.
        class_by_site: The result of `get_site_classes`.
        probabilities: The class probabilities of each scored site.

    Raises:
        InputError: A class has fewer than two scored sites.
    """
    scored_sites = [site for site in class_by_site if site in probabilities]
    excluded_counts = _count_unlabeled_rows(sample) + Counter(row.reason for row in site_labels.excluded_rows)
    _log_excluded_rows(excluded_counts + Counter(no_prediction=len(class_by_site) - len(scored_sites)))
    y_true = np.array([class_by_site[site] for site in scored_sites], int)
    small_classes = [name for index, name in enumerate(sample.classes) if (y_true == index).sum() < 2]
    if small_classes:
        raise InputError(
            f"{sample.table.name} has fewer than two usable sites of the class "
            f"{format_truncated_list(small_classes)}."
        )
    return ClassProfiles.from_probabilities(np.array([probabilities[site] for site in scored_sites]), y_true)


def _count_unlabeled_rows(sample: LabeledSample) -> Counter[str]:
    """Count the rows that are not in `sample.class_by_row`, by reason."""
    review_count = len(_find_review_rows(sample.table))
    empty_count = len(sample.table.row_numbers) - len(sample.class_by_row) - review_count
    return Counter(from_review=review_count, no_label=empty_count)


def _log_excluded_rows(counts_by_reason: Counter[str]) -> None:
    for reason, count in counts_by_reason.most_common():
        if count:
            logger.info(f"Rows that are not in the sample, {reason}: {count:,}")
