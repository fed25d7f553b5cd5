"""The baseline is separated from the other base models by its name. These tests start no JVM."""

import numpy as np
import pytest

from sitestack.config import BASELINE, BaseModelConfig
from sitestack.config.loader import load_config
from sitestack.ensemble.folds import TrainingSet
from sitestack.spark.stages.base_models import BaseModelResults
from sitestack.spark.stages.prefix_scores import PrefixScorer
from sitestack.spark.stages.training import separate_baseline

Y_TRUE = np.arange(60) % 2
TRAINING_SET = TrainingSet(list(map(str, range(60))), Y_TRUE, np.arange(60) % 3, ["no", "yes"], np.arange(60))


@pytest.fixture(params=[0, 1, 2])
def separated(request):
    """The result of `separate_baseline` with the baseline at each index. Only its scores are informative."""
    names = ["first", "second"]
    names.insert(request.param, BASELINE)
    base_models = dict.fromkeys(names, BaseModelConfig(view="text", learner="linear_svm"))
    config = load_config("default").model_copy(update={"base_models": base_models, "folds": 3})
    scores = np.zeros((60, 4, 3, 2))
    scores[:, :, names.index("first")] = 1
    scores[:, :, names.index("second")] = 2
    scores[:, :, request.param] = np.eye(2)[Y_TRUE][:, None]
    # Names substitute for the fitted models and their trainers.
    prefix_scorer = PrefixScorer(None, dict(enumerate(names)), TRAINING_SET)
    models = {((), index): name for index, name in enumerate(names)}
    return separate_baseline(BaseModelResults(scores, prefix_scorer, models), config, TRAINING_SET)


def test_the_prediction_uses_the_scores_of_the_baseline(separated):
    _, prediction = separated
    assert prediction.labels.tolist() == Y_TRUE.tolist()


def test_the_other_candidates_are_renumbered(separated):
    results, _ = separated
    assert (results.scores == np.array([[1], [2]])).all()
    assert results.models == {((), 0): "first", ((), 1): "second"}
    assert results.prefix_scorer.trainers == {0: "first", 1: "second"}
