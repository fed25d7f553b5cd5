"""Helpers for ragged NumPy arrays and Arrow maps."""

import numpy as np
import pyarrow as pa


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(start, start + length)` for each pair of `starts` and `lengths`."""
    ends = np.cumsum(lengths)
    total_length = ends[-1] if len(ends) else 0
    return np.repeat(starts - (ends - lengths), lengths) + np.arange(total_length)


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the start offset of each of the consecutive segments of `lengths`, followed by their total."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def from_arrow_maps(maps: pa.MapArray, class_count: int) -> np.ndarray:
    """Return the values of `maps` with shape (len(maps), class_count). A null map gives a row of NaN."""
    values = np.full((len(maps), class_count), np.nan)
    # The copy makes `items` cover only these rows, even if `maps` is a slice.
    valid_maps = pa.concat_arrays([maps.drop_null()])
    is_valid = maps.is_valid().to_numpy(zero_copy_only=False)
    values[is_valid] = valid_maps.items.to_numpy().reshape(-1, class_count)
    return values


def to_arrow_maps(values: np.ndarray, classes: list[str]) -> pa.MapArray:
    """Return a map from class to value for each row of `values`, which has a column for each of `classes`."""
    keys = pa.array(classes, pa.string()).take(np.tile(np.arange(len(classes)), len(values)))
    offsets = np.arange(len(values) + 1, dtype=np.int32) * len(classes)
    return pa.MapArray.from_arrays(offsets, keys, values.ravel())
