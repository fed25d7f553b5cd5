"""The retry policy of remote reads, against loopback servers and a mock object store."""

import io
import socket
from types import SimpleNamespace
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from sitestack.errors import FileAccessError, InputError, SetupError
from sitestack.io import retry, storage
from sitestack.io.input_files import open_input, read_range
from sitestack.io.serialization import serialize_parquet
from tests.helpers.http_server import build_redirect
from tests.helpers.ingest import build_range_handler, serve_files

UNAVAILABLE = (503, {}, b"")


@pytest.fixture(autouse=True)
def delays(monkeypatch):
    """The delays between attempts, which are recorded instead of slept."""
    recorded_delays = []
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=recorded_delays.append))
    return recorded_delays


@pytest.fixture
def refused_url():
    """A URL on a port that this test binds without listening."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}/a"


@pytest.fixture
def object_store(monkeypatch):
    filesystem = Mock()
    monkeypatch.setattr(storage, "resolve_filesystem", lambda location: (filesystem, "bucket/a"))
    return filesystem


def test_an_outage_gets_one_request_per_attempt_for_over_a_minute(delays):
    with serve_files({"/a": UNAVAILABLE}) as server, pytest.raises(SetupError, match="HTTP 503, after 8"):
        read_range(f"{server.url}/a", 0, 4)
    assert len(server.paths) == len(delays) + 1
    assert sum(delays) > 60


@pytest.mark.parametrize(
    ("retry_after", "expected_delay"), [("17", 17), ("3600", 120), ("0", 0.5), ("malformed", 0.5)]
)
def test_retry_after_extends_the_delay(delays, retry_after, expected_delay):
    handler = build_range_handler(b"content", [(429, {"Retry-After": retry_after}, b"")])
    with serve_files({"/a": handler}) as server:
        assert read_range(f"{server.url}/a", 1, 3) == b"ont"
    assert delays == [expected_delay]


@pytest.mark.parametrize(
    ("response", "error_type", "message"),
    [
        ((404, {}, b""), FileAccessError, "FileNotFoundError"),
        ((401, {}, b""), FileAccessError, "PermissionError"),
        ((403, {}, b""), SetupError, "HTTP 403"),
        ((200, {}, b"content"), SetupError, "does not support range requests"),
        (build_redirect("/a"), SetupError, "too many redirects"),
    ],
)
def test_a_permanent_http_error_is_not_retried(delays, response, error_type, message):
    with serve_files({"/a": response}) as server, pytest.raises(error_type, match=message):
        read_range(f"{server.url}/a", 0, 4)
    assert delays == []


def test_an_open_input_runs_the_retry_schedule_once(delays):
    with serve_files({"/a": UNAVAILABLE}) as server, pytest.raises(SetupError):
        open_input(f"{server.url}/a").read(4)
    assert delays == list(retry.RETRY_DELAYS_SECONDS)


@pytest.mark.parametrize("path", [".", "file/a.warc"])
def test_a_local_path_that_is_not_a_file_is_not_retried(delays, tmp_path, path):
    (tmp_path / "file").touch()
    with pytest.raises(SetupError):
        read_range(str(tmp_path / path), 0, 4)
    assert delays == []


def test_an_outage_fails_an_argument_check_within_seconds(delays):
    with serve_files({"/a": UNAVAILABLE}) as server, pytest.raises(InputError, match="HTTP 503"):
        storage.get_file_info(f"{server.url}/a")
    assert sum(delays) < 10


def test_a_denied_read_of_an_object_store_aborts_the_ingest(object_store):
    object_store.open_input_file.side_effect = OSError("AWS Error ACCESS_DENIED during HeadObject operation")
    with pytest.raises(SetupError, match="ACCESS_DENIED"):
        read_range("s3://bucket/a", 0, 4)


def test_a_redirect_is_followed():
    with serve_files({"/a": build_redirect("/b"), "/b": build_range_handler(b"content")}) as server:
        assert read_range(f"{server.url}/a", 1, 3) == b"ont"


def test_read_bytes_retries_both_of_its_requests():
    handler = build_range_handler(b"content", [UNAVAILABLE, None, UNAVAILABLE])
    with serve_files({"/a": handler}) as server:
        assert storage.read_bytes(f"{server.url}/a") == b"content"


def test_a_remote_file_is_seekable_and_retried():
    handler = build_range_handler(serialize_parquet(pa.table({"site": ["a"]})), [UNAVAILABLE])
    with serve_files({"/a": handler}) as server, storage.open_file(f"{server.url}/a") as file:
        assert file.read(4) == b"PAR1"
        assert pq.read_schema(file).names == ["site"]


def test_a_refused_connection_fails_an_argument_check_within_seconds(delays, refused_url):
    with pytest.raises(InputError, match="Can't open"):
        storage.get_file_info(refused_url)
    assert sum(delays) < 3


def test_an_unknown_host_fails_an_argument_check_within_seconds(delays, refused_url, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror("Name or service not known")))
    with pytest.raises(InputError, match="Name or service not known"):
        storage.get_file_info(refused_url)
    assert sum(delays) < 3


def test_a_refused_connection_during_an_ingest_gets_all_retries(delays, refused_url):
    with pytest.raises(SetupError):
        read_range(refused_url, 0, 4)
    assert delays == list(retry.RETRY_DELAYS_SECONDS)


def test_an_object_store_is_retried(object_store):
    error = OSError("AWS Error SLOW_DOWN during HeadObject operation")
    object_store.get_file_info.side_effect = [error, fs.FileInfo("bucket/a", fs.FileType.File)]
    object_store.open_input_file.side_effect = [error, io.BytesIO(b"content")]
    assert storage.read_bytes("s3://bucket/a") == b"content"


@pytest.mark.parametrize(
    ("error_name", "retry_count"), [("ACCESS_DENIED", 0), ("HTTP status 405", 0), ("NETWORK_CONNECTION", 2)]
)
def test_a_forbidden_or_unreachable_object_store_fails_fast(object_store, delays, error_name, retry_count):
    object_store.get_file_info.side_effect = OSError(f"AWS Error {error_name} during HeadObject operation")
    with pytest.raises(OSError, match=error_name):
        storage.get_file_info("s3://bucket/a")
    assert len(delays) == retry_count
