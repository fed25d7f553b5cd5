"""Reads the files that commands write."""

import csv


def read_csv(path):
    """Return the rows of the UTF-8 CSV file `path` as dicts."""
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
