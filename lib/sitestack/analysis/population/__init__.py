"""Estimates of the share of each class in a population."""
