"""Temporary files. They have no name, so the system frees them however the process ends."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from dcrawl.errors import DcrawlError


class SpoolError(DcrawlError):
    """A temporary file cannot be written. That is no fault of the reply, or of the output folder."""


def spool_folder() -> str:
    """As SQLite chooses it for its own: /tmp is often kept in memory."""
    folders = filter(None, (os.environ.get("TMPDIR"), "/var/tmp"))
    return next((folder for folder in folders if os.access(folder, os.W_OK | os.X_OK)), None) or tempfile.gettempdir()


@contextmanager
def spool_errors(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        cause = getattr(error, "strerror", None) or error
        raise SpoolError(
            f"cannot write a temporary file in {spool_folder()}: {cause}; make room, or name another folder in TMPDIR"
        ) from error


class SpoolFile:
    """An open file that is closed with its last user. Reading moves no position, so threads and processes share it."""

    def __init__(self, descriptor: int | None = None) -> None:
        if descriptor is None:
            with spool_errors(OSError), tempfile.TemporaryFile(buffering=0, dir=spool_folder()) as file:
                descriptor = os.dup(file.fileno())
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)

    def append(self, data: bytes | bytearray) -> None:
        written = 0
        with spool_errors(OSError), memoryview(data) as view:
            while written < len(view):
                written += os.write(self.descriptor, view[written:])

    def read(self, start: int, end: int) -> bytes:
        pieces = []
        while start < end:  # One call gives 2 GB at most.
            if not (piece := os.pread(self.descriptor, end - start, start)):
                raise SpoolError(f"a temporary file in {spool_folder()} has lost its end")
            pieces.append(piece)
            start += len(piece)
        return b"".join(pieces)
