import numpy as np
import pytest
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

from sitestack.config import MetaLearnerConfig, SelectionConfig
from sitestack.config.loader import load_config
from sitestack.ensemble.correlation import compute_error_correlations, select_uncorrelated_models
from sitestack.ensemble.meta_classifier import fit_meta_classifier
from sitestack.ensemble.meta_learners import MetaFeatures, VoteMetaModel
from sitestack.ensemble.meta_table import compute_log_odds
from sitestack.ensemble.pooled_softmax import PooledSoftmax
from tests.helpers.ensemble import generate_meta_features


def test_binary_pooled_softmax_equals_logistic_regression():
    meta_features, labels = generate_meta_features(500, 2, 0)
    informative = meta_features.select_base_models([0, 1])
    logistic = LogisticRegression(C=1e9, tol=1e-8).fit(informative.columns, labels)
    expected = logistic.predict_proba(informative.columns)
    actual = PooledSoftmax.fit(informative.scores, labels, penalty=0).compute_probabilities(
        informative.scores
    )
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_pooled_softmax_gives_an_anticorrelated_model_zero_weight():
    meta_features, labels = generate_meta_features(500, 3, 0)
    weights = PooledSoftmax.fit(meta_features.scores * [[1], [-1], [1]], labels).weights
    assert weights[0] > weights[1] == 0


def test_vote_prefers_the_majority_to_one_confident_model():
    meta_features = MetaFeatures(np.array([[[0.1, -0.1], [0.1, -0.1], [-50, 50]]]))
    assert VoteMetaModel().compute_scores(meta_features).argmax() == 0


def test_grid_point_is_selected_on_cross_validated_scores():
    meta_features, labels = generate_meta_features(400, 2, 0)
    meta_config = MetaLearnerConfig(learner="knn", grid={"n_neighbors": [1, 40, 2]})
    fit = fit_meta_classifier(meta_features, labels, np.arange(400) % 4, meta_config, load_config())
    assert fit.meta_config.params == {"n_neighbors": 40}


def test_log_odds_equal_the_logit_of_the_softmax():
    scores = np.random.default_rng(0).normal(size=(20, 4))
    np.testing.assert_allclose(compute_log_odds(scores), logit(softmax(scores, axis=1)))


def test_log_odds_are_exact_where_probabilities_round_to_0_or_1():
    assert compute_log_odds(np.array([-5000.0, 0.0])).tolist() == [-5000, 5000]


@pytest.mark.parametrize("method", ["errors", "fold_accuracies"])
class TestErrorCorrelations:
    IS_ERROR = np.random.default_rng(0).random((200, 4)) < np.array([0.2, 0.3, 0.4, 0])
    FOLDS = np.arange(200) % 5

    def test_equal_numpy_corrcoef(self, method):
        values = self.IS_ERROR if method == "errors" else 1 - self.IS_ERROR.reshape(40, 5, 4).mean(axis=0)
        correlations = compute_error_correlations(self.IS_ERROR, self.FOLDS, method)
        np.testing.assert_allclose(correlations[:3, :3], np.corrcoef(values[:, :3].T))

    def test_are_zero_for_a_model_without_errors(self, method):
        assert compute_error_correlations(self.IS_ERROR, self.FOLDS, method)[3].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(("max_correlation", "expected"), [(0.7, [2, 3]), (1, [1, 3])])
def test_selection_skips_a_model_above_max_correlation_with_a_better_one(max_correlation, expected):
    correlations = np.eye(4)
    correlations[1, 3] = correlations[3, 1] = 0.9
    config = SelectionConfig(count=2, max_correlation=max_correlation)
    assert select_uncorrelated_models([0.5, 0.2, 0.4, 0.1], correlations, config) == expected
