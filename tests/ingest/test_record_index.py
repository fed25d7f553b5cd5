"""Fetching the records of a record index, from a server that these tests start on loopback."""

import gzip
import io
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sitestack.demo.sites import build_html_response, build_warc_record
from sitestack.ingest.inputs import expand_location
from sitestack.ingest.readers.base import FileSplit, ReadOptions
from sitestack.ingest.site_filter import SiteFilter
from sitestack.io import retry
from sitestack.web.urls import parse_address
from tests.helpers.ingest import MAX_PAGE_BYTES, build_range_handler, ingest_split, serve_files

URLS = [
    *(f"https://www.firm{index // 4}.example/{index}" for index in range(40)),
    "https://facebook.com/a",
    "https://facebook.com/b",
]
MEMBERS = [gzip.compress(build_warc_record(url, build_html_response(f"<p>{url}"))) for url in URLS]
INDEX = pa.table(
    {
        "url": URLS,
        "url_host_name": [url.split("/")[2] for url in URLS],
        "warc_filename": ["crawl-data/a.warc.gz"] * len(URLS),
        "warc_record_offset": [sum(map(len, MEMBERS[:index])) for index in range(len(URLS))],
        "warc_record_length": list(map(len, MEMBERS)),
    }
)
UNAVAILABLE = (503, {"Retry-After": 0}, b"")


@pytest.fixture
def server(monkeypatch):
    """Serves an archive, which is unavailable for two requests, its index, and a path list of the index."""
    monkeypatch.setattr(retry, "RETRY_DELAYS_SECONDS", (0, 0))
    index_file = io.BytesIO()
    pq.write_table(INDEX, index_file, row_group_size=8)
    handlers = {
        "/crawl-data/a.warc.gz": build_range_handler(b"".join(MEMBERS), [UNAVAILABLE, None, UNAVAILABLE]),
        "/index/part-0.parquet": build_range_handler(index_file.getvalue()),
        "/crawl-data/index.paths.gz": build_range_handler(gzip.compress(b"index/part-0.parquet\n")),
    }
    with serve_files(handlers) as running_server:
        yield running_server


@pytest.fixture
def csv_index(tmp_path):
    """An index with one valid row, followed by four rows that point to no record."""
    byte_ranges = (f"0;{len(MEMBERS[0])}", "5;50", "x;1", f"{10**9};9", f"0;{10**9}")
    rows = [f"crawl-data/a.warc.gz;{byte_range}" for byte_range in byte_ranges]
    path = tmp_path / "index.csv"
    path.write_text("\n".join(["filename;offset;length", *rows]))
    return path


def ingest_index(location, base_url, unit_urls=None, split_count=1):
    """Return the sorted page texts, the skipped counts and the last split's error."""
    (file,) = expand_location(location, base_url)
    site_filter = SiteFilter(map(parse_address, unit_urls)) if unit_urls else None
    options = ReadOptions(MAX_PAGE_BYTES, base_url, site_filter)
    texts = []
    skipped = Counter()
    for split_index in range(split_count):
        rows, summary = ingest_split(FileSplit(file, split_index, split_count), options)
        texts += [row["text"] for row in rows]
        skipped.update(dict(summary["skipped"]))
    return sorted(texts), dict(skipped), summary["error"]


@pytest.mark.parametrize("split_count", [1, 2, 9])
def test_only_the_records_of_the_units_are_fetched(server, split_count):
    path_list_url = f"{server.url}/crawl-data/index.paths.gz"
    outcome = ingest_index(path_list_url, server.url, ["firm1.example", "facebook.com/b"], split_count)
    assert outcome == (sorted([*URLS[4:8], URLS[-1]]), {"not_in_units": 37}, None)
    archive_requests = [request for request in server.requests if request.path.endswith(".warc.gz")]
    assert len(archive_requests) == 5 + 2  # Five records and two retries.
    assert all("Range: bytes=" in request.headers for request in archive_requests)


def test_rows_that_point_to_no_record_are_counted(server, csv_index):
    expected_skipped = {"damaged": 2, "malformed_index_row": 1, "too_large": 1}
    assert ingest_index(csv_index, server.url, split_count=2) == (URLS[:1], expected_skipped, None)


def test_the_error_for_a_missing_archive_names_base_url(server, csv_index):
    _, _, error = ingest_index(csv_index, f"{server.url}/missing")
    assert "`base_url`" in error
