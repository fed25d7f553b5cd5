"""Describes fitted base models in text: the terms that they selected, and the rules of SLAD models."""

from collections.abc import Mapping, Sequence
from math import floor
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from sitestack.config import FeatureConfig
from sitestack.ensemble.base_models import EstimatorModel, FittedBaseModel, LinearModel
from sitestack.features.vectors import Vectorizer

if TYPE_CHECKING:
    # scikit-learn takes a second to import, and most commands do not need it.
    from sitestack.estimators.slad import Slad

# By base model, the term strings of each of its feature sets. The list of an embedding is empty.
TermStrings = dict[str, list[list[str]]]

TERMS_SCHEMA = pa.schema(
    [
        ("base_model", pa.string()),
        ("rank", pa.int64()),
        ("term", pa.int64()),
        ("spelling", pa.string()),
        ("favours", pa.string()),
        ("weight", pa.float32()),
    ]
)
RULES_SCHEMA = pa.schema(
    [
        ("base_model", pa.string()),
        ("rank", pa.int64()),
        ("rule", pa.string()),
        ("favours", pa.string()),
        ("weight", pa.float64()),
        ("coverage", pa.float64()),
        ("precision", pa.float64()),
    ]
)
_MAX_CLUSTER_NAME_TERMS = 3


def build_terms_table(
    models: Mapping[str, FittedBaseModel], term_strings: TermStrings, classes: list[str]
) -> pa.Table:
    """Return the terms that each of `models` selected, best first, as a table with `TERMS_SCHEMA`.

    Only the terms of a linear model have a weight and a class, which is one of `classes`.
    """
    tables = [TERMS_SCHEMA.empty_table()]
    for name, model in models.items():
        for feature_set, strings in zip(model.feature_sets, term_strings[name], strict=True):
            term_count = len(strings)
            if not term_count:
                continue
            if isinstance(feature_set, LinearModel):
                coefficients = feature_set.coefficients
                favored_classes = pa.array(classes).take(coefficients.argmax(axis=1))
                weights = coefficients.max(axis=1) - coefficients.mean(axis=1)
            else:
                favored_classes = weights = pa.nulls(term_count)
            ranks = np.arange(1, term_count + 1)
            columns = [[name] * term_count, ranks, feature_set.terms, strings, favored_classes, weights]
            tables.append(pa.table(columns, schema=TERMS_SCHEMA))
    return pa.concat_tables(tables)


def select_rule_models(models: Mapping[str, FittedBaseModel]) -> dict[str, EstimatorModel]:
    """Return those of `models` whose estimator consists of rules."""
    return {
        name: model
        for name, model in models.items()
        if isinstance(model, EstimatorModel) and hasattr(model.estimator, "get_conditions")
    }


def extract_rules(
    model: EstimatorModel,
    feature_configs: Sequence[FeatureConfig],
    term_strings: Sequence[list[str]],
    classes: list[str],
) -> list[dict[str, Any]]:
    """Return the rules of a SLAD model that have a weight, the largest weight first.

    Args:
        model: A base model whose estimator is `Slad`.
        feature_configs: The config of each feature set of `model`.
        term_strings: The term strings of each feature set of `model`.
        classes: The class names.

    Returns:
        For each rule, the columns of `RULES_SCHEMA` other than `base_model`.
    """
    slad: Slad = model.estimator
    features = [
        (feature_name, feature_config.uses_raw_counts)
        for feature_config, vectorizer, strings in zip(
            feature_configs, model.feature_sets, term_strings, strict=True
        )
        for feature_name in _list_feature_names(feature_config, vectorizer, strings)
    ]
    weights = slad.weights_[np.arange(len(slad.pattern_classes_)), slad.pattern_classes_]
    rule_indexes = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    rules = []
    for rank, rule_index in enumerate(rule_indexes, 1):
        conditions = [
            _format_condition(*features[feature_index], is_above, threshold)
            for feature_index, is_above, threshold in slad.get_conditions(rule_index)
        ]
        rules.append(
            {
                "rank": rank,
                "rule": " and ".join(conditions),
                "favours": classes[slad.pattern_classes_[rule_index]],
                "weight": float(weights[rule_index]),
                "coverage": float(slad.coverage_[rule_index]),
                "precision": float(slad.precision_[rule_index]),
            }
        )
    return rules


def _list_feature_names(
    feature_config: FeatureConfig, vectorizer: Vectorizer, strings: list[str]
) -> list[str]:
    if feature_config.is_embedding:
        return [f"dimension {dimension}" for dimension in vectorizer.terms.tolist()]
    if vectorizer.clusters is None:
        return [f'"{string}"' for string in strings]
    cluster_names = []
    for cluster in range(feature_config.clusters or 0):
        term_indexes = np.flatnonzero(vectorizer.clusters == cluster)[:_MAX_CLUSTER_NAME_TERMS]
        cluster_names.append("{" + "".join(f'"{strings[index]}", ' for index in term_indexes) + "...}")
    return cluster_names


def _format_condition(feature_name: str, is_count: bool, is_above: bool, threshold: float) -> str:
    if not is_count:
        operator = ">" if is_above else "<="
        return f"{feature_name} {operator} {threshold:.3g}"
    if threshold < 1:
        return feature_name if is_above else f"no {feature_name}"
    if is_above:
        return f"{feature_name} >= {floor(threshold) + 1}"
    return f"{feature_name} <= {floor(threshold)}"
