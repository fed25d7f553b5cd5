"""Reads the sheets of a workbook, with zero-padded codes as displayed and with hyperlinks.

Memory grows with the filled cells, not with their bounding range.
"""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook

from sitestack.errors import InputError
from sitestack.io.cells import (
    NumberedRows,
    apply_number_format,
    attach_link,
    enumerate_filled_rows,
    format_cell,
)

ZIP_MAGIC = b"PK\x03\x04"
OLE_MAGIC = b"\xd0\xcf\x11\xe0"
MAX_UNPACKED_BYTES = 2 << 30
MAX_REPEATED_CELLS = 100_000
_PADDED_FORMAT = re.compile(rb'formatCode="0|numFmtId="2"')
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="([A-Z]+\d+:[A-Z]+\d+)"')
_LINK_FORMULA = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.IGNORECASE)
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODF_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODF_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"

Sheets = dict[str, NumberedRows]
# The 1-based row and column of a cell, and its value.
Cell = tuple[int, int, object]


def read_workbook(name: str, data: bytes) -> Sheets:
    """Return the non-empty rows of each sheet, by title.

    `data` is the content of an .xlsx, .xlsb, .xls or .ods file, and `name` is its name in error messages.
    """
    if data.startswith(OLE_MAGIC):
        return _read_xls(data)
    package = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in package.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Save it as CSV or Parquet.")
    if "content.xml" in package.namelist():
        return _read_ods(package)
    if "xl/workbook.bin" in package.namelist() or _is_plain_xlsx(package):
        return _read_with_calamine(data)
    return _read_xlsx(data, package)


def _read_with_calamine(data: bytes) -> Sheets:
    """calamine is ten times as fast as openpyxl, but omits formats and allocates the bounding range."""
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = (workbook.get_sheet_by_name(title, load_merged_cells=False) for title in workbook.sheet_names)
    return {sheet.name: enumerate_filled_rows(sheet.to_python(skip_empty_area=False)) for sheet in sheets}


def _is_plain_xlsx(package: zipfile.ZipFile) -> bool:
    """Return whether the workbook has no padded number format, no hyperlink and no sparse sheet."""
    from openpyxl.utils import range_boundaries

    names = package.namelist()
    if "xl/styles.xml" in names and _PADDED_FORMAT.search(package.read("xl/styles.xml")):
        return False
    for xml in (package.read(name) for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
        dimension = _DIMENSION.search(xml, 0, 4096)
        if dimension is None or _may_have_links(xml):
            return False
        _, _, column_count, row_count = range_boundaries(dimension[1].decode())
        if column_count * row_count > len(xml):
            return False
    return True


def _may_have_links(xml: bytes) -> bool:
    return b"hyperlink" in xml or b"HYPERLINK" in xml


def _collect_rows(cells: Iterable[Cell]) -> NumberedRows:
    """Group `cells` into rows of text. Within a row, `cells` must be in column order."""
    rows: dict[int, list[str]] = defaultdict(list)
    for row_number, column_number, value in cells:
        if text := format_cell(value):
            row = rows[row_number]
            row.extend([""] * (column_number - 1 - len(row)))
            row.append(text)
    return sorted(rows.items())


def _read_xlsx(data: bytes, package: zipfile.ZipFile) -> Sheets:
    import openpyxl

    def iterate_cells(sheet: Any) -> Iterator[Cell]:
        # In read-only mode openpyxl gives neither hyperlinks nor a public path to read them from.
        links = _read_xlsx_links(package, sheet._worksheet_path)
        sheet.reset_dimensions()
        for row_number, row in enumerate(sheet.iter_rows(), 1):
            for column_number, cell in enumerate(row, 1):
                value = cell.value
                if cell.data_type == "e":  # An error value, such as #N/A.
                    value = None
                elif value is not None:
                    value = apply_number_format(value, cell.number_format)
                if target := links.get((row_number, column_number)):
                    value = attach_link(format_cell(value), target)
                yield row_number, column_number, value

    with warnings.catch_warnings():
        # openpyxl warns of each feature that it would lose on saving.
        warnings.simplefilter("ignore", UserWarning)
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        return {sheet.title: _collect_rows(iterate_cells(sheet)) for sheet in workbook.worksheets}


def _read_xlsx_links(package: zipfile.ZipFile, sheet_path: str) -> dict[tuple[int, int], str]:
    """Return the targets of inserted hyperlinks and of HYPERLINK formulas, by row and column."""
    from openpyxl.packaging.relationship import get_dependents, get_rels_path
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    xml = package.read(sheet_path)
    if not _may_have_links(xml):
        return {}
    links = {}
    targets = {}
    if (relationships_path := get_rels_path(sheet_path)) in package.namelist():
        targets = {link.Id: link.Target for link in get_dependents(package, relationships_path)}
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "c" and (formula := _LINK_FORMULA.match(element.findtext("{*}f") or "")):
            links[coordinate_to_tuple(element.attrib["r"])] = formula[1]
        elif tag == "hyperlink":
            target = next((targets.get(value) for key, value in element.items() if key.endswith("}id")), None)
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            if target and left and top and (right - left + 1) * (bottom - top + 1) <= MAX_REPEATED_CELLS:
                links.update(dict.fromkeys(product(range(top, bottom + 1), range(left, right + 1)), target))
        elif tag == "row":
            element.clear()
    return links


def _read_xls(data: bytes) -> Sheets:
    import xlrd

    workbook = xlrd.open_workbook(
        file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def convert_cell(cell: Any) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, workbook.datemode)
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            format_key = workbook.xf_list[cell.xf_index].format_key
            return apply_number_format(cell.value, workbook.format_map[format_key].format_str)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return cell.value if cell.ctype == xlrd.XL_CELL_TEXT else None

    def iterate_cells(sheet: Any) -> Iterator[Cell]:
        for row_index in range(sheet.nrows):
            for column_index, value in enumerate(map(convert_cell, sheet.row(row_index))):
                if (link := sheet.hyperlink_map.get((row_index, column_index))) and link.type == "url":
                    value = attach_link(format_cell(value), link.url_or_path)
                yield row_index + 1, column_index + 1, value

    return {sheet.name: _collect_rows(iterate_cells(sheet)) for sheet in workbook.sheets()}


def _read_ods(package: zipfile.ZipFile) -> Sheets:
    """OpenDocument stores each cell's displayed text, and runs of equal rows or cells as a repeat count."""
    sheets: Sheets = {}
    cells: list[Cell] = []
    row_number = 1
    for _, element in ElementTree.iterparse(package.open("content.xml")):
        if element.tag == f"{_ODF_TABLE}table-row":
            repeat_count = int(element.get(f"{_ODF_TABLE}number-rows-repeated", 1))
            if row := list(_iterate_ods_row(element)):
                _check_repeat_count(repeat_count * len(row))
                cells += [(row_number + offset, *cell) for offset in range(repeat_count) for cell in row]
            row_number += repeat_count
            element.clear()
        elif element.tag == f"{_ODF_TABLE}table":
            sheets[element.get(f"{_ODF_TABLE}name", "")] = _collect_rows(cells)
            cells = []
            row_number = 1
    return sheets


def _iterate_ods_row(row: ElementTree.Element) -> Iterator[tuple[int, object]]:
    column_number = 1
    for cell in row:
        repeat_count = int(cell.get(f"{_ODF_TABLE}number-columns-repeated", 1))
        if (value := _convert_ods_cell(cell)) != "":
            _check_repeat_count(column_number + repeat_count)
            yield from ((column_number + offset, value) for offset in range(repeat_count))
        column_number += repeat_count


def _check_repeat_count(cell_count: int) -> None:
    if cell_count > MAX_REPEATED_CELLS:
        raise ValueError(f"it repeats a filled cell or row over more than {MAX_REPEATED_CELLS:,} cells")


def _convert_ods_cell(cell: ElementTree.Element) -> object:
    for space in cell.iter(f"{_ODF_TEXT}s"):
        space.text = " "
    text = "\n".join("".join(paragraph.itertext()) for paragraph in cell.iterfind(f"{_ODF_TEXT}p"))
    if (link := cell.find(f".//{_ODF_TEXT}a")) is not None:
        return attach_link(text, link.get("{http://www.w3.org/1999/xlink}href", ""))
    if formula := _LINK_FORMULA.search(cell.get(f"{_ODF_TABLE}formula", "")):
        return attach_link(text, formula[1])
    if (numeric_value := cell.get(f"{_ODF_OFFICE}value")) is not None:
        number_format = re.sub(r"\d", "0", text).replace(",", ".")
        return apply_number_format(float(numeric_value), number_format)
    return cell.get(f"{_ODF_OFFICE}date-value") or cell.get(f"{_ODF_OFFICE}boolean-value") or text
