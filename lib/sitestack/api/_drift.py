"""The `drift` command."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sitestack.analysis.drift import Shift, compute_shifts, load_reference_profile
from sitestack.api._arguments import DEFAULT_COLUMNS, ensure_list, read_units
from sitestack.datasets.labels import Columns
from sitestack.errors import InputError
from sitestack.ingest.catalog import Catalog, CrawlSelection
from sitestack.io.storage import Location
from sitestack.model.persistence import read_model_file
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.drift import collect_profile, find_label_changes
from sitestack.spark.stages.outputs import check_output, write_output
from sitestack.spark.stages.prediction import ensure_predictions, load_checked_model
from sitestack.spark.stages.runs import record_run
from sitestack.spark.stages.table_sources import TableSource
from sitestack.spark.workspace import Workspace

logger = logging.getLogger(__name__)

DEFAULT_MAX_DISTANCE = 0.05


@dataclass(frozen=True)
class Drift:
    """The result of `drift`.

    Attributes:
        is_drifted: Whether any shift exceeds `max_distance` and is significant at p < 0.001.
        shifts: One shift for each measure, with the attributes `measure`, `distance`, `p_value` and
            `largest_change`.
        changes: The sites whose label changed since the earlier crawl, with the columns `site`,
            `label_before`, `probability_before`, `label` and `probability`. None if there is no earlier
            crawl.
    """

    is_drifted: bool
    shifts: list[Shift]
    changes: DataFrame | None


def drift(
    spark: SparkSession | None,
    *,
    workspace: Location,
    model: Location,
    crawl: str | Sequence[str] = (),
    since: str | Sequence[str] = (),
    max_distance: float = DEFAULT_MAX_DISTANCE,
    units: TableSource | None = None,
    columns: Columns = DEFAULT_COLUMNS,
    out: Location | None = None,
) -> Drift:
    """Compare a crawl with the model's training crawl, and find the sites whose label changed.

    The reference is the whole training crawl if the workspace holds it unchanged, and otherwise the profile
    of the labeled sites that is stored in the model. Missing or stale predictions are computed first.

    Args:
        spark: The Spark session. None uses the running session, or starts a local one.
        workspace: The directory or `catalog.schema` that holds the crawl.
        model: The model's directory.
        crawl: The name of the crawl, or several names to read as one crawl. Defaults to the crawl that
            was ingested last.
        since: The earlier crawl against which to list label changes. Defaults to the training crawl.
        max_distance: The largest distance, as a share of sites from 0 to 1, that is not drift.
        units: A table of units. If given, the measure `statuses` counts the units with a URL instead of
            the sites with pages.
        columns: The column names and read options of `units`.
        out: A .csv or .parquet file, or a `catalog.schema.table`, to write `Drift.changes` to.

    Returns:
        The shift in each measure, and the label changes.

    Raises:
        InputError: An argument is invalid, or `out` is given and there is no earlier crawl.
    """
    store = Workspace(workspace, spark)
    with record_run(store, "drift", model=model, crawl=crawl, since=since, out=out) as run_record:
        if not 0 <= max_distance <= 1:
            raise InputError(f"`max_distance` must be a share from 0 to 1, not {max_distance:g}.")
        if out is not None:
            check_output(out, store, [units])
        loaded_model = load_checked_model(model, store)
        loaded_units = read_units(units, columns, store)
        has_units = loaded_units is not None
        catalog = read_catalog(store)
        reference = json.loads(read_model_file(model, "reference.json"))
        current, training, earlier = _select_crawls(
            catalog, reference, ensure_list(crawl), ensure_list(since)
        )
        if out is not None and earlier is None:
            raise InputError(
                "`out` lists the sites that changed label, which requires an earlier crawl. Name one with "
                "`since`."
            )
        crawls_by_key = {crawls.key: crawls for crawls in (current, training, earlier) if crawls}
        scored_crawls = {
            key: ensure_predictions(store, crawls, loaded_model, loaded_units)
            for key, crawls in crawls_by_key.items()
        }

        if training:
            # Labels are often sampled unevenly, so the whole crawl is a less biased reference than they are.
            reference_profile = collect_profile(scored_crawls[training.key], loaded_model, has_units)
        else:
            reference_profile = load_reference_profile(reference, loaded_model.outdated_views, has_units)
        current_profile = collect_profile(scored_crawls[current.key], loaded_model, has_units)
        shifts = compute_shifts(reference_profile, current_profile)

        changes = None
        if earlier:
            changes = find_label_changes(scored_crawls[earlier.key], scored_crawls[current.key])
            if out is not None:
                write_output(changes, out)
                logger.info(f"Written to {out}")

        drifted_measures = [shift.measure for shift in shifts if shift.is_drift(max_distance)]
        reference_name = f"the crawl '{training.key}'" if training else "the labeled sites"
        logger.info(
            f"Compared the crawl '{current.key}' with {reference_name} that {loaded_model.id} was trained on."
        )
        logger.info(f"Drift in {', '.join(drifted_measures)}." if drifted_measures else "No drift.")
        result = Drift(bool(drifted_measures), shifts, changes)
        run_record.update(is_drifted=result.is_drifted, shifts=[shift.to_dict() for shift in shifts])
    return result


def _select_crawls(
    catalog: Catalog, reference: Mapping[str, Any], crawl_names: list[str], since_names: list[str]
) -> tuple[CrawlSelection, CrawlSelection | None, CrawlSelection | None]:
    """Return the current crawl, the training crawl if it is unchanged, and the earlier crawl if any."""
    current = catalog.select_crawls(crawl_names)
    training = None
    if set(reference["crawls"]) <= set(catalog.names):
        candidate = catalog.inspect_crawls(reference["crawls"])
        if candidate.fingerprint == reference["fingerprint"]:
            training = candidate
    earlier = catalog.select_crawls(since_names) if since_names else training
    if earlier is not None and earlier.key == current.key:
        earlier = None
    return current, training, earlier
