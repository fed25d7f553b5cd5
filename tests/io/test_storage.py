"""Permissions of written files, and removal of a killed process's temporary files."""

import os
import stat
import subprocess
import sys

import pytest

from sitestack.cli import main
from sitestack.io import storage


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def write_file(path):
    with storage.open_atomic(path) as file:
        file.write(b"new")


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_rewritten_file_keeps_its_mode(tmp_path, mode):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(mode)
    write_file(path)
    assert (path.read_text(), get_mode(path)) == ("new", mode)


def test_writing_through_a_symbolic_link_keeps_the_link(tmp_path):
    (tmp_path / "target.csv").write_text("old")
    (tmp_path / "link.csv").symlink_to("target.csv")
    write_file(tmp_path / "link.csv")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "target.csv").read_text() == "new"


@pytest.mark.parametrize(("mode", "expected"), [(0o755, 0o700), (0o2775, 0o2770)])
def test_an_empty_directory_becomes_private_except_to_a_setgid_group(tmp_path, mode, expected):
    tmp_path.chmod(mode)
    storage.create_private_directory(tmp_path)
    assert get_mode(tmp_path) == expected


WRITE_AND_WAIT_SCRIPT = """
import sys
from sitestack.io import storage
from sitestack.utils import scratch

(scratch.get_scratch_directory() / "shuffle").write_text("page text")
with storage.open_atomic(sys.argv[1]) as file:
    file.write(b"labels")
    print(flush=True)
    sys.stdin.read()
"""


def test_temporary_files_are_removed_only_after_their_process_exits(tmp_path, monkeypatch):
    def run_next_command():
        main(["--help"])
        write_file(tmp_path / "other.csv")
        return sorted(path.name[:8] for path in tmp_path.iterdir())

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    command = [sys.executable, "-c", WRITE_AND_WAIT_SCRIPT, tmp_path / "out.csv"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}, **pipes) as process:
        process.stdout.readline()
        names_while_running = run_next_command()
        process.kill()
    assert names_while_running == [".out.csv", "other.cs", "sitestac"]
    assert run_next_command() == ["other.cs"]
