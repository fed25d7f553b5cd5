"""Pages near the size limit are scored within the default heap."""

import gzip
import os
import subprocess
import sys

from sitestack.demo.sites import build_html_response, build_warc_record
from tests.helpers.files import read_csv

JOB_SCRIPT = """
import sys
from pyspark.sql import SparkSession
from sitestack import api
from sitestack.spark.session import build_local_settings, configure_worker_python

configure_worker_python()
# A session that the caller creates has Spark's default batch sizes.
spark_config = {
    key: value for key, value in build_local_settings().items() if "parquet" not in key and "arrow" not in key
}
spark = SparkSession.builder.config(map=spark_config).getOrCreate()
api.ingest(spark, "large.warc.gz", workspace="workspace")
api.predict(spark, workspace="workspace", model=sys.argv[1], out="out.csv")
assert spark.conf.get("parquet.block.size", None) is None
"""


def test_sixty_pages_of_15_megabytes_are_scored(demo_run, tmp_path):
    with open(tmp_path / "large.warc.gz", "wb") as file:
        for index in range(60):
            response = build_html_response(f"<p>Firm {index}. " + "We build pumps and valves. " * 555_000)
            file.write(gzip.compress(build_warc_record(f"http://firm{index}.example/", response), 1))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_")}
    environment["SITESTACK_CORES"] = "2"
    command = [sys.executable, "-c", JOB_SCRIPT, demo_run.model]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)
    assert [row["status"] for row in read_csv(tmp_path / "out.csv")] == ["ok"] * 60
