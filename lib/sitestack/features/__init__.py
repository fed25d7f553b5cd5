"""Turns view texts into term counts, term statistics and feature matrices."""
