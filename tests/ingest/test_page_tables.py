"""Parsing of the cells of a page table."""

from datetime import datetime, timezone

import pytest

from sitestack.ingest.inputs import expand_location
from sitestack.ingest.readers.base import FileSplit, ReadOptions
from tests.helpers.ingest import MAX_PAGE_BYTES, ingest_split


@pytest.fixture
def read_table(tmp_path):
    def read_rows(text, name="pages.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        (file,) = expand_location(tmp_path / name)
        return ingest_split(FileSplit(file), ReadOptions(MAX_PAGE_BYTES))

    return read_rows


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        ("404.0", "http_404"),
        ("404 Not Found", "http_404"),
        ("4.04E+02", "http_404"),
        ("４０４", "http_404"),
        ("-1", "failed_status"),
        ("timeout", "failed_status"),
    ],
)
def test_a_failed_capture_is_not_a_page(read_table, status, reason):
    _, summary = read_table(
        f"url,text,http_status\na.example,Sorry,{status}\nb.example,Pumps,\nc.example,Pumps,200.0"
    )
    assert (summary["pages"], summary["skipped"]) == (2, [(reason, 1)])


def test_semicolons_in_quoted_html_are_not_separators(read_table):
    style = "a{color:red;}\n" * 20
    rows, _ = read_table(
        f'url,html\na.example,"<style>\n{style}</style><p>pumps</p>"\nb.example,<p>valves</p>'
    )
    assert [row["text"] for row in rows] == ["pumps", "valves"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pages.jsonl", '{"url": "a.example", "html": "<meta charset=\'windows-1251\'><p>Торговля"}'),
        ("pages.csv", "url,html\na.example,<meta charset='windows-1251'><p>Торговля"),
    ],
)
def test_a_charset_inside_a_cell_is_ignored(read_table, name, text):
    rows, _ = read_table(text, name)
    assert rows[0]["text"] == "Торговля"


def test_a_lone_surrogate_is_replaced(read_table):
    rows, _ = read_table('{"url": "a.example", "title": "A\\ud83d", "text": "pumps"}', "pages.jsonl")
    assert (rows[0]["title"], rows[0]["text"]) == ("A?", "pumps")


@pytest.mark.parametrize("cell", ["n/a", "March", "2026-13-45", "7"])
def test_an_unreadable_time_is_a_warning_and_the_page_is_kept(read_table, cell):
    _, summary = read_table(f"url,text,fetched_at\na.example,x,2026-03-04\nb.example,x,{cell}\nc.example,x,")
    assert (summary["pages"], summary["warnings"]) == (3, [("unreadable_fetched_at", 1)])


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-04T01:00:00+01:00"],
        ["2026/03/04"],
        ["46085"],
        ["04.03.2026"],
        ["20260304000000"],
        ["1772582400"],
        ["1772582400000"],
        ["Wed, 04 Mar 2026 00:00:00 GMT"],
        ["04/03/2026", "31/03/2026"],
        ["3/4/2026 12:00 AM", "3/31/2026"],
    ],
)
def test_time_formats_parse_to_the_same_time(read_table, cells):
    rows, _ = read_table("url;text;fetched_at\n" + "\n".join(f"a.example;x;{cell}" for cell in cells))
    assert rows[0]["fetched_at"] == datetime(2026, 3, 4, tzinfo=timezone.utc)


def test_an_ambiguous_date_makes_the_whole_file_unreadable(read_table):
    rows, summary = read_table("url,text,fetched_at\na.example,x,2026-03-04\nb.example,x,04/03/2026")
    assert rows == []
    assert "'04/03/2026' could start with the day or the month" in summary["error"]
