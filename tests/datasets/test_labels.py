import io

import openpyxl
import pyarrow as pa
import pytest

from sitestack.datasets.labels import Columns, read_labels
from sitestack.datasets.tables.formats import parse_table
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.io.serialization import serialize_parquet
from sitestack.spark.stages.table_sources import read_string_table
from sitestack.spark.workspace import Workspace
from sitestack.web.text_rows import TextRowAddressGenerator


def parse_labels(content, name="labels.csv", **columns):
    data = content.encode() if isinstance(content, str) else content
    return read_labels(parse_table(name, data), Columns(**columns), None)


def build_xlsx(rows):
    workbook = openpyxl.Workbook()
    buffer = io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(buffer)
    return buffer.getvalue()


CONTENT_BY_FILE_NAME = {
    "plain.csv": "site,label\na.pl,01.10\nb.pl,café\n",
    "semicolons.csv": "Web Site ; LABEL\r\n\r\nwww.A.pl ; 01.10\r\n;\r\nb.pl;café",
    "title.tsv": "Survey, 2026\n\nurl\tlabel\na.pl\t01.10\nb.pl\tcafé",
    "bom.csv": "site,label\na.pl,01.10\nb.pl,café".encode("utf-8-sig"),
    "pasted.csv": "```csv\nsite,label\na.pl,01.10\nb.pl,café\n```\n",
    "utf16.txt": "site\tlabel\na.pl\t01.10\nb.pl\tcafé".encode("utf-16"),
    "declared.csv": "sep=;\nsite;label\na.pl;01.10\nb.pl;café",
    "r.csv": '"","site","sector"\n"1","a.pl","01.10"\n"2","b.pl","café"\n"3","c.pl",NA\n"4","d.pl",NA',
    "lines.jsonl": '{"site": "a.pl", "label": "01.10"}\n\n{"site": "b.pl", "label": "café"}',
    "book.xlsx": build_xlsx([["Survey"], [], ["site", "label"], ["a.pl", "01.10"], ["b.pl", "café"]]),
    "table.parquet": serialize_parquet(pa.table({"site": ["a.pl", "b.pl"], "label": ["01.10", "café"]})),
}


@pytest.mark.parametrize("name", CONTENT_BY_FILE_NAME)
def test_all_file_formats_yield_the_same_labels(name):
    labels = parse_labels(CONTENT_BY_FILE_NAME[name], name)
    assert [(site.site, labels.classes[site.label]) for site in labels.sites] == [
        ("a.pl", "01.10"),
        ("b.pl", "café"),
    ]


@pytest.mark.parametrize(
    ("raw_labels", "positive", "expected_indexes"),
    [
        (["Yes", "no", " YES ", "TRUE", "0"], None, [1, 0, 1, 1, 0]),
        (["shop", "not a shop", "Shop"], None, [1, 0, 1]),
        (["private", "private", "public"], None, [0, 0, 1]),
        (["yes", "no"], "NO", [0, 1]),
        (["a", "b", "c"], "b", [0, 1, 0]),
    ],
)
def test_positive_class_has_index_one(raw_labels, positive, expected_indexes):
    text = "site,label\n" + "\n".join(f"s{index}.pl,{label}" for index, label in enumerate(raw_labels))
    assert [site.label for site in parse_labels(text, positive=positive).sites] == expected_indexes


@pytest.mark.parametrize(
    "text",
    [
        '"Good food\t1\nBad day"\t0\n\nso so\t0\nok\t1\nso so\t0\n',
        '1\t"Good food\r\n0\tBad day"\r\n0\tso so\r\n1\tok\r\n0\tso so',
        '"Good food\t1\t\nBad day"\t0\t\nso so\t0\t\nok\t1\t\nso so\t0\t\n',
        'Review,Label\n"""Good food",1\n"Bad day""",0\nso so,0\nok,1\nso so,0',
    ],
)
def test_each_row_of_a_plain_text_table_is_a_site(text):
    generator = TextRowAddressGenerator()
    sites = [generator.generate_address(text) for text in ['"Good food', 'Bad day"', "so so", "ok", "so so"]]
    assert {site.site: site.label for site in parse_labels(text).sites} == dict(
        zip(sites, [1, 0, 0, 1, 0], strict=True)
    )


def test_delta_table_is_read_as_labels_and_units(spark, tmp_path):
    rows = spark.createDataFrame(
        [("a.pl", True), ("b.pl", False), ("c.pl", None)], "site string, shop boolean"
    )
    rows.write.format("delta").save(str(tmp_path / "labels"))
    table = read_string_table(tmp_path / "labels", Workspace(tmp_path / "w", spark))
    labels = read_labels(table, Columns(), None)
    assert [(site.site, site.label) for site in labels.sites] == [("a.pl", 1), ("b.pl", 0)]
    assert sorted(Units.from_table(table, None, None).raw_addresses) == ["a.pl", "b.pl", "c.pl"]


@pytest.mark.parametrize("positive", ["maybe", ""])
def test_unknown_positive_class_is_rejected(positive):
    with pytest.raises(InputError, match=f"`columns.positive='{positive}'` is not a label"):
        parse_labels("site,label\na.pl,yes\nb.pl,no", positive=positive)


def test_single_class_is_rejected():
    with pytest.raises(InputError, match="Every label is 'yes'"):
        parse_labels("site,label\na.pl,yes\nb.pl,yes")


def test_class_smaller_than_fold_count_is_reported_with_its_rows():
    with pytest.raises(InputError, match=r"'b' has 1 \(row 5\)"):
        parse_labels("site,label\na.pl,a\nb.pl,a\nc.pl,a\nd.pl,b").check_class_sizes(3)


def test_each_excluded_row_has_a_reason():
    labels = parse_labels("site,label\na.pl,x\nwww.a.pl,y\nb.pl,x\nb.pl,X\n,y\nask them,y\nc.pl,\nd.pl,y")
    assert [site.site for site in labels.sites] == ["b.pl", "d.pl"]
    assert labels.unlabeled_row_count == 1
    assert [(excluded.row, excluded.reason) for excluded in sorted(labels.excluded_rows)] == [
        (2, "conflicting_labels"),
        (3, "conflicting_labels"),
        (5, "repeated_site"),
        (6, "no_address"),
        (7, "malformed_address"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a.pl,yes\nb.pl,no\nc.pl,no", "has no header"),
        ("site,shop,big\na.pl,1,0\nb.pl,1,0", "Which column .*: shop, big"),
        ("name,label\nAcme,yes\nZenith,no", "holds web addresses"),
        ('site,label\na.pl,"yes\nb.pl,no', "Row 2 .* never closed"),
        ("site,label\na.pl,yes\nb.pl,no,really\nc.pl,no", "more cells than its header"),
    ],
)
def test_invalid_table_error_states_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_labels(text)
