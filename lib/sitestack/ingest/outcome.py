"""Describes the outcome of an ingest from its file summaries, and checks that it is acceptable."""

from collections import Counter

from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.ingest.summaries import TRUNCATED_COPY, FileIngestSummary

_MAX_REPORTED_FILES = 10


def check_ingest_outcome(summaries: list[FileIngestSummary], max_unreadable_share: float) -> None:
    """Raise `InputError` if `summaries` have no captures, or over `max_unreadable_share` are unreadable."""
    if not any(summary.has_captures or TRUNCATED_COPY in summary.damage for summary in summaries):
        raise InputError(f"The input holds no pages. {format_ingest_summary(summaries)}")
    unreadable_count = sum(bool(summary.error) for summary in summaries)
    if unreadable_count > max_unreadable_share * len(summaries):
        raise InputError(
            f"{unreadable_count:,} of {len(summaries):,} files are unreadable, and "
            f"ingest.max_unreadable_share is {max_unreadable_share:g}. The others are stored. "
            + format_ingest_summary(summaries)
        )


def format_ingest_summary(summaries: list[FileIngestSummary]) -> str:
    """Return lines with the totals of `summaries`, the reasons for skipped records, and the faulty files."""
    counts: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    warnings: Counter[str] = Counter()
    for summary in summaries:
        counts.update(summary.counts)
        skipped.update(summary.skipped)
        warnings.update(summary.warnings)
    lines = [
        f"Files: {len(summaries):,}. Records: {counts['records']:,}. Pages: {counts['pages']:,}. "
        f"Redirects: {counts['redirects']:,}. Images: {counts['images']:,}. Skipped: {skipped.total():,}."
    ]
    skip_counts = [f"{reason}: {count:,}" for reason, count in skipped.most_common()]
    lines += [f"  {text}" for text in skip_counts if not text.startswith("http_")]
    if http_status_counts := [text for text in skip_counts if text.startswith("http_")]:
        lines.append("  " + ", ".join(http_status_counts))
    lines += [f"  Kept despite {reason}: {count:,}" for reason, count in warnings.most_common()]
    return "\n".join(lines + _format_faulty_files(summaries))


def _format_faulty_files(summaries: list[FileIngestSummary]) -> list[str]:
    lines = [f"  Unreadable: {summary.file}: {summary.error}" for summary in summaries if summary.error]
    lines += [
        f"  Damaged: {summary.file}: {format_truncated_list(summary.damage, 2)}"
        for summary in summaries
        if summary.damage and not summary.error
    ]
    omitted_count = len(lines) - _MAX_REPORTED_FILES
    if omitted_count > 0:
        lines[_MAX_REPORTED_FILES:] = [
            f"  ... and {omitted_count:,} more files; `export(table='files')` lists them."
        ]
    return lines
