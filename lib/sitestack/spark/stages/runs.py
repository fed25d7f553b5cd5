"""Writes the `runs` table, which has one row for each command that opened the workspace."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any

from pyspark.sql import functions as F

from sitestack.errors.credentials import redact_text
from sitestack.io.serialization import serialize_json
from sitestack.spark.workspace import Workspace

logger = logging.getLogger(__name__)

MAX_ERROR_LENGTH = 2000


@contextmanager
def record_run(workspace: Workspace, command: str, **arguments: object) -> Iterator[dict[str, Any]]:
    """Run the block with the batch limits of `workspace`, and append its outcome to the `runs` table.

    Nothing is recorded if the block is interrupted, or if it accessed no table.

    Args:
        workspace: The workspace that the command uses.
        command: The command's name.
        **arguments: The command's arguments. Empty values are omitted, and credentials are redacted.

    Yields:
        An empty dictionary, whose content after the block is stored in the column `result`.
    """
    start_time = datetime.now(timezone.utc)
    result: dict[str, Any] = {}
    status = "interrupted"
    try:
        with workspace.limit_batches():
            yield result
        status = "succeeded"
    except Exception as error:
        status = "failed"
        result = {"error": redact_text(str(error))[:MAX_ERROR_LENGTH]}
        raise
    finally:
        if workspace.is_open and status != "interrupted":
            redacted_arguments = {name: redact_text(str(value)) for name, value in arguments.items() if value}
            row = {
                "command": command,
                "status": status,
                "started_at": start_time,
                "finished_at": datetime.now(timezone.utc),
                "arguments": serialize_json(redacted_arguments).decode(),
                "result": serialize_json(result).decode(),
            }
            _append_run(workspace, row)


def _append_run(workspace: Workspace, row: dict[str, Any]) -> None:
    try:
        columns = {name: F.lit(value) for name, value in row.items()}
        workspace.append_rows("runs", workspace.spark.range(0, 1, 1, 1).withColumns(columns).drop("id"))
    except Exception as error:
        # A user with read-only access can still export, and the command's own error is not masked.
        logger.warning(f"This run could not be recorded in the runs table ({type(error).__name__}).")
