"""Ingest into a workspace: reruns, changed files, interruptions and input formats."""

import gzip
import logging
from logging.handlers import BufferingHandler
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sitestack import api
from sitestack.demo.sites import build_html_response, build_warc_record
from sitestack.errors import InputError
from sitestack.ingest import file_splits, schema
from sitestack.spark.stages.ingest_writer import CrawlWriter
from tests.helpers.ingest import build_range_handler, serve_files


class IngestOutcome(NamedTuple):
    texts: list[str]
    log: str


def build_record(path, day, text=None, status=200):
    block = build_html_response(text) if text else b"HTTP/1.1 %d Sorry\r\n\r\n" % status
    return build_warc_record(f"http://a.example/{path}", block, date=f"2026-03-{day:02}T00:00:00Z")


def collect_texts(pages):
    return sorted(row.text for row in pages.collect())


def run_ingest(spark, inputs, **arguments):
    """Return the page texts and the log of an ingest. Module-scoped fixtures cannot use `caplog`."""
    logger = logging.getLogger("sitestack")
    handler = BufferingHandler(capacity=1000)
    original_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        pages = api.ingest(spark, inputs, **arguments)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(original_level)
    return IngestOutcome(collect_texts(pages), "\n".join(record.getMessage() for record in handler.buffer))


@pytest.fixture(scope="module")
def ingest_history(spark, tmp_path_factory):
    """The workspace, inside the crawl's directory, and the outcomes of four ingests as 1.warc changes."""
    directory = tmp_path_factory.mktemp("crawl")
    workspace = directory / "workspace"
    changing_file = directory / "1.warc"
    changing_file.write_bytes(
        build_record("a", 2, "new a") + build_record("b", 2, status=404) + build_record("c", 2, status=500)
    )
    (directory / "2.warc").write_bytes(
        build_record("a", 1, "old a") + build_record("b", 1, "b") + build_record("c", 1, "c")
    )
    (directory / "3.warc.gz").write_text("<html>Forbidden</html>")
    outcomes = {"initial": run_ingest(spark, directory, workspace=workspace)}

    changing_file.write_bytes(build_record("d", 3, "d"))
    outcomes["changed"] = run_ingest(spark, directory, workspace=workspace)
    outcomes["second_crawl"] = run_ingest(spark, directory / "1.*", workspace=workspace, crawl="later")

    changing_file.write_bytes(build_record("d", 3, "d") + build_record("e", 3, "appended"))
    api.ingest(spark, directory / "1.*", workspace=workspace, crawl="later")
    return workspace, outcomes


@pytest.fixture
def outcomes(ingest_history):
    return ingest_history[1]


@pytest.fixture
def workspace(ingest_history):
    return ingest_history[0]


def test_the_newest_capture_decides_a_page_unless_it_is_a_server_error(outcomes):
    assert outcomes["initial"].texts == ["c", "new a"]


def test_an_unreadable_file_is_logged(outcomes):
    assert "Unreadable: " in outcomes["initial"].log


def test_a_changed_file_replaces_its_earlier_records(outcomes):
    assert outcomes["changed"].texts == ["b", "c", "d", "old a"]


def test_an_unchanged_file_is_not_read_again(outcomes):
    assert "Read before: 1 " in outcomes["changed"].log


def test_a_second_crawl_has_only_its_own_pages(outcomes):
    assert outcomes["second_crawl"].texts == ["d"]


def test_the_last_ingested_crawl_is_the_default(spark, workspace):
    assert collect_texts(api.export(spark, "pages", workspace=workspace)) == ["appended", "d"]


def test_several_crawls_are_merged(spark, workspace):
    assert len(collect_texts(api.export(spark, "pages", workspace=workspace, crawl=["main", "later"]))) == 5


@pytest.mark.parametrize("extra_bytes", [0, 30], ids=["between records", "inside a record"])
def test_a_truncated_download_does_not_replace_the_complete_archive(spark, tmp_path, caplog, extra_bytes):
    caplog.set_level(logging.INFO, "sitestack")
    members = [gzip.compress(build_record(name, 1, name)) for name in "abcd"]
    archive = tmp_path / "a.warc.gz"
    archive.write_bytes(b"".join(members))
    api.ingest(spark, archive, workspace=tmp_path / "w")
    archive.write_bytes(members[0] + members[1] + members[2][:extra_bytes])
    assert collect_texts(api.ingest(spark, archive, workspace=tmp_path / "w")) == ["a", "b", "c", "d"]
    assert "Damaged: " in caplog.text


def test_an_interrupted_ingest_is_not_the_default_until_it_is_resumed(spark, tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / f"{name}.warc").write_bytes(build_record(name, 1, name))
    api.ingest(spark, tmp_path / "a.warc", workspace=tmp_path / "w")
    commit_records = CrawlWriter._commit_records

    def interrupt_after_commit(*arguments):
        commit_records(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(file_splits, "_TASK_BYTES", 1)
        patch.setattr(CrawlWriter, "_commit_records", interrupt_after_commit)
        api.ingest(spark, tmp_path / "[bc].warc", workspace=tmp_path / "w", crawl="later")
    assert collect_texts(api.export(spark, "pages", workspace=tmp_path / "w")) == ["a"]
    api.ingest(spark, tmp_path / "[bc].warc", workspace=tmp_path / "w", crawl="later")
    assert collect_texts(api.export(spark, "pages", workspace=tmp_path / "w")) == ["b", "c"]


def test_a_file_from_another_extractor_version_is_read_again(spark, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "sitestack")
    (tmp_path / "a.warc").write_bytes(build_record("a", 1, "a"))
    api.ingest(spark, tmp_path / "a.warc", workspace=tmp_path / "w")
    monkeypatch.setattr(schema, "EXTRACTOR_VERSION", schema.EXTRACTOR_VERSION + 1)
    assert collect_texts(api.ingest(spark, tmp_path / "a.warc", workspace=tmp_path / "w")) == ["a"]
    assert "Read before" not in caplog.text


def test_credentials_in_urls_are_not_stored(spark, tmp_path):
    record = build_warc_record("http://me:SECRET@a.example/?token=SECRET", build_html_response("<p>a"))
    with serve_files({"/a.warc?X-Amz-Signature=SECRET": build_range_handler(record)}) as server:
        url = server.url.replace("//", "//me:SECRET@") + "/a.warc?X-Amz-Signature=SECRET"
        assert collect_texts(api.ingest(spark, url, workspace=tmp_path / "w")) == ["a"]
    for table_name in ("records", "runs"):
        content = str(spark.read.format("delta").load(str(tmp_path / "w" / table_name)).collect())
        assert "/a.warc" in content
        assert "SECRET" not in content


@pytest.fixture(scope="module")
def page_table_texts(spark, tmp_path_factory):
    """The page texts from a table in each format. The Delta table also has a failed capture."""
    directory = tmp_path_factory.mktemp("tables")
    pq.write_table(pa.table({"URL": ["a.example"], "html": [b"<p>parquet"]}), directory / "pages.parquet")
    (directory / "pages.csv").write_text("url;text\nhttp://b.example/;csv\n")
    (directory / "pages.jsonl").write_text('{"url": "http://c.example/", "text": "jsonl"}\n')
    (directory / "paths.txt").write_text("pages.csv\n\npages.jsonl\n")
    delta_rows = spark.sql(
        "SELECT * FROM VALUES ('http://d.example/', '<p>delta', 200), ('http://e.example/', '<p>failed', -1) "
        "AS pages(url, html, status_code)"
    )
    delta_rows.write.format("delta").save(str(directory / "delta"))
    inputs = [directory / name for name in ("pages.parquet", "paths.txt", "delta")]
    return collect_texts(api.ingest(spark, inputs, workspace=directory / "w"))


def test_page_tables_are_read_in_every_format(page_table_texts):
    assert [text for text in page_table_texts if text != "failed"] == ["csv", "delta", "jsonl", "parquet"]


def test_an_invalid_http_status_in_a_delta_table_is_a_failed_capture(page_table_texts):
    assert "failed" not in page_table_texts


def test_the_error_for_an_input_without_pages_names_the_file(spark, tmp_path):
    (tmp_path / "empty.warc").touch()
    with pytest.raises(InputError, match=r"empty\.warc: it is empty"):
        api.ingest(spark, tmp_path / "empty.warc", workspace=tmp_path / "w")
