"""Keeping a compaction from removing parts that a reader has listed. The lock is on `runs/`, so nothing is written."""

import fcntl
import os
import time
import weakref
from contextlib import suppress
from typing import Self

from dcrawl.store.layout import Layout

READER_PATIENCE = 10.0  # seconds; a compaction holds it only while it renames and removes
WRITER_PATIENCE = 60.0


class PartLock:
    """Held until it is released or collected. Where the storage has no such locks, it holds nothing."""

    def __init__(self, folder: Layout | None, mode: int, patience: float) -> None:
        self.is_refused = False
        self._close: weakref.finalize[[int], PartLock] | None = None
        if folder is None or folder.is_remote:
            return
        with suppress(OSError):
            descriptor = os.open(folder.root / "runs", os.O_RDONLY)
            self._close = weakref.finalize(self, os.close, descriptor)
            self.is_refused = not _take(descriptor, mode, time.monotonic() + patience)

    @classmethod
    def shared(cls, folder: Layout | None) -> Self:
        return cls(folder, fcntl.LOCK_SH, READER_PATIENCE)

    @classmethod
    def exclusive(cls, folder: Layout) -> Self:
        return cls(folder, fcntl.LOCK_EX, WRITER_PATIENCE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._close:
            self._close()


def _take(descriptor: int, mode: int, deadline: float) -> bool:
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.005)
