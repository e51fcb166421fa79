"""Errors that end a command with a message and no traceback."""


class DcrawlError(Exception):
    exit_code = 1


class UsageError(DcrawlError):
    """A bad job file or argument."""

    exit_code = 2


class StoreError(DcrawlError):
    """The output folder cannot be read or written."""
