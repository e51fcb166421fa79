"""Writing files so that a crash leaves the old content or the new, and never a mixture.

Object storage has no folders to make and nothing to sync, and an object appears only when it is whole.
"""

import errno
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO, TypeVar, cast

from dcrawl.paths import is_remote

_T = TypeVar("_T")
_MOST_REREADS = 20


def sync(path: Path) -> None:
    """Force a file, or a folder's list of files, to the disk."""
    if is_remote(path):
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(path: Path) -> None:
    if is_remote(path):
        if not _is_object_storage(path):  # where this would make a bucket
            path.mkdir(parents=True, exist_ok=True)
    elif not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync(path.parent)


def move_into_place(staged: Path, path: Path) -> None:
    make_folder(path.parent)
    if is_remote(path):
        cast(Any, path).fs.mv(cast(Any, staged).path, cast(Any, path).path)
        return
    staged.replace(path)
    sync(path.parent)


def upload(local: str | Path, path: Path) -> None:
    cast(Any, path).fs.put_file(str(local), cast(Any, path).path)


def download(path: Path, local: Path) -> None:
    _while_replaced(lambda: cast(Any, path).fs.get_file(cast(Any, path).path, str(local)))


def read_changing(path: Path) -> bytes:
    """A small file that another process may be replacing."""
    return _while_replaced(path.read_bytes)


def _while_replaced(read: Callable[[], _T]) -> _T:
    """s3fs says EBUSY of an object that was replaced between two of its requests."""
    for _ in range(_MOST_REREADS):
        try:
            return read()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
    return read()


@contextmanager
def creating(path: Path) -> Iterator[BinaryIO]:
    """A file that can be read and written anywhere, and is durable once the block has ended well."""
    file: IO[bytes]
    with tempfile.NamedTemporaryFile() if is_remote(path) else path.open("w+b") as file:
        yield cast(BinaryIO, file)
        file.flush()
        if is_remote(path):
            upload(file.name, path)
        else:
            os.fsync(file.fileno())


@contextmanager
def replacing(path: Path, staging: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole. It is written elsewhere, where no reader looks."""
    if is_remote(path) and _is_object_storage(path):
        with creating(path) as file:
            yield file
        return
    staged = staging / f"{path.name}.new"
    try:
        with creating(staged) as file:
            yield file
        move_into_place(staged, path)
    finally:
        staged.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 18):
            digest.update(piece)
    return digest.hexdigest()


def _is_object_storage(path: Any) -> bool:
    return path.protocol in ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
