"""Temporary files and directories that a later run removes if their process is killed.

The owning process holds an exclusive `flock` on each. The kernel releases it when the process ends, so a
path whose lock can be acquired is abandoned.
"""

import atexit
import fcntl
import os
import re
import shutil
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

PRIVATE_DIRECTORY_MODE = 0o700
PRIVATE_FILE_MODE = 0o600
_SCRATCH_NAME = re.compile(r"sitestack-[0-9a-f]{12}")


def try_lock(descriptor: int) -> bool:
    """Lock `descriptor` until it is closed. Return False if it is in use or the filesystem has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def remove_if_abandoned(path: Path) -> None:
    """Remove the file or directory `path` if this user owns it and no process holds its lock."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if os.fstat(descriptor).st_uid == os.geteuid() and try_lock(descriptor):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        finally:
            os.close(descriptor)


def remove_abandoned_scratch() -> None:
    """Remove the scratch directories of killed processes."""
    for path in Path(tempfile.gettempdir()).glob("sitestack-*"):
        if _SCRATCH_NAME.fullmatch(path.name):
            remove_if_abandoned(path)


@cache
def get_scratch_directory() -> Path:
    """Return this process's private temporary directory, which is removed at exit."""
    remove_abandoned_scratch()
    # Renamed only after it is locked, so that no other process removes it as abandoned.
    initial_path = Path(tempfile.mkdtemp())
    try_lock(os.open(initial_path, os.O_RDONLY))
    directory = initial_path.rename(initial_path.with_name(f"sitestack-{uuid.uuid4().hex[:12]}"))
    atexit.register(_remove_at_exit, directory, os.getpid())
    return directory


def _remove_at_exit(directory: Path, owner_pid: int) -> None:
    # A forked child inherits the exit handler.
    if os.getpid() == owner_pid:
        shutil.rmtree(directory, ignore_errors=True)
