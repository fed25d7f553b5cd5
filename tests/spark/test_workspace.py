import pytest

from sitestack.errors import InputError
from sitestack.spark.workspace import Workspace


def test_replace_partitions_keeps_other_partitions_with_any_name(spark, tmp_path):
    workspace = Workspace(tmp_path / "a directory", spark)
    for name, row_count in [("o'brien \\ ż", 1), ("plain", 2), ("o'brien \\ ż", 3)]:
        workspace.replace_partitions("example", spark.range(row_count), name=name)
    row_counts = dict(workspace.read_table("example").groupBy("name").count().collect())
    assert row_counts == {"o'brien \\ ż": 3, "plain": 2}


def get_permissions(path):
    return path.stat().st_mode & 0o777


def test_in_a_directory_with_other_files_each_table_is_private(spark, tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    for table in ("records", "views"):
        Workspace(tmp_path, spark).append_rows(table, spark.range(1))
    assert [get_permissions(tmp_path / name) for name in ("", "records", "views")] == [0o755, 0o700, 0o700]


@pytest.mark.parametrize(("can_write", "expected"), [(True, 0o700), (False, 0o777)])
def test_a_workspace_is_private_unless_executors_could_not_write(
    spark, tmp_path, monkeypatch, can_write, expected
):
    monkeypatch.setattr("sitestack.spark.transfer.is_local_mode", lambda _: False)
    if not can_write:
        monkeypatch.setattr("sitestack.spark.transfer.run_tasks", lambda *_: [False])
    tmp_path.chmod(0o777)
    Workspace(tmp_path, spark).append_rows("records", spark.range(1))
    assert get_permissions(tmp_path) == expected


def test_a_newer_format_is_rejected(spark, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sitestack.spark.workspace.FORMAT_VERSION", 99)
        Workspace(tmp_path, spark).append_rows("records", spark.range(1))
    with pytest.raises(InputError, match="has format 99"):
        Workspace(tmp_path, spark).read_table("records")


def test_a_foreign_delta_table_is_not_replaced(spark, tmp_path):
    spark.range(1).write.format("delta").save(str(tmp_path / "meta"))
    with pytest.raises(InputError, match="not sitestack's table"):
        Workspace(tmp_path, spark).replace_partitions("meta", spark.range(1), name="x")
