"""Decodes rows of the `features` table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sitestack.config import AnalyzerConfig
from sitestack.features.analyzers import build_analyzer
from sitestack.features.outputs import AnalyzerOutput


class FeatureRows(NamedTuple):
    """One analyzer's `output` for the sites at `site_indexes`."""

    analyzer_config: AnalyzerConfig
    site_indexes: np.ndarray
    output: AnalyzerOutput


def iter_feature_rows(
    batches: Iterable[pa.RecordBatch],
    analyzer_configs: Sequence[AnalyzerConfig],
    site_indexes: Mapping[str, int],
) -> Iterator[FeatureRows]:
    """Yield the rows of each of `analyzer_configs` in each batch, for the sites in `site_indexes` only."""
    for batch in batches:
        offsets = batch["terms"].offsets.to_numpy().astype(np.int64)
        offsets -= offsets[0]
        arrays = [batch[column_name].flatten().to_numpy() for column_name in ("terms", "values")]
        row_sites = np.array([site_indexes.get(site, -1) for site in batch["site"].to_pylist()])
        analyzer_names = batch["recipe"].to_numpy(zero_copy_only=False)
        for config in analyzer_configs:
            rows = np.flatnonzero((analyzer_names == config.name) & (row_sites >= 0))
            if len(rows):
                output = build_analyzer(config).output_type.from_arrays(offsets, *arrays).select_sites(rows)
                yield FeatureRows(config, row_sites[rows], output)
