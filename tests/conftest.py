import os

import pytest
from pytest_spark.config import SparkConfigBuilder

from sitestack import api
from sitestack.demo.sites import write_demo
from sitestack.spark.session import build_local_settings, configure_worker_python

# For JVMs that tests start by spark-submit: their jobs are too short to gain from the optimizing JIT.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark every test that depends on the Spark session, so that `make test-fast` can deselect it."""
    for item in items:
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.jvm)


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    """pytest-spark's session, with the settings that the command line uses."""
    configure_worker_python()
    settings = {
        **build_local_settings(),
        "spark.master": "local[2]",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.warehouse.dir": tmp_path_factory.mktemp("warehouse"),
        "spark.shuffle.compress": "true",
    }
    SparkConfigBuilder.get().setAll(list(settings.items()))
    return request.getfixturevalue("spark_session")


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A directory of demo data. Tests share it, so none may modify its files."""
    directory = tmp_path_factory.mktemp("demo")
    write_demo(directory, sites=240)
    return directory


@pytest.fixture(scope="session")
def demo_run(spark, demo):
    """The result of one `run` on the demo data. Tests share it, so none may modify its files."""
    return api.run(
        spark,
        demo / "crawl",
        workspace=demo / "workspace",
        labels=demo / "labels.csv",
        out=demo / "predictions.csv",
        config="innovation",
        overrides={"folds": 4},
    )
