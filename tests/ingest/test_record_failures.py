"""A failure on one record skips only that record."""

import pyarrow as pa
import pytest

from sitestack.demo.sites import build_html_response, build_warc_record
from sitestack.ingest.readers.page_tables import read_page_batches
from sitestack.web.html import extraction
from sitestack.web.html.extraction import extract_html_page
from tests.helpers.archives import ingest_archive

GOOD_RECORD = build_warc_record("http://a.example/good", build_html_response("<p>impellers"))


class NativePanic(BaseException):
    """Like pyo3's PanicException, it is not an Exception."""


def test_a_page_truncated_inside_a_meta_tag_does_not_stop_the_file():
    response = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html><head><title>News</title><meta"
    rows, summary = ingest_archive(build_warc_record("http://a.example/news", response) + GOOD_RECORD)
    assert (rows[-1]["text"], summary["records"]) == ("impellers", 2)


def test_a_table_cell_of_invalid_utf8_skips_only_its_row():
    texts = pa.array([b"pumps", b"\xff", b"valves"]).view(pa.string())
    first, failed, last = read_page_batches([pa.record_batch({"url": ["a.example"] * 3, "text": texts})])
    assert (first.content, str(failed), last.content) == (
        "pumps",
        "parser_failed_UnicodeDecodeError",
        "valves",
    )


def test_the_year_1_is_replaced_by_the_modification_time():
    rows, _ = ingest_archive(
        build_warc_record("http://a.example/", build_html_response("<p>x"), date="0001-01-01T00:00:00Z")
    )
    assert rows[0]["fetched_at"].year == 2026


@pytest.mark.parametrize("error_type", [NativePanic, RecursionError, MemoryError, TypeError])
def test_any_parser_failure_is_counted(monkeypatch, error_type):
    def fail_on_bad_page(html, url):
        if url.endswith("bad"):
            raise error_type
        return extract_html_page(html, url)

    monkeypatch.setattr(extraction, "extract_html_page", fail_on_bad_page)
    rows, summary = ingest_archive(
        build_warc_record("http://a.example/bad", build_html_response("<p>x")) + GOOD_RECORD
    )
    assert (len(rows), summary["skipped"]) == (1, [(f"parser_failed_{error_type.__name__}", 1)])
