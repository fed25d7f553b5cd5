"""Reads the user's input tables: units, labels and survey designs."""
