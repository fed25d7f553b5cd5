"""The `explain` command."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from sitestack.analysis.explanation import SiteExplanation
from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.datasets.labels import Columns
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.io.storage import Location
from sitestack.spark import transfer
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.explanation import build_explanation_context, explain_address
from sitestack.spark.stages.outputs import check_output, write_output
from sitestack.spark.stages.prediction import load_checked_model
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.stages.units import read_stored_units
from sitestack.spark.workspace import Workspace
from sitestack.web.urls import Address, parse_address

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Explanation(SiteExplanation):
    """The result of `explain`.

    Attributes:
        site: The site key.
        label: The predicted class.
        rival: The most probable class other than `label`.
        probabilities: The probability of each class.
        score: The log-odds of `label` against `rival`. It is negative if the decision rule selects a
            class that is not the most probable one.
        in_training: Whether the site is a training site, and so is explained by the stack that was fitted
            without its fold.
        shares: Each base model's contribution to `score`.
        pages: For each view that the stack reads, the URLs of the pages in it.
        query_views: The views in `pages` whose pages are selected by a BM25 query. The others use the
            shallowest pages.
        parts: One row for each contribution, with the columns `kind`, `base_model`, `term` and `push`.
            `push` sums to `score`.
        parts_table: The rows of `parts` as a PyArrow table.
    """

    parts: DataFrame


def explain(
    spark: SparkSession | None,
    site: str,
    *,
    workspace: Location,
    model: Location,
    crawl: str | Sequence[str] = (),
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    out: Location | None = None,
) -> Explanation:
    """Break one site's score into the contributions of the base models and their terms.

    Args:
        spark: The Spark session. None uses the running session, or starts a local one.
        site: A URL of the site, or the id of a unit.
        workspace: The directory or `catalog.schema` that holds the crawl.
        model: The model's directory.
        crawl: The name of the crawl, or several names to read as one crawl. Defaults to the crawl that
            was ingested last.
        units: A table of units. Defaults to the units given to `ingest`.
        columns: The column names and read options of `units`.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write `Explanation.parts` to.

    Returns:
        The site's prediction, the contributions to its score, and the pages that were read.

    Raises:
        InputError: `site` is neither a URL nor a unit id, is not in the crawl, or has no prediction.
    """
    store = Workspace(workspace, spark)
    with record_run(store, "explain", site=site, model=model, crawl=crawl, out=out):
        if out is not None:
            check_output(out, store, [units])
        loaded_model = load_checked_model(model, store)
        loaded_units = read_units(units, columns, store)
        crawls = read_catalog(store).select_crawls(ensure_list(crawl))
        loaded_units = loaded_units or read_stored_units(store, crawls.names_by_age)
        address = _parse_site_argument(site.strip(), loaded_units)
        context = build_explanation_context(store, crawls, loaded_model, loaded_units, address)
        explanation = explain_address(context, loaded_model, address)
        parts = transfer.to_frame(store.spark, explanation.parts_table)
        if out is not None:
            write_output(parts, out)
            logger.info(f"Written to {out}")
        _log_prediction(explanation)
    return Explanation(**vars(explanation), parts=parts)


def _parse_site_argument(url_or_id: str, units: Units | None) -> Address:
    unit_url = units.find_addresses([url_or_id])[0] if units else None
    address = parse_address(url_or_id if unit_url is None else unit_url)
    if address is None:
        raise InputError(f"'{url_or_id}' is neither a URL nor the id of a unit that has one.")
    return address


def _log_prediction(explanation: SiteExplanation) -> None:
    label, runner_up = explanation.label, explanation.rival
    logger.info(
        f"{explanation.site} is '{label}', with probability {explanation.probabilities[label]:.3f}. "
        f"'{runner_up}' has {explanation.probabilities[runner_up]:.3f}."
    )
    if explanation.score < 0:
        logger.info(
            f"The decision rule favors the rarer class, so it selects '{label}' although that is not the "
            "most probable class."
        )
    if explanation.in_training:
        logger.info("This is a training site, so it is explained by the stack fitted without its fold.")
