"""Recovery from random corruption, on 150 generated archives of each format."""

import gzip
import zlib
from dataclasses import dataclass
from itertools import accumulate, pairwise
from random import Random

import pytest

from sitestack.demo.sites import build_html_response, build_warc_record
from sitestack.web.warc.gzip_members import GZIP_MAGIC
from tests.helpers.archives import build_wacz, ingest_archive

PER_RECORD_GZIP_FORMATS = ("WARC by record", "ARC by record", "WACZ")
SINGLE_MEMBER_GZIP_FORMATS = ("WARC as one stream", "ARC as one stream")
FORMATS = ("WARC", "ARC", *PER_RECORD_GZIP_FORMATS, *SINGLE_MEMBER_GZIP_FORMATS)
TRIAL_COUNT = 150


@dataclass(frozen=True)
class Trial:
    """A corrupted archive and the result of reading it."""

    seed: int
    text_by_url: dict[str, str]
    intact_urls: list[str]
    is_corrupt_at_record_boundary: bool
    rows: list[dict]
    summary: dict

    @property
    def recovered_pages(self):
        return {(row["url"], row.get("text")) for row in self.rows}


def generate_pages(rng):
    def generate_text():
        # The longest pages exceed the reader's buffer size.
        word_count = rng.choice([3, 30, 30, 300, 300, 3000] * 5 + [40_000])
        return rng.randbytes(3 * word_count).hex(" ", 3)

    return {f"http://a.example/{index}": generate_text() for index in range(rng.randint(1, 9))}


def build_records(text_by_url, archive_format):
    """Return the record that describes the archive, followed by one record per page."""
    blocks = {url: build_html_response(f"<p>{text}</p>") for url, text in text_by_url.items()}
    if archive_format.startswith("ARC"):
        records = [
            f"{url} 192.0.2.1 20060102030405 text/html {len(block)}\n".encode() + block + b"\n"
            for url, block in {"filedesc://a.arc": b"1 0 Test\n", **blocks}.items()
        ]
    else:
        records = [build_warc_record("", b"software: test", "warcinfo")]
        records += [build_warc_record(url, block) for url, block in blocks.items()]
    if archive_format in PER_RECORD_GZIP_FORMATS:
        return [gzip.compress(record, 1, mtime=0) for record in records]
    return records


def corrupt_bytes(data, rng):
    """Return a corrupted copy of `data`, and the start and end of the range of `data` that was replaced."""
    start = rng.randrange(len(data))
    end = min(start + rng.choice([1, 1, 10, 100, 5000]), len(data))
    noise = rng.randbytes(end - start)
    replacement, end = rng.choice(
        [
            (b"", len(data)),  # Truncate.
            (b"", end),  # Delete.
            (noise, end),  # Overwrite with noise.
            (bytes(end - start), end),  # Overwrite with zeros.
            (noise, start),  # Insert noise.
            (GZIP_MAGIC + noise, start),  # Insert a false gzip member.
        ]
    )
    return data[:start] + replacement + data[end:], start, end


def run_trial(archive_format, seed):
    rng = Random(f"{archive_format} {seed}")
    text_by_url = generate_pages(rng)
    records = build_records(text_by_url, archive_format)
    archive = b"".join(records)
    archive_offset = 0
    if archive_format in SINGLE_MEMBER_GZIP_FORMATS:
        data = gzip.compress(archive, 1, mtime=0)
    elif archive_format == "WACZ":
        data = build_wacz(archive)
        archive_offset = data.index(archive)
    else:
        data = archive
    corrupted, start, end = corrupt_bytes(data, rng)
    start -= archive_offset
    end -= archive_offset

    record_ends = list(accumulate(map(len, records)))
    page_ranges = dict(zip(text_by_url, pairwise(record_ends), strict=True))
    if archive_format in SINGLE_MEMBER_GZIP_FORMATS:
        intact_size = len(zlib.decompressobj(wbits=31).decompress(data[:start]))
        intact_urls = [url for url, (_, page_end) in page_ranges.items() if page_end <= intact_size]
    else:
        intact_urls = [
            url
            for url, (page_start, page_end) in page_ranges.items()
            if page_end <= start or page_start >= end
        ]
    rows, summary = ingest_archive(corrupted, max_page_bytes=1_000_000)
    return Trial(seed, text_by_url, intact_urls, start in record_ends, rows, summary)


@pytest.fixture(scope="module")
def trials_by_format():
    return {
        archive_format: [run_trial(archive_format, seed) for seed in range(TRIAL_COUNT)]
        for archive_format in FORMATS
    }


@pytest.mark.parametrize("archive_format", FORMATS)
def test_intact_records_are_recovered(trials_by_format, archive_format):
    for trial in trials_by_format[archive_format]:
        expected = {(url, trial.text_by_url[url]) for url in trial.intact_urls}
        assert expected <= trial.recovered_pages, trial.seed


@pytest.mark.parametrize("archive_format", FORMATS)
def test_lost_records_are_reported(trials_by_format, archive_format):
    for trial in trials_by_format[archive_format]:
        # Truncation at a record boundary leaves a valid archive, so it cannot be detected.
        if len(trial.rows) < len(trial.text_by_url) and not trial.is_corrupt_at_record_boundary:
            skip_reasons = dict(trial.summary["skipped"]).keys() - {"warcinfo_record"}
            assert trial.summary["error"] or skip_reasons, trial.seed


# Only a checksum per record can detect a change within a page.
@pytest.mark.parametrize("archive_format", PER_RECORD_GZIP_FORMATS)
def test_corrupted_pages_are_not_returned(trials_by_format, archive_format):
    for trial in trials_by_format[archive_format]:
        assert trial.recovered_pages <= trial.text_by_url.items(), trial.seed


@pytest.mark.parametrize("archive_format", FORMATS)
def test_summary_counts_sum_to_record_count(trials_by_format, archive_format):
    for trial in trials_by_format[archive_format]:
        summary = trial.summary
        skipped_count = sum(dict(summary["skipped"]).values())
        assert summary["records"] == summary["pages"] + summary["redirects"] + skipped_count, trial.seed
