"""Predicts from a partition of pages in one Python pass, for any number of models."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sitestack.config import AnalyzerConfig, ViewConfig
from sitestack.datasets.units import Units
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.features.embeddings import Encoders, get_cached_embeddings
from sitestack.features.outputs import AnalyzerOutput
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.schema import TIMESTAMP
from sitestack.model.model import Model
from sitestack.utils.arrays import to_arrow_maps
from sitestack.views.attachments import PREDICTION_SIGNATURES
from sitestack.views.builder import STATUS_OK, build_views, check_unit_columns
from sitestack.views.requirements import needs_html
from sitestack.views.site_batches import iter_limited_site_batches

# Takes a model, a fold, and the analyzer outputs and view texts of sites. Returns top terms by row index.
TermFinder = Callable[
    [Model, int, Mapping[AnalyzerConfig, AnalyzerOutput], Mapping[str, pl.Series]], dict[int, list[str]]
]
PREDICTIONS_SCHEMA = pa.schema(
    [
        ("model", pa.string()),
        ("site", pa.string()),
        ("status", pa.string()),
        ("label", pa.string()),
        ("probability", pa.float64()),
        ("probabilities", pa.map_(pa.string(), pa.float64())),
        ("in_training", pa.bool_()),
        ("n_pages", pa.int64()),
        ("last_seen", TIMESTAMP),
        ("language", pa.string()),
        ("coverage", pa.map_(pa.string(), pa.float64())),
        ("top_terms", pa.list_(pa.string())),
        ("signature", pa.int64()),
        ("is_reused", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class SiteBatch:
    """The inputs of one model for a batch of sites. Row i of every frame and output is the same site.

    Attributes:
        model: The model.
        sites: The columns of `SiteViews.sites`, and `status`.
        views: The `text` and `urls` of each of the model's views, by name.
        counts: The output of each of the model's analyzers.
    """

    model: Model
    sites: pl.DataFrame
    views: dict[str, pl.DataFrame]
    counts: dict[AnalyzerConfig, AnalyzerOutput]


def check_model_inputs(model: Model, crawls: CrawlSelection, units: Units | None) -> None:
    """Raise InputError if `crawls` or `units` lack what `model` reads, or one of its encoders has changed."""
    html_view_names = [name for name, view in model.config.views.items() if needs_html(view)]
    if html_view_names and not crawls.has_html:
        raise InputError(
            f"The model {model.name} reads the view {format_truncated_list(html_view_names)}, which needs "
            f"HTML, and the crawl '{crawls.key}' has only text. Ingest HTML, or train a model on text."
        )
    check_unit_columns(model.config.columns, units)
    model.encoders.check_unchanged()


def iter_model_batches(batches: Iterable[pa.RecordBatch], models: Sequence[Model]) -> Iterator[SiteBatch]:
    """Yield the inputs of each of `models` for the pages in `batches`, which are sorted by site."""
    for pages, model_group in _iter_model_groups(batches, models):
        yield from _iter_model_inputs(pages, model_group)


def predict_pages(
    batches: Iterable[pa.RecordBatch],
    models: Sequence[Model],
    salts: Mapping[str, int],
    find_terms: TermFinder | None,
) -> Iterator[pa.RecordBatch]:
    """Yield one row of `PREDICTIONS_SCHEMA` for each model and site.

    A site with stored predictions is not scored. Its rows have `is_reused` set and null results, which
    `fill_cached_predictions` fills in.

    Args:
        batches: Pages, sorted by site.
        models: The models to predict with.
        salts: By model id, the value that is XORed with a site's `content` to give its `signature`.
        find_terms: Computes `top_terms`. If None, that column is null.
    """
    for pages, model_group in _iter_model_groups(batches, models):
        uncached_pages, cached_sites = split_cached_sites(pages, [salts[model.id] for model in model_group])
        if len(uncached_pages):
            for batch in _iter_model_inputs(uncached_pages, model_group):
                yield _predict_batch(batch, salts[batch.model.id], find_terms)
        if len(cached_sites):
            for model in model_group:
                columns = {"is_reused": [True] * len(cached_sites)}
                yield _build_record_batch(model, cached_sites, salts[model.id], columns)


def split_cached_sites(pages: pl.DataFrame, salts: Collection[int]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the pages of the sites to score, and the first page of each cached site.

    A site is cached if it has a stored prediction for its current `content` under every one of `salts`.
    """
    if not PREDICTION_SIGNATURES.is_attached(pages):
        return pages, pages.clear()
    signatures = pl.col(PREDICTION_SIGNATURES.column_name)
    has_all_signatures = pl.all_horizontal(
        signatures.list.contains(pl.col("content").xor(salt)) for salt in salts
    )
    is_cached = pages.select(has_all_signatures.fill_null(False).first().over("site")).to_series()
    pages = pages.drop(PREDICTION_SIGNATURES.column_name)
    return pages.filter(~is_cached), pages.filter(is_cached & pages["site"].is_first_distinct())


def _iter_model_groups(
    batches: Iterable[pa.RecordBatch], models: Sequence[Model]
) -> Iterator[tuple[pl.DataFrame, list[Model]]]:
    """Yield each batch of whole sites with each group of `models` that has the same `sites.max_pages`."""
    return iter_limited_site_batches(batches, [(model.config.sites.max_pages, model) for model in models])


def _iter_model_inputs(pages: pl.DataFrame, models: Sequence[Model]) -> Iterator[SiteBatch]:
    """Yield each model's inputs. Equal views share their text and analyzer outputs, whatever their names."""
    analyzers_by_view: dict[ViewConfig, set[AnalyzerConfig]] = defaultdict(set)
    for model in models:
        for analyzer in model.config.analyzers:
            analyzers_by_view[model.config.views[analyzer.view]].add(_clear_view_name(analyzer))
    view_keys = {view: str(index) for index, view in enumerate(analyzers_by_view)}
    site_views = build_views(pages, {key: view for view, key in view_keys.items()})
    encoders = Encoders({name: probe for model in models for name, probe in model.encoders.probes.items()})
    cached_embeddings = get_cached_embeddings(pages)
    outputs_by_view = {
        view: encoders.compute_features(
            site_views.views[view_keys[view]]["text"], analyzers, cached_embeddings
        )
        for view, analyzers in analyzers_by_view.items()
    }
    for model in models:
        config = model.config
        keys_by_name = {name: view_keys[view] for name, view in config.views.items()}
        statuses = site_views.compute_statuses(keys_by_name.values(), config.sites.min_characters)
        views = {name: site_views.views[key] for name, key in keys_by_name.items()}
        outputs = {
            analyzer: outputs_by_view[config.views[analyzer.view]][_clear_view_name(analyzer)]
            for analyzer in config.analyzers
        }
        yield SiteBatch(model, site_views.sites.with_columns(statuses), views, outputs)


def _clear_view_name(analyzer: AnalyzerConfig) -> AnalyzerConfig:
    return analyzer.model_copy(update={"view": ""})


def _predict_batch(batch: SiteBatch, salt: int, find_terms: TermFinder | None) -> pa.RecordBatch:
    model = batch.model
    site_count = len(batch.sites)
    folds = model.get_folds(batch.sites["site"].to_list())
    coverage_views = [analyzer.view for analyzer in model.config.drift_analyzers]
    labels = np.zeros(site_count, int)
    probabilities = np.zeros((site_count, len(model.classes)))
    coverage = np.zeros((site_count, len(coverage_views)))
    top_terms: list[list[str] | None] = [None] * site_count
    for fold, row_indices, analyzer_outputs in model.iter_folds(batch.counts, folds):
        base_output = model.score_base_models(fold, analyzer_outputs)
        prediction = model.get_stack(fold).meta_classifier.predict(base_output.meta_features)
        labels[row_indices] = prediction.labels
        probabilities[row_indices] = prediction.probabilities
        for view_index, view_name in enumerate(coverage_views):
            coverage[row_indices, view_index] = base_output.coverage[view_name]
        if find_terms:
            texts = {name: view["text"].gather(row_indices) for name, view in batch.views.items()}
            for index, terms in find_terms(model, fold, analyzer_outputs, texts).items():
                top_terms[row_indices[index]] = terms

    is_excluded = (batch.sites["status"] != STATUS_OK).to_numpy()
    # Taking these indices gives null for each site whose status is not `ok`.
    masked_indices = pa.array(np.arange(site_count), mask=is_excluded)
    columns = {
        "status": batch.sites["status"].to_list(),
        "label": pa.array(model.classes).take(labels).take(masked_indices),
        "probability": pa.array(probabilities[np.arange(site_count), labels], mask=is_excluded),
        "probabilities": to_arrow_maps(probabilities, model.classes).take(masked_indices),
        "in_training": folds >= 0 if model.audit else [None] * site_count,
        "language": batch.sites["language"].to_list(),
        "coverage": to_arrow_maps(coverage, coverage_views).take(masked_indices),
        "top_terms": pa.array(top_terms, pa.list_(pa.string())).take(masked_indices),
        "is_reused": [False] * site_count,
    }
    return _build_record_batch(model, batch.sites, salt, columns)


def _build_record_batch(
    model: Model, sites: pl.DataFrame, salt: int, result_columns: Mapping[str, Any]
) -> pa.RecordBatch:
    """Return the rows of `sites`. A result column that is missing from `result_columns` is null."""
    columns = {
        "model": [model.id] * len(sites),
        "site": sites["site"].to_list(),
        "n_pages": sites["n_pages"].to_numpy(),
        "last_seen": sites["last_seen"].rechunk().to_arrow().cast(TIMESTAMP),
        "signature": sites["content"].to_numpy() ^ salt,
        **result_columns,
    }
    arrays = [columns.get(field.name, pa.nulls(len(sites), field.type)) for field in PREDICTIONS_SCHEMA]
    return pa.record_batch(arrays, schema=PREDICTIONS_SCHEMA)
