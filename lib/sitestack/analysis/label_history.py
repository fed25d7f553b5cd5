"""Compares a set of labels with those that a stored model was trained on."""

from collections.abc import Mapping

from xxhash import xxh3_64_hexdigest

from sitestack.datasets.classes import compute_label_keys
from sitestack.datasets.labels import DATAFRAME_NAME, Labels
from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.model.directory import ModelDirectory, is_model_directory
from sitestack.model.persistence import read_labels_record, read_training_sites

# Minimum Cohen's kappa between old and new labels of one classification task. The second value applies if
# the new labels come from the same file as the old ones, or from a review file.
MIN_KAPPA = 0.9
MIN_KAPPA_OF_SAME_FILE = 0.5
# Minimum share of equal labels for a file to count as the training labels, allowing for corrections. The
# second value applies to a model trained on a review file, which has more corrections.
MIN_AGREEMENT = 0.98
MIN_AGREEMENT_AFTER_REVIEW = 0.8


def hash_source(source: str) -> str:
    """Return a digest of the path `source`, which identifies a labels file without disclosing the path."""
    return xxh3_64_hexdigest(storage.resolve_links(source).encode(errors="replace"))


def read_training_labels(model_directory: storage.Location) -> dict[str, str]:
    """Return the label of each training site of the model in `model_directory`."""
    return dict(read_training_sites(model_directory).select("site", "label").rows())


def are_training_labels(labels: Mapping[str, str], model_directory: storage.Location) -> bool:
    """Return whether `labels`, by site, are the model's training labels, or a subset or superset of them."""
    training_labels = read_training_labels(model_directory)
    is_reviewed = read_labels_record(model_directory).get("is_from_review")
    min_agreement = MIN_AGREEMENT_AFTER_REVIEW if is_reviewed else MIN_AGREEMENT
    common_sites = labels.keys() & training_labels.keys()
    equal_count = sum(labels[site] == training_labels[site] for site in common_sites)
    has_overlap = _is_majority_overlap(len(common_sites), labels, training_labels)
    return has_overlap and equal_count >= min_agreement * len(common_sites)


def check_same_task(model_directory: storage.Location, labels: Labels) -> None:
    """Raise InputError if the default `model_directory` holds a model for another task than `labels`."""
    if is_model_directory(model_directory) and not _is_same_task(model_directory, labels):
        raise InputError(
            f"{model_directory} holds a model whose labels differ from those in '{labels.column}' of "
            f"{labels.source}, so it may be for another classification task. Pass a new directory as "
            f"`model`, or pass `model='{model_directory}'` to replace it."
        )


def _is_same_task(model_directory: storage.Location, labels: Labels) -> bool:
    from sklearn.metrics import cohen_kappa_score

    if not ModelDirectory(model_directory).contains("audit"):
        return False
    old_labels = read_training_labels(model_directory)
    new_labels = {site.site: labels.classes[site.label] for site in labels.sites}
    class_keys = compute_label_keys([*old_labels.values(), *labels.classes])
    has_same_source = read_labels_record(model_directory).get("source") == hash_source(labels.source)
    is_same_file = labels.is_from_review or (has_same_source and labels.source != DATAFRAME_NAME)
    common_sites = sorted(old_labels.keys() & new_labels.keys())
    if not common_sites:
        old_classes = {class_keys[label] for label in old_labels.values()}
        new_classes = {class_keys[class_name] for class_name in labels.classes}
        return is_same_file and old_classes == new_classes
    old_keys = [class_keys[old_labels[site]] for site in common_sites]
    new_keys = [class_keys[new_labels[site]] for site in common_sites]
    kappa = 1 if old_keys == new_keys else cohen_kappa_score(old_keys, new_keys)
    if is_same_file:
        return bool(kappa >= MIN_KAPPA_OF_SAME_FILE)
    return bool(kappa >= MIN_KAPPA) and _is_majority_overlap(len(common_sites), old_labels, new_labels)


def _is_majority_overlap(common_count: int, first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    """Return whether `common_count` sites are more than half of the smaller set of labels."""
    return 2 * common_count > min(len(first), len(second))
