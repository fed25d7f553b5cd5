"""Parses an archived HTTP response and decodes its body."""

import io
import re
from dataclasses import dataclass

from ada_url import join_url
from urllib3 import HTTPResponse
from urllib3.exceptions import HTTPError

from sitestack.web.captures import RecordSkippedError
from sitestack.web.warc.gzip_members import GZIP_MAGIC
from sitestack.web.warc.headers import parse_headers

_STATUS_LINE = re.compile(rb"\s*HTTP\w*/[\d.]+ +(?P<code>\d{3})", re.IGNORECASE)
_END_OF_HEADERS = re.compile(rb"\r?\n\r?\n")
_CHUNK_SIZE_LINE = re.compile(rb"(?:\r?\n)?(?P<size>[0-9a-fA-F]{1,8})[ \t]*(?:;[^\n]*)?\r?\n")
_MAX_DECLARED_ENCODINGS = 5


@dataclass(frozen=True)
class HttpResponse:
    """An HTTP response.

    Attributes:
        status: The status code.
        headers: The header fields, keyed by lowercase name.
        raw_body: The body as archived, before content and transfer encodings are decoded.
    """

    status: int
    headers: dict[str, str]
    raw_body: bytes

    @classmethod
    def from_bytes(cls, block: bytes) -> "HttpResponse":
        """Parse `block`, skipping a 1xx interim response. Markup without headers is a 200 response.

        Raises:
            RecordSkippedError: `block` starts with neither a status line nor markup.
        """
        status_line = _STATUS_LINE.match(block)
        if status_line is None:
            if block.lstrip().startswith(b"<"):
                return cls(200, {}, block)
            raise RecordSkippedError("not_http")
        if blank_line := _END_OF_HEADERS.search(block, status_line.end()):
            header_bytes = block[: blank_line.start()]
            body = block[blank_line.end() :]
        else:
            header_bytes = block
            body = b""
        is_interim = status_line["code"].startswith(b"1")
        if is_interim and (final_status_line := _STATUS_LINE.search(body)):
            header_bytes, _, body = body[final_status_line.start() :].partition(b"\r\n\r\n")
            status_line = final_status_line
        return cls(int(status_line["code"]), parse_headers(header_bytes), body)

    def get_redirect_url(self, url: str) -> str | None:
        """Return `Location` resolved against the request's `url`, or None if this is not a redirect.

        Raises:
            RecordSkippedError: `Location` is not a valid URL.
        """
        if not (300 <= self.status < 400 and "location" in self.headers):
            return None
        try:
            return join_url(url, self.headers["location"]).partition("#")[0]
        except ValueError:
            raise RecordSkippedError("malformed_redirect") from None

    def decode_body(self, max_bytes: int) -> bytes:
        """Return the body with its transfer and content encodings decoded.

        An encoding that fails to decode is ignored, because crawlers often decode a body but keep the header.

        Raises:
            RecordSkippedError: The body exceeds `max_bytes` after any decoding step.
        """
        body = self.raw_body
        declared = f"{self.headers.get('content-encoding', '')},{self.headers.get('transfer-encoding', '')}"
        declared_encodings = re.findall(r"[\w-]+", declared.lower())[:_MAX_DECLARED_ENCODINGS]
        # Always try gzip last: some servers apply it twice, or without declaring it.
        for encoding in [*reversed(declared_encodings), "gzip"]:
            if encoding == "chunked":
                body = _decode_chunked(body)
            elif encoding != "gzip" or body.startswith(GZIP_MAGIC):
                body = _decompress_body(body, encoding, max_bytes) or body
            if len(body) > max_bytes:
                raise RecordSkippedError("too_large")
        return body


def _decode_chunked(body: bytes) -> bytes:
    """Decode the chunked transfer encoding. From the first invalid size line on, `body` is kept as it is."""
    chunks: list[bytes] = []
    position = 0
    while size_line := _CHUNK_SIZE_LINE.match(body, position):
        chunk_size = int(size_line["size"], 16)
        if chunk_size == 0:
            return b"".join(chunks)
        position = size_line.end() + chunk_size
        chunks.append(body[size_line.end() : position])
    chunks.append(body[position:])
    return b"".join(chunks)


def _decompress_body(body: bytes, encoding: str, max_bytes: int) -> bytes:
    """Return up to `max_bytes + 1` decompressed bytes, or none if `body` is not valid in `encoding`."""
    response = HTTPResponse(io.BytesIO(body), {"content-encoding": encoding}, preload_content=False)
    try:
        return response.read(max_bytes + 1)
    except HTTPError:
        return b""
