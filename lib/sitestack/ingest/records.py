"""Converts a reader's results to rows of the `records` table, and counts every record in a summary."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import pyarrow as pa
from ada_url import normalize_url
from w3lib.encoding import html_encoding, html_to_unicode

from sitestack.config import IngestConfig
from sitestack.errors import UnreadableFileError
from sitestack.errors.credentials import redact_text, strip_page_credentials
from sitestack.ingest import schema
from sitestack.ingest.images import build_image_row
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.site_filter import NOT_IN_UNITS, IngestScope, SiteFilter
from sitestack.ingest.summaries import FileIngestSummary
from sitestack.web.captures import Capture, CorruptRange, ReadResult, RecordSkippedError, skip_on_failure
from sitestack.web.html.page_types import FORWARDING_PAGE_TYPES
from sitestack.web.urls import parse_address
from sitestack.web.warc.responses import HttpResponse

_MAX_BATCH_CHARACTERS = 1 << 22
_MAX_BATCH_ROWS = 1000
_LONG_FIELDS = ("text", *schema.HTML_ONLY_FIELDS)
_MAX_STORED_CORRUPT_RANGES = 20
_COUNT_NAMES_BY_KIND = {schema.PAGE: "pages", schema.REDIRECT: "redirects", schema.IMAGE: "images"}
_COMMON_HTML_TAG = re.compile(rb"<(!doctype html|html|head|body|title|p|div|h1)[\s>]", re.IGNORECASE)

RecordRow = dict[str, Any]


@dataclass(frozen=True)
class RecordBuilder:
    """Builds the rows of one pass over input files.

    Attributes:
        crawl: The crawl's name.
        ingested_at: The start time of the pass.
        config: The size limit of pages.
        site_filter: The sites to keep, or None for all.
    """

    crawl: str
    ingested_at: datetime
    config: IngestConfig
    site_filter: SiteFilter | None = None

    def iter_batches(
        self, results_by_file: Iterable[tuple[InputFile, Iterable[ReadResult]]]
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows of `iter_rows` for each pair in `results_by_file`, in batches of bounded size."""
        rows = []
        character_count = 0
        for file, results in results_by_file:
            for row in self.iter_rows(file, results):
                rows.append(row)
                character_count += sum(len(row.get(name, "")) for name in _LONG_FIELDS)
                if character_count > _MAX_BATCH_CHARACTERS or len(rows) == _MAX_BATCH_ROWS:
                    yield pa.RecordBatch.from_pylist(rows, schema.RECORDS_SCHEMA)
                    rows = []
                    character_count = 0
        yield pa.RecordBatch.from_pylist(rows, schema.RECORDS_SCHEMA)

    def iter_rows(self, file: InputFile, results: Iterable[ReadResult]) -> Iterator[RecordRow]:
        """Yield a row for each usable capture in `results`, and then the summary row of `file`."""
        source_fields = {"crawl": self.crawl, "file": file.name, "fingerprint": file.fingerprint}
        scope = IngestScope.from_site_filter(self.site_filter)
        summary = FileIngestSummary(self.crawl, file.name, file.fingerprint, self.ingested_at, scope)
        if scope.hop:
            results = filter(self._is_redirect_target, results)
        has_rows = False
        try:
            for result in results:
                if not isinstance(result, Capture):
                    _count_skipped_records(summary, result)
                    continue
                try:
                    row = self._build_row(result)
                except RecordSkippedError as error:
                    _count_skipped_records(summary, error)
                    continue
                _count_row(summary, row, result.warning)
                has_rows = True
                yield {**source_fields, **row, "fetched_at": _choose_fetch_time(result, file)}
        except UnreadableFileError as error:
            summary.error = redact_text(str(error))
            if not has_rows:
                summary.skipped.clear()
                summary.damage.clear()
        stored_count = sum(summary.counts[name] for name in _COUNT_NAMES_BY_KIND.values())
        summary.counts["records"] = stored_count + summary.skipped.total()
        yield summary.to_row()

    def _build_row(self, capture: Capture) -> RecordRow:
        try:
            return build_page_row(capture, self._validate_url(capture.url), self.config)
        except RecordSkippedError:
            with skip_on_failure():
                if row := build_image_row(capture):
                    return row
            raise

    def _is_redirect_target(self, result: ReadResult) -> bool:
        """Return whether a pass with a positive hop handles `result`.

        It handles only the captures of its own sites, which the pass of hop 0 counted as `not_in_units`.
        That pass has already stored all images and counted all other results.
        """
        if not isinstance(result, Capture):
            return False
        try:
            self._validate_url(result.url)
            with skip_on_failure():
                return build_image_row(result) is None
        except RecordSkippedError:
            return False

    def _validate_url(self, raw_url: str) -> str:
        """Return `raw_url` normalized. Raise `RecordSkippedError` if it is invalid or filtered out."""
        if raw_url and not raw_url.lower().startswith(("http://", "https://")):
            raise RecordSkippedError("not_a_web_address")
        try:
            url = strip_page_credentials(normalize_url(raw_url).partition("#")[0])
            address = parse_address(url)
        except ValueError:
            address = None
        if address is None:
            raise RecordSkippedError("malformed_url")
        if self.site_filter and address not in self.site_filter:
            raise RecordSkippedError(NOT_IN_UNITS)
        return url


def _count_skipped_records(summary: FileIngestSummary, result: CorruptRange | RecordSkippedError) -> None:
    if isinstance(result, CorruptRange):
        summary.skipped["damaged"] += 1
        if len(summary.damage) < _MAX_STORED_CORRUPT_RANGES:
            summary.damage.append(redact_text(str(result)))
    elif result.record_count:
        summary.skipped[str(result)] += result.record_count


def _count_row(summary: FileIngestSummary, row: RecordRow, warning: str | None) -> None:
    if row["kind"] == schema.FAILED:
        summary.skipped[f"http_{row['http_status']}"] += 1
    else:
        summary.counts[_COUNT_NAMES_BY_KIND[row["kind"]]] += 1
    if "markup" in row:
        summary.counts["html_pages"] += 1
    if row.get("role") in FORWARDING_PAGE_TYPES:
        summary.counts["forwarding_pages"] += 1
    if warning:
        summary.warnings[warning] += 1


def _choose_fetch_time(capture: Capture, file: InputFile) -> datetime | None:
    # Some writers use the year 1 for an unknown time, which Spark 3.5 refuses to store.
    if capture.fetched_at and capture.fetched_at.year >= 1970:
        return capture.fetched_at
    return file.modified_at


def build_page_row(capture: Capture, url: str, config: IngestConfig) -> RecordRow:
    """Return the row of `capture`, whose normalized URL is `url`, as a page, a redirect or a failed capture.

    Raises:
        RecordSkippedError: If the content is not a page, exceeds `config.max_page_bytes` or fails to parse.
    """
    # Imported here so that the driver does not load Numba, and outside `skip_on_failure` so that an
    # ImportError is not counted as a skipped record.
    from sitestack.web.html.extraction import extract_html_page, extract_text_page

    with skip_on_failure():
        response = None
        if capture.is_http and isinstance(capture.content, bytes):
            response = HttpResponse.from_bytes(capture.content)
        status = response.status if response else capture.status
        row = {"offset": capture.offset, "url": url, "http_status": status}
        if response and (location := response.get_redirect_url(url)):
            return {**row, "kind": schema.REDIRECT, "location": strip_page_credentials(location)}
        if status not in (200, 203):
            return {**row, "kind": schema.FAILED}

        # Plain text is a page in a table or a WET file. In an HTTP response it is a file such as robots.txt.
        is_text = not response and capture.content_type.startswith("text/plain")
        content = _read_page_content(capture, response, url, is_text, config.max_page_bytes)
        if is_text:
            page = extract_text_page(
                content.decode(errors="replace"), capture.title, capture.description, url
            )
        else:
            page = extract_html_page(content, url)
        return {**row, "kind": schema.PAGE, **page}


def _read_page_content(
    capture: Capture, response: HttpResponse | None, url: str, is_text: bool, max_page_bytes: int
) -> bytes:
    """Return the page's HTML or text in UTF-8. Raise `RecordSkippedError` if it is not a usable page."""
    content_type = response.headers.get("content-type", "") if response else capture.content_type
    is_declared_page = is_text or "html" in content_type.lower()
    if not is_declared_page and content_type not in ("", "application/octet-stream"):
        raise RecordSkippedError("not_html")
    content = response.decode_body(max_page_bytes) if response else capture.content
    if len(content) > max_page_bytes:
        raise RecordSkippedError("too_large")
    if isinstance(content, bytes) and not is_declared_page and not _COMMON_HTML_TAG.search(content, 0, 2048):
        raise RecordSkippedError("not_html")
    content = _convert_to_utf8(content, content_type, url)
    if not content or content.isspace():
        raise RecordSkippedError("empty")
    if content.count(b"\0", 0, 1024) > 2 or content.startswith(b"%PDF-"):
        raise RecordSkippedError("not_html")
    return content


def _convert_to_utf8(content: bytes | str, content_type: str, url: str) -> bytes:
    if isinstance(content, str):
        return content.encode(errors="replace")
    # Most pages are UTF-8. They are not decoded here, because only a tenth of their bytes is ever text.
    if html_encoding(content_type, content, url=url) == "utf-8":
        return content.removeprefix(BOM_UTF8)
    return html_to_unicode(content_type, content, url=url)[1].encode()
