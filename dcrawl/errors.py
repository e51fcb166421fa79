"""Errors that end an operation with a message and no traceback. `dcrawl/api/errors.py` has their finer kinds."""


class DcrawlError(Exception):
    """A failure whose message tells the user what happened and what to do."""

    exit_code = 1


class UsageError(DcrawlError):
    """A bad job file or argument."""

    exit_code = 2


class StoreError(DcrawlError):
    """The output folder cannot be read or written."""
