"""The user's list of units (companies), each with an id, a web address and any other columns."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from sitestack.datasets.addresses import repair_addresses
from sitestack.datasets.classes import is_missing
from sitestack.datasets.columns import (
    find_address_column,
    find_id_column,
    find_optional_column,
    generate_text_row_addresses,
    normalize_id,
)
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.io.string_table import StringTable, normalize_column_name
from sitestack.web.urls import Address, SiteKeys, get_default_site, parse_address

UNITS_SCHEMA = pa.schema(
    [
        ("row", pa.int64()),
        ("id", pa.string()),
        ("address", pa.string()),
        ("columns", pa.map_(pa.string(), pa.string())),
    ]
)


@dataclass(frozen=True)
class Units:
    """A list of units. All lists have one item per unit.

    Attributes:
        ids: The ids, or empty strings if the table has no id column.
        raw_addresses: The address cells after `repair_addresses`, not yet parsed.
        columns: The unmodified cells of every column of the table, by column name.
    """

    ids: list[str]
    raw_addresses: list[str]
    columns: dict[str, list[str]]

    @classmethod
    def from_table(cls, table: StringTable, site_column: str | None, id_column: str | None) -> "Units":
        """Read the units in `table`. A `site_column` or `id_column` that is None or absent is detected."""
        address_column = find_address_column(table, find_optional_column(table, site_column))
        if address_column:
            raw_addresses = repair_addresses(table.columns[address_column])
        elif (text_addresses := generate_text_row_addresses(table)) is not None:
            raw_addresses = text_addresses
        else:
            raise InputError(
                f"No column of {table.name} ({format_truncated_list(table.columns)}) holds web addresses. "
                "Specify one with `columns.site`."
            )
        if not table.row_numbers:
            raise InputError(f"{table.name} has a header but no rows.")
        id_column = find_id_column(table, find_optional_column(table, id_column))
        ids = table.columns[id_column] if id_column else [""] * len(table.row_numbers)
        return cls(ids, raw_addresses, table.columns)

    @classmethod
    def from_stored_rows(cls, rows: list[dict]) -> "Units":
        """Restore the units from `rows` in `UNITS_SCHEMA`, as `to_arrow` writes them."""
        cells_by_row = [dict(row["columns"]) for row in rows]
        column_names = dict.fromkeys(name for cells in cells_by_row for name in cells)
        columns = {name: [cells.get(name, "") for cells in cells_by_row] for name in column_names}
        return cls([row["id"] for row in rows], repair_addresses([row["address"] for row in rows]), columns)

    def merge_units(self, newer: "Units") -> "Units":
        """Return the union of two lists. A unit that is in both keeps its position and gets `newer`'s cells.

        Units are matched by id, or else by address, or else by the columns that both lists have.
        """
        newer = self._align_column_names(newer)
        shared_columns = [name for name in self.columns if name in newer.columns]
        use_ids = any(self.ids) and any(newer.ids)
        if use_ids:
            self._check_ids_agree(newer)
        older_keys = self._compute_merge_keys(use_ids, shared_columns)
        newer_keys = newer._compute_merge_keys(use_ids, shared_columns)
        indexes = {key: index for index, key in enumerate(dict.fromkeys([*older_keys, *newer_keys]))}

        def merge_column(older_cells: list[str], newer_cells: list[str]) -> list[str]:
            cells = older_cells + [""] * (len(indexes) - len(older_cells))
            # `newer_cells` is empty for a column that only the older list has.
            for key, cell in zip(newer_keys, newer_cells, strict=False):
                cells[indexes[key]] = cell
            return cells

        return Units(
            merge_column(self.ids, newer.ids if any(newer.ids) else []),
            merge_column(self.raw_addresses, newer.raw_addresses),
            {
                name: merge_column(self.columns.get(name, []), newer.columns.get(name, []))
                for name in self.columns | newer.columns
            },
        )

    def _align_column_names(self, newer: "Units") -> "Units":
        """Return `newer` with this list's spelling of each column name that the two lists share."""
        spellings = {normalize_column_name(name): name for name in (*newer.columns, *self.columns)}
        columns = {
            name if name in self.columns else spellings[normalize_column_name(name)]: cells
            for name, cells in newer.columns.items()
        }
        return Units(newer.ids, newer.raw_addresses, columns)

    def _compute_merge_keys(self, use_ids: bool, column_names: list[str]) -> list[Hashable]:
        """Return a unique key for each unit. An occurrence number separates units with equal addresses."""
        occurrences: Counter[Hashable] = Counter()
        keys: list[Hashable] = []
        for index, (unit_id, address) in enumerate(zip(self.ids, self.addresses, strict=True)):
            key: Hashable
            if use_ids and unit_id:
                key = normalize_id(unit_id)
            elif address:
                key = address
            else:
                key = tuple(self.columns[name][index] for name in column_names)
            occurrences[key] += 1
            keys.append((key, occurrences[key]))
        return keys

    def _map_ids_to_sites(self) -> dict[str, str]:
        return {
            normalize_id(unit_id): get_default_site(address)
            for unit_id, address in zip(self.ids, self.addresses, strict=True)
            if unit_id and address
        }

    def _check_ids_agree(self, newer: "Units") -> None:
        """Reject ids that are mere row numbers, with which `newer` would overwrite unrelated units."""
        older_sites = self._map_ids_to_sites()
        newer_sites = newer._map_ids_to_sites()
        shared_ids = [unit_id for unit_id in newer_sites if unit_id in older_sites]
        changed_ids = [unit_id for unit_id in shared_ids if older_sites[unit_id] != newer_sites[unit_id]]
        if len(changed_ids) > max(len(shared_ids) / 2, 1):
            unit_id = changed_ids[0]
            raise InputError(
                f"Two lists of units assign {len(changed_ids):,} of their {len(shared_ids):,} common ids to "
                f"different sites: {unit_id} is {older_sites[unit_id]} and {newer_sites[unit_id]}. Give each "
                "unit a unique id, or ingest the whole list into a new crawl."
            )

    def to_arrow(self) -> pa.Table:
        """Return the units as a table in `UNITS_SCHEMA`, with rows numbered from 1."""
        cells = [
            list(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)
        ]
        return pa.table(
            [range(1, len(self.ids) + 1), self.ids, self.raw_addresses, cells], schema=UNITS_SCHEMA
        )

    def get_column(self, column_name: str) -> list[str]:
        """Return the unmodified cells of the column `column_name`, or raise `InputError` if it is absent."""
        return self.columns[StringTable("The list of units", self.columns, []).require_column(column_name)]

    def get_texts(self, column_name: str) -> list[str]:
        """Return the cells of the column `column_name`, with missing-value markers replaced by ""."""
        return ["" if is_missing(cell) else cell for cell in self.get_column(column_name)]

    @cached_property
    def addresses(self) -> list[Address | None]:
        """The parsed address of each unit, or None if it is empty or malformed."""
        return [parse_address(raw_address) for raw_address in self.raw_addresses]

    @cached_property
    def site_keys(self) -> SiteKeys:
        """The site keys that distinguish the units' addresses."""
        return SiteKeys.from_addresses(filter(None, self.addresses))

    def find_addresses(self, ids: list[str]) -> list[str | None]:
        """Return the raw address of each of `ids`, or None for an id that is not in the list."""
        ids = list(map(normalize_id, ids))
        id_address_pairs = set(zip(map(normalize_id, self.ids), self.raw_addresses, strict=True))
        address_counts = Counter(unit_id for unit_id, _ in id_address_pairs)
        if ambiguous_ids := sorted({unit_id for unit_id in ids if unit_id and address_counts[unit_id] > 1}):
            raise InputError(
                f"The units give more than one address for the id {format_truncated_list(ambiguous_ids)}."
            )
        addresses_by_id = {unit_id: address for unit_id, address in id_address_pairs if unit_id}
        return [addresses_by_id.get(unit_id) for unit_id in ids]
