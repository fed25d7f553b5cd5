"""Serializes values as JSON and tables as Parquet."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def serialize_parquet(table: pa.Table) -> bytes:
    """Return `table` as a Parquet file compressed with Zstandard."""
    sink = io.BytesIO()
    pq.write_table(table, sink, compression="zstd", use_dictionary=False)
    return sink.getvalue()


def serialize_json(value: object) -> bytes:
    """Return `value` as indented UTF-8 JSON with a final line break. NumPy arrays become lists."""
    return json.dumps(value, indent=1, ensure_ascii=False, default=np.ndarray.tolist).encode() + b"\n"
