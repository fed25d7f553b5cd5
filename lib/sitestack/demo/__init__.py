"""Synthetic company sites, for the demo, the tutorial and the tests."""
