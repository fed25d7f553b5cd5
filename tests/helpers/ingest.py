"""Runs the readers and `RecordBuilder` without Spark, and serves files on loopback."""

import re
from contextlib import contextmanager

from sitestack.config import IngestConfig
from sitestack.ingest.readers import read_split
from sitestack.ingest.records import RecordBuilder
from tests.helpers.http_server import MockSite
from tests.helpers.pages import FETCH_TIME

MAX_PAGE_BYTES = 10**6


def build_records(file, results, site_filter=None):
    """Return the rows of the captures in `results`, and the fields of the summary of `file`."""
    *rows, summary_row = RecordBuilder("main", FETCH_TIME, IngestConfig(), site_filter).iter_rows(
        file, results
    )
    return rows, summary_row["summary"]


def ingest_split(split, options):
    """Return `build_records` of `split`, read with `options`."""
    return build_records(split.file, read_split(split, options), options.site_filter)


def build_range_handler(data, error_responses=()):
    """Return a `MockSite` handler that serves `data` with range support.

    The first requests get `error_responses` instead, one each. None stands for a normal response.
    """
    remaining_errors = iter(error_responses)

    def handle_request(request):
        if error_response := next(remaining_errors, None):
            return error_response
        if byte_range := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            return 206, {}, data[int(byte_range[1]) : int(byte_range[2]) + 1]
        return 200, {}, data

    return handle_request


@contextmanager
def serve_files(responses_by_path):
    """Yield a `MockSite` that serves `responses_by_path` until the block ends."""
    server = MockSite(1, responses_by_path)
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
