"""Attachments: per-site data that Spark joins to the first page of each site.

Each kind is defined once, here. `sitestack.spark.site_joins` builds its column, and the code that processes
a batch of pages reads that column through the same object.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from sitestack.io.string_table import normalize_column_name


@dataclass(frozen=True)
class SiteAttachment:
    """The column `column_name`, which holds one value of `data_type` for each site.

    The value is in the site's first row. It is null in the other rows, and for a site that has none.
    """

    column_name: str
    data_type: pa.DataType

    def is_attached(self, pages: pl.DataFrame) -> bool:
        """Return whether this attachment was joined to `pages`."""
        return self.column_name in pages.columns

    def broadcast_value(self) -> pl.Expr:
        """Return an expression that repeats each site's value in all of its rows."""
        return pl.col(self.column_name).first().over("site")


@dataclass(frozen=True)
class RowsAttachment(SiteAttachment):
    """An attachment whose value is a list of structs: a table with any number of rows for each site."""

    @classmethod
    def from_columns(cls, column_name: str, **column_types: pa.DataType) -> "RowsAttachment":
        """Return the attachment `column_name`, whose rows have the columns in `column_types`."""
        return cls(column_name, pa.list_(pa.struct(column_types)))

    @property
    def row_schema(self) -> pa.Schema:
        """The schema of the attached rows."""
        return pa.schema(self.data_type.value_type)

    def read_rows(self, pages: pl.DataFrame) -> pl.DataFrame:
        """Return the rows of all sites in `pages`. The result is empty if the attachment was not joined."""
        if not self.is_attached(pages):
            return self._empty_rows
        site_lists = pages.filter(pl.col("site").is_first_distinct())[self.column_name]
        return site_lists.explode(empty_as_null=True).drop_nulls().struct.unnest()

    @cached_property
    def _empty_rows(self) -> pl.DataFrame:
        return pl.DataFrame(self.row_schema.empty_table())


# A site's shallowest redirects. The columns and their order are part of the site's `content` hash.
REDIRECTS = RowsAttachment.from_columns(
    "redirects", rank=pa.int32(), site=pa.string(), url=pa.string(), location=pa.string()
)
# The `value` that each `reader` extracted from the image at the URL `source`.
IMAGE_READINGS = RowsAttachment.from_columns(
    "images", source=pa.string(), reader=pa.string(), value=pa.string()
)
# The terms that a Spark NLP pipeline extracted from the text with each `digest`.
ANNOTATIONS = RowsAttachment.from_columns("annotations", digest=pa.int64(), found=pa.list_(pa.string()))
# The embedding vectors that training stored, by the `digest` of the text and the encoder.
CACHED_EMBEDDINGS = RowsAttachment.from_columns("embedded", digest=pa.int64(), values=pa.list_(pa.float32()))
# The `signature` of each stored prediction of the site.
PREDICTION_SIGNATURES = SiteAttachment("signatures", pa.list_(pa.int64()))


def get_unit_text_attachment(unit_column: str) -> SiteAttachment:
    """Return the attachment that holds the texts of the units' column `unit_column`."""
    # The user's column name may contain any character, so it is hashed before Spark parses it.
    name_digest = xxh3_64_hexdigest(normalize_column_name(unit_column).encode())
    return SiteAttachment(f"column_{name_digest}", pa.string())
