"""Classifiers that scikit-learn lacks, with its estimator interface."""
