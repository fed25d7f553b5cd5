from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from sitestack.config.loader import load_config
from sitestack.ensemble.base_models import BaseModelScorer
from sitestack.ensemble.metrics import compute_metrics
from sitestack.features.terms import analyze_texts
from sitestack.spark.stages import search
from sitestack.spark.stages.base_models import fit_base_models
from sitestack.spark.stages.search import compute_fitness, run_search
from sitestack.spark.stages.stacking import fit_stacks
from sitestack.spark.stages.sweep import run_sweep
from sitestack.spark.workspace import Workspace
from tests.helpers.features import (
    build_features,
    build_labeled_training_set,
    build_text_config,
    generate_corpus,
)

CONFIG = build_text_config(
    {
        "bernoulli": {"learner": "bernoulli_nb", "features": 80},
        "multinomial": {"learner": "multinomial_nb", "features": 80, "grid": {"alpha": [0.1, 1]}},
        "logistic": {"learner": "logistic", "features": 5},
    },
    search={
        "genomes": 12,
        "population": 6,
        "min_features": 2,
        "base_models": True,
        "meta_learners": "vote svm",
    },
    compare={"meta_learners": "lda", "sweep": {"first": 10, "last": 80, "step": 35}},
)
TEXTS, LABELS = generate_corpus(150, signal=0.08)
TRAINING_SET = build_labeled_training_set(LABELS, folds=3)
FLIPPED_SET = replace(TRAINING_SET, labels=np.where(TRAINING_SET.folds == 1, 1 - LABELS, LABELS))


@pytest.fixture(scope="module")
def features(spark):
    return build_features(spark, TEXTS, TRAINING_SET, CONFIG)


@pytest.fixture(scope="module")
def base_results(features):
    return fit_base_models(features, CONFIG, TRAINING_SET, 0)


@pytest.fixture(scope="module")
def search_result(spark, base_results, tmp_path_factory):
    """The base results at the chosen feature counts, and each outer split's choice."""
    workspace = Workspace(tmp_path_factory.mktemp("search"), spark)
    return run_search(workspace, "m", base_results, TRAINING_SET, CONFIG)[:2]


@pytest.fixture(scope="module")
def flipped_search_result(spark, features, tmp_path_factory):
    """`search_result` with the labels of fold 1 flipped."""
    workspace = Workspace(tmp_path_factory.mktemp("flipped"), spark)
    base_results = fit_base_models(features, CONFIG, FLIPPED_SET, 0)
    return run_search(workspace, "m", base_results, FLIPPED_SET, CONFIG)[:2]


def score_texts(base_results, held_out, choice):
    models = {name: base_results.models[held_out, index] for name, index in choice.candidate_indexes.items()}
    scorer = BaseModelScorer(CONFIG.base_models, models, 2)
    return scorer.score_sites(analyze_texts(pl.Series(TEXTS), CONFIG.analyzers))[0]


def test_outer_splits_choose_their_feature_counts_independently(search_result):
    _, choices = search_result
    assert len({tuple(choice.feature_counts.values()) for choice in choices.values()}) > 1


@pytest.mark.parametrize("held_out", [(), (1,)])
def test_search_result_equals_training_at_the_chosen_feature_counts(features, search_result, held_out):
    actual, choices = search_result
    choice = choices[held_out]
    overrides = {f"base_models.{name}.features": count for name, count in choice.feature_counts.items()}
    expected = fit_base_models(features, load_config(CONFIG, overrides), TRAINING_SET, 0)
    indexes = list(choice.candidate_indexes.values())
    np.testing.assert_allclose(
        actual.get_scores(held_out)[:, indexes], expected.get_scores(held_out)[:, indexes]
    )
    np.testing.assert_allclose(score_texts(actual, held_out, choice), score_texts(expected, held_out, choice))


def test_labels_of_a_fold_affect_only_the_searches_of_other_splits(search_result, flipped_search_result):
    _, choices = search_result
    _, flipped_choices = flipped_search_result
    assert flipped_choices[(1,)] == choices[(1,)]
    assert flipped_choices != choices


def test_labels_of_a_fold_do_not_affect_its_predictions(spark, search_result, flipped_search_result):
    def predict_fold(result, training_set):
        base_results, choices = result
        stack_results = fit_stacks(spark, base_results, training_set, CONFIG, choices)
        return stack_results.nested_predictions["stack"].probabilities[training_set.folds == 1]

    np.testing.assert_array_equal(
        predict_fold(search_result, TRAINING_SET), predict_fold(flipped_search_result, FLIPPED_SET)
    )


def test_interrupted_search_resumes_with_another_parallelism(
    spark, base_results, search_result, tmp_path, monkeypatch
):
    workspace = Workspace(tmp_path, spark)
    batch_sizes = []

    def interrupt_second_generation(workspace, choices, *args):
        batch_sizes.append(len(choices))
        if len(batch_sizes) == 2:
            raise KeyboardInterrupt
        return compute_fitness(workspace, choices, *args)

    monkeypatch.setattr(search, "compute_fitness", interrupt_second_generation)
    with pytest.raises(KeyboardInterrupt):
        run_search(workspace, "m", base_results, TRAINING_SET, CONFIG)
    monkeypatch.setattr(search.transfer, "get_parallelism", lambda _: 3)
    assert run_search(workspace, "m", base_results, TRAINING_SET, CONFIG)[1] == search_result[1]
    assert batch_sizes == [24, 24, 24]
    assert dict(workspace.read_table("searches").groupBy("generation").count().collect()) == {1: 24, 2: 24}


def test_sweep_point_equals_training_at_that_feature_count(spark, features):
    config = load_config(CONFIG, {"base_models.multinomial.grid": None, "meta.learner": "lda"})
    base_results = fit_base_models(features, config, TRAINING_SET, 0)
    sweep = run_sweep(
        spark, base_results, fit_stacks(spark, base_results, TRAINING_SET, config), TRAINING_SET, config
    )
    assert list(sweep) == [10, 45, 80]

    point_config = load_config(
        config, {f"base_models.{name}.features": 45 for name in ("bernoulli", "multinomial")}
    )
    point_results = fit_base_models(features, point_config, TRAINING_SET, 0)
    predictions = fit_stacks(spark, point_results, TRAINING_SET, point_config).nested_predictions
    sweep_keys = {"stack": ("all", "lda"), "vote": ("vote", ""), "bernoulli": ("base", "bernoulli")}
    for name, key in sweep_keys.items():
        expected = compute_metrics(predictions[name], LABELS, 2)
        assert sweep[45][key]["confusion"] == expected["confusion"]
        assert sweep[45][key].get("log_loss") == pytest.approx(expected.get("log_loss"))
