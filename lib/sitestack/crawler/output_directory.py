"""Writes a crawl's WARC files, and a journal that records how many bytes of each are complete."""

import fcntl
import io
import json
import os
from itertools import count
from pathlib import Path

from warcio.warcwriter import WARCWriter

from sitestack.crawler.outcomes import JOURNAL_FILE, JournalEntry, read_journal
from sitestack.crawler.site_crawler import SiteCrawlResult
from sitestack.errors import InputError
from sitestack.ingest.images import SCREENSHOT_PREFIX

# The suffix of a WARC file that is being written. Ingest skips such files.
_OPEN_SUFFIX = ".open"
# A file is closed once it exceeds this size, so that ingest has enough files to read in parallel.
_TARGET_FILE_BYTES = 1 << 26


class CrawlDirectory:
    """A context manager that locks the output directory, recovers an interrupted crawl and appends sites.

    A site's records are written contiguously and synced before its journal entry, so truncating a WARC file
    to its last journaled size removes exactly the incomplete site.

    Args:
        path: The output directory, which is created if necessary.
        user_agent: The User-Agent header to record in each WARC file.

    Attributes:
        previous_entries: The journal entries of earlier runs.
    """

    def __init__(self, path: Path, user_agent: str) -> None:
        self._path = path
        self._user_agent = user_agent
        self._warc_file: io.BufferedWriter | None = None

    def __enter__(self) -> "CrawlDirectory":
        self._path.mkdir(parents=True, exist_ok=True)
        journal_path = self._path / JOURNAL_FILE
        self._journal = journal_path.open("ab")
        try:
            fcntl.flock(self._journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._journal.close()
            raise InputError(f"Another crawl is writing to {self._path}.") from None
        # Remove an unterminated last line.
        self._journal.truncate(journal_path.read_bytes().rfind(b"\n") + 1)
        self.previous_entries = read_journal(self._path)
        self._committed_sizes = {entry["file"]: entry["end"] for entry in self.previous_entries}
        self._finalize_warc_files()
        return self

    def __exit__(self, *_: object) -> None:
        self._finalize_warc_files()
        self._journal.close()

    def write_site(self, result: SiteCrawlResult) -> None:
        """Append the records of `result` to the current WARC file, and then its entry to the journal."""
        file_name = None
        file_size = None
        if result.responses:
            self._warc_file = self._warc_file or self._create_warc_file()
            _write_records(result, WARCWriter(self._warc_file, warc_version="1.1"))
            self._warc_file.flush()
            os.fsync(self._warc_file.fileno())
            file_name = Path(self._warc_file.name).stem
            file_size = self._warc_file.tell()
        self._journal.write(json.dumps(_build_journal_entry(result, file_name, file_size)).encode() + b"\n")
        self._journal.flush()
        self._committed_sizes[file_name] = file_size
        if file_size and file_size > _TARGET_FILE_BYTES:
            self._finalize_warc_files()

    def _finalize_warc_files(self) -> None:
        """Truncate each open WARC file to its journaled size and rename it, or delete it if it has none."""
        if self._warc_file:
            self._warc_file.close()
            self._warc_file = None
        for path in self._path.glob(f"sitestack-*.warc.gz{_OPEN_SUFFIX}"):
            if committed_size := self._committed_sizes.get(path.stem):
                os.truncate(path, committed_size)
                path.rename(path.with_suffix(""))
            else:
                path.unlink()

    def _create_warc_file(self) -> io.BufferedWriter:
        names = (f"sitestack-{index:05}.warc.gz" for index in count())
        name = next(
            name for name in names if name not in self._committed_sizes and not (self._path / name).exists()
        )
        file = (self._path / f"{name}{_OPEN_SUFFIX}").open("wb")
        writer = WARCWriter(file, warc_version="1.1")
        warcinfo = {"software": "sitestack", "robots": "obey", "http-header-user-agent": self._user_agent}
        writer.write_record(writer.create_warcinfo_record(name, warcinfo))
        return file


def _build_journal_entry(
    result: SiteCrawlResult, file_name: str | None, file_size: int | None
) -> JournalEntry:
    """The keys are a stored format: an interrupted crawl of an earlier release must resume."""
    return {
        "site": result.site,
        "status": result.status,
        "home": result.home_url,
        "pages": result.page_count,
        "images": result.image_count,
        "screenshot": result.screenshot is not None,
        "stopped_by": result.stop_reason,
        "missed": result.failure_counts,
        "file": file_name,
        "end": file_size,
    }


def _write_records(result: SiteCrawlResult, writer: WARCWriter) -> None:
    for fetched in result.responses:
        headers = {"WARC-Date": f"{fetched.time:%Y-%m-%dT%H:%M:%S.%fZ}"}
        record = writer.create_warc_record(
            fetched.url, "response", io.BytesIO(fetched.block), len(fetched.block), warc_headers_dict=headers
        )
        writer.write_record(record)
    if screenshot := result.screenshot:
        uri = SCREENSHOT_PREFIX + result.home_url
        record = writer.create_warc_record(
            uri, "resource", io.BytesIO(screenshot), len(screenshot), "image/png"
        )
        writer.write_record(record)
