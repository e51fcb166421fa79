"""Finding the files that no run added, where another program would take them for part of the collection."""

from collections.abc import Iterator
from pathlib import Path

from dcrawl.store.files import FileStat, entries_in
from dcrawl.store.folder import Folder, is_empty_part
from dcrawl.store.layout import EMPTY_PART, WARC_FOLDER
from dcrawl.store.manifests import OWN_FILES
from dcrawl.tables import FIXED_TABLES

_PARQUET_ENDS = (b"PAR1", b"PARE")
_FINDER_STARTS = (b"\0\0\0\1Bud1", b"\0\5\x16\7")  # of a .DS_Store, and of the ._NAME beside a file copied from a Mac


def data_files(folder: Folder) -> Iterator[str]:
    """Everything in the folders of tables and WARC files, and any Parquet file among the runs' own.

    pandas reads a file of any name at any depth, and DuckDB also those that start with "." or "_".
    """
    for place in (WARC_FOLDER, "records", *(table.name for table in FIXED_TABLES)):
        for name, entry in _walk(folder, place, 2 if place == "records" else 1):
            if not _is_harmless(folder.root / name, entry):
                yield name
    for name, entry in _walk(folder, "runs", 3):
        if entry.is_folder or name.endswith(".parquet") or _is_unusual_parquet(folder.root / name, entry):
            yield name


def is_blank_table(folder: Folder, name: str, tables: list[str]) -> bool:
    """Whether it is the part without rows that starts a table. No manifest lists that."""
    table, _, own = name.rpartition("/")
    return own == EMPTY_PART and table in tables and is_empty_part(folder.root / name)


def _walk(folder: Folder, place: str, depth: int) -> Iterator[tuple[str, FileStat]]:
    """The files down to a depth, and the folders below that."""
    for name, entry in sorted(entries_in(folder.root / place).items()):
        if entry.is_folder and depth > 1:
            yield from _walk(folder, f"{place}/{name}", depth - 1)
        else:
            yield f"{place}/{name}", entry


def _is_harmless(path: Path, entry: FileStat) -> bool:
    if entry.is_folder:
        return not path.is_symlink() and not entries_in(path)
    if not (entry.size and path.name.startswith((".DS_Store", "._")) and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.read(8).startswith(_FINDER_STARTS) and not _ends_as_parquet(path, entry)


def _is_unusual_parquet(path: Path, entry: FileStat) -> bool:
    """A run's own files are many, and its manifest vouches for them."""
    return path.name not in OWN_FILES and path.is_file() and _ends_as_parquet(path, entry)


def _ends_as_parquet(path: Path, entry: FileStat) -> bool:
    with path.open("rb") as file:
        file.seek(max(entry.size - 4, 0))
        return file.read(4) in _PARQUET_ENDS
