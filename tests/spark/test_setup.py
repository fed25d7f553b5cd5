import pytest

from sitestack.errors import SetupError
from sitestack.spark import jars
from sitestack.spark.java import find_java


@pytest.fixture
def install_java(tmp_path, monkeypatch):
    def write_java_stub(version):
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (tmp_path / "bin" / "java").chmod(0o755)

    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    return write_java_stub


def test_missing_java_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"No Java was found\. Install Java 17 or 21"):
        find_java("4.1.1")


@pytest.mark.parametrize(
    ("java", "spark_version"), [("25.0.1", "4.1.1"), ("1.8.0_402", "4.1.1"), ("21.0.2", "3.5.10")]
)
def test_unsupported_java_is_named(install_java, java, spark_version):
    install_java(java)
    with pytest.raises(
        SetupError, match=rf"is Java (25|8|21), on which Spark {spark_version} fails\. Install Java 17"
    ):
        find_java(spark_version)


def test_java_21_is_accepted(install_java, tmp_path):
    install_java("21.0.2")
    assert find_java("4.1.1") == str(tmp_path / "bin" / "java")


@pytest.fixture
def maven_mirror(tmp_path, monkeypatch):
    """A local Ivy repository that holds only org:present:1."""
    (tmp_path / "present-1.jar").write_text("classes")
    (tmp_path / "ivy.xml").write_text(
        '<ivysettings><settings defaultResolver="mirror"/><resolvers><filesystem name="mirror">'
        f'<artifact pattern="{tmp_path}/[artifact]-[revision].[ext]"/></filesystem></resolvers></ivysettings>'
    )
    monkeypatch.setenv("SITESTACK_IVY_SETTINGS", str(tmp_path / "ivy.xml"))
    monkeypatch.setenv("SITESTACK_JARS", str(tmp_path / "jars"))


@pytest.mark.jvm
def test_jars_are_fetched_from_the_configured_mirror(maven_mirror):
    (path,) = jars.fetch_jars([jars.Jar("org", "present", "1")], find_java("4.1.1"))
    assert path.read_text() == "classes"


@pytest.mark.jvm
def test_a_missing_jar_raises_an_error_with_a_remedy(maven_mirror):
    with pytest.raises(SetupError, match=r"Could not fetch org:absent:1.*SITESTACK_JARS"):
        jars.fetch_jars([jars.Jar("org", "absent", "1")], find_java("4.1.1"))
