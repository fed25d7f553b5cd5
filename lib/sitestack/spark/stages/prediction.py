"""Predicts for a crawl on the executors, and maintains the `predictions` table."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sitestack.analysis.attribution import find_top_terms
from sitestack.datasets.units import Units
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.redirect_resolution import SiteResolution
from sitestack.io import storage
from sitestack.model.cache_keys import compute_basis, compute_salt
from sitestack.model.model import Model
from sitestack.model.persistence import load_model
from sitestack.model.prediction import PREDICTIONS_SCHEMA, check_model_inputs, predict_pages
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.nlp.pipelines import resolve_pipelines
from sitestack.spark.site_joins import SiteJoin, drop_missing_joins
from sitestack.spark.stages.features import read_stored_embeddings
from sitestack.spark.stages.prediction_cache import (
    build_signature_join,
    fill_cached_predictions,
    find_cached_predictions,
)
from sitestack.spark.stages.redirects import resolve_sites
from sitestack.spark.stages.site_pages import open_site_pages
from sitestack.spark.stages.units import read_stored_units
from sitestack.spark.workspace import Workspace
from sitestack.utils.progress import log_step
from sitestack.views.images.decoding import check_ocr
from sitestack.views.site_batches import LimitedView
from sitestack.web.urls import SiteKeys


@dataclass(frozen=True)
class CrawlPredictions:
    """One model's `predictions` for the crawl in `context`."""

    predictions: DataFrame
    context: CrawlContext

    def get_unit_sites(self, units: Units) -> list[str | None]:
        """Return the site of each of `units`, or None if its address is missing or failed to resolve."""
        resolution = self.context.resolution
        return [
            resolution.get_site(address) if address and address not in resolution.failure_statuses else None
            for address in units.addresses
        ]


def load_checked_model(directory: storage.Location, workspace: Workspace) -> Model:
    """Load the model in `directory`, and check its OCR languages and Spark NLP pipelines.

    The pipelines are resolved in `workspace` and must be unchanged. One that has moved is searched for next
    to `directory`.
    """
    model = load_model(directory)
    for languages in {view.images.ocr for view in model.config.views.values() if view.images.ocr}:
        check_ocr(languages)
    parent_directory = storage.make_absolute(directory).rpartition("/")[0]
    return replace(model, config=resolve_pipelines(model.config, workspace, parent_directory))


def merge_site_keys(models: Sequence[Model], units: Units | None) -> SiteKeys:
    """Return the union of the site keys of `units` and of those that `models` were trained with."""
    unit_keys = units.site_keys if units else SiteKeys()
    training_keys = (model.audit.site_keys for model in models if model.audit)
    return reduce(or_, training_keys, unit_keys)


def build_prediction_context(
    workspace: Workspace, crawls: CrawlSelection, models: Sequence[Model], units: Units | None
) -> CrawlContext:
    """Return the context in which `models` score `crawls`. Without `units`, those given to `ingest` apply."""
    units = units or read_stored_units(workspace, crawls.names_by_age)
    site_keys = merge_site_keys(models, units)
    if units:
        resolution = resolve_sites(workspace, crawls, units.addresses, site_keys)
    else:
        resolution = SiteResolution(site_keys)
    return CrawlContext(workspace, crawls, units, resolution)


def open_model_pages(
    context: CrawlContext,
    models: Sequence[Model],
    sites: Collection[str] | None = None,
    signature_join: SiteJoin | None = None,
) -> AbstractContextManager[DataFrame]:
    """Return a context manager that yields the pages in `context`, with the attachments that `models` need.

    `sites` restricts the sites to read, and `signature_join` attaches the signatures of cached predictions.
    """
    for model in models:
        check_model_inputs(model, context.crawls, context.units)
    embedding_join = None
    if any(model.encoders.probes for model in models):
        embedding_join = read_stored_embeddings(context.workspace)
    limited_views = [
        LimitedView(model.config.sites.max_pages, view)
        for model in models
        for view in model.config.views.values()
    ]
    min_characters = max(model.config.sites.min_characters for model in models)
    cache_joins = drop_missing_joins(embedding_join, signature_join)
    return open_site_pages(context, limited_views, sites, cache_joins, min_characters)


def store_predictions(
    context: CrawlContext,
    models: Sequence[Model],
    top_terms: int = 0,
    validate: Callable[[DataFrame], None] | None = None,
) -> DataFrame:
    """Store and return one prediction for each model and site, replacing the models' rows for this crawl.

    Args:
        context: The crawl to predict for.
        models: The models to predict with.
        top_terms: The number of most influential terms to store for each site.
        validate: Called with the new rows before they are stored. If it raises, the table is unchanged.
    """
    workspace = context.workspace
    crawls = context.crawls
    salts = {model.id: compute_salt(crawls, model, top_terms) for model in models}
    model_ids = list(salts)
    find_terms = partial(find_top_terms, count=top_terms) if top_terms else None
    cached_predictions = find_cached_predictions(workspace, model_ids)
    signature_join = None if cached_predictions is None else build_signature_join(cached_predictions)
    with open_model_pages(context, models, signature_join=signature_join) as pages:
        predictions = transfer.map_batches(
            pages, lambda batches: predict_pages(batches, models, salts, find_terms), PREDICTIONS_SCHEMA
        )
        if cached_predictions is not None:
            predictions = fill_cached_predictions(predictions, cached_predictions)
        predictions = predictions.withColumns(
            {"basis": _build_basis_column(context, models), "predicted_at": F.current_timestamp()}
        )
        if validate is None:
            workspace.replace_partitions("predictions", predictions, crawl=crawls.key, model=model_ids)
        else:
            with workspace.materialize_rows("predictions_unchecked", predictions) as materialized:
                validate(materialized.withColumn("crawl", F.lit(crawls.key)))
                workspace.replace_partitions("predictions", materialized, crawl=crawls.key, model=model_ids)
    return _filter_predictions(workspace.read_table("predictions"), crawls, model_ids)


def find_stored_predictions(context: CrawlContext, model: Model) -> DataFrame | None:
    """Return the stored predictions of `model` for `context`, or None if they are absent or out of date."""
    table = context.workspace.find_table("predictions")
    if table is None:
        return None
    is_current = F.col("basis") == _compute_model_basis(context, model)
    predictions = _filter_predictions(table, context.crawls, [model.id]).where(is_current)
    return None if predictions.isEmpty() else predictions


def ensure_predictions(
    workspace: Workspace, crawls: CrawlSelection, model: Model, units: Units | None
) -> CrawlPredictions:
    """Return the predictions of `model` for `crawls` and `units`, predicting only if none are up to date."""
    context = build_prediction_context(workspace, crawls, [model], units)
    predictions = find_stored_predictions(context, model)
    if predictions is None:
        with log_step(f"Predicting for the crawl '{crawls.key}'"):
            predictions = store_predictions(context, [model])
    return CrawlPredictions(predictions, context)


def refresh_predictions(workspace: Workspace, crawls: CrawlSelection, models: Sequence[Model]) -> None:
    """Store new predictions of `models` for `crawls`, with the units that were given to `ingest`."""
    with log_step(f"Predicting for the crawl '{crawls.key}'"):
        store_predictions(build_prediction_context(workspace, crawls, models, None), models)


def _compute_model_basis(context: CrawlContext, model: Model) -> str:
    return compute_basis(context.crawls, model, context.units, context.resolution)


def _build_basis_column(context: CrawlContext, models: Sequence[Model]) -> Column:
    """Return the basis of each row's `model`."""
    keys_and_values = []
    for model in models:
        keys_and_values += [F.lit(model.id), F.lit(_compute_model_basis(context, model))]
    return F.create_map(*keys_and_values)[F.col("model")]


def _filter_predictions(table: DataFrame, crawls: CrawlSelection, model_ids: Sequence[str]) -> DataFrame:
    return table.where((F.col("crawl") == crawls.key) & F.col("model").isin(*model_ids))
