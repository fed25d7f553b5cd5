"""The outcome of each site: its entry in the crawl journal, and its row in the outcomes file."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from sitestack.ingest.inputs import CRAWL_OUTCOMES_FILE
from sitestack.io import storage
from sitestack.io.csv_files import serialize_csv

# Ingest skips hidden files.
JOURNAL_FILE = ".journal.jsonl"
OUTCOME_COLUMNS = ("site", "status", "home", "pages", "images", "screenshot", "stopped_by", "missed")

# Has the keys OUTCOME_COLUMNS.
Outcome = dict[str, Any]
# An Outcome with the keys `file` and `end`: the WARC file, and its size after the site's last record.
JournalEntry = dict[str, Any]


def read_journal(directory: Path) -> list[JournalEntry]:
    """Return the journal entries in `directory`, ignoring an unterminated last line from a killed crawl."""
    path = directory / JOURNAL_FILE
    if not path.exists():
        return []
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]


def read_outcomes(directory: Path) -> dict[str, Outcome]:
    """Return the latest outcome of each site in the journal in `directory`, sorted by site."""
    latest_entries = {entry["site"]: entry for entry in read_journal(directory)}
    return {
        site: {column: entry[column] for column in OUTCOME_COLUMNS}
        for site, entry in sorted(latest_entries.items())
    }


def write_outcomes_file(directory: Path, outcomes: dict[str, Outcome]) -> Path:
    """Write `outcomes` to the CSV file of outcomes in `directory`, and return its path."""
    rows = [{**outcome, "missed": _format_counts(outcome["missed"])} for outcome in outcomes.values()]
    path = directory / CRAWL_OUTCOMES_FILE
    with storage.open_atomic(path) as file:
        file.write(serialize_csv(pa.Table.from_pylist(rows)))
    return path


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{reason} {count}" for reason, count in sorted(counts.items()))
