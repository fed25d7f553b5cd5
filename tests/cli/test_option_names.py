"""Python names in the library's messages are rewritten as options and subcommands."""

import ast
import re
from pathlib import Path

import pytest

from sitestack import api
from sitestack.cli.option_names import OPTIONS_BY_PARAMETER, SUBCOMMANDS_BY_FUNCTION, to_option_names
from tests.cli.commands import COMMANDS


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give `labels` and `base_url`.", "Give --labels and --base-url."),
        ("Set `columns.site`.", "Set --site-column."),
        ("Set `columns.positive='a b'`.", "Set --positive a b."),
        ("Set `design.weight='none'`.", "Set --weight-column none."),
        ("Use `allow_stale=True`.", "Use --allow-stale."),
        ("Use `overrides=['folds=3']`.", "Use --set folds=3."),
        ("`inputs` is empty.", "INPUT is empty."),
        ("Run `predict()`.", "Run `sitestack predict`."),
        ("See `export(table='files')`.", "See `sitestack export files`."),
        ("Run `train_tagger()`.", "Run `sitestack nlp tagger`."),
    ],
)
def test_python_names_are_rewritten(message, expected):
    assert to_option_names(message) == expected


@pytest.mark.parametrize("message", ["The labels of the model.", "The table `rules`.", "`folds='3'`", "`a"])
def test_other_text_is_unchanged(message):
    assert to_option_names(message) == message


def test_every_mapped_option_exists_on_some_command():
    option_names = {
        name for command in COMMANDS.values() for option in command.params for name in option.opts
    }
    assert set(OPTIONS_BY_PARAMETER.values()) - option_names == {"INPUT"}


def test_every_api_function_maps_to_a_command():
    function_names = [name for name in api.__all__ if name.islower()]
    assert {SUBCOMMANDS_BY_FUNCTION.get(name, name) for name in function_names} == COMMANDS.keys() - {"demo"}


def iter_library_strings():
    package_directory = Path(api.__file__).parents[1]
    for path in package_directory.rglob("*.py"):
        if path.relative_to(package_directory).parts[0] != "cli":
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield path.name, node.value


def test_no_library_string_names_a_command_line_option():
    option_names = {
        name for command in COMMANDS.values() for option in command.params for name in option.opts
    }
    violations = [
        (file_name, text)
        for file_name, text in iter_library_strings()
        if not option_names.isdisjoint(re.findall(r"--[\w-]+", text))
    ]
    # `prepare` runs the command line in a child process.
    assert [violation for violation in violations if violation[0] != "_prepare.py"] == []
