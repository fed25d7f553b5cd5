"""Aggregates by site the text columns of the units, which views list in `columns`."""

from collections.abc import Iterable, Sequence

import polars as pl
import pyarrow as pa

from sitestack.config import ViewConfig
from sitestack.datasets.units import Units
from sitestack.ingest.redirect_resolution import SiteResolution
from sitestack.views.attachments import SiteAttachment, get_unit_text_attachment


def list_unit_columns(views: Iterable[ViewConfig]) -> list[str]:
    """Return the sorted names of the units' columns that any of `views` reads."""
    return sorted({unit_column for view in views for unit_column in view.columns})


def list_unit_text_attachments(unit_columns: Iterable[str]) -> list[SiteAttachment]:
    """Return the distinct attachments of `unit_columns`, in order. Two spellings of a name share one."""
    return list(dict.fromkeys(map(get_unit_text_attachment, unit_columns)))


def aggregate_unit_texts(units: Units, unit_columns: Sequence[str], resolution: SiteResolution) -> pa.Table:
    """Return a table with `site` and the attachment of each of `unit_columns`.

    Where `resolution` maps several `units` to one site, their distinct texts are joined in sorted order.
    """
    sites = [resolution.get_site(address) if address else None for address in units.addresses]
    texts = {get_unit_text_attachment(name).column_name: units.get_texts(name) for name in unit_columns}
    site_texts = (
        pl.DataFrame({"site": pl.Series(sites, dtype=pl.String), **texts})
        .drop_nulls("site")
        .group_by("site")
        .agg(pl.all().unique().sort().str.join("\n"))
    )
    text_columns = [
        (attachment.column_name, attachment.data_type)
        for attachment in list_unit_text_attachments(unit_columns)
    ]
    return site_texts.to_arrow().cast(pa.schema([("site", pa.string()), *text_columns]))
