"""Values that workspaces and models store. If one changes, existing data is ingested or scored again."""

import pytest
from pyarrow import fs

from sitestack.ingest.catalog import Catalog
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.site_filter import IngestScope, SiteFilter
from sitestack.utils.hashing import compute_fingerprint
from sitestack.web.urls import parse_address

UNITS_FILTER = SiteFilter([parse_address("a.example")])
HOP_FILTER = SiteFilter([parse_address("b.example")], 1, UNITS_FILTER)


def build_summary_row(file, fingerprint, microseconds, hop=0, **fields):
    summary = {
        "extractor": 1,
        "units_filter": "units",
        "hop": hop,
        "hop_filter": "targets" if hop else None,
        "records": 3,
        "pages": 2,
        "html_pages": 2,
        "forwarding_pages": 0,
        "redirects": 0,
        "images": 0,
        "skipped": {"not_in_units": 1},
        "damage": [],
        "error": None,
        **fields,
    }
    row = {"crawl": "main", "file": file, "fingerprint": fingerprint, "summary": summary}
    return {**row, "ingested_at_micros": microseconds}


# Two splits of one file, a pass for its redirect targets, and a second file with a superseded version.
SUMMARY_ROWS = [
    build_summary_row("a", "a1", 1_000_001),
    build_summary_row("a", "a1", 1_000_001),
    build_summary_row("a", "a1", 2_000_000, hop=1, records=1, pages=1, html_pages=1, skipped={}),
    build_summary_row("b", "b1", 1_000_001),
    build_summary_row("b", "b2", 3_000_000),
]


def test_a_file_fingerprint_is_that_of_commit_6813683():
    info = fs.FileInfo("bucket/a.warc.gz", fs.FileType.File, size=1234, mtime_ns=1772582400000000000)
    file = InputFile.from_file_info("s3://bucket/a.warc.gz", info)
    assert file.fingerprint == "74b4c48886c8044e34df23163a5e5d5e"


@pytest.mark.parametrize(
    ("site_filter", "expected_repr"),
    [
        (None, "Scope(units_filter=None, hop=0, hop_filter=None)"),
        (UNITS_FILTER, "Scope(units_filter='3322f1c517668963', hop=0, hop_filter=None)"),
        (HOP_FILTER, "Scope(units_filter='3322f1c517668963', hop=1, hop_filter='d6072ecdc418fc47')"),
    ],
)
def test_the_stored_repr_of_a_scope_is_that_of_commit_6813683(site_filter, expected_repr):
    assert repr(IngestScope.from_site_filter(site_filter).stored_repr) == expected_repr


def test_a_scope_hashes_as_in_the_transaction_ids_of_commit_6813683():
    scope = IngestScope.from_site_filter(HOP_FILTER)
    assert compute_fingerprint("main", scope.stored_repr, ["f"]) == "9fe6c49bb0c9b2a01363fc64cf67faff"


def test_a_crawl_fingerprint_is_that_of_commit_6813683():
    assert (
        Catalog("workspace", SUMMARY_ROWS).select_crawls().fingerprint == "c95a32ac00553baaa1073dfae4e4ec77"
    )


def test_a_crawl_revision_is_stable():
    assert Catalog("workspace", SUMMARY_ROWS).select_crawls().revision == "42a3c41a6277b58e6eb237240030d2a7"
