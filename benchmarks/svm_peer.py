"""TF-IDF and a linear SVM, whose threshold and calibration are fitted inside the training folds."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, precision_recall_curve
from sklearn.svm import LinearSVC

MIN_DOCUMENT_FREQUENCY = 2


def count_words(texts):
    """Return the word counts of `texts` for all folds. Each fit filters the words again on its own sites."""
    return CountVectorizer(min_df=MIN_DOCUMENT_FREQUENCY).fit_transform(texts)


def predict_nested(word_counts, y_true, folds):
    """Cross-validate the SVM on `word_counts`, of shape (sites, words), with each site's fold in `folds`.

    Returns:
        The predicted classes, and the probabilities under the calibration that has the lower log loss.
    """
    y_pred = np.zeros(len(y_true), int)
    probabilities_by_calibration = np.zeros((2, len(y_true), y_true.max() + 1))
    for fold in np.unique(folds):
        is_test = folds == fold
        is_training = ~is_test
        test_margins = _compute_margins(word_counts, y_true, is_training, is_test)
        inner_margins = np.zeros((len(y_true), test_margins.shape[1]))
        for inner_fold in np.unique(folds[is_training]):
            is_inner_test = folds == inner_fold
            inner_margins[is_inner_test] = _compute_margins(
                word_counts, y_true, is_training & ~is_inner_test, is_inner_test
            )
        training_margins = inner_margins[is_training]
        y_train = y_true[is_training]
        probabilities_by_calibration[:, is_test] = _calibrate_margins(training_margins, y_train, test_margins)
        if test_margins.shape[1] > 1:
            y_pred[is_test] = test_margins.argmax(axis=1)
        else:
            y_pred[is_test] = test_margins[:, 0] >= _find_f1_threshold(training_margins[:, 0], y_train)
    return y_pred, min(
        probabilities_by_calibration, key=lambda probabilities: log_loss(y_true, probabilities)
    )


def _compute_margins(word_counts, y_true, is_training, is_test):
    """Return margins of shape (test sites, classes), or (test sites, 1) for two classes."""
    document_frequency = np.asarray((word_counts[is_training] > 0).sum(axis=0)).ravel()
    frequent_counts = word_counts[:, document_frequency >= MIN_DOCUMENT_FREQUENCY]
    vectors = TfidfTransformer(sublinear_tf=True).fit(frequent_counts[is_training]).transform(frequent_counts)
    svm = LinearSVC(C=0.5, class_weight="balanced", random_state=0)
    svm.fit(vectors[is_training], y_true[is_training])
    return svm.decision_function(vectors[is_test]).reshape(is_test.sum(), -1)


def _calibrate_margins(training_margins, y_train, test_margins):
    """Return probabilities by Platt and by temperature scaling. With two classes, both use Platt scaling."""
    regression = LogisticRegression(C=10, max_iter=1000).fit(training_margins, y_train)
    platt_probabilities = regression.predict_proba(test_margins)
    if training_margins.shape[1] == 1:
        return platt_probabilities, platt_probabilities
    row_indexes = np.arange(len(y_train))

    def compute_loss(inverse_temperature):
        return -log_softmax(inverse_temperature * training_margins, axis=1)[row_indexes, y_train].sum()

    inverse_temperature = minimize_scalar(compute_loss, bounds=(0.1, 50)).x
    return platt_probabilities, softmax(inverse_temperature * test_margins, axis=1)


def _find_f1_threshold(margins, y_true):
    precision, recall, thresholds = precision_recall_curve(y_true, margins)
    return thresholds[np.argmax(precision * recall / (precision + recall + 1e-12))]
