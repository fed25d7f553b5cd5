"""Turns input files into rows of the `records` table."""
