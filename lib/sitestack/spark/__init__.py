"""Spark sessions, the workspace, and the distributed stages. No other package builds DataFrames."""
