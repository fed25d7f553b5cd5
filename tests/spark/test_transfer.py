import polars as pl
import pytest

from sitestack.errors import InputError
from sitestack.spark import transfer


def test_polars_can_read_nested_columns_that_are_null_throughout(spark):
    frame = spark.range(0, 50, 1, 1).selectExpr(
        "cast(null as array<struct<digest: long, values: array<float>>>) AS nested", "repeat('x', id) AS text"
    )
    row_counts = transfer.map_partitions(
        frame, lambda batches: ((0, len(pl.DataFrame(batch))) for batch in batches)
    )
    assert transfer.collect_objects(row_counts) == [(0, 50)]


def test_reduce_by_key_propagates_an_input_error_unchanged(spark):
    def raise_input_error(_):
        raise InputError("Too few rows.")

    object_frame = transfer.map_partitions(spark.range(3), raise_input_error)
    reduced = transfer.reduce_by_key(object_frame, 2, lambda key, items: [(key, items)])
    with pytest.raises(InputError, match=r"^Too few rows\.$"):
        transfer.collect_objects(reduced)


def test_run_tasks_propagates_an_input_error_unchanged(spark):
    def raise_input_error(_):
        raise InputError("Too few rows.")

    with pytest.raises(InputError, match=r"^Too few rows\.$"):
        transfer.run_tasks(spark, [1], raise_input_error)


def test_reduce_by_key_reduces_each_key_once(spark):
    def index_by_remainder(batches):
        return ((number % 5, number) for batch in batches for number in batch["id"].to_pylist())

    object_frame = transfer.map_partitions(spark.range(0, 100, 1, 3), index_by_remainder)
    sums = transfer.reduce_by_key(object_frame, 5, lambda key, numbers: [(key, sum(numbers))])
    assert sorted(transfer.collect_objects(sums)) == [(key, sum(range(key, 100, 5))) for key in range(5)]


def test_run_tasks_returns_results_in_task_order(spark):
    assert transfer.run_tasks(spark, range(7), lambda number: -number) == [0, -1, -2, -3, -4, -5, -6]
