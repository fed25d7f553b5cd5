import gzip
import io
import re
import zlib

import pytest
from warcio.archiveiterator import ArchiveIterator

from sitestack.demo.sites import build_html_response, build_warc_record
from tests.helpers.archives import build_wacz, ingest_archive

URLS = [f"http://a.example/{index}" for index in range(5)]
RECORDS = [build_warc_record(url, build_html_response(f"<p>Page {url[-1]} {'text ' * 50}")) for url in URLS]
GZIP_MEMBERS = [gzip.compress(record) for record in RECORDS]
REDIRECT_RESPONSE = b"HTTP/1.1 301 Moved\r\nLocation: /new\r\n\r\n"


def build_arc_file():
    blocks = [("filedesc://a.arc", b"1 0 Test\n"), *((url, build_html_response("<p>Page")) for url in URLS)]
    return b"".join(
        f"{url} 192.0.2.1 20060102030405 text/html {len(block)}\n".encode() + block + b"\n"
        for url, block in blocks
    )


def build_line_feed_record(url):
    block = build_html_response("<p>Page").replace(b"\r\n", b"\n")
    return build_warc_record(url, block).replace(b"\r\n", b"\n")


def add_length_error(record, length_error):
    return re.sub(
        rb"(?<=Content-Length: )\d+", lambda match: b"%d" % (int(match[0]) + length_error), record, count=1
    )


ARCHIVES = {
    "plain": b"".join(RECORDS),
    "gzip per record": b"".join(GZIP_MEMBERS),
    "gzip per file": gzip.compress(b"".join(RECORDS)),
    "WARC 0.18": b"".join(RECORDS).replace(b"WARC/1.1", b"WARC/0.18"),
    "WACZ": build_wacz(b"".join(GZIP_MEMBERS)),
    "ARC": build_arc_file(),
    "WET": b"".join(build_warc_record(url, b"Page", "conversion") for url in URLS).replace(
        b"application/http", b"text/plain"
    ),
    "gzipped ARC": gzip.compress(build_arc_file()),
    "line feeds only": b"".join(build_line_feed_record(url) for url in URLS),
    "length too short": b"".join(add_length_error(record, -3) for record in RECORDS),
    "length too long": b"".join(add_length_error(record, 7) for record in RECORDS),
    "nonstandard status line": b"".join(
        build_warc_record(url, b"HTTPX/1.1 200\r\n\r\n<p>Page") for url in URLS
    ),
    "URL in angle brackets": b"".join(
        build_warc_record(f"<{url}>", build_html_response("<p>Page")) for url in URLS
    ),
}


@pytest.mark.parametrize("archive_format", ARCHIVES)
def test_all_pages_are_read_from_each_format(archive_format):
    rows, summary = ingest_archive(ARCHIVES[archive_format])
    assert [(row["url"], row["text"][:4]) for row in rows] == [(url, "Page") for url in URLS]
    assert (summary["pages"], summary["damage"], summary["error"]) == (5, [], None)


@pytest.mark.parametrize("archive_format", ["plain", "gzip per record"])
def test_record_offsets_match_warcio(archive_format):
    records = ArchiveIterator(io.BytesIO(ARCHIVES[archive_format]))
    expected = [records.get_record_offset() for _ in records]
    rows, _ = ingest_archive(ARCHIVES[archive_format])
    assert [row["offset"] for row in rows] == expected


@pytest.mark.parametrize("records", [RECORDS, GZIP_MEMBERS], ids=["plain", "gzip per record"])
@pytest.mark.parametrize("truncated_index", [0, 2, 4])
def test_truncated_record_is_reported_and_other_records_are_read(records, truncated_index):
    records = list(records)
    records[truncated_index] = records[truncated_index][:-150]
    rows, summary = ingest_archive(b"".join(records))
    assert [row["url"] for row in rows] == URLS[:truncated_index] + URLS[truncated_index + 1 :]
    assert summary["damage"]


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (b"<html>Access denied", "HTML"), (b"x" * 99, "no whole")]
)
def test_non_archive_file_is_reported_with_cause(data, cause):
    _, summary = ingest_archive(data)
    assert cause in summary["error"]


def test_space_in_url_is_percent_encoded():
    rows, _ = ingest_archive(build_warc_record("http://a.example/o nas", build_html_response("<p>Page")))
    assert rows[0]["url"].endswith("/o%20nas")


def test_truncated_single_member_gzip_yields_preceding_records():
    compressor = zlib.compressobj(wbits=31)
    rows, summary = ingest_archive(
        compressor.compress(b"".join(RECORDS)[:-100]) + compressor.flush(zlib.Z_SYNC_FLUSH)
    )
    assert [row["url"] for row in rows] == URLS[:4]
    assert len(summary["damage"]) == 1


def test_redirect_location_is_resolved_against_record_url():
    rows, _ = ingest_archive(build_warc_record(URLS[0], REDIRECT_RESPONSE))
    assert rows[0]["location"] == "http://a.example/new"


def test_summary_counts_each_record_by_outcome():
    page_response = build_html_response("<p>Page")
    responses = [
        page_response,
        REDIRECT_RESPONSE,
        b"HTTP/1.1 503 Busy\r\n\r\n<p>Later",
        b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\n\r\nPNG",
        b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n%PDF-",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b"<p>" * 100_000),
        build_html_response(""),
    ]
    records = [
        *(build_warc_record(URLS[0], response) for response in responses),
        build_warc_record("dns:a.example", b"1"),
        build_warc_record(URLS[0], b"GET /", "request"),
        build_warc_record(URLS[0], page_response, "revisit"),
        build_warc_record(URLS[0], page_response, "metadata"),
    ]
    _, summary = ingest_archive(b"".join(records))
    assert [summary[key] for key in ("records", "pages", "redirects", "images")] == [11, 1, 1, 1]
    expected_reasons = [
        "empty",
        "http_503",
        "metadata_record",
        "not_a_web_address",
        "not_html",
        "request_record",
        "revisit_record",
        "too_large",
    ]
    assert summary["skipped"] == [(reason, 1) for reason in expected_reasons]
