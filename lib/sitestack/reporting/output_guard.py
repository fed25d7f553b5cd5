"""Decides what `out` may replace: only an earlier output, which is recognized by its column names."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from sitestack.errors import InputError
from sitestack.io import storage
from sitestack.model.directory import check_outside_stored_data

# The header of every output of every release, with a space after each column name. `\S*` matches any name.
_OUTPUT_HEADER_PATTERNS = (
    r"(\S* )*site status label probability (p_\S* )*(class_\d probability_\d )*(top_terms )?n_pages last_seen"
    r" in_training model crawl ",
    r"kind base_model term push ",
    r"group class units scored sampled share low high survey_share survey_low survey_high counted_share ",
    r"site label_before probability_before label probability ",
    r"(model_name row )?kind base_models meta_learner features (\S* )*lead_low lead_high ",
    r"site url title description headings text language (\S* )*role leads_to fetched_at ",
    r"crawl file ingested_at (\S* )*skipped damage error (warnings )?",
    r"crawl row id address columns ",
    r"model_name site view text urls site_status site_digest site_language ",
    r"model_name site recipe terms values digest ",
    r"model_name base_model rank term spelling favours weight ",
    r"model_name base_model rank rule favours weight coverage precision ",
    r"model_name site fold label base_model (log_odds_\S* )*(p_\S* )*",
    r"model_name search generation held_out_fold genes choice fitness ",
    r"command status started_at finished_at arguments result ",
)
_MAX_HEADER_BYTES = 1 << 20


def are_output_columns(column_names: Sequence[str]) -> bool:
    """Return whether a table with `column_names` is an output of sitestack."""
    header = "".join(re.sub(r"\s", "_", name) + " " for name in column_names)
    return any(re.fullmatch(pattern, header) for pattern in _OUTPUT_HEADER_PATTERNS)


def check_output_file(out: storage.Location, inputs: Iterable[object]) -> None:
    """Raise InputError if `out` is in `inputs`, is stored data, or exists and is not an earlier output."""
    input_paths = [source for source in inputs if isinstance(source, storage.PATH_TYPES)]
    if any(storage.resolve_links(path) == storage.resolve_links(out) for path in input_paths):
        raise InputError(f"`out='{out}'` is also an input, and writing would overwrite it.")
    check_outside_stored_data(out)
    if not storage.is_present(out):
        return
    file_info = storage.get_file_info(out)
    if not file_info.is_file:
        raise InputError(f"`out='{out}'` is a directory.")
    if file_info.size and not are_output_columns(_read_column_names(out)):
        raise InputError(
            f"`out='{out}'` exists, and its columns are not those of an output of sitestack. Writing would "
            "overwrite it. Use another file, or delete this one."
        )


def _read_column_names(location: storage.Location) -> list[str]:
    """Return the column names of a Parquet or CSV file, or an empty list if it cannot be parsed."""
    with storage.open_file(location) as file:
        prefix = bytes(file.read(_MAX_HEADER_BYTES))
        try:
            if prefix.startswith(b"PAR1"):
                return list(pq.read_schema(file).names)
            return next(csv.reader(io.StringIO(prefix.decode(errors="replace"), newline="")), [])
        except (pa.ArrowException, csv.Error):
            return []
