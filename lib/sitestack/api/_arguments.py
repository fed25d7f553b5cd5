"""Normalizes and reads the arguments that several commands take."""

from typing import Any

from sitestack.datasets.labels import Columns
from sitestack.datasets.units import Units
from sitestack.io import storage
from sitestack.spark.stages.table_sources import TableSource, read_string_table
from sitestack.spark.workspace import Workspace

DEFAULT_COLUMNS = Columns()


def ensure_list(value: Any) -> list[Any]:
    """Return `[value]` if `value` is a string or a path, and otherwise a list of its items."""
    return [value] if isinstance(value, storage.PATH_TYPES) else list(value)


def read_units(units: TableSource | None, columns: Columns, workspace: Workspace) -> Units | None:
    """Read the table `units` as `columns` describes it, with the session of `workspace` if it needs one."""
    if units is None:
        return None
    table = read_string_table(units, workspace, columns.units_options)
    return Units.from_table(table, columns.site, columns.id)
