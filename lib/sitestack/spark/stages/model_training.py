"""The last step of `train`: fits the stacks, writes the remaining training tables and saves the model."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark.sql import DataFrame

from sitestack.analysis.label_history import hash_source
from sitestack.analysis.training_profile import compute_training_profile, count_address_statuses
from sitestack.ensemble.meta_table import build_meta_table
from sitestack.ensemble.metrics import Prediction
from sitestack.ensemble.nested import StackResults
from sitestack.features.term_statistics import HeldOutFolds
from sitestack.io.storage import Location
from sitestack.model.model import Stack, TrainingAudit
from sitestack.model.persistence import get_model_name, save_model
from sitestack.model.training_records import serialize_label_records, serialize_result_records
from sitestack.reporting.html_report import REPORT_FILE
from sitestack.spark import transfer
from sitestack.spark.stages.features import compute_held_out_coverage
from sitestack.spark.stages.model_terms import store_rules
from sitestack.spark.stages.report_data import build_report
from sitestack.spark.stages.stacking import fit_stacks
from sitestack.spark.stages.training import TrainedBaseModels
from sitestack.spark.stages.training_data import TrainingData, list_declared_groups
from sitestack.spark.stages.training_result import TrainingResult, summarize_training
from sitestack.utils.progress import log_step


def train_stack(
    data: TrainingData, base_models: TrainedBaseModels, model_directory: Location
) -> tuple[TrainingResult, DataFrame]:
    """Fit the stack of each outer split of `data` on `base_models`, and save them in `model_directory`.

    Returns:
        The result, and the model's rows of the `meta` table.
    """
    spark = data.spark
    config = data.config
    training_set = data.training_set
    with log_step("Stacking"), ThreadPoolExecutor() as pool:
        stack_results = fit_stacks(
            spark, base_models.results, training_set, config, base_models.search_choices
        )
        nested_prediction = stack_results.nested_predictions["stack"]
        # These Spark actions run concurrently, because each leaves cores idle while it plans and commits.
        meta_table = build_meta_table(base_models.results.scores, stack_results, training_set)
        meta_future = pool.submit(data.tables.replace_rows, "meta", transfer.to_frame(spark, meta_table))
        reference_future = pool.submit(_compute_drift_reference, data, base_models, nested_prediction)
        result = summarize_training(data, base_models, stack_results)
        terms_future = pool.submit(data.tables.replace_rows, "terms", transfer.to_frame(spark, result.terms))
        report = build_report(data, base_models, result, f"The model {get_model_name(model_directory)}")
        terms_future.result()
        drift_reference = reference_future.result()

    declared_groups = list_declared_groups(data.labels, data.context.resolution)
    records = {
        **serialize_label_records(data.labels, hash_source(data.labels.source), declared_groups),
        **serialize_result_records(
            result.metrics, result.terms, drift_reference, nested_prediction, training_set
        ),
        REPORT_FILE: report,
    }
    final_stack, *fold_stacks = (
        _build_stack(base_models, stack_results, held_out) for held_out in training_set.outer_splits
    )
    audit = TrainingAudit(_get_site_folds(data), fold_stacks, data.labels.site_keys)
    save_model(
        model_directory, config, training_set.classes, base_models.encoders, final_stack, audit, records
    )
    store_rules(data.tables, result.rules)
    return result, meta_future.result()


def _build_stack(
    base_models: TrainedBaseModels, stack_results: StackResults, held_out: HeldOutFolds
) -> Stack:
    outer_result = stack_results.outer_results[held_out]
    results = base_models.results
    models = {name: results.models[held_out, index] for name, index in outer_result.selected_indexes.items()}
    originals = results.originals[held_out][0] if results.originals else None
    return Stack(models, outer_result.meta_classifier, originals, base_models.vocabularies[held_out])


def _get_site_folds(data: TrainingData) -> dict[str, int]:
    """Return the fold of each training site, and of each site that redirects to one."""
    resolution = data.context.resolution
    folds = dict(zip(data.training_set.sites, data.training_set.folds.tolist(), strict=True))
    targets = {
        resolution.site_keys.get_site(address): resolution.get_site(address)
        for address in resolution.redirects
    }
    # Pages that remain at a training site's former address belong to the same company.
    redirected_folds = {source: folds[target] for source, target in targets.items() if target in folds}
    return redirected_folds | folds


def _compute_drift_reference(
    data: TrainingData, base_models: TrainedBaseModels, nested_prediction: Prediction
) -> dict[str, Any]:
    """Return the content of reference.json. Its keys are a stored format."""
    training_set = data.training_set
    coverage_by_view = compute_held_out_coverage(
        base_models.features,
        list(data.config.drift_analyzers),
        training_set.site_indexes,
        training_set.folds,
        [base_models.vocabularies[held_out] for held_out in training_set.outer_splits[1:]],
    )
    return {
        "crawls": data.context.crawls.names,
        "fingerprint": data.context.crawls.fingerprint,
        "profile": compute_training_profile(
            training_set, data.site_summary, nested_prediction, coverage_by_view
        ),
        "statuses_by_address": count_address_statuses(data.labels),
    }
