"""Invalid input is rejected with a one-line message, before Spark starts."""

import subprocess
import sys

import pytest

from sitestack import api
from sitestack.cli import main
from sitestack.spark import workspace
from tests.cli.commands import COMMANDS


@pytest.fixture
def get_run_error(demo, tmp_path, monkeypatch, capsys):
    """A function that calls `run` with more arguments, expects exit code 2, and returns standard error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workspace, "get_session", lambda **_: pytest.fail("Spark was started"))
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "thesis.txt").write_text("user data")
    (tmp_path / "one_class.csv").write_text("site,label\na.example,yes\nb.example,YES\n")
    (tmp_path / "two_sites.csv").write_text("site,label\na.example,yes\nb.example,no\n")
    (tmp_path / "table/_delta_log").mkdir(parents=True)
    (tmp_path / "model/audit").mkdir(parents=True)
    (tmp_path / "model/manifest.json").write_text('{"format_version": 1, "content_hash": "0", "files": {}}')
    (tmp_path / "link.csv").symlink_to("model/audit/left_out.csv")

    def run_command(*arguments):
        label_arguments = [] if "--labels" in arguments else ["--labels", str(demo / "labels.csv")]
        with pytest.raises(SystemExit) as exit_info:
            main(["run", str(demo / "crawl"), "--workspace", "w", *label_arguments, *arguments])
        assert exit_info.value.code == 2
        return capsys.readouterr().err

    return run_command


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.warc.gz"], "There is no file or "),
        (["--labels", "absent.csv"], "There is no file absent.csv"),
        (["--labels", "one_class.csv"], "at least two classes"),
        (["--labels", "two_sites.csv"], "'no' has 1 (row 3)"),
        (["--label-column", "inovative"], "Did you mean 'innovative'?"),
        (["--positive", "maybe"], "--positive maybe is not a label"),
        (["--config", "inovation"], "Did you mean 'innovation'?"),
        (["--set", "fold=3"], "Did you mean 'folds'?"),
        (["--set", "meta.learner=svn"], "Did you mean 'svm'?"),
        (["--set", "meta.learner=svm", "--set", "meta.params.C=-1"], "The learner svm"),
        (["--model", "notes"], "thesis.txt"),
        (["--out", "out.xlsx"], "--out takes a file that ends in .csv or .parquet"),
        (["--label-column", "a", "--label-column=b"], "--label-column is given 2 times"),
        (["--set", "folds=3", "--set", "folds=4"], "--set gives folds twice"),
        (["--group-column", "firm"], "has no column 'firm'"),
        (["--out", "two_sites.csv"], "not those of an output of sitestack"),
        (["--out", "link.csv"], "is inside the model"),
        (["--out", "model/new.csv"], "is inside the model"),
        (["--out", "table/part-0.parquet"], "is inside the Delta table"),
        (["--model", "model/inner"], "is inside the model"),
        (["--crawl", "a/b"], "A crawl's name"),
    ],
)
def test_invalid_arguments_are_rejected_with_one_line(get_run_error, arguments, message):
    stderr = get_run_error(*arguments)
    assert message in stderr
    assert stderr.count("\n") == 1


def test_output_may_not_overwrite_the_labels(get_run_error, demo):
    assert "is also an input" in get_run_error("--out", str(demo / "labels.csv"))


@pytest.mark.parametrize(
    "command_name",
    [name for name, command in COMMANDS.items() if any("--out" in option.opts for option in command.params)],
)
def test_repeated_option_is_rejected(command_name, capsys):
    with pytest.raises(SystemExit):
        main([*command_name.split(), "--out", "a.csv", "--out", "b.csv"])
    assert "--out is given 2 times" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give --workspace, or INPUT"),
        (["a.csv", "b.csv"], "Give --labels, unless INPUT is one table"),
        (
            ["a.csv", "--labels", "b.csv", "--crawl", "a", "--crawl", "b"],
            "With INPUT, --crawl takes one name",
        ),
    ],
)
def test_compare_rejects_inconsistent_arguments(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(["compare", *arguments])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "directory"),
    [([], None), (["--out", "main.survey.models"], None), (["--out", "results/models.csv"], "results")],
)
def test_compare_writes_the_report_outside_a_temporary_workspace(arguments, directory, tmp_path, monkeypatch):
    class CompareCalledError(Exception):
        pass

    def raise_report_path(*_, report, **__):
        raise CompareCalledError(report)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SITESTACK_DEBUG", "1")
    monkeypatch.setattr(api, "compare", raise_report_path)
    with pytest.raises(CompareCalledError) as error_info:
        main(["compare", "reviews.txt", *arguments])
    expected_path = str(tmp_path / directory / "report.html") if directory else "report.html"
    assert error_info.value.args == (expected_path,)


def test_main_returns_on_success(capsys):
    main(["--help"])
    assert "predict" in capsys.readouterr().out


HELP_SCRIPT = """
import sys
from sitestack.cli import main

main(["--help"])
main(["train", "--help"])
imported = {"pyspark", "numpy", "pyarrow", "polars"} & sys.modules.keys()
assert not imported, imported
"""


def test_help_imports_no_heavy_library():
    subprocess.run([sys.executable, "-c", HELP_SCRIPT], check=True, timeout=60)
