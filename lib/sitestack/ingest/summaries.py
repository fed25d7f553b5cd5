"""The summary of one pass over an input file, and its row in the `records` table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sitestack.ingest import schema
from sitestack.ingest.site_filter import NOT_IN_UNITS, IngestScope

COUNT_NAMES = ("records", "pages", "html_pages", "forwarding_pages", "redirects", "images")
# These two texts are stored in workspaces, and the first is compared on reading. Do not reword them.
TRUNCATED_COPY = "it is only the beginning of the version ingested before, which stays in use"
_UNFINISHED_INGEST = "the ingest has not succeeded"


@dataclass
class FileIngestSummary:
    """The outcome of one pass over one file, or over one split of it.

    Each split stores a row. The rows with the same `crawl`, `file` and `ingested_at` add up to the summary of
    the pass. A summary with an empty `file` is a marker: see `build_marker`.

    Attributes:
        crawl: The crawl's name.
        file: The file's `InputFile.name`.
        fingerprint: The file's `InputFile.fingerprint`.
        ingested_at: The start time of the pass.
        scope: The sites that the pass kept.
        extractor_version: The `EXTRACTOR_VERSION` of the pass.
        counts: The count for each of `COUNT_NAMES`.
        skipped: The count of skipped records, by reason.
        damage: Descriptions of corrupt ranges, or `TRUNCATED_COPY`.
        error: Why the file is unreadable, if it is.
        warnings: The count of records that were kept despite a defect, by reason.
    """

    crawl: str
    file: str
    fingerprint: str
    ingested_at: datetime
    scope: IngestScope = field(default_factory=IngestScope)
    extractor_version: int = field(default_factory=lambda: schema.EXTRACTOR_VERSION)
    counts: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    damage: list[str] = field(default_factory=list)
    error: str | None = None
    warnings: Counter[str] = field(default_factory=Counter)

    @property
    def is_marker(self) -> bool:
        """Whether this records the state of an ingest, and not a pass over a file."""
        return not self.file

    @property
    def has_captures(self) -> bool:
        """Whether the pass stored any page or redirect."""
        return bool(self.counts["pages"] or self.counts["redirects"])

    def to_row(self) -> dict[str, Any]:
        """Return this summary as a row of the `records` table."""
        return {
            "crawl": self.crawl,
            "kind": schema.FILE,
            "file": self.file,
            "fingerprint": self.fingerprint,
            "summary": {
                "extractor": self.extractor_version,
                **self.scope.to_stored_fields(),
                **self.to_result_fields(),
            },
        }

    def to_result_fields(self) -> dict[str, Any]:
        """Return the fields that the `summary` column and the `files` table have in common."""
        return {
            "ingested_at": self.ingested_at,
            **{name: self.counts[name] for name in COUNT_NAMES},
            "skipped": sorted(self.skipped.items()),
            "damage": self.damage,
            "error": self.error,
            "warnings": sorted(self.warnings.items()),
        }

    @classmethod
    def from_row(cls, row: Mapping[str, Any], ingested_at: datetime) -> "FileIngestSummary":
        """Return the summary in `row` of the `records` table, whose time in UTC is `ingested_at`."""
        fields = row["summary"]
        return cls(
            crawl=row["crawl"],
            file=row["file"],
            fingerprint=row["fingerprint"],
            ingested_at=ingested_at,
            scope=IngestScope.from_stored_fields(fields),
            extractor_version=fields["extractor"],
            counts=Counter({name: fields[name] for name in COUNT_NAMES}),
            skipped=Counter(fields["skipped"]),
            damage=list(fields["damage"]),
            error=fields["error"],
            # This field is absent from older summaries of workspace format 1.
            warnings=Counter(fields.get("warnings") or {}),
        )

    def add_split(self, split_summary: "FileIngestSummary") -> None:
        """Add `split_summary`, which is from another split of the same pass, in place."""
        # Unlike `+`, `update` keeps zero counts, which are part of `CrawlSelection.fingerprint`.
        self.counts.update(split_summary.counts)
        self.skipped.update(split_summary.skipped)
        self.damage += split_summary.damage
        self.error = self.error or split_summary.error
        self.warnings.update(split_summary.warnings)

    def merge_hop(self, hop_summary: "FileIngestSummary") -> "FileIngestSummary":
        """Return this summary plus `hop_summary`, whose records this one counted as `not_in_units`."""
        record_count = hop_summary.counts["records"]
        return replace(
            self,
            counts=self.counts + hop_summary.counts - Counter(records=record_count),
            skipped=self.skipped + hop_summary.skipped - Counter({NOT_IN_UNITS: record_count}),
        )


def build_marker(crawl: str, marked_at: datetime, has_succeeded: bool) -> FileIngestSummary:
    """Return a marker that says whether, from `marked_at` on, the ingest into `crawl` has succeeded."""
    return FileIngestSummary(crawl, "", "", marked_at, error=None if has_succeeded else _UNFINISHED_INGEST)


def build_truncation_summary(summary: FileIngestSummary) -> FileIngestSummary:
    """Return a summary without records that adds `TRUNCATED_COPY` to the damage of the stored `summary`."""
    return FileIngestSummary(
        summary.crawl,
        summary.file,
        summary.fingerprint,
        summary.ingested_at,
        summary.scope,
        damage=[TRUNCATED_COPY],
    )
