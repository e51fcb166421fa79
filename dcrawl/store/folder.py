"""An output folder as its readers see it: only the runs and files that are vouched for, and their rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dcrawl.errors import StoreError, UsageError
from dcrawl.items import Row
from dcrawl.store.files import FileStat, entries_in, folders_in
from dcrawl.store.hash_cache import HashCache
from dcrawl.store.inventory import Inventories, Inventory
from dcrawl.store.layout import EMPTY_PART, WARC_FOLDER, Layout
from dcrawl.store.manifests import signing_key
from dcrawl.store.part_format import open_part
from dcrawl.tables import FIXED_TABLES, child_name, records_name

_BATCH_ROWS = 512


class Folder(Layout):
    """The one place that lists a folder's runs, tables, parts and WARC files.

    A file that no run vouches for is left out. One that has changed or gone raises StoreError.
    """

    def __init__(self, root: Path, key: bytes | None = None) -> None:
        """Signatures are checked with `key`, or else with the environment's."""
        super().__init__(root)
        self.key = signing_key() if key is None else key or None
        self.inventories = Inventories(self, self.key)
        self._hashes = HashCache()

    @classmethod
    def existing(cls, root: Path) -> "Folder":
        folder = cls(root)
        if not (folder.database.is_file() or folder.run_folders()):
            hint = "give the job's output folder, not the job file" if root.is_file() else "no run has written to it"
            raise UsageError(f"{root} is not a dcrawl output folder: {hint if root.exists() else 'it does not exist'}")
        folder.check_format()
        return folder

    def sound_inventory(self) -> Inventory:
        """Raises StoreError if runs or files may be lacking or forged."""
        inventory = self.inventories.current()
        if inventory.doubts:
            raise StoreError(f"{self.root} cannot be trusted, since {inventory.doubts[0]}")
        return inventory

    def run_ids(self) -> list[str]:
        return list(self.inventories.current().run_ids)

    def table_names(self) -> list[str]:
        inventory = self.inventories.current()
        places = {name.rpartition("/")[0] for name in (*inventory.chain.files, *inventory.recorded)}
        filled = {place for place in places if place.rpartition("/")[0] == "records"}
        unfilled = (name for name in folders_in(self.root / "records") if records_name(name) not in filled)
        declared = {records_name(name) for name in unfilled if self._is_source(inventory, name)}
        return [*(table.name for table in FIXED_TABLES), *sorted(filled | declared)]

    def parts(self, table: str, *run_ids: str, after: str = "") -> list[Path]:
        """A table's parts, oldest first: all, or those that some runs added, or those whose names come `after` one."""
        wanted = set(run_ids)
        parts = self._checked(table, lambda name: name > after and (not wanted or name.partition("-")[0] in wanted))
        empty = self.root / table / EMPTY_PART
        return [empty, *parts] if not wanted and after < EMPTY_PART and is_empty_part(empty) else parts

    def part_names(self, table: str) -> list[str]:
        """Of all its parts, relative to the folder. The files are not looked at."""
        return [f"{table}/{EMPTY_PART}", *self.inventories.current().names_in(table)]

    def warcs(self) -> list[Path]:
        """Those that are still there. One that an open run is writing is not checked."""
        return self._checked(WARC_FOLDER, lambda name: True)

    def rows(self, table: str, columns: Sequence[str] | None = None, run_id: str | None = None) -> Iterator[Row]:
        return read_rows(self.parts(table, run_id) if run_id else self.parts(table), columns)

    def is_unaltered(self, name: str, entry: FileStat, inventory: Inventory) -> bool:
        """Whether a file is as the run that last wrote it says."""
        return not entry.is_folder and any(
            name.startswith(f"{WARC_FOLDER}/")
            if record.sha256 is None
            else record.size == entry.size and self._hashes.has_hash(self.root / name, entry, record.sha256)
            for record in inventory.records_of(name)
        )

    def _checked(self, place: str, is_wanted: Callable[[str], bool]) -> list[Path]:
        try:
            return self._check(place, is_wanted)
        except StoreError:  # A writer may have come between the look at the records and that at the files.
            self.inventories.forget()
            return self._check(place, is_wanted)

    def _check(self, place: str, is_wanted: Callable[[str], bool]) -> list[Path]:
        inventory = self.sound_inventory()
        names = [name for name in inventory.names_in(place) if is_wanted(name.rpartition("/")[2])]
        entries, paths = entries_in(self.root / place) if names else {}, []
        # A lost file is no reason to stop collecting, and no table's rows are lost with a WARC file.
        may_be_lost = self.inventories.writer is not None or place == WARC_FOLDER
        for name in names:
            path, entry = self.root / name, entries.get(name.rpartition("/")[2])
            if entry is None:
                if not (may_be_lost or inventory.may_be_absent(name)):
                    raise StoreError(f"{path} is missing; restore it from a copy")
            elif self.is_unaltered(name, entry, inventory):
                paths.append(path)
            elif self.staged(name).exists():
                raise StoreError(f"{path} is being replaced by a command that is going, or was stopped; finish that")
            else:
                raise StoreError(f"{path} has changed since its run wrote it; restore it from a copy")
        return paths

    def _is_source(self, inventory: Inventory, name: str) -> bool:
        if inventory.sources is not None:
            return name in inventory.sources
        runs = filter(None, map(self.run_json, reversed(inventory.run_ids)))
        return any(
            name in (each["name"], *(child_name(each["name"], child) for child in each.get("children", ())))
            for run in runs
            for each in run["job"]["sources"]
        )


def is_empty_part(part: Path) -> bool:
    """By its row groups, since readers go by those and not by the count in its footer."""
    try:
        with open_part(part) as file:
            return not file.group_count
    except StoreError:
        return False


def read_batches(parts: Iterable[Path], columns: Sequence[str] | None = None, rows: int = _BATCH_ROWS) -> Iterator[Any]:
    for part in parts:
        with open_part(part) as file:
            yield from file.batches(rows, columns)


def read_rows(parts: Iterable[Path], columns: Sequence[str] | None = None) -> Iterator[Row]:
    """The rows of Parquet files, a few in memory at a time."""
    for batch in read_batches(parts, columns):
        yield from batch.to_pylist()


def rows_where(
    parts: Iterable[Path],
    judged_by: Sequence[str],
    is_wanted: Callable[[Row], bool],
    columns: Sequence[str] | None = None,
) -> Iterator[Row]:
    """The rows that a few small columns pick. The other columns are read only where there is one."""
    for part in parts:
        with open_part(part) as file:
            for group in range(file.group_count):
                small = file.group(group, judged_by).to_pylist()
                if picked := [number for number, row in enumerate(small) if is_wanted(row)]:
                    yield from file.group(group, columns).take(picked).to_pylist()


def rows_containing(parts: Iterable[Path], column: str, text: str, columns: Sequence[str]) -> Iterator[Row]:
    import pyarrow.compute as pc

    for part in parts:
        with open_part(part) as file:
            for group in range(file.group_count):
                found = pc.match_substring(file.group(group, [column])[column], text)
                if pc.any(found).as_py():
                    yield from file.group(group, columns).filter(found).to_pylist()


def count_rows(parts: Iterable[Path]) -> int:
    total = 0
    for part in parts:
        with open_part(part) as file:
            total += file.row_count
    return total
