"""Reads files on a web server with range requests. Each call is one attempt: `storage` adds the retries."""

import os
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus

import urllib3
from pyarrow import fs
from urllib3.exceptions import HTTPError, InvalidHeader, LocationValueError, MaxRetryError, ResponseError

from sitestack.io.retry import PermanentReadError, TransientReadError

MAX_CONNECTIONS = 16
_TIMEOUT_SECONDS = 60
_TRANSIENT_STATUSES = (408, 429)
# urllib3 configures redirects through its Retry class. This instance follows them and retries nothing.
_REDIRECTS_ONLY = urllib3.Retry(
    total=None, redirect=8, connect=0, read=0, status=0, other=0, respect_retry_after_header=False
)


def is_http_url(location: str) -> bool:
    """Return whether `location` has the scheme http or https."""
    return location.lower().startswith(("http://", "https://"))


@cache
def _get_connection_pool(process_id: int) -> urllib3.PoolManager:
    """Cached by `process_id`, because Spark forks its workers and they must not share sockets."""
    return urllib3.PoolManager(maxsize=MAX_CONNECTIONS, retries=_REDIRECTS_ONLY, timeout=_TIMEOUT_SECONDS)


def _send_request(method: str, url: str, **headers: str) -> tuple[urllib3.BaseHTTPResponse, bytes]:
    """Return the response and its body. A failure is raised as an `OSError` that `io.retry` classifies."""
    expected_status = HTTPStatus.PARTIAL_CONTENT if "Range" in headers else HTTPStatus.OK
    try:
        response = _get_connection_pool(os.getpid()).request(
            method,
            url,
            headers={"User-Agent": "sitestack", **headers},
            preload_content=False,
            decode_content=False,
        )
        if response.status == expected_status:
            return response, response.read(decode_content=False)
    except HTTPError as error:
        cause = error.reason if isinstance(error, MaxRetryError) else error
        # A malformed URL, or too many redirects.
        if isinstance(cause, LocationValueError | ResponseError):
            raise PermanentReadError(str(cause)) from None
        raise ConnectionError(str(cause)) from None
    # The body is not read, because it could be a whole archive.
    response.close()
    if response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return response, b""
    raise _build_status_error(response)


def _build_status_error(response: urllib3.BaseHTTPResponse) -> OSError:
    status = response.status
    message = f"HTTP {status}"
    if status == HTTPStatus.OK:
        return PermanentReadError("the server does not support range requests")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return FileNotFoundError(message)
    if status == HTTPStatus.UNAUTHORIZED:
        return PermissionError(message)
    if status in _TRANSIENT_STATUSES or (status >= 500 and status != HTTPStatus.NOT_IMPLEMENTED):
        return TransientReadError(message, _parse_retry_after(response))
    return PermanentReadError(message)


def _parse_retry_after(response: urllib3.BaseHTTPResponse) -> float:
    """Return the delay in seconds of the Retry-After header, or 0 if it is absent or malformed."""
    try:
        return _REDIRECTS_ONLY.get_retry_after(response) or 0
    except InvalidHeader:
        return 0


def get_file_info(url: str) -> fs.FileInfo:
    """Return the size and modification time of the file at `url`, from a HEAD request."""
    try:
        response, _ = _send_request("HEAD", url)
    except FileNotFoundError:
        return fs.FileInfo(url, fs.FileType.NotFound)
    headers = response.headers
    if "content-length" not in headers:
        raise PermanentReadError("the server sends no Content-Length header")
    modified_at = parsedate_to_datetime(headers["last-modified"]) if "last-modified" in headers else None
    return fs.FileInfo(url, fs.FileType.File, size=int(headers["content-length"]), mtime=modified_at)


class HttpFile:
    """The file at `url`, with the read methods of `pyarrow.NativeFile` that `storage` uses."""

    def __init__(self, url: str) -> None:
        self._url = url

    def size(self) -> int:
        """Return the file's size in bytes."""
        info = get_file_info(self._url)
        if not info.is_file:
            raise FileNotFoundError(self._url)
        return int(info.size)

    def read_at(self, size: int, position: int) -> bytes:
        """Return up to `size` bytes from the offset `position`."""
        _, body = _send_request("GET", self._url, Range=f"bytes={position}-{position + size - 1}")
        return body

    def read(self) -> bytes:
        """Return the whole file. This needs no range support."""
        _, body = _send_request("GET", self._url)
        return body

    def close(self) -> None:
        """Do nothing, because the connections belong to the pool."""
