"""Exceptions whose message is sufficient for a user, without a traceback."""

from sitestack.errors.credentials import redact_text


class _UserError(Exception):
    """An error whose `message` has the credentials removed from any URL in it."""

    def __init__(self, message: str) -> None:
        super().__init__(redact_text(message))


class InputError(_UserError):
    """An argument, a config value or an input file is invalid. The command line exits with status 2."""


class SetupError(_UserError):
    """The environment lacks a requirement, such as Java or a jar. The command line exits with status 1."""


class UnreadableFileError(Exception):
    """An input file cannot be read as a crawl. The message gives the reason."""


class FileAccessError(UnreadableFileError):
    """An input file is missing or forbidden. This does not imply that its content is corrupt."""
