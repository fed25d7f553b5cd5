"""Recovers the strings of the base models' hashed terms, for the `terms` and `rules` tables."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from sitestack.analysis.model_terms import (
    RULES_SCHEMA,
    TermStrings,
    build_terms_table,
    extract_rules,
    select_rule_models,
)
from sitestack.config import AnalyzerConfig, Config
from sitestack.ensemble.base_models import FittedBaseModel
from sitestack.ensemble.nested import OuterResult
from sitestack.spark import transfer
from sitestack.spark.stages.base_models import BaseModelResults
from sitestack.spark.stages.features import collect_term_strings
from sitestack.spark.stages.training_data import TrainingData
from sitestack.spark.stages.training_tables import TrainingTables


def collect_terms_and_rules(
    data: TrainingData, results: BaseModelResults, final_result: OuterResult
) -> tuple[pa.Table, pa.Table | None]:
    """Describe the base models that were fitted on all sites.

    Args:
        data: Supplies the views in which the term strings are looked up.
        results: The fitted candidates.
        final_result: The stack that was fitted on all sites.

    Returns:
        The terms of the base models that the stack uses, and the rules of all SLAD base models, or None if
        the config has none.
    """
    classes = data.training_set.classes
    models = {name: results.models[(), index] for name, index in final_result.candidate_indexes.items()}
    selected_models = {name: models[name] for name in final_result.selected_indexes}
    rule_models = select_rule_models(models)
    term_strings = _collect_model_term_strings(data.views, {**rule_models, **selected_models}, data.config)
    rules = [
        {"base_model": name, **rule}
        for name, model in rule_models.items()
        for rule in extract_rules(
            model, data.config.base_models[name].feature_sets, term_strings[name], classes
        )
    ]
    rules_table = pa.Table.from_pylist(rules, RULES_SCHEMA) if rule_models else None
    return build_terms_table(selected_models, term_strings, classes), rules_table


def _collect_model_term_strings(
    views: DataFrame, models: Mapping[str, FittedBaseModel], config: Config
) -> TermStrings:
    terms_by_model: dict[str, list[tuple[AnalyzerConfig, np.ndarray]]] = defaultdict(list)
    terms_by_analyzer = defaultdict(list)
    for name, model in models.items():
        feature_configs = config.base_models[name].feature_sets
        for feature_config, feature_set in zip(feature_configs, model.feature_sets, strict=True):
            analyzer = config.get_fitting_config(feature_config.analyzer)
            # The dimensions of an embedding have no strings.
            terms = feature_set.terms[:0] if feature_config.is_embedding else feature_set.terms
            terms_by_model[name].append((analyzer, terms))
            terms_by_analyzer[analyzer].append(terms)
    vocabularies = {
        analyzer: np.unique(np.concatenate(arrays)) for analyzer, arrays in terms_by_analyzer.items()
    }
    strings = collect_term_strings(views, vocabularies) if vocabularies else {}
    return {
        name: [[strings[analyzer][term] for term in terms.tolist()] for analyzer, terms in feature_sets]
        for name, feature_sets in terms_by_model.items()
    }


def store_rules(tables: TrainingTables, rules: pa.Table | None) -> None:
    """Replace the model's rows of the `rules` table by `rules`. None removes those of an earlier model."""
    if rules is None:
        if tables.workspace.find_table("rules") is None:
            return
        rules = RULES_SCHEMA.empty_table()
    tables.replace_rows("rules", transfer.to_frame(tables.workspace.spark, rules))
