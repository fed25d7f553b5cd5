"""Pathological pages and sites are processed within limits on memory and CPU time."""

import gzip
import os
import subprocess
import sys

from sitestack.demo.sites import build_html_response, build_warc_record

SET_RESOURCE_LIMITS = """
status_line = next(line for line in open("/proc/self/status") if line.startswith("VmData"))
allocated_bytes = int(status_line.split()[1]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (allocated_bytes + (900 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (100, 100))
"""

INGEST_SCRIPT = f"""
import resource, sys
from sitestack.config import IngestConfig
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.records import RecordBuilder
from sitestack.web.warc.archives import read_archive
{SET_RESOURCE_LIMITS}
config = IngestConfig()
results = read_archive(open(sys.argv[1], "rb"), config.max_page_bytes)
*rows, summary_row = RecordBuilder("main", None, config).iter_rows(InputFile("a", 0, None, ""), results)
print([(row["url"].removeprefix("http://a.example/"), row["link_urls"].count("[")) for row in rows])
print(summary_row["summary"]["skipped"])
"""

SITE_BATCHES_SCRIPT = f"""
import resource
import pyarrow as pa
from sitestack.views.site_batches import iter_site_batches
{SET_RESOURCE_LIMITS}
batch = pa.record_batch(
    dict(site=["a"] * 1000, fetched_at=range(1000), content=range(1000), text=["x" * 2000] * 1000)
)
print([(len(pages), pages["n_pages"][0]) for pages in iter_site_batches([batch] * 1000, 1000)])
"""


def run_script(script, *arguments):
    environment = {**os.environ, "POLARS_MAX_THREADS": "1"}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.check_output(command, text=True, env=environment).splitlines()


def build_page_record(html, path="bad"):
    return build_warc_record(f"http://a.example/{path}", build_html_response(html))


def test_pathological_pages_are_ingested_within_the_limits(tmp_path):
    gzip_bomb = gzip.compress(bytes(100_000_000), 6)
    records = [
        build_page_record("<p>" + "x" * 100_000_000),
        build_warc_record(
            "http://a.example/", b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip_bomb * 20
        ),
        build_page_record("<div>" * 1_000_000),
        build_page_record("<p " + " ".join(f"a{index}" for index in range(1_000_000)) + ">"),
        build_page_record("<a><h1>" * 2_000_000),
        build_page_record("<!--" + "->" * 3_000_000),
        build_page_record("<script><!--" + "<script>" * 1_000_000),
        build_page_record("&" + "amp&#" * 2_000_000),
        build_page_record('<script type="application/ld+json">"@type":' + " " * 3_000_000),
        b"WARC/1.0\r\n" * 50_000,
        build_page_record("<a href='http://[bad'>x</a> " * 100_000, "links"),
        build_page_record("<p>Real sites bring this much." * 200_000, "large"),
        build_page_record("<p>Good", "good"),
    ]
    (tmp_path / "a.warc.gz").write_bytes(b"".join(gzip.compress(record, 1) for record in records))
    assert run_script(INGEST_SCRIPT, tmp_path / "a.warc.gz") == [
        str([*[("bad", 0)] * 7, ("links", 5000), ("large", 0), ("good", 0)]),
        str([("damaged", 50000), ("too_large", 2)]),
    ]


def test_a_site_of_a_million_pages_is_truncated_within_the_limits():
    assert run_script(SITE_BATCHES_SCRIPT) == ["[(1000, 1000000)]"]
