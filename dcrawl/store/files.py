"""Writing files so that a crash leaves the old content or the new, and never a mixture."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def sync(path: Path) -> None:
    """Force a file, or a folder's list of files, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def move_into_place(staged: Path, path: Path) -> None:
    make_folder(path.parent)
    staged.replace(path)
    sync(path.parent)


@contextmanager
def replacing(path: Path, staging: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. It is written elsewhere, where no reader looks."""
    staged = staging / f"{path.name}.new"
    try:
        with staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move_into_place(staged, path)
    finally:
        staged.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
