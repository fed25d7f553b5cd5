"""Builds and ingests archives in memory."""

import io
import zipfile

from sitestack.config import IngestConfig
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.records import RecordBuilder
from sitestack.web.warc.archives import read_archive
from tests.helpers.pages import FETCH_TIME


def ingest_archive(data, max_page_bytes=100_000):
    """Ingest the archive `data`. Return the rows of its pages, redirects and failures, and its summary."""
    results = read_archive(io.BytesIO(data), max_page_bytes)
    *rows, summary_row = RecordBuilder(
        "main", FETCH_TIME, IngestConfig(max_page_bytes=max_page_bytes)
    ).iter_rows(InputFile("file", len(data), FETCH_TIME, "id"), results)
    return rows, summary_row["summary"]


def build_wacz(data):
    """Return a WACZ file that contains the archive `data`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zip_file:
        zip_file.writestr("archive/data.warc.gz", data)
    return buffer.getvalue()
