"""Compares sitestack's estimators with independent computations."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.special import betaln, logsumexp, softmax
from sklearn import kernel_ridge
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sitestack.ensemble.estimator_trainer import Corpus, fit_base_model
from sitestack.estimators.binary_naive_bayes import AttributeWeightedNaiveBayes, BinaryNaiveBayes
from sitestack.estimators.conditional_tree import ConditionalTree
from sitestack.estimators.discriminant import RegularizedDiscriminant
from sitestack.estimators.kernel_ridge import KernelRidge
from sitestack.features.terms import analyze_texts
from tests.helpers.features import build_labeled_training_set, build_text_config, generate_corpus

IRIS = load_iris(return_X_y=True)


def test_linear_svm_base_model_equals_the_scikit_learn_pipeline():
    texts, labels = generate_corpus(150, 3)
    training_set = build_labeled_training_set(labels)
    params = {"C": 0.5, "class_weight": "balanced", "tol": 1e-9}
    base_model = build_text_config({"svm": {"learner": "linear_svm", "params": params}}).base_models["svm"]
    analyzer = base_model.analyzer
    corpus = Corpus(
        analyzer, analyze_texts(pl.Series(texts), [analyzer])[analyzer], training_set, [(1, 2)], 2
    )
    actual = fit_base_model(base_model, {analyzer: corpus}, training_set, (1, 2), 0).held_out_scores

    is_test = np.isin(training_set.folds, (1, 2))
    documents = np.array(texts)
    tfidf = TfidfVectorizer(sublinear_tf=True, min_df=2)
    svm = LinearSVC(**params).fit(tfidf.fit_transform(documents[~is_test]), labels[~is_test])
    np.testing.assert_allclose(actual, svm.decision_function(tfidf.transform(documents[is_test])), atol=1e-5)


@pytest.mark.parametrize(("pooling", "shrinkage"), [(0, 0), (0.3, 0.2), (1, 1)])
def test_rda_equals_gaussian_posteriors_with_regularized_covariances(pooling, shrinkage):
    X, labels = IRIS[0][20:], IRIS[1][20:]
    likelihoods = []
    for label in range(3):
        # Friedman's formula is a weighted covariance, in which other classes have the weight `pooling`.
        residuals = X - np.array([X[labels == row_label].mean(axis=0) for row_label in labels])
        covariance = np.cov(residuals.T, aweights=np.where(labels == label, 1, pooling), bias=True)
        covariance = (1 - shrinkage) * covariance + shrinkage * np.trace(covariance) / 4 * np.eye(4)
        density = stats.multivariate_normal(X[labels == label].mean(axis=0), covariance)
        likelihoods.append(density.logpdf(X) + np.log(np.mean(labels == label)))
    actual = RegularizedDiscriminant(pooling, shrinkage).fit(X, labels).predict_proba(X)
    np.testing.assert_allclose(actual, softmax(likelihoods, axis=0).T, atol=1e-6)


@pytest.mark.parametrize("max_centres", [150, 60])
def test_kernel_ridge_equals_scikit_learn_regression_on_one_hot_labels(max_centres):
    X, labels = IRIS
    targets = (np.eye(3)[labels] - 1 / 3) * 3**0.5
    model = KernelRidge(max_centres=max_centres, random_state=0).fit(X, labels)
    gamma = 1 / X.var(axis=0).sum()
    if max_centres == len(X):
        expected = kernel_ridge.KernelRidge(0.5, kernel="rbf", gamma=gamma).fit(X, targets).predict(X)
    else:
        nystroem_features = (
            Nystroem(gamma=gamma, n_components=60).fit(model.centers_.astype(float)).transform(X)
        )
        expected = Ridge(0.5, fit_intercept=False).fit(nystroem_features, targets).predict(nystroem_features)
    np.testing.assert_allclose(model.compute_log_scores(X), expected, atol=5e-3)


def test_fully_pooled_rda_equals_lda():
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(*IRIS).predict_proba(IRIS[0])
    np.testing.assert_allclose(
        RegularizedDiscriminant(1, 0).fit(*IRIS).predict_proba(IRIS[0]), expected, atol=1e-6
    )


@pytest.mark.parametrize("matrix_type", [np.array, sparse.csr_array])
def test_conditional_tree_on_iris_equals_the_r_party_package(matrix_type):
    tree = ConditionalTree().fit(matrix_type(IRIS[0]), IRIS[1])
    is_split = tree.features_ >= 0
    assert list(zip(tree.features_[is_split], tree.cuts_[is_split], strict=True)) == [
        (2, 1.9),
        (3, 1.7),
        (2, 4.8),
    ]
    np.testing.assert_allclose(tree.statistics_[is_split], [140.264, 67.894, 13.865], atol=1e-3)
    assert tree.class_counts_[~is_split].sum(axis=1).tolist() == [50, 46, 46, 8]
    assert (tree.predict(matrix_type(IRIS[0])) != IRIS[1]).sum() == 6


@pytest.fixture(scope="module")
def noise_datasets():
    """Datasets with random labels, a continuous feature and a binary feature."""
    rng = np.random.default_rng(0)
    return [
        (np.column_stack([rng.random(80), rng.random(80) < 0.5]), rng.integers(0, 2, 80)) for _ in range(300)
    ]


def test_conditional_tree_splits_noise_at_the_significance_level(noise_datasets):
    is_split = [len(ConditionalTree().fit(X, y).features_) > 1 for X, y in noise_datasets]
    assert np.mean(is_split) == pytest.approx(0.05, abs=0.03)


def test_conditional_tree_lacks_the_cart_bias_toward_continuous_features(noise_datasets):
    conditional_tree = ConditionalTree(alpha=1, min_samples_split=80)
    cart = DecisionTreeClassifier(max_depth=1, random_state=0)
    root_features = [conditional_tree.fit(X, y).features_[0] for X, y in noise_datasets]
    cart_root_features = [cart.fit(X, y).tree_.feature[0] for X, y in noise_datasets]
    assert np.mean(root_features) == pytest.approx(0.5, abs=0.08)
    assert np.mean(cart_root_features) < 0.2


@pytest.mark.parametrize("class_count", [2, 3])
def test_averaged_naive_bayes_equals_the_sum_over_every_subset_of_terms(class_count):
    rng = np.random.default_rng(class_count)
    labels = np.arange(30) % class_count
    X = rng.random((30, 5)) < rng.uniform(0.2, 0.8, (class_count, 5))[labels]

    def compute_column_evidence(column, groups):
        return sum(
            betaln(column[groups == group].sum() + 1, (~column[groups == group]).sum() + 1)
            for group in set(groups)
        )

    def compute_log_evidence(X, labels):
        """Return the log evidence of `X` given `labels`, summed over all 32 dependency structures."""
        structure_evidence = []
        for arcs in product([0, 1], repeat=5):
            # A term with no arc from the class has all sites in one group.
            groupings = [labels * arc for arc in arcs]
            structure_evidence.append(sum(map(compute_column_evidence, X.T, groupings)))
        return logsumexp(structure_evidence)

    model = BinaryNaiveBayes("averaged_nb").fit(X, labels)
    for test_row in X[:4]:
        joint = [
            compute_log_evidence(np.vstack([X, test_row]), np.append(labels, label))
            for label in range(class_count)
        ]
        np.testing.assert_allclose(model.predict_proba(test_row[None])[0], softmax(joint))


@pytest.fixture
def conjunction_dataset():
    rng = np.random.default_rng(0)
    X = rng.random((400, 4)) < [0.3, 0.7, 0.5, 0.5]
    labels = (X[:, 0] & X[:, 1]).astype(int)
    return X, labels


def test_attribute_weights_are_the_inverse_square_root_of_depth(conjunction_dataset):
    model = AttributeWeightedNaiveBayes(random_state=0).fit(*conjunction_dataset)
    np.testing.assert_allclose(model.weights_, [1, 2**-0.5, 0, 0])


def test_attribute_weights_are_exponents_of_the_bernoulli_likelihoods(conjunction_dataset):
    X, labels = conjunction_dataset
    model = AttributeWeightedNaiveBayes(random_state=0).fit(X, labels)
    bernoulli = BernoulliNB().fit(X, labels)
    presence_rates = np.exp(bernoulli.feature_log_prob_)
    likelihoods = np.where(X[:, None], presence_rates, 1 - presence_rates) ** model.weights_
    np.testing.assert_allclose(
        model.compute_log_scores(X), np.log(likelihoods.prod(axis=2)) + bernoulli.class_log_prior_
    )
