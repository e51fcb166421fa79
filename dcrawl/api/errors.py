"""The errors that a caller may want to tell apart. Each operation raises only kinds of `DcrawlError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from dcrawl.errors import DcrawlError, StoreError, UsageError
from dcrawl.paths import storage_fault


class BadJob(UsageError):
    """A job that cannot be run as it is written."""

    @property
    def mistakes(self) -> list[str]:
        """Each with its place in the file."""
        return str(self).splitlines()


class NotACollection(UsageError):
    """A path that no run has written to."""


class OutsideRoot(UsageError):
    """A path that a server may not use."""


class RunDied(DcrawlError):
    """A run's process ended before it gave a result. Running the job again resumes it."""


@contextmanager
def job_errors() -> Iterator[None]:
    """Surrounds the reading of a job, where any misuse is the job's."""
    try:
        yield
    except UsageError as error:
        raise BadJob(str(error)) from None


@contextmanager
def storage_errors() -> Iterator[None]:
    """Raise a fault of the disk or the object store as a StoreError. It may decorate an operation."""
    try:
        yield
    except BrokenPipeError:  # Whoever was reading has gone.
        raise
    except Exception as error:
        if not (cause := storage_fault(error)):
            raise
        raise StoreError(f"cannot use {getattr(error, 'filename', None) or 'the storage'}: {cause}") from error
