"""Writing files so that a crash leaves the old content or the new, and never a mixture.

Object storage has no folders to make and nothing to sync, and an object appears only when it is whole.
"""

import errno
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any, BinaryIO, NamedTuple, TypeVar, cast

from dcrawl.paths import is_in_s3, is_remote
from dcrawl.s3.objects import LEAST_PART_BYTES, extend_object

_T = TypeVar("_T")
_MOST_REREADS = 20


class FileStat(NamedTuple):
    """A file or folder as its storage lists it. A link counts as what it leads to."""

    size: int
    is_folder: bool
    stamp: str  # Any write changes it. Unlike a file's modification time, it cannot be set.


def entry_at(path: Path) -> FileStat | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_remote(path):
            return _remote_entry(cast(Any, path).fs.info(cast(Any, path).path))
        return _local_entry(path.stat())
    return None


def entries_in(folder: Path) -> dict[str, FileStat]:
    """By name. There are none in a folder that does not exist."""
    entries = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        if is_remote(folder):
            own = cast(Any, folder).path.rstrip("/")
            listed = (each for each in cast(Any, folder).fs.ls(own, detail=True) if each["name"].rstrip("/") != own)
            return {PurePosixPath(each["name"]).name: _remote_entry(each) for each in listed}
        with os.scandir(folder) as found:
            for each in found:
                try:
                    entries[each.name] = _local_entry(each.stat())
                except OSError:  # A link that leads nowhere, or a file that has just gone.
                    with suppress(FileNotFoundError):
                        entries[each.name] = _local_entry(each.stat(follow_symlinks=False))
    return entries


def folders_in(folder: Path) -> list[str]:
    if is_remote(folder):
        return sorted(name for name, entry in entries_in(folder).items() if entry.is_folder)
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as found:
        return sorted(each.name for each in found if each.is_dir())
    return []


def _local_entry(facts: os.stat_result) -> FileStat:
    stamp = f"{facts.st_dev} {facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
    return FileStat(facts.st_size, stat.S_ISDIR(facts.st_mode), stamp)


def _remote_entry(facts: dict[str, Any]) -> FileStat:
    marks = ("name", "size", "ETag", "etag", "generation", "LastModified", "last_modified", "mtime", "created")
    return FileStat(facts.get("size") or 0, facts["type"] == "directory", " ".join(str(facts.get(m)) for m in marks))


def read_each(paths: list[Path]) -> list[bytes | Exception]:
    """Small files, or why each cannot be read. Remote ones are asked for together."""
    if paths and is_remote(paths[0]):
        names = [cast(Any, path).path for path in paths]
        return list(
            cast(Any, paths[0]).fs.cat_ranges(names, [None] * len(names), [None] * len(names), on_error="return")
        )
    contents: list[bytes | Exception] = []
    for path in paths:
        try:
            contents.append(path.read_bytes())
        except OSError as error:
            contents.append(error.with_traceback(None))  # which would keep all the callers' variables alive
    return contents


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


def remove(path: Path) -> None:
    """A file, a link, or a folder with all that it holds, if it is there."""
    if is_remote(path):
        with suppress(FileNotFoundError):
            cast(Any, path).fs.rm(cast(Any, path).path, recursive=True)
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_files(paths: list[Path]) -> None:
    """Remote ones are asked for together."""
    if paths and is_remote(paths[0]):
        with suppress(FileNotFoundError):
            cast(Any, paths[0]).fs.rm([cast(Any, path).path for path in paths])
        return
    for path in paths:
        path.unlink(missing_ok=True)


def read_range(path: Path, offset: int, length: int) -> bytes:
    if is_remote(path):
        return cast(bytes, cast(Any, path).fs.cat_file(cast(Any, path).path, start=offset, end=offset + length))
    with path.open("rb") as file:
        return os.pread(file.fileno(), length, offset)


def upload(local: str | Path, path: Path) -> None:
    cast(Any, path).fs.put_file(str(local), cast(Any, path).path)


def download(path: Path, local: Path) -> None:
    _while_replaced(lambda: cast(Any, path).fs.get_file(cast(Any, path).path, str(local)))


def copy(path: Path, local: Path) -> None:
    download(path, local) if is_remote(path) else shutil.copyfile(path, local)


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
    with tempfile.TemporaryFile() if is_remote(path) else path.open("w+b") as file:
        yield cast(BinaryIO, file)
        file.flush()
        if is_remote(path):
            file.seek(0)
            upload(f"/dev/fd/{file.fileno()}", path)  # A file with a name would be left by a kill.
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


@contextmanager
def appending(path: Path, size: int, staging: Path) -> Iterator[BinaryIO]:
    """Keeps a file's first `size` bytes, and adds what is written. A kill may leave only some of that."""
    if is_in_s3(path) and size >= LEAST_PART_BYTES:
        with tempfile.TemporaryFile() as added:
            yield added
            extend_object(path, size, added)
        return
    if is_remote(path) or not _is_own(path):
        with replacing(path, staging) as file:
            with path.open("rb") as old:
                while piece := old.read(min(1 << 20, size - file.tell())):
                    file.write(piece)
            yield file
        return
    os.truncate(path, size)
    try:
        with path.open("ab") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        with suppress(OSError):
            os.truncate(path, size)
        raise


def _is_own(path: Path) -> bool:
    """Writing through a link would change a backup too."""
    facts = path.lstat()
    return stat.S_ISREG(facts.st_mode) and facts.st_nlink == 1 and os.access(path, os.W_OK)


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 18):
            digest.update(piece)
    return digest.hexdigest()


def _is_object_storage(path: Any) -> bool:
    return path.protocol in ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss")
