from collections import Counter

import numpy as np
import polars as pl
import pytest

from sitestack.ensemble.fit_tasks import CandidateFit, CandidateResult, OriginalsFit, plan_fit_tasks
from sitestack.features.feature_rows import FeatureRows
from sitestack.features.terms import analyze_texts
from tests.helpers.features import build_labeled_training_set, build_text_config, generate_corpus

TEXTS, LABELS = generate_corpus(60)
TRAINING_SET = build_labeled_training_set(LABELS, folds=3)
CONFIG = build_text_config(
    {"words": {"learner": "logistic"}, "bigrams": {"learner": "logistic", "ngrams": [1, 2]}},
    meta={"learner": "svm", "originals": {"view": "text", "features": 10}},
)
CANDIDATES = dict(enumerate(CONFIG.base_models.values()))


def list_planned_fits(fit_type, parallelism):
    tasks = plan_fit_tasks(CANDIDATES, CONFIG, TRAINING_SET, parallelism)
    return [fit for task in tasks for fit in task.fits if isinstance(fit, fit_type)]


def run_first_task(site_batches):
    """Run the task of the word analyzer on rows that arrive in `site_batches`."""
    task = plan_fit_tasks(CANDIDATES, CONFIG, TRAINING_SET, parallelism=1)[0]
    feature_rows = [
        FeatureRows(config, sites, output.select_sites(sites))
        for config, output in analyze_texts(pl.Series(TEXTS), task.analyzer_configs).items()
        for sites in site_batches
    ]
    return list(task.run_fits(feature_rows, TRAINING_SET, CONFIG))


@pytest.mark.parametrize("parallelism", [1, 3, 100])
def test_each_candidate_is_planned_once_for_each_nested_split(parallelism):
    actual = Counter(
        (fit.candidate_index, fit.held_out) for fit in list_planned_fits(CandidateFit, parallelism)
    )
    assert actual == {(index, held_out): 1 for index in CANDIDATES for held_out in TRAINING_SET.nested_splits}


@pytest.mark.parametrize("parallelism", [1, 3, 100])
def test_originals_are_planned_only_for_outer_splits(parallelism):
    splits = [fit.held_out for fit in list_planned_fits(OriginalsFit, parallelism)]
    assert sorted(splits) == TRAINING_SET.outer_splits


def test_scores_are_independent_of_row_order():
    sites = np.arange(len(TEXTS))
    ordered_results = run_first_task([sites])
    shuffled_results = run_first_task([sites[1::2], sites[::2]])
    assert ordered_results
    for ordered, shuffled in zip(ordered_results, shuffled_results, strict=True):
        if isinstance(ordered, CandidateResult):
            np.testing.assert_array_equal(shuffled.held_out_scores, ordered.held_out_scores)


def test_task_with_a_missing_site_yields_no_results():
    assert run_first_task([np.arange(1, len(TEXTS))]) == []
