"""The command line. Commands import Spark and the numerical libraries when they run, so --help is quick."""

import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from sitestack.cli.console import print_diagnostic, print_log_records
from sitestack.cli.option_names import to_option_names
from sitestack.cli.options import app
from sitestack.errors import InputError, SetupError
from sitestack.errors.credentials import redact_text
from sitestack.utils.scratch import remove_abandoned_scratch

FAILURE_EXIT_CODE = 1
INPUT_ERROR_EXIT_CODE = 2
_MAX_ERROR_LINES = 8
_MAX_ERROR_LINE_LENGTH = 500

# Importing a module registers its commands with `app`, and --help lists them in this order.
for _module_name in ("pipeline_commands", "analysis_commands"):
    import_module(f"{__name__}.{_module_name}")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line with `arguments`, or with `sys.argv` if they are None.

    On success this raises no `SystemExit`, because Databricks fails a task that calls sys.exit(0).
    """
    remove_abandoned_scratch()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label may contain characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with print_log_records():
            app(arguments, prog_name="sitestack")
    except SystemExit as exit_request:
        if exit_request.code:
            raise
    except (InputError, SetupError) as error:
        print_diagnostic(f"Error: {to_option_names(str(error))}")
        sys.exit(INPUT_ERROR_EXIT_CODE if isinstance(error, InputError) else FAILURE_EXIT_CODE)
    except Exception as error:
        if os.environ.get("SITESTACK_DEBUG"):
            raise
        print_diagnostic(f"Error: {_summarize_exception(error)}")
        print_diagnostic("Set SITESTACK_DEBUG=1 for the full traceback.")
        sys.exit(FAILURE_EXIT_CODE)


def _summarize_exception(error: Exception) -> str:
    # The message of a Spark error embeds JVM and worker tracebacks, whose frames are indented.
    lines = "".join(traceback.format_exception_only(error)).splitlines()
    unindented_lines = [line for line in lines if line[:1].strip()]
    return "\n".join(
        redact_text(line)[:_MAX_ERROR_LINE_LENGTH] for line in unindented_lines[:_MAX_ERROR_LINES]
    )
