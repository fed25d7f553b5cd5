"""Detects a changed file that is a prefix of its earlier version, as after an interrupted download."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.ingest import schema
from sitestack.ingest.summaries import FileIngestSummary


def is_truncated_copy(
    records: DataFrame, summary: FileIngestSummary, earlier_summary: FileIngestSummary
) -> bool:
    """Return whether the file version of `summary` is a prefix of that of `earlier_summary`.

    It is if it has fewer rows in `records`, all equal to the earlier ones at the same offsets. Its last
    row may differ, because a table's row can be truncated anywhere and still parse.
    """
    if summary.counts["records"] >= earlier_summary.counts["records"]:
        return False
    captures = records.where((F.col("crawl") == summary.crawl) & (F.col("kind") != schema.FILE))
    new_rows, earlier_rows = (
        captures.where(F.col("fingerprint") == version.fingerprint).select("offset", "content")
        for version in (summary, earlier_summary)
    )
    row_count, last_offset = new_rows.agg(F.count("offset"), F.max("offset")).collect()[0]
    changed_offsets = [row.offset for row in new_rows.subtract(earlier_rows).limit(2).collect()]
    return not changed_offsets or (changed_offsets == [last_offset] and row_count > 1)
