"""Finds the Java executable for a local session, and checks its version."""

import os
import re
import shutil
import subprocess

from sitestack.errors import SetupError


def find_java(spark_version: str) -> str:
    """Return the path of the `java` that Spark starts. Raise SetupError if `spark_version` fails on it."""
    # Spark 3.5 starts on Java 21, but its Arrow library fails on it.
    supported_versions = (17,) if spark_version.startswith("3.") else (17, 21)
    version_list = " or ".join(map(str, supported_versions))
    remedy = (
        f"Install Java {version_list} (Debian, Ubuntu: apt install openjdk-17-jre-headless; "
        "macOS: brew install openjdk@17) and point JAVA_HOME at it."
    )
    java_home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(java_home, "bin") if java_home else None)
    if java is None:
        cause = f"JAVA_HOME is {java_home}, which has no bin/java" if java_home else "No Java was found"
        raise SetupError(f"{cause}. {remedy}")
    process = subprocess.run([java, "-version"], capture_output=True, text=True, check=False)
    version = re.search(r'version "(?:1\.)?(\d+)', process.stderr + process.stdout)
    if version is None:
        raise SetupError(f"{java} does not run. {remedy}")
    if int(version[1]) not in supported_versions:
        raise SetupError(f"{java} is Java {version[1]}, on which Spark {spark_version} fails. {remedy}")
    return java
