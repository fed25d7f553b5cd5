"""Moves Arrow tables and Python objects between the driver and executors, with the DataFrame API only.

An object frame is a DataFrame whose rows hold an integer `key` and a pickled object as `payload`. Object
frames replace RDDs, which Spark Connect lacks. They exist only while a job runs, and are never stored.
"""

import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, groupby
from operator import itemgetter
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from sitestack.errors import InputError, SetupError

T = TypeVar("T")
Batches = Iterable[pa.RecordBatch]
KeyedObjects = Iterable[tuple[int, Any]]

_OBJECT_SCHEMA = pa.schema([("key", pa.int32()), ("payload", pa.binary())])
_DEFAULT_PARALLELISM = 200
_ROWS_PER_BATCH = 10_000
_SPARK_HASH_SEED = 42


def get_parallelism(spark: SparkSession) -> int:
    """Return the number of tasks to split work into: the shuffle partition count of `spark`."""
    setting = spark.conf.get("spark.sql.shuffle.partitions") or ""
    # Databricks may set it to "auto".
    return int(setting) if setting.isdigit() else _DEFAULT_PARALLELISM


def is_spark_connect(spark: SparkSession) -> bool:
    """Return whether `spark` is a Spark Connect session."""
    return "connect" in type(spark).__module__


def is_local_mode(spark: SparkSession) -> bool:
    """Return whether the executors of `spark` are children of this process, and so run as this user."""
    if is_spark_connect(spark):
        return False
    master = spark.conf.get("spark.master", "") or ""
    return re.fullmatch(r"local(\[.*\])?", master) is not None


def map_batches(frame: DataFrame, function: Callable[[Batches], Batches], schema: pa.Schema) -> DataFrame:
    """Return the rows, of `schema`, that `function` yields for the batches of each partition of `frame`."""

    def map_partition(batches: Batches) -> Iterator[pa.RecordBatch]:
        return iter(function(map(_repair_empty_buffers, batches)))

    return frame.mapInArrow(map_partition, from_arrow_schema(schema))


def _repair_empty_buffers(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Copy the columns that have an empty buffer, which restores the offsets that Polars requires.

    Arrow's Java library writes no offsets for an empty inner list.
    """
    columns = [
        pa.concat_arrays([column]) if _has_empty_buffer(column) else column for column in batch.columns
    ]
    return pa.record_batch(columns, schema=batch.schema)


def _has_empty_buffer(column: pa.Array) -> bool:
    return any(buffer is not None and not buffer.size for buffer in column.buffers())


def build_task_frame(
    spark: SparkSession, tasks: Sequence[T], function: Callable[[T], Batches], schema: pa.Schema
) -> DataFrame:
    """Return the rows, of `schema`, that `function` yields for each of `tasks`, one partition each."""

    def run_indexed_tasks(batches: Batches) -> Batches:
        for batch in batches:
            for index in batch["id"].to_pylist():
                yield from function(tasks[index])

    task_indexes = spark.range(0, len(tasks), 1, max(len(tasks), 1))
    return map_batches(task_indexes, run_indexed_tasks, schema)


def to_frame(spark: SparkSession, table: pa.Table) -> DataFrame:
    """Return the Arrow `table` as a DataFrame of one partition."""
    # Spark 3.5's createDataFrame accepts no Arrow table, and converts Python lists row by row.
    return build_task_frame(spark, [table], lambda task: task.to_batches(_ROWS_PER_BATCH), table.schema)


def sort_in_partitions(frame: DataFrame, partition_count: int, *columns: str) -> DataFrame:
    """Return `frame` sorted by `columns`, in `partition_count` partitions, as `stream_batches` reads them."""
    if partition_count > 1:
        partitioned = frame.repartitionByRange(partition_count, *columns)
    else:
        # Range partitioning would run a sampling job first.
        partitioned = frame.repartition(1)
    return partitioned.sortWithinPartitions(*columns)


def stream_batches(frame: DataFrame) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `frame` in order, fetching one partition at a time to the driver."""
    object_frame = map_partitions(frame, lambda batches: ((0, batch) for batch in batches))
    rows = object_frame.toLocalIterator(prefetchPartitions=True)
    for _, batch in _deserialize_objects((row.key, row.payload) for row in rows):
        yield batch


def map_partitions(frame: DataFrame, function: Callable[[Batches], KeyedObjects]) -> DataFrame:
    """Return an object frame of the `(key, object)` pairs that `function` yields per partition."""
    return map_batches(frame, lambda batches: _serialize_objects(function, batches), _OBJECT_SCHEMA)


def reduce_by_key(
    object_frame: DataFrame, key_count: int, function: Callable[[int, list[Any]], KeyedObjects]
) -> DataFrame:
    """Group the objects of `object_frame` by key, and return an object frame of the results of `function`.

    Args:
        object_frame: Objects whose keys are in `range(key_count)`.
        key_count: The number of keys, which are spread evenly over partitions.
        function: Takes a key and all its objects, and yields `(key, object)` pairs.
    """
    partition_count = min(key_count, get_parallelism(object_frame.sparkSession))

    def reduce_partition(batches: Batches) -> KeyedObjects:
        for key, pairs in groupby(_read_objects(batches), key=itemgetter(0)):
            yield from function(key, [item for _, item in pairs])

    partition_key = _compute_partition_key(F.col("key"), partition_count)
    shuffled = object_frame.repartition(partition_count, partition_key).sortWithinPartitions("key")
    return map_partitions(shuffled, reduce_partition)


def collect_objects(object_frame: DataFrame) -> list[tuple[int, Any]]:
    """Return all `(key, object)` pairs of `object_frame` on the driver."""
    return list(_deserialize_objects((row.key, row.payload) for row in object_frame.collect()))


def run_tasks(spark: SparkSession, tasks: Sequence[T], function: Callable[[T], Any]) -> list[Any]:
    """Call `function` with each of `tasks` on the executors, and return the results in order."""
    indexed_tasks = list(enumerate(tasks))
    group_count = min(len(tasks), get_parallelism(spark))
    task_groups = [indexed_tasks[first::group_count] for first in range(group_count)]

    def run_group(group: list[tuple[int, T]]) -> KeyedObjects:
        return ((index, function(task)) for index, task in group)

    object_frame = build_task_frame(
        spark, task_groups, lambda group: _serialize_objects(run_group, group), _OBJECT_SCHEMA
    )
    results = dict(collect_objects(object_frame))
    return [results[index] for index in range(len(tasks))]


def _serialize_objects(function: Callable[[T], KeyedObjects], argument: T) -> Batches:
    """Yield a row for each pair of `function(argument)`.

    An InputError or SetupError becomes a row too, because Spark would wrap its message in a stack trace.
    """
    try:
        for key, item in function(argument):
            yield _serialize_object(key, item)
    except (InputError, SetupError) as error:
        yield _serialize_object(0, error)


def _serialize_object(key: int, item: Any) -> pa.RecordBatch:
    return pa.record_batch([[key], [pickle.dumps(item, pickle.HIGHEST_PROTOCOL)]], schema=_OBJECT_SCHEMA)


def _read_objects(batches: Batches) -> KeyedObjects:
    for batch in batches:
        payloads = (payload.as_buffer() for payload in batch["payload"])
        yield from _deserialize_objects(zip(batch["key"].to_pylist(), payloads, strict=True))


def _deserialize_objects(rows: KeyedObjects) -> KeyedObjects:
    for key, payload in rows:
        item = pickle.loads(payload)
        if isinstance(item, InputError | SetupError):
            raise item
        yield key, item


def _compute_partition_key(key: Column, partition_count: int) -> Column:
    """Return a value that Spark's hash partitioner assigns to partition `key % partition_count`.

    Hashing a few keys directly would leave some partitions empty and put several keys in others.
    """
    from sklearn.utils import murmurhash3_32

    value_by_partition: dict[int, int] = {}
    for value in count():
        value_by_partition.setdefault(murmurhash3_32(value, seed=_SPARK_HASH_SEED) % partition_count, value)
        if len(value_by_partition) == partition_count:
            break
    values = F.array(*(F.lit(value_by_partition[index]) for index in range(partition_count)))
    return F.element_at(values, key % partition_count + 1)
