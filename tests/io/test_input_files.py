"""A failed read of an input file is never reported as a corrupt range."""

import gzip
from itertools import count

import pytest

from sitestack.demo.sites import build_html_response, build_warc_record
from sitestack.errors import SetupError, UnreadableFileError
from sitestack.io import input_files, retry, storage
from sitestack.web.captures import Capture
from sitestack.web.warc.archives import read_archive
from tests.helpers.archives import build_wacz

ARCHIVE = b"".join(
    gzip.compress(build_warc_record(f"http://a.example/{index}", build_html_response("<p>Page")))
    for index in range(5)
)


class FailingFile:
    """Wraps `file`, and raises `error_type` from each read for which `should_fail()` is true."""

    def __init__(self, file, should_fail, error_type):
        self._file = file
        self._should_fail = should_fail
        self._error_type = error_type
        self.size = file.size
        self.close = file.close

    def read_at(self, size, position):
        if self._should_fail():
            raise self._error_type("SLOW_DOWN")
        return self._file.read_at(size, position)


@pytest.fixture(params=[ARCHIVE, build_wacz(ARCHIVE)], ids=["warc", "wacz"])
def read_with_failures(request, tmp_path, monkeypatch):
    """Reads an archive of five pages, failing each read for which `should_fail(read_index)` is true."""
    path = tmp_path / "archive"
    path.write_bytes(request.param)
    open_file = storage._open_without_retries
    monkeypatch.setattr(retry, "RETRY_DELAYS_SECONDS", (0, 0))
    monkeypatch.setattr(input_files, "_LOCAL_BUFFER_BYTES", 64)

    def read_results(should_fail, error_type=OSError):
        read_indexes = count()

        def open_failing_file(location):
            return FailingFile(open_file(location), lambda: should_fail(next(read_indexes)), error_type)

        monkeypatch.setattr(storage, "_open_without_retries", open_failing_file)
        return list(read_archive(input_files.open_input(str(path)), 9999))

    return read_results


def test_a_transient_failure_is_retried(read_with_failures):
    results = read_with_failures(lambda read_index: read_index % 3 < 2)
    assert [type(result) for result in results] == [Capture] * 5


def test_a_persistent_failure_raises_setup_error(read_with_failures):
    with pytest.raises(SetupError, match=r"failed \(SLOW_DOWN, after 3 attempts\)"):
        read_with_failures(lambda read_index: read_index > 0)


def test_a_file_deleted_before_its_last_read_is_unreadable(read_with_failures):
    read_indexes = []
    read_with_failures(read_indexes.append)
    with pytest.raises(UnreadableFileError, match="can't open it"):
        read_with_failures(lambda read_index: read_index >= read_indexes[-1], FileNotFoundError)
