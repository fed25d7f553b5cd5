"""Timing, result tables and the command line that the benchmarks share."""

import argparse
import logging
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from sitestack.reporting.text_table import format_table
from sitestack.utils.progress import PROGRESS_LOGGER_NAME


def time_call(function, *args, **kwargs):
    """Return the result of `function(*args, **kwargs)` and its wall time in seconds."""
    start_time = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start_time


def print_table(rows, formats=None):
    """Print `rows`, which map column names to values, with the format specs in `formats` by column name.

    A cell is empty if its row lacks the column.
    """
    formats = formats or {}
    column_names = list(dict.fromkeys(name for row in rows for name in row))

    def format_cell(row, column_name):
        value = row.get(column_name, "")
        return format(value, formats[column_name]) if column_name in formats else value

    print(format_table(column_names, ([format_cell(row, name) for name in column_names] for row in rows)))


def enable_progress_logging():
    """Print sitestack's progress messages, such as the duration of each step, on standard error."""
    logger = logging.getLogger(PROGRESS_LOGGER_NAME)
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)


def build_parser(description, reads_data=True, has_cache=False):
    """Return a parser with the argument DATA if `reads_data`, and the optional WORK if `has_cache`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if reads_data:
        parser.add_argument("data_directory", metavar="DATA", type=_resolve_path)
    if has_cache:
        parser.add_argument("work_directory", metavar="WORK", type=_resolve_path, nargs="?")
    return parser


@contextmanager
def open_work_directory(directory=None):
    """Yield `directory`, created if necessary, or with None a temporary directory that is then deleted."""
    if directory is None:
        with tempfile.TemporaryDirectory() as temporary_directory:
            yield Path(temporary_directory)
    else:
        directory.mkdir(parents=True, exist_ok=True)
        yield directory


def run_benchmark(main, description, has_cache=False):
    """Parse DATA, and WORK if `has_cache`, and call `main(data_directory, work_directory)`."""
    args = build_parser(description, has_cache=has_cache).parse_args()
    enable_progress_logging()
    with open_work_directory(args.work_directory if has_cache else None) as work_directory:
        main(args.data_directory, work_directory)


def _resolve_path(text):
    return Path(text).resolve()
