"""Decoding of the content encodings, transfer encodings and charsets of archived HTTP responses."""

import gzip
import zlib

import brotli
import pyarrow as pa
import pytest

from sitestack.demo.sites import build_warc_record
from tests.helpers.archives import ingest_archive

POLISH_TEXT = "Firma zajmuje się produkcją mebli na zamówienie. Świadczymy usługi dla klientów z Łodzi."


def extract_response_text(headers, body):
    response = f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n".encode() + body
    rows, _ = ingest_archive(build_warc_record("http://a.example/", response))
    return rows[0]["text"]


def encode_chunked(body):
    return b"3\r\n%b\r\n%x\r\n%b\r\n0\r\n\r\n" % (body[:3], len(body) - 3, body[3:])


TEXT = "Zażółć gęślą jaźń"
HTML = f"<p>{TEXT}".encode()
BODY_BY_HEADERS = {
    "Content-Encoding: br": brotli.compress(HTML),
    "Content-Encoding: zstd": pa.compress(HTML, "zstd", asbytes=True),
    "Content-Encoding: Deflate": zlib.compress(HTML)[2:-4],
    "Content-Encoding: gzip, br": brotli.compress(gzip.compress(HTML)),
    "Content-Encoding: br\r\nContent-Encoding: gzip": gzip.compress(brotli.compress(HTML)),
    "Content-Encoding: BR": HTML,
    "Content-Encoding: ZSTD": HTML,
    "Content-Encoding: deflate\r\nTransfer-Encoding: CHUNKED": HTML,
    "Content-Encoding: utf-8": HTML,
    "Server: undeclared gzip": gzip.compress(HTML),
    "Content-Type: text/html; charset=latin1": HTML.decode().encode("utf-8-sig"),
    "Content-Type: text/html; charset=UTF-8": HTML.decode().encode("utf-16"),
    "Content-Type: text/html; charset=utf8": HTML,
    "Content-Type: text/html; charset='CP-1250'": HTML.decode().encode("cp1250"),
    "Content-Type: text/html; charset=iso8859_2": HTML.decode().encode("latin2"),
    "Transfer-Encoding: Chunked": encode_chunked(HTML),
    "Transfer-Encoding: chunked": HTML,
    "Content-Encoding: gzip": HTML,
    "Content-Encoding: deflate": zlib.compress(HTML),
    "Content-Encoding: GZIP\r\nTransfer-Encoding: chunked": encode_chunked(gzip.compress(HTML)),
    "Content-Type: text/html; charset=windows-1250": HTML.decode().encode("cp1250"),
    "Content-Type: text/html": b"<meta charset=iso-8859-2>" + HTML.decode().encode("latin2"),
}


@pytest.mark.parametrize("headers", BODY_BY_HEADERS)
def test_body_is_decoded(headers):
    assert extract_response_text(headers, BODY_BY_HEADERS[headers]) == TEXT


@pytest.mark.parametrize(
    "charset", ["", "; charset=", "; charset=win-1250", "; charset=windows1250", "; charset=none"]
)
@pytest.mark.parametrize("encoding", ["cp1250", "utf-8"])
def test_encoding_is_detected_when_charset_is_absent_or_misspelled(charset, encoding):
    if encoding == "utf-8" and "1250" in charset:
        encoding = "utf-8-sig"
    body = f"<p>{POLISH_TEXT}".encode(encoding)
    assert extract_response_text(f"Content-Type: text/html{charset}", body) == POLISH_TEXT
