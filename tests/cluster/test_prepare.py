"""`sitestack prepare`. It is among the cluster tests because it starts its own JVMs and takes minutes."""

import os
import subprocess
import sys

from sitestack.spark import jars
from sitestack.spark.session import build_local_settings


def test_after_prepare_java_maps_sparks_classes_from_the_archive(demo, tmp_path):
    build_local_settings()
    environment = {
        **os.environ,
        "XDG_CACHE_HOME": str(tmp_path / "a cache"),
        "SITESTACK_JARS": os.environ.get("SITESTACK_JARS", str(jars.get_cache_directory() / "jars")),
    }

    def run_command(*arguments, **variables):
        command = [sys.executable, "-m", "sitestack", *arguments]
        subprocess.run(command, env=environment | variables, cwd=tmp_path, check=True)

    run_command("prepare")
    run_command(
        "ingest", demo / "crawl", "--workspace", "work", _JAVA_OPTIONS="-Xlog:class+load:file=%p.classes"
    )
    loaded = "".join(path.read_text() for path in tmp_path.glob("*.classes"))
    assert "org.apache.spark.sql.delta.DeltaLog source: shared objects file" in loaded
