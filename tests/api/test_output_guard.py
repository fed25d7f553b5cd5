"""`out` replaces an earlier output, and nothing else."""

import pytest

from sitestack import api
from sitestack.errors import InputError
from sitestack.reporting.output_guard import are_output_columns
from tests.compatibility.test_format_1 import extract_fixture


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return extract_fixture(tmp_path_factory.mktemp("outputs"))


@pytest.fixture(scope="module")
def result_columns(spark, workspace):
    """The column names of the results of `predict`, `explain`, `estimate` and every export."""
    locations = {"workspace": workspace, "model": workspace / "models/innovation"}
    tables = "predictions pages files units views features terms rules meta searches comparisons runs".split()
    frames = [
        api.predict(spark, units=workspace.parent / "units.csv", top_terms=1, top_classes=True, **locations),
        api.explain(spark, "0", **locations).parts,
        api.estimate(spark, labels=workspace.parent / "labels.csv", sample="random", **locations),
        *(api.export(spark, table, workspace=workspace) for table in tables),
    ]
    return [frame.columns for frame in frames]


def test_every_result_is_recognized_as_an_output(result_columns):
    assert [columns for columns in result_columns if not are_output_columns(columns)] == []


def test_predictions_with_an_added_column_are_not_an_output(result_columns):
    assert not are_output_columns([*result_columns[0], "my label"])


@pytest.mark.parametrize("file_name", ["out.csv", "out.parquet"])
def test_earlier_output_is_replaced(spark, workspace, tmp_path, file_name):
    api.export(spark, "files", workspace=workspace, out=tmp_path / file_name)
    earlier_content = (tmp_path / file_name).read_bytes()
    api.export(spark, "units", workspace=workspace, out=tmp_path / file_name)
    assert (tmp_path / file_name).read_bytes() != earlier_content


def test_export_does_not_replace_the_labels(spark, workspace):
    with pytest.raises(InputError, match="not those of an output"):
        api.export(spark, "files", workspace=workspace, out=workspace.parent / "labels.csv")


@pytest.fixture(scope="module")
def catalog_workspace(spark, demo):
    """A workspace in a catalog schema that also holds the user's table `register`."""
    schema_name = "spark_catalog.guarded"
    api.ingest(spark, demo / "crawl/synthetic-0.warc.gz", workspace=schema_name)
    spark.range(1).write.format("delta").saveAsTable(f"{schema_name}.register")
    return schema_name


@pytest.mark.parametrize(
    ("table_name", "message"),
    [("RECORDS", "table of the workspace"), ("meta", "table of the workspace"), ("register", "not those")],
)
def test_catalog_table_that_is_not_an_output_is_not_replaced(spark, catalog_workspace, table_name, message):
    with pytest.raises(InputError, match=message):
        api.export(spark, "files", workspace=catalog_workspace, out=f"{catalog_workspace}.{table_name}")


def test_earlier_output_table_is_replaced(spark, catalog_workspace):
    out = f"{catalog_workspace}.published"
    api.export(spark, "files", workspace=catalog_workspace, out=out)
    api.export(spark, "files", workspace=catalog_workspace, out=out)
    assert spark.table(out).count() == 1
