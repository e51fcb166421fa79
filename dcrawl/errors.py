"""Errors that end an operation with a message and no traceback. `dcrawl/api/errors.py` has their finer kinds."""

RECOVER = "restore it from a copy, or run `dcrawl recover`"  # ends a message about damage to a folder


class DcrawlError(Exception):
    """A failure whose message tells the user what happened and what to do."""

    exit_code = 1


class UsageError(DcrawlError):
    """A bad job file or argument."""

    exit_code = 2


class StoreError(DcrawlError):
    """The output folder cannot be read or written."""


class FolderHeld(StoreError):
    """Another run is writing to the folder. The same command may work once that has ended."""


class NotApproved(UsageError):
    """The job's plan needs an approval that it does not have."""
