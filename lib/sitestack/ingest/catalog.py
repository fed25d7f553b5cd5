"""The crawls and files that a workspace has ingested, from the file summaries in its `records` table."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import reduce
from typing import Any

import pyarrow as pa

from sitestack.errors import InputError
from sitestack.errors.messages import format_suggestion
from sitestack.ingest import schema
from sitestack.ingest.site_filter import IngestScope
from sitestack.ingest.summaries import COUNT_NAMES, TRUNCATED_COPY, FileIngestSummary
from sitestack.utils.hashing import compute_fingerprint
from sitestack.utils.versions import check_version

logger = logging.getLogger(__name__)

DEFAULT_CRAWL = "main"

_FILES_SCHEMA = pa.schema(
    [
        ("crawl", pa.string()),
        ("file", pa.string()),
        *map(
            schema.SUMMARY_TYPE.field, ("ingested_at", *COUNT_NAMES, "skipped", "damage", "error", "warnings")
        ),
    ]
)


@dataclass(frozen=True)
class CrawlSelection:
    """The crawls that a command reads.

    Attributes:
        names: The crawls' names, sorted.
        names_by_age: The same names in the order of their last ingest, the oldest first.
        files: The latest usable summary of each file.
        superseded_fingerprints: For each crawl, the fingerprints of the file versions whose records are
            not in use.
        revision: A fingerprint that changes whenever records are added to these crawls.
        has_html: Whether any page was extracted from HTML.
        has_images: Whether any image was captured.
        has_redirects_or_errors: Whether any capture is a redirect, a forwarding page or an HTTP error.
    """

    names: list[str]
    names_by_age: list[str]
    files: list[FileIngestSummary]
    superseded_fingerprints: dict[str, list[str]]
    revision: str
    has_html: bool
    has_images: bool
    has_redirects_or_errors: bool

    @property
    def key(self) -> str:
        """The crawls' names as one string."""
        return "+".join(self.names)

    @property
    def fingerprint(self) -> str:
        """Identifies `files`. Models store it, so its formula is part of their format."""
        return compute_fingerprint(
            [
                (summary.crawl, summary.fingerprint, summary.ingested_at, sorted(summary.counts.items()))
                for summary in self.files
            ]
        )

    def sum_counts(self, count_name: str) -> int:
        """Return the total over `files` of `count_name`, which is one of `COUNT_NAMES`."""
        return sum(summary.counts[count_name] for summary in self.files)


class Catalog:
    """The crawls and files of a workspace.

    Args:
        location: The workspace's location, for error messages.
        summary_rows: The summary rows of its `records` table, with the keys `crawl`, `file`, `fingerprint`,
            `summary` and `ingested_at_micros` (microseconds since the epoch).
    """

    def __init__(self, location: str, summary_rows: Iterable[Mapping[str, Any]]) -> None:
        self._location = location
        # Both lists are chronological. In the second, each pass for redirect targets is merged into the pass
        # for the units' own sites.
        self._pass_summaries = _merge_splits(summary_rows)
        self._summaries = _merge_hops(self._pass_summaries)
        self._completed_crawls, self._unfinished_crawls = _replay_ingests(self._summaries)

    @property
    def names(self) -> list[str]:
        """The sorted names of all crawls."""
        return sorted({summary.crawl for summary in self._summaries})

    @property
    def last_crawl(self) -> str | None:
        """The crawl of the last ingest that succeeded."""
        return next(reversed(self._completed_crawls), None)

    @property
    def last_attempted_crawl(self) -> str | None:
        """The crawl of the last ingest that stored anything, whether or not it succeeded."""
        return self._summaries[-1].crawl if self._summaries else None

    def is_unfinished(self, crawl: str) -> bool:
        """Return whether the last ingest into `crawl` failed or was interrupted."""
        return crawl in self._unfinished_crawls

    def find_outdated_fingerprints(self, crawl: str) -> set[str]:
        """Return the fingerprints of the files in `crawl` that another version of the extractor read."""
        return {
            summary.fingerprint
            for summary in self._pass_summaries
            if summary.crawl == crawl and summary.extractor_version != schema.EXTRACTOR_VERSION
        }

    def find_finished_fingerprints(self, crawl: str, scope: IngestScope) -> set[str]:
        """Return the fingerprints of the files whose records for `scope` are already in `crawl`."""
        latest_fingerprints = {summary.fingerprint for summary in self.get_latest_summaries([crawl])}
        covering_scopes = (IngestScope(), scope)
        return {
            summary.fingerprint
            for summary in self._pass_summaries
            if summary.crawl == crawl
            and summary.fingerprint in latest_fingerprints
            and summary.scope in covering_scopes
            and not summary.error
        }

    def count_passes(self, crawl: str, file_names: set[str]) -> int:
        """Return the total count of passes over the files `file_names` in `crawl`."""
        return sum(summary.crawl == crawl and summary.file in file_names for summary in self._pass_summaries)

    def select_crawls(self, names: Sequence[str] = ()) -> CrawlSelection:
        """Return the crawls `names`, or else the last one ingested successfully, for training or prediction.

        Raises:
            InputError: If a crawl is unknown, has no successful ingest, or is from a later extractor version.
        """
        crawls = self.inspect_crawls(names)
        for name in crawls.names:
            if name not in self._completed_crawls:
                raise InputError(
                    f"No ingest into the crawl '{name}' has succeeded, so its pages may be incomplete. Run "
                    "`ingest()` again; `export(table='files')` shows what was read."
                )
        if not names and self.last_attempted_crawl != crawls.key:
            logger.warning(
                f"Using the crawl '{crawls.key}', because the later ingest into "
                f"'{self.last_attempted_crawl}' did not succeed."
            )
        for version in sorted({summary.extractor_version for summary in crawls.files}):
            subject = f"The crawl '{crawls.key}'"
            check_version(subject, "extractor", version, schema.EXTRACTOR_VERSION, "ingest its files again")
        return crawls

    def inspect_crawls(self, names: Sequence[str] = ()) -> CrawlSelection:
        """Like `select_crawls`, but accept any known crawl in `names`, even one whose ingest failed."""
        crawl_names = self._resolve_crawl_names(names)
        summaries = [summary for summary in self._summaries if summary.crawl in crawl_names]
        active_versions = {
            (summary.crawl, summary.fingerprint)
            for versions in self._find_active_versions(crawl_names)
            for summary in versions
        }
        active_summaries = [
            summary for summary in summaries if (summary.crawl, summary.fingerprint) in active_versions
        ]
        superseded_versions = {
            (summary.crawl, summary.fingerprint) for summary in summaries
        } - active_versions
        superseded = {
            name: sorted(fingerprint for crawl, fingerprint in superseded_versions if crawl == name)
            for name in crawl_names
        }
        last_ingest_times = {summary.crawl: summary.ingested_at for summary in summaries}
        passes = [
            (summary.crawl, summary.fingerprint, summary.ingested_at)
            for summary in self._pass_summaries
            if summary.crawl in crawl_names and not summary.is_marker
        ]
        return CrawlSelection(
            names=crawl_names,
            names_by_age=sorted(crawl_names, key=last_ingest_times.__getitem__),
            files=self.get_latest_summaries(crawl_names),
            superseded_fingerprints=superseded,
            revision=compute_fingerprint(passes, superseded),
            has_html=any(summary.counts["html_pages"] for summary in active_summaries),
            has_images=any(summary.counts["images"] for summary in active_summaries),
            has_redirects_or_errors=any(map(_has_redirects_or_errors, active_summaries)),
        )

    def get_latest_summaries(self, crawls: list[str]) -> list[FileIngestSummary]:
        """Return the latest usable summary of each file in `crawls`, sorted by crawl and file."""
        return [versions[-1] for versions in self._find_active_versions(crawls)]

    def find_summaries(self, crawl: str, fingerprints: set[str]) -> list[FileIngestSummary]:
        """Return the latest summary in `crawl` of each of `fingerprints`, usable or not, sorted by file."""
        summaries_by_fingerprint = {
            summary.fingerprint: summary
            for summary in self._summaries
            if summary.crawl == crawl and summary.fingerprint in fingerprints
        }
        return sorted(summaries_by_fingerprint.values(), key=lambda summary: summary.file)

    def _resolve_crawl_names(self, names: Sequence[str]) -> list[str]:
        if self.last_attempted_crawl is None:
            raise InputError(f"The workspace {self._location} holds no crawl. Run `ingest()` first.")
        stored_names = self.names
        crawl_names = sorted(set(names)) or [self.last_crawl or self.last_attempted_crawl]
        for name in crawl_names:
            if name not in stored_names:
                raise InputError(
                    f"The workspace has no crawl '{name}'. {format_suggestion(name, stored_names)}"
                )
        return crawl_names

    def _find_active_versions(self, crawls: list[str]) -> list[list[FileIngestSummary]]:
        """For each file, return the summaries of the versions whose records are in use, the latest last.

        A failed download that overwrites a valid archive must not remove its pages. So a later version is
        ignored if it is unreadable or truncated, and is added to the earlier ones if it is damaged.
        """
        versions: dict[tuple[str, str], list[FileIngestSummary]] = {}
        for summary in self._summaries:
            if summary.crawl not in crawls or summary.is_marker:
                continue
            key = (summary.crawl, summary.file)
            if key in versions and (summary.error or TRUNCATED_COPY in summary.damage):
                continue
            if summary.damage:
                versions.setdefault(key, []).append(summary)
            else:
                versions[key] = [summary]
        return [versions[key] for key in sorted(versions)]


def _merge_splits(summary_rows: Iterable[Mapping[str, Any]]) -> list[FileIngestSummary]:
    """Return one summary for each pass over a file, sorted by time, crawl and file."""
    summaries: dict[tuple[int, str, str], FileIngestSummary] = {}
    for row in summary_rows:
        microseconds = row["ingested_at_micros"]
        summary = FileIngestSummary.from_row(row, datetime.fromtimestamp(microseconds / 1e6, timezone.utc))
        key = (microseconds, summary.crawl, summary.file)
        if key in summaries:
            summaries[key].add_split(summary)
        else:
            summaries[key] = summary
    return [summaries[key] for key in sorted(summaries)]


def _merge_hops(summaries: list[FileIngestSummary]) -> list[FileIngestSummary]:
    """Return the summaries of hop 0, each merged with the latest summary of each of its later hops."""

    def get_key(summary: FileIngestSummary) -> tuple[str, str, str | None]:
        return summary.crawl, summary.fingerprint, summary.scope.units_filter

    hop_summaries: dict[tuple[str, str, str | None], dict[int, FileIngestSummary]] = defaultdict(dict)
    for summary in summaries:
        if summary.scope.hop:
            hop_summaries[get_key(summary)][summary.scope.hop] = summary
    return [
        reduce(FileIngestSummary.merge_hop, hop_summaries[get_key(summary)].values(), summary)
        for summary in summaries
        if not summary.scope.hop
    ]


def _replay_ingests(summaries: list[FileIngestSummary]) -> tuple[list[str], set[str]]:
    """Return the crawls with a successful ingest, the latest last, and those whose last ingest failed."""
    completed_crawls: dict[str, None] = {}
    unfinished_crawls: set[str] = set()
    for summary in summaries:
        if summary.is_marker and summary.error:
            unfinished_crawls.add(summary.crawl)
        elif summary.is_marker:
            unfinished_crawls.discard(summary.crawl)
        if summary.crawl not in unfinished_crawls and (summary.has_captures or summary.is_marker):
            # Move the crawl to the end of the ordered set.
            completed_crawls.pop(summary.crawl, None)
            completed_crawls[summary.crawl] = None
    return list(completed_crawls), unfinished_crawls


def _has_redirects_or_errors(summary: FileIngestSummary) -> bool:
    if summary.counts["redirects"] or summary.counts["forwarding_pages"]:
        return True
    return any(reason.startswith("http_") for reason in summary.skipped)


def build_files_table(summaries: list[FileIngestSummary]) -> pa.Table:
    """Return the exported `files` table, with a row for each of `summaries`."""
    rows = [
        {"crawl": summary.crawl, "file": summary.file, **summary.to_result_fields()} for summary in summaries
    ]
    return pa.Table.from_pylist(rows, _FILES_SCHEMA)
