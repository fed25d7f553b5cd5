"""Matches the rows of a survey to the units of the population, and reads their weights and strata."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sitestack.datasets.addresses import repair_addresses
from sitestack.datasets.classes import is_missing, normalize_spellings
from sitestack.datasets.columns import find_address_column, find_id_column, find_optional_column, normalize_id
from sitestack.datasets.design_columns import find_stratum_columns, find_weight_columns, parse_weights
from sitestack.datasets.labels import Columns
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.string_table import StringTable
from sitestack.web.urls import Address, parse_address

MISSING_GROUP = "(missing)"
NO_COLUMN = "none"
_WEIGHT_COLUMN_NAMES = ("weight", "weights", "sampling weight", "sample weight", "design weight")
_STRATUM_COLUMN_NAMES = ("stratum", "strata")


@dataclass(frozen=True)
class SurveyDesign:
    """A sample of the population. Each array has shape (sample_size,).

    Attributes:
        units: The index of each sampled unit in the population.
        labels: The class index of each sampled unit.
        weights: The number of population units that each sampled unit represents, including itself.
        strata: The stratum index of each sampled unit, from 0.
    """

    units: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    strata: np.ndarray


@dataclass(frozen=True)
class SurveyColumns:
    """How to read the sampling design of a survey.

    For `weight` and `stratum`, None selects a column with a default name if there is one, and "none" selects
    no column.

    Attributes:
        weight: The column of sampling weights, in the labels or else in the units. The weights are rescaled
            to sum to the population size.
        stratum: The column of strata, in the units or else in the labels. Strata that only the labels have
            require weights, because their population sizes are unknown.
        decimal: The decimal mark of the weights, "point" or "comma", for ambiguous values such as 1.250.
            None infers it.
    """

    weight: str | None = None
    stratum: str | None = None
    decimal: str | None = None


def scale_weights(weights: np.ndarray, strata: np.ndarray, stratum_sizes: np.ndarray) -> np.ndarray:
    """Rescale `weights` to sum to `stratum_sizes[i]` where `strata == i`, which corrects for non-response."""
    return weights * (stratum_sizes / np.bincount(strata, weights))[strata]


def normalize_groups(cells: Sequence[str]) -> list[str]:
    """Unify the spellings of `cells`, and replace missing values with `MISSING_GROUP`.

    `NA` remains a separate group, because it is also the code of Naples, Namibia and North America.
    """
    return normalize_spellings(
        [MISSING_GROUP if is_missing(cell) and cell.upper() != "NA" else cell for cell in cells]
    )


class _JoinKeys(NamedTuple):
    """The ids or sites on which a table is joined to the units. An empty key matches nothing."""

    column: str
    row_keys: dict[int, str]  # by row index
    unit_keys: list[str]


def match_rows_to_units(
    table: StringTable, row_indexes: Sequence[int], columns: Columns, units: Units
) -> list[int]:
    """Return the index in `units` of each of the `row_indexes` of `table`.

    Rows are matched by id if both tables have ids, and otherwise by site. `columns` names those columns.

    Raises:
        InputError: A row matches no unit or several units. Dropping such a row would bias the sample.
    """
    if table.columns == units.columns:
        return list(row_indexes)
    keys = _compute_join_keys(table, row_indexes, columns, units)
    unit_indexes_by_key = defaultdict(list)
    for unit_index, key in enumerate(keys.unit_keys):
        if key:
            unit_indexes_by_key[key].append(unit_index)
    matches = {row_index: unit_indexes_by_key[key] for row_index, key in keys.row_keys.items()}
    if unmatched_rows := [index for index in row_indexes if not matches[index]]:
        raise _build_match_error(table, keys.column, unmatched_rows, "no unit")
    if ambiguous_rows := [index for index in row_indexes if len(matches[index]) > 1]:
        raise _build_match_error(table, keys.column, ambiguous_rows, "several units")
    return [matches[index][0] for index in row_indexes]


def _compute_join_keys(
    table: StringTable, row_indexes: Sequence[int], columns: Columns, units: Units
) -> _JoinKeys:
    id_column = find_id_column(table, find_optional_column(table, columns.id))
    address_column = find_address_column(table, find_optional_column(table, columns.site))
    if id_column and any(units.ids):
        ids = table.columns[id_column]
        row_keys = {index: normalize_id(ids[index]) for index in row_indexes}
        return _JoinKeys(id_column, row_keys, list(map(normalize_id, units.ids)))
    if not address_column:
        raise InputError(
            f"{table.name} has no web addresses, and no id column (`columns.id`) that the units also have."
        )

    def get_site(address: Address | None) -> str:
        return units.site_keys.get_site(address) if address else ""

    raw_addresses = repair_addresses(table.columns[address_column])
    row_keys = {index: get_site(parse_address(raw_addresses[index])) for index in row_indexes}
    return _JoinKeys(address_column, row_keys, list(map(get_site, units.addresses)))


def _build_match_error(
    table: StringTable, key_column: str, row_indexes: Sequence[int], match_description: str
) -> InputError:
    cells = table.columns[key_column]
    examples = (f"{table.row_numbers[index]} ({cells[index] or 'empty'})" for index in row_indexes)
    return InputError(
        f"In {table.name}, these rows name {match_description} of the population: "
        f"{format_truncated_list(examples, 5)}. Specify the whole population as `units`, and give each unit "
        "an id in both tables."
    )


@dataclass(frozen=True)
class _SampledRows:
    """The table of labels or of units, with the row index in it of each sampled unit."""

    table: StringTable
    row_indexes: Sequence[int]

    def has_column(self, column_name: str) -> bool:
        return bool(self.table.find_column(column_name))

    def get_cells(self, column_name: str) -> list[str]:
        cells = self.table.columns[self.table.require_column(column_name)]
        return [cells[index] for index in self.row_indexes]


def read_design(
    table: StringTable, responses: dict[int, tuple[int, int]], columns: SurveyColumns, units: Units
) -> tuple[SurveyDesign, str]:
    """Read the weights and strata of a sample.

    Args:
        table: The table of labels.
        responses: The row index in `table` and the class index of each sampled unit, by index in `units`.
        columns: The columns that the user specified.
        units: The population.

    Returns:
        The design, and a description of its source such as "weights from 'w'" or "equal weights".

    Raises:
        InputError: A weight is invalid, a stratum is unsampled or has no known size, or an unselected column
            may contain weights or strata.
    """
    unit_indexes = list(responses)
    row_indexes, labels = zip(*responses.values(), strict=True)
    survey = _SampledRows(table, row_indexes)
    register = _SampledRows(StringTable("the list of units", units.columns, []), unit_indexes)
    population_size = len(units.ids)
    weight_column, stratum_column = _find_design_columns(survey, register, columns, population_size)

    if weight_column:
        raw_weights = _read_weights(survey, register, weight_column, columns.decimal)
    else:
        raw_weights = np.ones(len(unit_indexes))
    strata = np.zeros(len(unit_indexes), int)
    weights = scale_weights(raw_weights, strata, np.array([population_size]))

    if stratum_column and survey.has_column(stratum_column) and not register.has_column(stratum_column):
        # The stratum sizes are unknown, so the weights stay scaled to the whole population.
        if not weight_column:
            raise InputError(
                f"Strata need their sizes: add '{stratum_column}' to the units, or specify `design.weight`."
            )
        _, strata = np.unique(normalize_groups(survey.get_cells(stratum_column)), return_inverse=True)
    elif stratum_column:
        strata, stratum_sizes = _read_population_strata(register, stratum_column)
        weights = scale_weights(raw_weights, strata, stratum_sizes)

    design = SurveyDesign(np.array(unit_indexes), np.array(labels), weights, strata)
    return design, _describe_design(weight_column, stratum_column)


def _find_design_columns(
    survey: _SampledRows, register: _SampledRows, columns: SurveyColumns, population_size: int
) -> tuple[str | None, str | None]:
    """Return the weight column and the stratum column, after checking that no other column could be meant."""
    weight_column = _resolve_column(columns.weight, survey.table.find_column(*_WEIGHT_COLUMN_NAMES))
    stratum_column = _resolve_column(
        columns.stratum,
        register.table.find_column(*_STRATUM_COLUMN_NAMES)
        or survey.table.find_column(*_STRATUM_COLUMN_NAMES),
    )
    if columns.weight is None:
        _check_no_other_weights(survey, weight_column, population_size)
        # The units may have a physical weight, so they are checked only if the labels have no weights.
        if not weight_column:
            _check_no_other_weights(register, weight_column, population_size)
    if columns.stratum is None and not stratum_column and not weight_column:
        _check_no_other_strata(survey.table)
        _check_no_other_strata(register.table)
    return weight_column, stratum_column


def _resolve_column(column_name: str | None, default_name: str | None) -> str | None:
    if not column_name:
        return default_name
    return None if column_name.casefold() == NO_COLUMN else column_name


def _check_no_other_weights(source: _SampledRows, weight_column: str | None, population_size: int) -> None:
    """Reject unselected weights: ignoring them biases the estimate, and a table may have several sets."""
    candidates = find_weight_columns(
        source.table, source.row_indexes, 0 if weight_column else population_size
    )
    if set(candidates) - {weight_column}:
        raise InputError(
            f"In {source.table.name}, {format_truncated_list(candidates)} could hold sampling weights. "
            f"Specify the correct column with `design.weight`, or `design.weight='{NO_COLUMN}'` if the "
            "sample has no weights."
        )


def _check_no_other_strata(table: StringTable) -> None:
    if candidates := find_stratum_columns(table):
        raise InputError(
            f"In {table.name}, {format_truncated_list(candidates)} could hold strata. Specify the correct "
            f"column with `design.stratum`, or `design.stratum='{NO_COLUMN}'` if the sample is not "
            "stratified."
        )


def _read_weights(
    survey: _SampledRows, register: _SampledRows, weight_column: str, decimal: str | None
) -> np.ndarray:
    is_only_in_register = register.has_column(weight_column) and not survey.has_column(weight_column)
    source = register if is_only_in_register else survey
    location = f"The column '{weight_column}' of {source.table.name}"
    return parse_weights(source.get_cells(weight_column), location, decimal)


def _read_population_strata(register: _SampledRows, stratum_column: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the stratum index of each sampled unit, and the population size of each stratum."""
    unit_strata = normalize_groups(register.table.columns[register.table.require_column(stratum_column)])
    names, strata = np.unique([unit_strata[index] for index in register.row_indexes], return_inverse=True)
    sizes = Counter(unit_strata)
    if unsampled_strata := sorted(sizes.keys() - set(names)):
        raise InputError(
            f"No unit of the stratum {format_truncated_list(unsampled_strata)} of '{stratum_column}' has a "
            "label, so it cannot be estimated. Merge it with another stratum, or remove its units."
        )
    return strata, np.array([sizes[name] for name in names])


def _describe_design(weight_column: str | None, stratum_column: str | None) -> str:
    descriptions = []
    if weight_column:
        descriptions.append(f"weights from '{weight_column}'")
    if stratum_column:
        descriptions.append(f"strata from '{stratum_column}'")
    return " and ".join(descriptions) or "equal weights"
