"""The registry of input readers."""

import pytest

from sitestack.datasets.tables.formats import TableOptions
from sitestack.ingest import readers
from sitestack.ingest.file_splits import plan_commits
from sitestack.ingest.inputs import InputFile, expand_location
from sitestack.ingest.readers.archives import ArchiveReader
from sitestack.ingest.readers.base import InputReader, ReadOptions
from sitestack.ingest.readers.parquet import ParquetReader
from sitestack.ingest.readers.table_files import TableFileReader
from sitestack.web.captures import Capture
from tests.helpers.ingest import MAX_PAGE_BYTES, ingest_split


class LineReader(InputReader):
    """Reads a .pages file, in which each line is a URL, a space and the page's HTML."""

    min_split_bytes = 1

    def accepts_file(self, path, first_bytes):
        return path.endswith(".pages")

    def read_split(self, stream, split, options):
        for line_index, line in enumerate(stream):
            if line_index % split.split_count == split.index:
                url, _, html = line.decode().partition(" ")
                yield Capture(offset=line_index, url=url, fetched_at=None, content=html)


def test_a_registered_reader_splits_and_reads_its_files(tmp_path, monkeypatch):
    monkeypatch.setattr(readers, "READERS", [*readers.READERS, f"{__name__}.LineReader"])
    (tmp_path / "a.pages").write_text("http://a.example/ <p>pumps\nhttp://b.example/ <p>valves\n")
    (tasks,) = plan_commits(expand_location(tmp_path), task_count=2)
    outputs = [ingest_split(split, ReadOptions(MAX_PAGE_BYTES)) for (split,) in tasks]
    assert [[row["text"] for row in rows] for rows, _ in outputs] == [["pumps"], ["valves"]]
    assert [summary["pages"] for _, summary in outputs] == [1, 1]


@pytest.mark.parametrize(
    ("path", "first_bytes", "expected_type"),
    [
        ("a.parquet", None, ParquetReader),
        ("a.csv", b"PAR1", ParquetReader),
        ("a.parquet", b"WARC/1.0", ArchiveReader),
        ("https://a.example/a.CSV?id=1", b"url,text", TableFileReader),
        ("a.unknown", None, ArchiveReader),
    ],
)
def test_the_reader_is_selected_by_path_and_first_bytes(path, first_bytes, expected_type):
    assert type(readers.find_reader(path, first_bytes)) is expected_type


@pytest.mark.parametrize(
    ("path", "encoding", "is_changed"),
    [
        ("a.csv", "cp1250", True),
        ("a.csv", None, False),
        ("a.parquet", "cp1250", False),
        ("a.warc", "cp1250", False),
    ],
)
def test_table_options_change_the_fingerprint_only_of_table_files(path, encoding, is_changed):
    file = InputFile(path, 1, None, "fingerprint")
    assert (readers.apply_table_options(file, TableOptions(encoding)) != file) == is_changed
