"""A table of text cells, and the lookup of its columns by name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion


def normalize_column_name(name: str) -> str:
    """Return the column name `name` case-folded, and without whitespace and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def find_columns_by_role(
    column_names: Iterable[str], candidates_by_role: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Map each role to the one of `column_names` that matches its earliest candidate, if any does.

    `candidates_by_role` holds normalized column names, in order of preference.
    """
    columns_by_normalized_name = {normalize_column_name(name): name for name in column_names}
    columns_by_role = {}
    for role, candidates in candidates_by_role.items():
        for candidate in candidates:
            if candidate in columns_by_normalized_name:
                columns_by_role[role] = columns_by_normalized_name[candidate]
                break
    return columns_by_role


@dataclass(frozen=True)
class StringTable:
    """A table whose cells are all strings.

    Attributes:
        name: The table's name in error messages.
        columns: The cells of each column, by column name.
        row_numbers: The 1-based number of each row, as a spreadsheet program displays it.
    """

    name: str
    columns: dict[str, list[str]]
    row_numbers: list[int]

    def find_column(self, *names: str) -> str | None:
        """Return the column that matches the earliest of `names`, exactly or after normalization, or None."""
        columns_by_normalized_name = {
            normalize_column_name(column): column for column in reversed(self.columns)
        }
        for name in names:
            column = (
                name if name in self.columns else columns_by_normalized_name.get(normalize_column_name(name))
            )
            if column:
                return column
        return None

    def require_column(self, name: str) -> str:
        """Return the column that matches `name`. Raise `InputError` if it is missing or duplicated."""
        column = self.find_column(name)
        if column is None:
            raise InputError(f"{self.name} has no column '{name}'. {format_suggestion(name, self.columns)}")
        if f"{column} (2)" in self.columns:
            raise InputError(f"{self.name} has two columns called '{column}'. Rename one.")
        return column

    def select_rows(self, indexes: Sequence[int]) -> "StringTable":
        """Return the rows at the 0-based `indexes`."""
        columns = {name: [cells[index] for index in indexes] for name, cells in self.columns.items()}
        return StringTable(self.name, columns, [self.row_numbers[index] for index in indexes])
