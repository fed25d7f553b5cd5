"""Folds, base models, meta-learners, calibration, decision rules and metrics."""
