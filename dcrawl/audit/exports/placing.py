"""Putting an export in place whole, and leaving nothing else."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dcrawl.errors import StoreError, UsageError
from dcrawl.store.folder import Folder

_PREFIX, _SUFFIX = ".dcrawl-", ".partial"


def refuse_inside(target: Path, folder: Folder) -> None:
    root = folder.root.resolve()
    derived = (path.name for path in (folder.ledger_csv, folder.ledger_signature, folder.datapackage, folder.report))
    own = (*folder.table_names(), "records", "warc", "runs", "state", *derived)
    if not folder.is_remote and any(target.resolve().is_relative_to(root / name) for name in own):
        raise UsageError(f"{target.resolve()} is part of the collection; export to another place")


@contextmanager
def placing(target: Path, folder: Folder, *, is_one_file: bool) -> Iterator[Path]:
    """Where to write the file or folder that then takes the place of `target`."""
    target = target.resolve()
    refuse_inside(target, folder)
    if (target.is_dir() and (is_one_file or any(target.iterdir()))) or (
        target.exists() and not target.is_dir() and not (is_one_file and target.is_file())
    ):
        raise UsageError(f"{target} already exists; name a new {'file' if is_one_file else 'folder'}")
    try:
        with scratch_in(target.parent) as scratch:
            staged = scratch / "export"
            if not is_one_file:
                staged.mkdir()
            yield staged
            staged.replace(target)
    except OSError as error:
        raise StoreError(f"cannot write {target}: {error.strerror or error}") from None


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """A hidden folder that is locked while it is in use. Those that a killed command left there are removed."""
    parent.mkdir(parents=True, exist_ok=True)
    for left in parent.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError), _locked(left):
            shutil.rmtree(left)
    made = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    with _locked(made):
        scratch = made.rename(made.with_name(made.name + _SUFFIX))  # Only now, or another could remove it.
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
