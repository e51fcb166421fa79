"""Deleting a collection. A job's output may be a folder that holds the user's own files too."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from dcrawl.store.folder import Folder
from dcrawl.store.layout import EMPTY_PART, PART_NAME, WARC_FOLDER
from dcrawl.store.lock import FolderLock
from dcrawl.tables import FIXED_TABLES

_OF_THE_STATE = (
    "state.sqlite",
    "staging",
    "batches",
    "cookies.key",
    "flights",
    "outbox",
    "progress.json",
    "catalog",
    "ledger.json",
    "decisions",
)


def remove_collection(folder: Folder) -> None:
    """Only what has a name that dcrawl gives, and never through a link. Raises FolderHeld.

    The runs and the state go last, so that what an interruption leaves is still seen to be a collection.
    """
    lock = FolderLock(folder) if _is_folder(folder.state) and not folder.lock.is_symlink() else None
    try:
        records = folder.root / "records"
        for table in (*_inside(records), *(folder.root / each.name for each in FIXED_TABLES)):
            _empty(
                table, [each for each in _inside(table) if each.name == EMPTY_PART or PART_NAME.fullmatch(each.name)]
            )
        _empty(records, [])
        run_ids, warcs, runs = set(folder.run_folders()), folder.root / WARC_FOLDER, folder.root / "runs"
        _empty(
            warcs, [each for each in _inside(warcs) if PART_NAME.fullmatch(each.name.replace(".warc.gz", ".parquet"))]
        )
        for each in (folder.ledger_csv, folder.ledger_signature, folder.datapackage, folder.report):
            each.unlink(missing_ok=True)
        _empty(runs, [each for each in _inside(runs) if each.name in run_ids and each.name[0].isdigit()])
        own = [each for each in _inside(folder.state) if each.name.startswith(_OF_THE_STATE)]
        _empty(folder.state, [*own, folder.lock] if lock else own)
        _empty(folder.root, [])
    finally:
        if lock:
            lock.release()


def size_of(path: Path) -> int:
    """The bytes of a folder's files. Links are not followed, and a file that goes meanwhile is not counted."""
    total = 0
    for home, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{home}/{name}").st_size
    return total


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _inside(path: Path) -> list[Path]:
    return sorted(path.iterdir()) if _is_folder(path) else []


def _empty(folder: Path, own: list[Path]) -> None:
    """The folder goes too, unless something else is left in it. Of a link, only the link goes."""
    for each in own:
        shutil.rmtree(each) if _is_folder(each) else each.unlink(missing_ok=True)
    if folder.is_symlink():
        folder.unlink()
    elif _is_folder(folder) and not _inside(folder):
        folder.rmdir()
