"""Writes the output of `review` as an Excel workbook or a CSV file, in which users edit the labels."""

import codecs
import io
import re

import pyarrow as pa

from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.io.csv_files import serialize_csv
from sitestack.model.directory import check_outside_stored_data

_MAX_EXCEL_ROWS = 1_048_575
_COLUMN_WIDTHS = {"site": 32, "excerpt": 120}
_DEFAULT_COLUMN_WIDTH = 16


def check_review_output(out: storage.Location) -> None:
    """Raise InputError unless `out` is a new .xlsx or .csv file outside any model or Delta table."""
    if not str(out).lower().endswith((".xlsx", ".csv")):
        raise InputError(f"`out` takes a file that ends in .xlsx or .csv, not {out}.")
    if storage.is_present(out):
        raise InputError(f"`out='{out}'` exists, and may contain edited labels. Use a new file.")
    check_outside_stored_data(out)


def write_review_file(table: pa.Table, classes: list[str], out: storage.Location) -> None:
    """Write `table` to `out`. In a workbook, the column `label` offers `classes` as a drop-down list."""
    if str(out).lower().endswith(".csv"):
        # Without a byte order mark, Excel decodes UTF-8 with the system's code page.
        content = codecs.BOM_UTF8 + serialize_csv(table)
    else:
        content = _serialize_workbook(table, classes)
    with storage.open_atomic(out, is_private=True) as file:
        file.write(content)


def _serialize_workbook(table: pa.Table, classes: list[str]) -> bytes:
    from xlsxwriter import Workbook

    if len(table) > _MAX_EXCEL_ROWS:
        raise InputError(
            f"The review has {len(table):,} rows, and an Excel sheet holds {_MAX_EXCEL_ROWS:,}. Pass a .csv "
            "file as `out`."
        )
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("review")
        header_format = workbook.add_format({"bold": True})
        # The text format "@" stops Excel from converting a code such as 01.10 to a number.
        label_format = workbook.add_format({"num_format": "@", "bg_color": "#FFF8DC"})
        for column_index, column_name in enumerate(table.column_names):
            width = _COLUMN_WIDTHS.get(column_name, _DEFAULT_COLUMN_WIDTH)
            sheet.set_column(
                column_index, column_index, width, label_format if column_name == "label" else None
            )
            sheet.write_string(0, column_index, column_name, header_format)
            for row_index, value in enumerate(table[column_name].to_pylist(), 1):
                if isinstance(value, str):
                    sheet.write_string(row_index, column_index, value)
                elif value is not None:
                    sheet.write_number(row_index, column_index, value)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(table), table.num_columns - 1)
        if _is_valid_choice_list(classes):
            label_index = table.column_names.index("label")
            validation = {"validate": "list", "source": classes, "error_type": "warning"}
            sheet.data_validation(1, label_index, len(table), label_index, validation)
    return buffer.getvalue()


def _is_valid_choice_list(choices: list[str]) -> bool:
    """Excel stores the choices of a drop-down list as one short comma-separated string."""
    has_comma = any("," in choice for choice in choices)
    return not has_comma and re.fullmatch(r"\w[\w ,./-]{0,250}", ",".join(choices)) is not None
