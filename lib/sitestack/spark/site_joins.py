"""The Spark side of `sitestack.views.attachments`: frames with one row per site, to join to pages."""

from collections.abc import Iterable
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sitestack.views.attachments import RowsAttachment, SiteAttachment


@dataclass(frozen=True)
class SiteJoin:
    """A `frame` with at most one row per site, which has `site` and the column of each of `attachments`."""

    frame: DataFrame
    attachments: tuple[SiteAttachment, ...]

    @classmethod
    def from_rows(cls, rows: DataFrame, attachment: RowsAttachment, *, sort: bool = False) -> "SiteJoin":
        """Group `rows`, which has `site` and the columns of `attachment.row_schema`, into a list per site.

        The order within a list is arbitrary unless `sort` is true.
        """
        site_rows = F.collect_list(F.struct(*attachment.row_schema.names))
        if sort:
            site_rows = F.sort_array(site_rows)
        return cls(rows.groupBy("site").agg(site_rows.alias(attachment.column_name)), (attachment,))


def list_attached_columns(joins: Iterable[SiteJoin]) -> list[str]:
    """Return the names of the columns that `joins` add to pages, in order."""
    return [attachment.column_name for join in joins for attachment in join.attachments]


def drop_missing_joins(*joins: SiteJoin | None) -> list[SiteJoin]:
    """Return the `joins` that are not None."""
    return [join for join in joins if join is not None]
