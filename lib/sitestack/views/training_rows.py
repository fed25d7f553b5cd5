"""Builds the rows of the `views` table, which training stores, from a batch of whole sites."""

from collections.abc import Collection, Iterator, Mapping

import polars as pl
import pyarrow as pa

from sitestack.config import Config, ViewConfig
from sitestack.config.views import get_fitting_view_name
from sitestack.text.minhash import SIGNATURE_VIEWS, compute_site_signatures
from sitestack.views.builder import build_views

VIEWS_SCHEMA = pa.schema(
    [
        ("site", pa.string()),
        ("view", pa.string()),
        ("text", pa.string()),
        ("urls", pa.list_(pa.string())),
        ("site_status", pa.string()),
        ("site_digest", pa.int64()),
        ("site_language", pa.string()),
        # Null except in the rows of the first view.
        ("site_minhash", pa.binary()),
    ]
)


def list_class_variants(views: Mapping[str, ViewConfig]) -> dict[str, ViewConfig]:
    """Return, by name, the negative and the positive variant of each of `views` that has `fitting_pages`."""
    return {
        _get_variant_name(name, class_index): variant
        for name, view in views.items()
        for class_index, variant in enumerate(view.class_variants)
    }


def _get_variant_name(view_name: str, class_index: int) -> str:
    return f"{view_name}/{class_index}"


def iter_view_rows(
    pages: pl.DataFrame, config: Config, positive_sites: Collection[str]
) -> Iterator[pa.RecordBatch]:
    """Yield one row of `VIEWS_SCHEMA` for each site in `pages` and each view of `config`.

    A view with `fitting_pages` has a second row, whose page count depends on whether the site is in
    `positive_sites`.
    """
    site_views = build_views(pages, {**config.views, **list_class_variants(config.views), **SIGNATURE_VIEWS})
    statuses = site_views.compute_statuses(config.views, config.sites.min_characters)
    sites = site_views.sites.select(
        "site", site_status=statuses, site_digest="digest", site_language="language"
    )
    rows_by_view = {name: sites.hstack(site_views.views[name]) for name in config.views}
    for name, view in config.views.items():
        if view.fitting_pages:
            is_positive = sites["site"].is_in(list(positive_sites))
            negative_rows = sites.hstack(site_views.views[_get_variant_name(name, 0)]).filter(~is_positive)
            positive_rows = sites.hstack(site_views.views[_get_variant_name(name, 1)]).filter(is_positive)
            rows_by_view[get_fitting_view_name(name)] = negative_rows.vstack(positive_rows)

    signatures = compute_site_signatures(*(site_views.views[name]["text"] for name in SIGNATURE_VIEWS))
    for view_index, (name, rows) in enumerate(rows_by_view.items()):
        minhash = pl.Series(signatures, dtype=pl.Binary) if view_index == 0 else pl.lit(None, pl.Binary)
        table = rows.with_columns(view=pl.lit(name), site_minhash=minhash).select(VIEWS_SCHEMA.names)
        yield from table.to_arrow().cast(VIEWS_SCHEMA).to_batches()
