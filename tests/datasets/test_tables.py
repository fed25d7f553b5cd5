"""Tables in the formats and spellings of users are parsed correctly, or rejected with the cause."""

import io
import os
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlwt

from sitestack.api import Columns
from sitestack.api._arguments import read_units
from sitestack.datasets.labels import read_labels
from sitestack.datasets.tables.formats import parse_table
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.spark.stages.table_sources import read_string_table
from sitestack.spark.workspace import Workspace

SITES = [f"firm{index}.example" for index in range(8)]


def parse_labels(content, name="labels.csv", **column_options):
    data = content.encode() if isinstance(content, str) else content
    columns = Columns(**column_options)
    labels = read_labels(parse_table(name, data, columns.labels_options), columns, None)
    return {site.site: labels.classes[site.label] for site in labels.sites}


def parse_label_cells(cells, **columns):
    text = "website;label\n" + "\n".join(f"{site};{cell}" for site, cell in zip(SITES, cells, strict=False))
    return list(parse_labels(text, **columns).values())


def parse_units(text):
    return Units.from_table(parse_table("units.csv", text.encode()), None, None)


def build_xlsx(sheets, edit_sheet=lambda sheet: None):
    workbook = openpyxl.Workbook()
    buffer = io.BytesIO()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
        edit_sheet(sheet)
    workbook.save(buffer)
    return buffer.getvalue()


def build_ods(rows_xml):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as package:
        package.writestr(
            "content.xml",
            f'<office:document-content {namespaces} xmlns:xlink="http://www.w3.org/1999/xlink">'
            f'<table:table table:name="a">{rows_xml}</table:table></office:document-content>',
        )
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("-1 0 1", "-1 0 1"),
        ("F N T", "F N T"),
        ("F N", "F N"),
        ("shop shop shop. blog", "shop shop shop blog"),
        ("yes no -1", "yes no -1"),
        ("1 2 3 1.0 2,0 1 2", "1 2 3 1 2 1 2"),
        ("01.10 1.10 1.1", "01.10 1.10 1.1"),
        ("62 62.0 62.01", "62 62.0 62.01"),
        ("Y N 1.0 0 Y N", "Y N Y N Y N"),
        ("T N tak nie T N", "T N T N T N"),
    ],
)
def test_only_equivalent_labels_are_merged(cells, expected):
    assert parse_label_cells(cells.split()) == expected.split()


def test_positive_yes_includes_its_other_spellings():
    actual = parse_label_cells(["yes", "TRUE", "yes", "no", "maybe"], positive="yes")
    assert actual == ["yes", "yes", "yes", "not yes", "not yes"]


def test_na_among_two_letter_labels_is_rejected():
    with pytest.raises(InputError, match="could be a code or a missing label"):
        parse_label_cells(["EU", "NA", "AS"])


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [("windows-1251", ["да", "нет"]), ("cp1250", ["usługi", "żywność"]), ("cp1252", ["café", "thé"])],
)
def test_legacy_encoding_must_be_specified(encoding, cells):
    text = f"website;label\n{SITES[0]};{cells[0]}\n{SITES[1]};{cells[1]}"
    with pytest.raises(InputError, match=r"read as UTF-8, and line 2 .* `columns\.encoding='windows-1252'`"):
        parse_labels(text.encode(encoding))
    for data in (text.encode(encoding), text.encode()):
        assert list(parse_labels(data, encoding=encoding).values()) == cells


@pytest.mark.parametrize(
    "text",
    [
        "Exported,2025-01-01\nwebsite,name,label\na.example,A,yes\nb.example,B,no",
        "Exported,2025-01-01\nwebsite,label\na.example,yes\nb.example,no",
        "Unit,enterprise\nSource,www.office.example\nwebsite,label\na.example,yes\nb.example,no",
        "Eksport;2025\nstrona;nazwa;label\na.example;A, B;yes\nb.example;C, D;no",
        "website,label,note\na.example,yes,x;y;web\nb.example,no,x;y;site",
    ],
)
def test_header_and_separator_are_detected(text):
    assert parse_labels(text) == {"a.example": "yes", "b.example": "no"}


def test_a_single_column_keeps_its_commas():
    units = parse_units("website\na.example\nwww,b.example\nc.example")
    assert units.raw_addresses == ["a.example", "www.b.example", "c.example"]


LABEL_ROWS = [["website", "label"], [SITES[0], "yes"], [SITES[1], "no"]]


def test_the_only_sheet_with_addresses_is_read():
    codebook = [["column", "meaning"], ["website", "such as www.firm.example"], ["label", "innovative"]]
    data = build_xlsx({"codebook": codebook, "answers": LABEL_ROWS})
    assert parse_labels(data, "a.xlsx") == {SITES[0]: "yes", SITES[1]: "no"}


@pytest.fixture
def two_sheet_workbook():
    return build_xlsx({"2025": LABEL_ROWS, "2026": [*LABEL_ROWS, [SITES[2], "no"]]})


def test_several_sheets_with_addresses_are_ambiguous(two_sheet_workbook):
    with pytest.raises(InputError, match=r"several sheets \(2025, 2026\). Choose with `columns\.sheet`"):
        parse_labels(two_sheet_workbook, "a.xlsx")


def test_ambiguous_units_workbook_error_names_units_sheet(two_sheet_workbook):
    with pytest.raises(InputError, match=r"Choose with `columns\.units_sheet`"):
        parse_table("a.xlsx", two_sheet_workbook, Columns().units_options)


def test_unknown_sheet_is_rejected(two_sheet_workbook):
    with pytest.raises(InputError, match="has no sheet '2027'"):
        parse_labels(two_sheet_workbook, "a.xlsx", sheet="2027")


def test_specified_sheet_is_read(two_sheet_workbook):
    assert len(parse_labels(two_sheet_workbook, "a.xlsx", sheet="2026")) == 3


FORMATTED_CODES = [
    (1.1, "00.0", "01.1"),
    (1.1, "00.00", "01.10"),
    (62.1, "0.00", "62.10"),
    (111, r"00\.00", "01.11"),
    (1.2345, "0.00", "1.2345"),
]


def test_xlsx_codes_are_read_as_displayed_and_never_rounded():
    def apply_formats(sheet):
        for row_number, (_, number_format, _) in enumerate(FORMATTED_CODES, 2):
            sheet.cell(row_number, 2).number_format = number_format

    rows = [
        ["website", "label"],
        *([site, code[0]] for site, code in zip(SITES, FORMATTED_CODES, strict=False)),
    ]
    actual = parse_labels(build_xlsx({"a": rows}, apply_formats), "a.xlsx")
    assert list(actual.values()) == [expected for _, _, expected in FORMATTED_CODES]


def test_xls_codes_are_read_as_displayed():
    workbook = xlwt.Workbook()
    buffer = io.BytesIO()
    sheet = workbook.add_sheet("a")
    sheet.write(0, 0, "website")
    sheet.write(0, 1, "label")
    for index, (value, number_format, _) in enumerate(FORMATTED_CODES):
        sheet.write(index + 1, 0, SITES[index])
        sheet.write(index + 1, 1, value, xlwt.easyxf(num_format_str=number_format))
    workbook.save(buffer)
    assert list(parse_labels(buffer.getvalue(), "a.xls").values()) == [code[2] for code in FORMATTED_CODES]


def test_ods_codes_and_links_are_read_and_empty_rows_are_skipped():
    def build_row(address_xml, label, attributes=""):
        cells = f"<table:table-cell><text:p>{address_xml}</text:p></table:table-cell>"
        cells += f"<table:table-cell {attributes}><text:p>{label}</text:p></table:table-cell>"
        return f"<table:table-row>{cells}</table:table-row>"

    rows = [
        build_row("website", "label"),
        build_row('<text:a xlink:href="https://a.example/">Alpha</text:a>', "01,10", 'office:value="1.1"'),
        '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>',
        build_row("b.example", "01.1", 'office:value="1.1"'),
    ]
    assert parse_labels(build_ods("".join(rows)), "a.ods") == {"a.example": "01.10", "b.example": "01.1"}


def test_link_targets_are_used_unless_the_text_is_an_address():
    def insert_links(sheet):
        sheet["A2"].hyperlink = "https://a.example/"
        sheet["A4"].hyperlink = "https://stale.example/"

    rows = [
        ["firm", "label"],
        ["Alpha", "x"],
        ['=HYPERLINK("https://b.example","Beta")', "y"],
        ["c.example", "x"],
    ]
    assert list(parse_labels(build_xlsx({"a": rows}, insert_links), "a.xlsx")) == [
        "a.example",
        "b.example",
        "c.example",
    ]


MEMORY_LIMITED_READ_SCRIPT = """
import resource, sys
import openpyxl
from sitestack.datasets.tables.formats import parse_table

used_bytes = int(open("/proc/self/status").read().partition("VmData:")[2].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used_bytes + (200 << 20),) * 2)
for path in sys.argv[1:]:
    print(parse_table(path, open(path, "rb").read()).row_numbers)
"""


def test_isolated_cell_in_last_row_is_read_within_memory_limit(tmp_path):
    paths = [tmp_path / f"{cell}.xlsx" for cell in ("Z1048576", "XFD1048576")]
    for path in paths:
        path.write_bytes(
            build_xlsx({"a": LABEL_ROWS}, lambda sheet, cell=path.stem: sheet.__setitem__(cell, "x"))
        )
    environment = {**os.environ, "POLARS_MAX_THREADS": "1"}
    output = subprocess.check_output(
        [sys.executable, "-c", MEMORY_LIMITED_READ_SCRIPT, *paths], text=True, env=environment
    )
    assert output.splitlines() == ["[2, 3, 1048576]"] * 2


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta", "xpt", "por", "sas7bdat"])
def test_statistical_files_are_read(tmp_path, suffix):
    frame = pd.DataFrame({"website": SITES[:4], "label": [1.0, 2.0, 3.0, None]})
    writer = {"zsav": "sav", "xpt": "xport"}.get(suffix, suffix)
    path = tmp_path / f"labels.{suffix}"
    getattr(pyreadstat, f"write_{writer}")(frame, path)
    assert list(parse_labels(path.read_bytes(), path.name).values()) == ["1", "2", "3"]


def test_spss_value_labels_and_missing_codes_apply(tmp_path):
    path = tmp_path / "labels.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"website": SITES[:3], "label": [1, 2, 9]}),
        path,
        variable_value_labels={"label": {1: "yes", 2: "no", 9: "refused"}},
        missing_ranges={"label": [9]},
    )
    assert parse_labels(path.read_bytes(), path.name) == {SITES[0]: "yes", SITES[1]: "no"}


@pytest.mark.parametrize("name", ["a.xlsx", "a.sas7bdat", "a.dta"])
def test_corrupt_binary_file_error_names_the_file(name):
    with pytest.raises(InputError, match=f"{name} can't be read as a table"):
        parse_labels(build_xlsx({"a": LABEL_ROWS})[:500], name)


def test_sparse_column_with_default_name_is_the_address_column():
    rows = [
        f"register.example/{index},{cell}"
        for index, cell in enumerate(["a.example", "brak", "zamknięta", "n/a"])
    ]
    assert parse_units("\n".join(["source,website", *rows])).raw_addresses == [
        "a.example",
        "",
        "zamknięta",
        "",
    ]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("info@firm.example", "firm.example"),
        ("mailto:Info@Firm.pl", "firm.pl"),
        ("www,firm.example", "firm.example"),
        ("firm,com.pl", "firm.com.pl"),
        ("www. firm .de", "firm.de"),
        ("htp://www.firm.example", "firm.example"),
        ("http://https://firm.example", "firm.example"),
        ("www.facebook.com/firm; www.firm.example", "firm.example"),
        ("firm.pl,firm.de", "firm.pl"),
        ("https://firm.example/ (under construction)", "firm.example"),
        ("see firm.com or write to a@gmail.com", "firm.com"),
        ("https://firm.example/a,b;c", "firm.example"),
        ("n/a", "no_address"),
        ("-", "no_address"),
        ("someone@gmail.com", "no_address"),
        ("someone@yahoo.co.uk", "no_address"),
        ("someone@poczta.onet.pl", "no_address"),
        ("Acme Sp.zo.o", "malformed_address"),
        ("12.5", "malformed_address"),
    ],
)
def test_raw_addresses_are_repaired(cell, expected):
    units = parse_units(f"id\twebsite\n1\tother.example\n2\t{cell}")
    address = units.addresses[1]
    status = "malformed_address" if units.raw_addresses[1] else "no_address"
    assert (units.site_keys.get_site(address) if address else status) == expected


def test_domain_with_several_mailboxes_is_treated_as_mail_provider():
    units = parse_units("website\na.example\none@isp.example\ntwo@isp.example\nthree@isp.example")
    assert units.raw_addresses == ["a.example", "", "", ""]


@pytest.mark.parametrize(
    "row", ["Total,,42", ",Grand total:,42", "Razem,2,42", "Source: business register,,"]
)
def test_totals_and_footnotes_are_not_units(tmp_path, caplog, row):
    (tmp_path / "units.csv").write_text(
        f"id,website,employees\n1,a.example,12\nTotal,total.example,30\n{row}"
    )
    assert read_units(tmp_path / "units.csv", Columns(), Workspace(tmp_path / "w")).ids == ["1", "Total"]
    assert "row 4" in caplog.text


@pytest.mark.parametrize(("first_row", "expected_count"), [(",,persons", 2), ("0,,unknown", 3)])
def test_a_row_of_measurement_units_is_not_a_unit(tmp_path, first_row, expected_count):
    (tmp_path / "units.csv").write_text(f"id,website,employees\n{first_row}\n1,a.example,12\n2,b.example,30")
    assert len(read_units(tmp_path / "units.csv", Columns(), Workspace(tmp_path / "w")).ids) == expected_count


def test_a_total_is_not_a_class(tmp_path):
    (tmp_path / "labels.csv").write_text("site,label\na.example,1\nb.example,0\nc.example,1\nTotal,2")
    table = read_string_table(tmp_path / "labels.csv", Workspace(tmp_path / "w"))
    assert read_labels(table, Columns(), None).classes == ["0", "1"]
