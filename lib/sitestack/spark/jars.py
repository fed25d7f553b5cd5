"""Downloads and caches the jars of Delta Lake and Spark NLP for a local session."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyspark

from sitestack.errors import SetupError
from sitestack.spark.java import find_java
from sitestack.utils.progress import log_step

# Spark's own resolver chain tries ~/.m2 first, and fails if Maven left a POM there without its jar.
_MAVEN_CENTRAL_SETTINGS = """<ivysettings>
  <settings defaultResolver="central"/>
  <resolvers><ibiblio name="central" m2compatible="true"/></resolvers>
</ivysettings>"""

_DOWNLOAD_TIMEOUT_SECONDS = 1800


@dataclass(frozen=True)
class Jar:
    """The Maven coordinates of a jar."""

    group: str
    artifact: str
    version: str

    @property
    def filename(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    def __str__(self) -> str:
        return f"{self.group}:{self.artifact}:{self.version}"


# Delta's other dependencies are not needed, and one is an old Jackson that breaks Spark.
_DELTA_JARS = {
    "4.1": [Jar("io.delta", "delta-spark_4.1_2.13", "4.4.1"), Jar("io.delta", "delta-storage", "4.4.1")],
    "3.5": [Jar("io.delta", "delta-spark_2.12", "3.3.3"), Jar("io.delta", "delta-storage", "3.3.3")],
}

SPARK_NLP = Jar("com.johnsnowlabs.nlp", "spark-nlp_2.12", "5.5.3")
# Only Spark NLP's ONNX engine is used, but its annotators reference TensorFlow's classes.
_TENSORFLOW_CLASSES = Jar("org.tensorflow", "tensorflow-core-api", "0.4.2")
_EXCLUDED_ARTIFACTS = (
    "tensorflow-cpu_2.12",
    "jsl-llamacpp-cpu_2.12",
    "jsl-openvino-cpu_2.12",
    # Spark includes these.
    "scala-library",
    "rocksdbjni",
)


def get_cache_directory() -> Path:
    """Return sitestack's directory in the user's cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sitestack"


def get_delta_jars(spark_version: str) -> list[Jar]:
    """Return the Delta Lake jars for `spark_version`, the main one first."""
    minor_version = ".".join(spark_version.split(".")[:2])
    if minor_version not in _DELTA_JARS:
        raise SetupError(
            f"sitestack supports no Delta Lake release for PySpark {spark_version}. "
            "Install the supported one: pip install pyspark==4.1.1"
        )
    return _DELTA_JARS[minor_version]


def get_jar_directory() -> Path:
    """Return the directory that caches jars, which SITESTACK_JARS overrides."""
    return Path(os.environ.get("SITESTACK_JARS") or get_cache_directory() / "jars")


def fetch_jars(jars: list[Jar], java: str) -> list[Path]:
    """Return the paths of `jars`, without dependencies, after downloading missing ones with `java`."""
    for jar in jars:
        _download_jars(get_jar_directory() / jar.filename, [jar], java, transitive=False)
    return [get_jar_directory() / jar.filename for jar in jars]


def get_spark_nlp_directory() -> Path:
    """Return the directory that caches Spark NLP's jar and its dependencies."""
    return get_jar_directory() / f"spark-nlp-{SPARK_NLP.version}"


def fetch_spark_nlp(java: str) -> None:
    """Download Spark NLP and its dependencies with the executable `java`, unless they are cached."""
    fetch_with_dependencies(get_spark_nlp_directory(), [SPARK_NLP, _TENSORFLOW_CLASSES], java)


def fetch_with_dependencies(directory: Path, jars: list[Jar], java: str) -> None:
    """Download `jars` and their dependencies with `java` into `directory`, unless it exists."""
    _download_jars(directory, jars, java, transitive=True)


def _download_jars(target: Path, jars: list[Jar], java: str, transitive: bool) -> None:
    """`target` is a directory for `jars` and their dependencies if `transitive`, or else a jar's path."""
    if target.exists():
        return
    ivy_jar = next((Path(pyspark.__file__).parent / "jars").glob("ivy-*.jar"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with log_step(f"Fetching {target.name}"), tempfile.TemporaryDirectory(dir=target.parent) as name:
            scratch = Path(name)
            (scratch / "settings.xml").write_text(_MAVEN_CENTRAL_SETTINGS)
            (scratch / "module.xml").write_text(_format_ivy_module(jars, transitive))
            settings_path = os.environ.get("SITESTACK_IVY_SETTINGS") or f"{scratch}/settings.xml"
            command = [java, "-jar", str(ivy_jar), "-settings", settings_path, "-cache", f"{scratch}/ivy"]
            command += ["-ivy", f"{scratch}/module.xml", "-types", "jar", "bundle"]
            command += ["-retrieve", f"{scratch}/jars/[artifact]-[revision](-[classifier]).[ext]"]
            subprocess.run(command, capture_output=True, check=True, timeout=_DOWNLOAD_TIMEOUT_SECONDS)
            download_path = scratch / "jars" if transitive else scratch / "jars" / target.name
            download_path.replace(target)
    except (OSError, subprocess.SubprocessError):
        # Another process may have downloaded it meanwhile.
        if not target.exists():
            raise SetupError(
                f"Could not fetch {jars[0]} into {target.parent}. Check the network connection. Behind a "
                "firewall, set SITESTACK_IVY_SETTINGS to an Ivy settings file that names your Maven mirror, "
                f"or set SITESTACK_JARS to a directory that holds {target.name}."
            ) from None


def _format_ivy_module(jars: list[Jar], transitive: bool) -> str:
    dependencies = "".join(
        f'<dependency org="{jar.group}" name="{jar.artifact}" rev="{jar.version}" conf="default->default" '
        f'transitive="{str(transitive).lower()}"/>'
        for jar in jars
    )
    exclusions = "".join(f'<exclude module="{artifact}"/>' for artifact in _EXCLUDED_ARTIFACTS)
    return (
        '<ivy-module version="2.0"><info organisation="sitestack" module="local"/>'
        f"<dependencies>{dependencies}{exclusions}</dependencies></ivy-module>"
    )


if __name__ == "__main__":
    # For `make bundle`: download Delta's jars for the Spark version in the first argument.
    fetch_jars(get_delta_jars(sys.argv[1]), find_java(pyspark.__version__))
