"""Reads the user's labels, and assigns each site a class or each row a reason for its exclusion."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sitestack.datasets.addresses import repair_addresses
from sitestack.datasets.classes import (
    ClassMapping,
    check_class_sizes,
    check_na_is_missing,
    is_missing,
    normalize_spellings,
)
from sitestack.datasets.columns import (
    find_address_column,
    find_id_column,
    find_optional_column,
    generate_text_row_addresses,
)
from sitestack.datasets.tables.column_names import LABEL_COLUMN_NAMES, TEXT_COLUMN_NAMES
from sitestack.datasets.tables.formats import TableOptions
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.csv_files import strip_formula_escape
from sitestack.io.string_table import StringTable
from sitestack.web.urls import Address, SiteKeys, parse_address

DATAFRAME_NAME = "the DataFrame"

# This column identifies a table that `review` wrote.
REVIEW_COLUMN = "review_task"
# Reasons for excluding a row whose site also occurs in another row.
CONFLICTING_LABELS_REASON = "conflicting_labels"
REPEATED_SITE_REASON = "repeated_site"
SHARED_SITE_REASONS = (CONFLICTING_LABELS_REASON, REPEATED_SITE_REASON)


@dataclass(frozen=True)
class Columns:
    """How to read the tables of labels and units.

    Column names and sheet titles are matched regardless of case, spacing and punctuation.

    Attributes:
        site: The column of web addresses. None detects it from the column names and the cells.
        id: The column of unit ids, which joins labels without addresses to the units. None selects a default
            name such as `id`, if there is one.
        label: The column of labels. None selects a default name such as `label`, or else the only candidate.
        fold: A column of the labels that assigns each site to a cross-validation fold. None generates folds.
        positive: The label of the positive class. With more than two classes, it is trained against the rest.
            None infers the positive one of two classes.
        group: A column of the labels or the units. Sites with the same value are assigned to the same fold.
        negative: For `estimate` with a one-vs-rest model, additional labels that belong to the rest.
        encoding: The encoding of files that are not valid UTF-8, such as "windows-1252".
        sheet: The workbook sheet of the labels. It also applies to any other workbook that has a sheet with
            this title. None selects the only sheet that contains a table.
        units_sheet: The workbook sheet of the units, if it differs from `sheet`.
    """

    site: str | None = None
    id: str | None = None
    label: str | None = None
    fold: str | None = None
    positive: str | None = None
    group: str | None = None
    negative: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None
    units_sheet: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.negative, str):
            raise InputError(f"`columns.negative` takes a list of labels, such as ['{self.negative}'].")

    @property
    def input_options(self) -> TableOptions:
        """The options for reading tables of pages."""
        return TableOptions(self.encoding, self.sheet)

    @property
    def labels_options(self) -> TableOptions:
        """The options for reading the table of labels."""
        return TableOptions(self.encoding, self.sheet, is_sheet_required=True)

    @property
    def units_options(self) -> TableOptions:
        """The options for reading the table of units."""
        return TableOptions(
            self.encoding,
            self.units_sheet or self.sheet,
            is_sheet_required=bool(self.units_sheet),
            sheet_parameter="columns.units_sheet",
        )


class LabelledSite(NamedTuple):
    """A site and its class. The repr is fingerprinted, so the class name and the fields must not change."""

    row: int  # row number in the table of labels
    site: str
    label: int  # index in `Labels.classes`
    fold: str | None  # value of the fold column, if there is one


class LabelRow(NamedTuple):
    """A row with a valid address and a label, before grouping by site. See `LabelledSite` for the fields."""

    row: int
    address: Address
    label: int
    fold: str | None


class ExcludedRow(NamedTuple):
    """A labeled row that is not used. The field names are the columns of a model's audit/left_out.csv."""

    row: int  # row number in the table of labels
    name: str  # the site if there is one, otherwise the raw address or id
    reason: str


@dataclass(frozen=True)
class Labels:
    """The content of a table of labels.

    Attributes:
        column: The name of the label column.
        classes: The class names. Of two classes, the second is the positive one.
        sites: The usable sites, sorted by site.
        excluded_rows: The labeled rows that are not in `sites`.
        unlabeled_row_count: The number of rows with a missing label.
        site_keys: The site keys that distinguish the addresses of the labels and the units.
        rows: All rows that have a valid address and a label.
        rest_counts: For a one-vs-rest task, the row count of each label in the negative class.
        group_column: The value of `Columns.group`.
        groups: An (address, value) pair for each non-missing cell of `group_column`.
        source: The name of the table.
        is_from_review: Whether `review` wrote the table.
    """

    column: str
    classes: list[str]
    sites: list[LabelledSite]
    excluded_rows: list[ExcludedRow]
    unlabeled_row_count: int
    site_keys: SiteKeys
    rows: list[LabelRow] = field(default_factory=list)
    rest_counts: dict[str, int] = field(default_factory=dict)
    group_column: str | None = None
    groups: list[tuple[Address, str]] = field(default_factory=list)
    source: str = ""
    is_from_review: bool = False

    def group_by_site(
        self, get_site: Callable[[Address], str], failure_statuses: Mapping[Address, str]
    ) -> "Labels":
        """Return a copy with `sites` and `excluded_rows` recomputed from `rows`.

        Args:
            get_site: Maps an address to its site.
            failure_statuses: The reason for exclusion of each address that resolves to no site.

        Raises:
            InputError: Every row is excluded.
        """
        row_numbers = {row.row for row in self.rows}
        excluded_rows = [excluded for excluded in self.excluded_rows if excluded.row not in row_numbers]
        rows_by_site: dict[str, list[LabelledSite]] = defaultdict(list)
        for row_number, address, label, fold in self.rows:
            site = get_site(address)
            if address in failure_statuses:
                excluded_rows.append(ExcludedRow(row_number, site, failure_statuses[address]))
            else:
                rows_by_site[site].append(LabelledSite(row_number, site, label, fold))
        sites = []
        for site, site_rows in sorted(rows_by_site.items()):
            if len({row.label for row in site_rows}) > 1:
                excluded_rows += [ExcludedRow(row.row, site, CONFLICTING_LABELS_REASON) for row in site_rows]
            else:
                sites.append(site_rows[0])
                excluded_rows += [ExcludedRow(row.row, site, REPEATED_SITE_REASON) for row in site_rows[1:]]
        if not sites:
            examples = format_truncated_list(
                f"row {row_number}: {name} ({reason})" for row_number, name, reason in excluded_rows
            )
            raise InputError(f"No row of the labels gives a site a label: {examples}.")
        return replace(self, sites=sites, excluded_rows=excluded_rows)

    def check_class_sizes(self, fold_count: int, item_description: str = "sites") -> None:
        """Raise `InputError` if a class has fewer than `fold_count` sites, called `item_description`."""
        rows_by_class: list[list[int]] = [[] for _ in self.classes]
        for site in self.sites:
            rows_by_class[site.label].append(site.row)
        check_class_sizes(self.classes, list(map(sorted, rows_by_class)), fold_count, item_description)


def has_site_addresses(table: StringTable, columns: Columns) -> bool:
    """Return whether the labels in `table` identify their sites without a lookup of ids in the units."""
    if find_address_column(table, find_optional_column(table, columns.site)) is not None:
        return True
    return table.find_column(*TEXT_COLUMN_NAMES) is not None and find_id_column(table, columns.id) is None


class _RowAddresses(NamedTuple):
    """The unparsed address of each row of a table of labels."""

    raw_addresses: Sequence[str | None]  # None for an id that is not among the units
    row_names: Sequence[str]  # the cell that identifies the row in an `ExcludedRow`
    source_column: str | None


def read_labels(table: StringTable, columns: Columns, units: Units | None) -> Labels:
    """Read a table of labels.

    Args:
        table: A table with labels, and with web addresses, unit ids or plain texts.
        columns: The column names and the positive class that the user specified.
        units: The list of units, which supplies addresses for ids, and groups that `table` lacks.

    Raises:
        InputError: A column is absent or ambiguous, there are fewer than two classes, or no row is usable.
    """
    address_column, id_column = _find_key_columns(table, columns, has_units=units is not None)
    fold_column = table.require_column(columns.fold) if columns.fold else None
    row_addresses = _read_row_addresses(table, address_column, id_column, units)
    reserved_columns = {
        row_addresses.source_column,
        id_column,
        fold_column,
        find_optional_column(table, columns.group),
    }
    label_column = find_label_column(table, columns.label, reserved_columns)
    is_from_review = table.find_column(REVIEW_COLUMN) is not None
    raw_labels = _read_raw_labels(table, label_column, is_from_review)
    classes = ClassMapping.from_labels(list(raw_labels.values()), columns.positive)
    class_indexes = {index: classes.class_indexes[label] for index, label in raw_labels.items()}

    addresses = [parse_address(text) if text else None for text in row_addresses.raw_addresses]
    unit_addresses = units.addresses if units else []
    site_keys = SiteKeys.from_addresses(filter(None, [*addresses, *unit_addresses]))
    ungrouped_labels = Labels(
        column=label_column,
        classes=classes.names,
        sites=[],
        excluded_rows=[
            _exclude_row_without_address(table, row_addresses, index)
            for index in class_indexes
            if addresses[index] is None
        ],
        unlabeled_row_count=len(addresses) - len(raw_labels),
        site_keys=site_keys,
        rows=_build_label_rows(table, addresses, class_indexes, fold_column),
        rest_counts=classes.rest_counts,
        group_column=columns.group,
        groups=_read_groups(table, addresses, columns.group, units) if columns.group else [],
        source=table.name,
        is_from_review=is_from_review,
    )
    return ungrouped_labels.group_by_site(site_keys.get_site, {})


def _find_key_columns(table: StringTable, columns: Columns, has_units: bool) -> tuple[str | None, str | None]:
    """Return the address column and the id column. With units, `columns` may name columns of those only."""
    site_name = find_optional_column(table, columns.site) if has_units else columns.site
    address_column = find_address_column(table, site_name)
    id_name = find_optional_column(table, columns.id) if has_units and address_column else columns.id
    return address_column, find_id_column(table, id_name)


def _read_row_addresses(
    table: StringTable, address_column: str | None, id_column: str | None, units: Units | None
) -> _RowAddresses:
    if address_column:
        cells = table.columns[address_column]
        return _RowAddresses(repair_addresses(cells), cells, address_column)
    if id_column and units:
        ids = table.columns[id_column]
        return _RowAddresses(units.find_addresses(ids), ids, id_column)
    text_addresses = generate_text_row_addresses(table)
    if text_addresses is None:
        raise InputError(
            f"No column of {table.name} ({format_truncated_list(table.columns)}) holds web addresses. "
            "Specify one with `columns.site`, or specify `units` and, as `columns.id`, a column that both "
            "tables have. A table of plain texts needs a column named 'text'."
        )
    return _RowAddresses(text_addresses, text_addresses, table.find_column(*TEXT_COLUMN_NAMES))


def _read_raw_labels(table: StringTable, label_column: str, is_from_review: bool) -> dict[int, str]:
    """Return the non-missing labels by row index."""
    cells = table.columns[label_column]
    if is_from_review:
        cells = list(map(strip_formula_escape, cells))
    location = f"The column '{label_column}' of {table.name}"
    check_na_is_missing(cells, location)
    raw_labels = {index: cell for index, cell in enumerate(cells) if not is_missing(cell)}
    if not raw_labels:
        raise InputError(f"{location} holds no labels.")
    return raw_labels


def _exclude_row_without_address(table: StringTable, row_addresses: _RowAddresses, index: int) -> ExcludedRow:
    raw_address = row_addresses.raw_addresses[index]
    if raw_address is None:
        reason = "unknown_id"
    elif raw_address:
        reason = "malformed_address"
    else:
        reason = "no_address"
    return ExcludedRow(table.row_numbers[index], row_addresses.row_names[index], reason)


def _build_label_rows(
    table: StringTable,
    addresses: list[Address | None],
    class_indexes: dict[int, int],
    fold_column: str | None,
) -> list[LabelRow]:
    """Return the rows that have an address, among the row indexes that are the keys of `class_indexes`."""
    folds = normalize_spellings(table.columns[fold_column]) if fold_column else None
    rows = []
    for index, class_index in class_indexes.items():
        address = addresses[index]
        if address is None:
            continue
        row_number = table.row_numbers[index]
        fold = folds[index] if folds else None
        if fold == "":
            raise InputError(f"Row {row_number} of {table.name} has a label but no '{fold_column}'.")
        rows.append(LabelRow(row_number, address, class_index, fold))
    return rows


def _read_groups(
    table: StringTable, addresses: list[Address | None], group_column: str, units: Units | None
) -> list[tuple[Address, str]]:
    """Return each address with its value in `group_column`, from `table` or else from `units`."""
    if units is not None and table.find_column(group_column) is None:
        addresses = units.addresses
        cells = units.get_column(group_column)
    else:
        cells = table.columns[table.require_column(group_column)]
    pairs = zip(addresses, normalize_spellings(cells), strict=True)
    return [(address, value) for address, value in pairs if address and not is_missing(value)]


def find_label_column(table: StringTable, column_name: str | None, reserved_columns: set[str | None]) -> str:
    """Return the name of the label column of `table`, or raise `InputError` if it is absent or ambiguous.

    It is `column_name`, or else a default name, or else the only candidate outside `reserved_columns`.
    """
    if column_name := column_name or table.find_column(*LABEL_COLUMN_NAMES):
        return table.require_column(column_name)
    other_columns = [name for name in table.columns if name not in reserved_columns]
    # Prefer columns with repeated values: row numbers and company names are unique in every row.
    categorical_columns = [
        name for name in other_columns if len(set(table.columns[name])) < len(table.row_numbers)
    ]
    candidates = categorical_columns or other_columns
    if not candidates:
        raise InputError(
            f"{table.name} has no column of labels, only {format_truncated_list(table.columns)}."
        )
    if len(candidates) > 1:
        raise InputError(
            f"Which column of {table.name} holds the labels: {format_truncated_list(candidates)}? "
            "Specify it with `columns.label`."
        )
    return candidates[0]
