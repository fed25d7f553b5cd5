"""Selects the labeled sites that can be trained on, and assigns them to folds."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sitestack.config import AnalyzerConfig, Config
from sitestack.datasets.labels import ExcludedRow, Labels
from sitestack.ensemble.folds import TrainingSet, assign_folds
from sitestack.ensemble.site_groups import group_sites
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.features.analyzers import build_analyzer
from sitestack.ingest.redirect_resolution import NOT_CRAWLED
from sitestack.utils.control_characters import replace_control_characters
from sitestack.views.builder import STATUS_OK

logger = logging.getLogger(__name__)

MIN_FOLD_COUNT = 3
MAX_FOLD_COUNT = 20


@dataclass(frozen=True)
class SiteSummary:
    """Properties of the labeled sites that are in the crawl.

    Attributes:
        statuses: The status of each site.
        digests: A hash of each site's content.
        languages: The language of each site, or None if it is unknown.
        view_bytes: The size of each view's text, summed over the sites.
        signatures: The MinHash signature of each site.
    """

    statuses: dict[str, str]
    digests: dict[str, int]
    languages: dict[str, str | None]
    view_bytes: dict[str, int]
    signatures: dict[str, bytes]

    def estimate_postings(self, analyzer: AnalyzerConfig) -> int:
        """Return the approximate number of distinct (site, term) pairs that `analyzer` produces."""
        return build_analyzer(analyzer).estimate_postings_from_text(self.view_bytes[analyzer.view])


def filter_usable_labels(
    labels: Labels, site_summary: SiteSummary, config: Config, crawl_name: str
) -> Labels:
    """Return `labels` with each site whose status in `site_summary` is not `ok` moved to the excluded rows.

    Raises:
        InputError: No site is in the crawl `crawl_name`, or a class has too few sites for `config.folds`.
    """
    if not site_summary.statuses:
        examples = format_truncated_list((f"{site.site} (row {site.row})" for site in labels.sites), 4)
        raise InputError(
            f"None of the {len(labels.sites):,} labeled sites is in the crawl '{crawl_name}'. They include "
            f"{examples}. `export(table='pages')` lists the crawl's sites."
        )
    usable_sites = []
    excluded_rows = list(labels.excluded_rows)
    for site in labels.sites:
        status = site_summary.statuses.get(site.site, NOT_CRAWLED)
        if status == STATUS_OK:
            usable_sites.append(site)
        else:
            excluded_rows.append(ExcludedRow(site.row, site.site, status))
    usable_labels = replace(labels, sites=usable_sites, excluded_rows=sorted(excluded_rows))
    usable_labels.check_class_sizes(
        get_fold_count(labels, config), "sites that are in the crawl and have enough text"
    )
    return usable_labels


def get_fold_count(labels: Labels, config: Config) -> int:
    """Return the number of distinct values in the fold column of `labels`, or `config.folds` without one."""
    if labels.sites[0].fold is None:
        return config.folds
    fold_count = len({site.fold for site in labels.sites})
    if not MIN_FOLD_COUNT <= fold_count <= MAX_FOLD_COUNT:
        raise InputError(
            f"The fold column must have {MIN_FOLD_COUNT} to {MAX_FOLD_COUNT} different values, "
            f"and it has {fold_count}."
        )
    return fold_count


def build_training_set(
    labels: Labels, site_summary: SiteSummary, config: Config, declared_groups: Iterable[tuple[str, str]]
) -> TrainingSet:
    """Assign the sites of `labels` to folds, so that related sites share a fold.

    Args:
        labels: The result of `filter_usable_labels`.
        site_summary: Supplies the digests and signatures that identify duplicate sites.
        config: Supplies the fold count and the seed, unless `labels` has a fold column.
        declared_groups: The (site, value) pairs of the group column.

    Raises:
        InputError: Some fold has no site of some class.
    """
    sites = [site.site for site in labels.sites]
    y_true = np.array([site.label for site in labels.sites])
    digests = [site_summary.digests[site] for site in sites]
    signatures = [site_summary.signatures[site] for site in sites]
    fold_count = get_fold_count(labels, config)
    groups = group_sites(sites, digests, signatures, declared_groups, fold_count)
    # For each site, the index of the first site of its group.
    representatives = np.unique(groups, return_index=True)[1][groups]
    if labels.sites[0].fold is None:
        folds = assign_folds(y_true, np.array(digests)[representatives], config.folds, config.seed)
    else:
        # Zero padding sorts integer fold names numerically.
        fold_names = [str(site.fold).zfill(20) for site in labels.sites]
        declared_folds = np.unique(fold_names, return_inverse=True)[1]
        folds = declared_folds[representatives]
        if moved_count := int((folds != declared_folds).sum()):
            logger.info(f"Moved to the fold of a related site: {moved_count:,} sites.")
    training_set = TrainingSet(sites, y_true, folds, labels.classes, groups)
    _check_classes_in_every_fold(training_set, fold_count)
    return training_set


def _check_classes_in_every_fold(training_set: TrainingSet, fold_count: int) -> None:
    fold_counts_by_class = (training_set.cell_sizes > 0).sum(axis=0)
    missing_classes = [
        training_set.classes[index] for index in np.flatnonzero(fold_counts_by_class < fold_count)
    ]
    if missing_classes:
        raise InputError(
            f"Some folds have no site of the class {format_truncated_list(missing_classes)}. Related sites "
            f"share a fold, and the largest group has {np.bincount(training_set.groups).max():,} of "
            f"{len(training_set.sites):,} sites. Label more sites, or use fewer folds."
        )


def log_training_set(training_set: TrainingSet, labels: Labels) -> None:
    """Log the class sizes and related sites of `training_set`, and the rows of `labels` that it excludes."""
    classes = training_set.classes
    class_sizes = _format_counts(zip(classes, np.bincount(training_set.labels), strict=True))
    lines = [f"Training on {len(training_set.sites):,} sites, by '{labels.column}': {class_sizes}."]
    if labels.rest_counts:
        lines.append(f"  Rows counted as '{classes[0]}': {_format_counts(labels.rest_counts.items())}")
    group_sizes = np.bincount(training_set.groups)
    related_sizes = group_sizes[group_sizes > 1]
    if len(related_sizes):
        lines.append(
            f"  Related sites, which share a fold: {related_sizes.sum():,} in {len(related_sizes):,} groups, "
            f"the largest of {related_sizes.max():,}"
        )
    if labels.unlabeled_row_count:
        lines.append(f"  Rows without a label: {labels.unlabeled_row_count:,}")
    for reason, row_count in Counter(row.reason for row in labels.excluded_rows).most_common():
        names = (row.name or f"row {row.row}" for row in labels.excluded_rows if row.reason == reason)
        lines.append(f"  Excluded, {reason}: {row_count:,} ({format_truncated_list(names, 3)})")
    for line in lines:
        logger.info(replace_control_characters(line))


def _format_counts(counts: Iterable[tuple[str, int]]) -> str:
    return format_truncated_list((f"{name} {count:,}" for name, count in counts), 20)
