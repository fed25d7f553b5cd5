"""docs/api.md agrees with `sitestack.api`."""

import dataclasses
import inspect
import re
from pathlib import Path

import pytest

from sitestack import api

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
CLASS_NAMES = [name for name in api.__all__ if name[0].isupper()]
FUNCTION_NAMES = [name for name in api.__all__ if name not in CLASS_NAMES]
# A signature starts a line or a table row.
PARAMETER_LISTS = dict(re.findall(r"^(?:\| )?`(\w+)\((.*?)\)`", PAGE, re.MULTILINE))

# Only the command line reads these attributes. Documenting one would make it a compatibility promise.
INTERNAL_ATTRIBUTES = {
    "Comparison": {"config", "rules", "rows", "correlation_matrix"},
    "Explanation": {"query_views", "parts_table"},
    "RunResult": {"config", "rules"},
    "Trained": {"config", "rules"},
}


def get_section(heading):
    """Return the text between `heading` and the next heading, or "" if the page lacks `heading`."""
    match = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL)
    return match[1] if match else ""


def parse_first_column(section):
    """Return the names in backticks in the first column of the tables in `section`."""
    first_cells = re.findall(r"^\|(.*?)\|", section, re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))


def list_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]


def test_documented_functions_are_the_public_functions():
    assert sorted(PARAMETER_LISTS) == sorted(FUNCTION_NAMES)


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_documented_signature_equals_the_real_one(name):
    namespace = {"Columns": api.Columns, "SurveyColumns": api.SurveyColumns}
    documented_function = eval(f"lambda {PARAMETER_LISTS[name]}: None", namespace)
    assert list_parameters(documented_function) == list_parameters(getattr(api, name))


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_every_parameter_is_shared_or_described_with_its_function(name):
    shared_names = {"spark", *parse_first_column(get_section("Shared parameters"))}
    description = get_section(name) or get_section("Setup functions")
    described_names = set(re.findall(r"`(\w+)`", description))
    assert set(inspect.signature(getattr(api, name)).parameters) <= shared_names | described_names


@pytest.mark.parametrize("name", CLASS_NAMES)
def test_documented_attributes_are_the_public_attributes(name):
    field_names = {field.name for field in dataclasses.fields(getattr(api, name))}
    assert parse_first_column(get_section(name)) == field_names - INTERNAL_ATTRIBUTES.get(name, set())
