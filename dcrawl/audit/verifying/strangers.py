"""Finding the files that no run added, where another program would take them for part of the collection."""

from collections.abc import Iterator
from pathlib import Path

from dcrawl.store.files import FileStat, entries_in
from dcrawl.store.folder import Folder, is_empty_part
from dcrawl.store.layout import EMPTY_PART, WARC_FOLDER
from dcrawl.store.manifests import OWN_FILES
from dcrawl.tables import FIXED_TABLES

_PARQUET_ENDS = (b"PAR1", b"PARE")
_FINDER_START = b"\0\5\x16\7"  # of the ._NAME beside a file copied from a Mac


def data_files(folder: Folder) -> Iterator[str]:
    """All that is not hidden in the folders of tables and WARC files, and Parquet files in or below those or `runs`.

    pandas reads a file of any name at any depth, and DuckDB also those that start with "." or "_".
    """
    for place in (WARC_FOLDER, "records", *(table.name for table in FIXED_TABLES)):
        for name, entry in _walk(folder, place, 2 if place == "records" else 1):
            parent, _, own = name.rpartition("/")
            if (parent != "records" and not own.startswith(".")) or _may_hold_rows(folder.root / name, entry):
                yield name
    for name, entry in _walk(folder, "runs", 3):
        # A run's own files are many, and its manifest vouches for them.
        if (entry.is_folder or name.rpartition("/")[2] not in OWN_FILES) and _may_hold_rows(folder.root / name, entry):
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


def _may_hold_rows(path: Path, entry: FileStat) -> bool:
    if entry.is_folder:  # A link is not followed, as it may lead in a circle.
        return path.is_symlink() or any(_may_hold_rows(path / name, each) for name, each in entries_in(path).items())
    is_named_so = path.name.endswith((".parquet", ".warc.gz"))
    if not (entry.size and path.is_file()):
        return is_named_so
    with path.open("rb") as file:
        is_finders = file.read(8).startswith(_FINDER_START)
        file.seek(max(entry.size - 4, 0))
        return file.read(4) in _PARQUET_ENDS or (is_named_so and not is_finders)
