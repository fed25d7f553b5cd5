"""Collects a crawl's predictions on the driver, and corrects them with a labeled sample."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sitestack.analysis.population.by_class import ClassProfiles
from sitestack.analysis.population.predictions import SitePredictions
from sitestack.analysis.population.sample import (
    RANDOM,
    LabeledSample,
    build_class_profiles,
    get_site_classes,
    match_sampled_units,
    read_sample_addresses,
)
from sitestack.analysis.population.table import build_estimates_table
from sitestack.analysis.sample_checks import check_review_overlap, select_sample_probabilities
from sitestack.datasets.labels import REVIEW_COLUMN, Labels
from sitestack.datasets.survey_design import SurveyDesign, read_design
from sitestack.datasets.units import Units
from sitestack.io.storage import Location
from sitestack.spark import transfer
from sitestack.spark.crawl_context import CrawlContext
from sitestack.spark.stages.prediction import CrawlPredictions
from sitestack.spark.stages.redirects import resolve_sites
from sitestack.spark.stages.review import read_suggested_sites
from sitestack.utils.arrays import from_arrow_maps


def estimate_population_shares(
    scored_crawl: CrawlPredictions, model_directory: Location, sample: LabeledSample, groups: list[str] | None
) -> tuple[pa.Table, str]:
    """Estimate the class shares of the crawl's units, or of its sites if it has no units.

    Args:
        scored_crawl: The model's predictions for the crawl.
        model_directory: The model's directory.
        sample: The labels that correct the predictions.
        groups: Each unit's group, or None for no groups.

    Returns:
        The table of estimates, and a summary of the population and the method.
    """
    context = scored_crawl.context
    predictions = _collect_site_predictions(scored_crawl.predictions, sample.classes)
    crawl_probabilities = predictions.to_mapping()
    if context.units:
        units = context.units
        unit_sites = scored_crawl.get_unit_sites(units)
    else:
        units = Units([""] * len(predictions.sites), predictions.sites, {"site": predictions.sites})
        unit_sites = list(predictions.sites)

    correction: SurveyDesign | ClassProfiles
    if sample.method == RANDOM:
        responses = match_sampled_units(sample, units)
        class_by_site = {}
        for unit_index, (_, class_index) in responses.items():
            if site := unit_sites[unit_index]:
                class_by_site[site] = class_index
        _validate_sample(context, model_directory, sample, class_by_site, crawl_probabilities)
        correction, design_summary = read_design(sample.table, responses, sample.survey_columns, units)
        method_summary = f"{len(responses):,} of them are a random sample, with {design_summary}."
    else:
        site_labels = _resolve_sample_sites(context, sample)
        class_by_site = get_site_classes(sample, site_labels)
        sample_probabilities = _validate_sample(
            context, model_directory, sample, class_by_site, crawl_probabilities
        )
        correction = build_class_profiles(sample, site_labels, class_by_site, sample_probabilities)
        method_summary = (
            "The estimate is for those with a prediction. It assumes that the "
            f"{correction.site_counts.sum():,} labeled sites score like the other sites of their class, in "
            "every group."
        )

    probabilities, y_pred = predictions.select_sites(unit_sites)
    estimates = build_estimates_table(probabilities, y_pred, groups, sample.classes, correction)
    summary = (
        f"The population is {len(unit_sites):,} {'units' if context.units else 'crawled sites'}, of which "
        f"{estimates['scored'][0].as_py():,} have a prediction. {method_summary}"
    )
    return estimates, summary


def _collect_site_predictions(predictions: DataFrame, classes: list[str]) -> SitePredictions:
    sites: list[str] = []
    probability_batches = [np.empty((0, len(classes)))]
    y_pred: list[int] = []
    for batch in transfer.stream_batches(
        predictions.select("site", "label", "probabilities").orderBy("site")
    ):
        sites += batch["site"].to_pylist()
        probability_batches.append(from_arrow_maps(batch["probabilities"], len(classes)))
        y_pred += [classes.index(label) if label else 0 for label in batch["label"].to_pylist()]
    return SitePredictions(sites, np.vstack(probability_batches), np.array(y_pred, int))


def _resolve_sample_sites(context: CrawlContext, sample: LabeledSample) -> Labels:
    """Return the labels of `sample`, grouped by the site that each address resolves to."""
    labels = read_sample_addresses(sample, context.units)
    unit_addresses = context.units.addresses if context.units else []
    addresses = [*(row.address for row in labels.rows), *unit_addresses]
    resolution = resolve_sites(context.workspace, context.crawls, addresses, context.resolution.site_keys)
    return labels.group_by_site(resolution.get_site, {})


def _validate_sample(
    context: CrawlContext,
    model_directory: Location,
    sample: LabeledSample,
    class_by_site: dict[str, int],
    crawl_probabilities: dict[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """Reject labels from a review or another crawl, and return the probabilities to compare them with."""
    if not sample.table.find_column(REVIEW_COLUMN):
        suggested_sites = read_suggested_sites(context.workspace)
        check_review_overlap(
            model_directory, sample.table.name, class_by_site, suggested_sites, crawl_probabilities
        )
    return select_sample_probabilities(
        model_directory, sample, class_by_site, context.crawls, crawl_probabilities
    )
