"""Detects labels that are not a sample of the crawl being estimated."""

import json
import logging
from collections.abc import Collection, Mapping

import numpy as np
import scipy

from sitestack.analysis.label_history import are_training_labels, read_training_labels
from sitestack.analysis.population.sample import BY_CLASS, LabeledSample
from sitestack.datasets.labels import REVIEW_COLUMN
from sitestack.errors import InputError
from sitestack.ingest.catalog import CrawlSelection
from sitestack.io import storage
from sitestack.model.persistence import read_model_file, read_training_sites

logger = logging.getLogger(__name__)

# A crawl with the training crawl's name counts as a later crawl if a larger share of training sites changed.
MAX_CHANGED_SHARE = 0.02
# A site has changed if one of its probabilities differs by more than this.
_PROBABILITY_TOLERANCE = 1e-3
MAX_OVERLAP_P_VALUE = 1e-6


def select_sample_probabilities(
    model_directory: storage.Location,
    sample: LabeledSample,
    class_by_site: Mapping[str, int],
    crawls: CrawlSelection,
    crawl_probabilities: dict[str, np.ndarray],
) -> dict[str, np.ndarray]:
    """Return, by site, the class probabilities from the crawl that the labels of `sample` describe.

    A random sample corrects the estimate toward its own labels, so it must describe `crawls`. A sample by
    class only measures how each class scores, so it may also describe the training crawl.

    Args:
        model_directory: The model's directory.
        sample: The labeled sample.
        class_by_site: The class index of each site in `sample`.
        crawls: The crawl being estimated.
        crawl_probabilities: The probabilities of each scored site of `crawls`.

    Raises:
        InputError: The labels describe another crawl, and cannot be used for `crawls`.
    """
    training_sites = read_training_sites(model_directory)
    probability_matrix = training_sites.select(f"p_{name}" for name in sample.classes).to_numpy()
    nested_probabilities = dict(zip(training_sites["site"], probability_matrix, strict=True))
    sample_labels = {site: sample.classes[class_index] for site, class_index in class_by_site.items()}
    # A training site's stored probabilities are usable only if the sample gives it the same label.
    training_probabilities = {
        site: nested_probabilities[site]
        for site, label in training_sites.select("site", "label").rows()
        if sample_labels.get(site) == label
    }
    is_training_file = are_training_labels(sample_labels, model_directory)

    other_crawl = None
    if sample.crawl_name is not None:
        if sample.crawl_name not in crawls.names:
            other_crawl = f"the crawl '{sample.crawl_name}'"
    elif is_training_file:
        other_crawl = _describe_other_training_crawl(
            model_directory, crawls, nested_probabilities, crawl_probabilities
        )
    if other_crawl is None:
        return training_probabilities | crawl_probabilities
    if sample.method == BY_CLASS and is_training_file:
        logger.info(f"The labels belong to {other_crawl}, so each class's scores are measured there.")
        return training_probabilities
    evidence = "match those that the model was trained on, and " if sample.crawl_name is None else ""
    raise InputError(
        f"The labels in {sample.table.name} {evidence}belong to {other_crawl}. They cannot correct an "
        f"estimate for the crawl '{crawls.key}', because they would hide any change. Use labels collected "
        f"for that crawl. If these were, pass `labels_crawl='{crawls.names[-1]}'`."
    )


def _describe_other_training_crawl(
    model_directory: storage.Location,
    crawls: CrawlSelection,
    nested_probabilities: Mapping[str, np.ndarray],
    crawl_probabilities: Mapping[str, np.ndarray],
) -> str | None:
    """Describe the model's training crawl if it differs from `crawls`, and otherwise return None.

    The mappings give, by site, the probabilities stored at training and those predicted from `crawls`.
    """
    reference = json.loads(read_model_file(model_directory, "reference.json"))
    description = f"the crawl '{'+'.join(reference['crawls'])}'"
    if reference["fingerprint"] == crawls.fingerprint:
        return None
    if set(reference["crawls"]).isdisjoint(crawls.names):
        return description
    is_changed = [
        np.abs(crawl_probabilities[site] - probabilities).max() > _PROBABILITY_TOLERANCE
        for site, probabilities in nested_probabilities.items()
        if site in crawl_probabilities
    ]
    if is_changed and np.mean(is_changed) <= MAX_CHANGED_SHARE:
        return None
    return f"{description} as it was when the model was trained"


def check_review_overlap(
    model_directory: storage.Location,
    source_name: str,
    labeled_sites: Collection[str],
    suggested_sites: Collection[str],
    crawled_sites: Collection[str],
) -> None:
    """Detect labels from a review that were added to a sample without being marked.

    A review may suggest a sampled unit by chance, and that unit stays in the sample. An overlap far beyond
    chance is an error if the model was trained on any of its sites, and otherwise a warning.

    Args:
        model_directory: The model's directory.
        source_name: The name of the sample's table, for the message.
        labeled_sites: The sites in the sample.
        suggested_sites: The sites that reviews have suggested.
        crawled_sites: The scored sites of the crawl. Sites outside it are ignored.

    Raises:
        InputError: The overlap is significant, and includes a training site.
    """
    population = set(crawled_sites)
    labeled = population.intersection(labeled_sites)
    suggested = population.intersection(suggested_sites)
    overlap = labeled & suggested
    if not overlap:
        return
    p_value = scipy.stats.hypergeom.sf(len(overlap) - 1, len(crawled_sites), len(suggested), len(labeled))
    if p_value >= MAX_OVERLAP_P_VALUE:
        return
    message = (
        f"{source_name} labels {len(overlap):,} of the {len(suggested):,} sites that `review()` suggested, "
        f"far more than a random sample would. Add a column {REVIEW_COLUMN}, and fill it in the rows whose "
        "labels came from a review. Those rows are excluded, and all other rows are used."
    )
    if overlap & read_training_labels(model_directory).keys():
        raise InputError(message)
    logger.warning(message)
