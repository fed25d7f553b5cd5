"""docs/contributing.md agrees with the repository, and its worked example runs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from sitestack.demo.sites import write_demo

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "lib" / "sitestack"
PAGE = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8")
SITE_COUNT = 90
TIMEOUT_SECONDS = 300


def get_section(heading_prefix):
    """Return the text between the heading that starts with `heading_prefix` and the next heading."""
    return re.search(rf"^#+ {heading_prefix}.*?\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)[1]


def apply_example(directory):
    """Copy the package to `directory`/lib, apply the example to it, and return the name of its config."""
    # `copytree` preserves modification times, so Numba's cache of compiled functions stays valid.
    shutil.copytree(PACKAGE, directory / "lib" / "sitestack")
    shutil.copytree(ROOT / "conf" / "presets", directory / "lib" / "sitestack" / "presets")

    example = get_section("Example")
    module_path, registry_path, config_path = re.findall(r"`([\w/]+\.(?:py|yaml))`", example)
    module_source, registry_line, config_text = re.findall(r"```\w+\n(.*?)```", example, re.DOTALL)
    (directory / module_path).write_text(module_source, encoding="utf-8")
    (directory / config_path).write_text(config_text, encoding="utf-8")
    registry_file = directory / registry_path
    registry_start = "ANALYZERS = {\n"
    registry_source = registry_file.read_text(encoding="utf-8")
    registry_file.write_text(
        registry_source.replace(registry_start, registry_start + registry_line), encoding="utf-8"
    )
    return config_path


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """The working directory of a `sitestack run` with the example's package and config."""
    directory = tmp_path_factory.mktemp("example")
    config_path = apply_example(directory)
    write_demo(directory, SITE_COUNT)
    arguments = "run crawl --labels labels.csv --workspace work --model model --out predictions.csv"
    process = subprocess.run(
        [sys.executable, "-m", "sitestack", *arguments.split(), "--config", config_path],
        cwd=directory,
        env={**os.environ, "PYTHONPATH": str(directory / "lib")},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return directory


@pytest.mark.jvm
def test_example_model_has_only_suffixes_as_terms(example_directory):
    terms = pl.read_parquet(example_directory / "model" / "terms.parquet")
    assert set(terms["base_model"]) == {"endings"}
    assert "ion" in terms["spelling"]
    assert terms["spelling"].str.len_chars().max() == 3


@pytest.mark.jvm
def test_example_report_shows_formatted_suffixes(example_directory):
    report = (example_directory / "model" / "report.html").read_text(encoding="utf-8")
    assert re.search(r">\*\w{3}<", report)


@pytest.mark.jvm
def test_example_model_predicts_both_classes_for_new_sites(example_directory):
    predictions = pl.read_csv(example_directory / "predictions.csv")
    assert len(predictions) == SITE_COUNT
    assert set(predictions.filter(status="ok", in_training=False)["label"]) == {"yes", "no"}


def test_layout_table_lists_the_packages_in_import_order():
    first_cells = re.findall(r"^\|(.*?)\|", get_section("Package layout"), re.MULTILINE)
    layers = re.search(
        r"^layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.MULTILINE | re.DOTALL
    )[1]
    assert re.findall(r"`(\w+)`", " ".join(first_cells)) == re.findall(r'"(\w+)"', layers)[::-1]


def test_named_modules_exist():
    module_paths = re.findall(r"`([\w/]+\.py)`", PAGE.partition("### Example")[0])
    assert module_paths
    assert [path for path in module_paths if not (PACKAGE / path).is_file()] == []


def test_named_make_targets_exist():
    defined_targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"`make ([\w-]+)`", PAGE)) <= set(defined_targets)
