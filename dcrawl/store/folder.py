"""An output folder as its readers see it: only the runs and files that are vouched for, and their rows."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from operator import methodcaller
from pathlib import Path
from typing import Any

from dcrawl.errors import RECOVER, StoreError, UsageError
from dcrawl.items import Row
from dcrawl.store.chain.part_lock import PartLock
from dcrawl.store.files import FileStat, entries_in, entry_at, folders_in
from dcrawl.store.hash_cache import HashCache
from dcrawl.store.inventory import Inventories, Inventory
from dcrawl.store.layout import EMPTY_PART, WARC_FOLDER, Layout, is_merged, span_of
from dcrawl.store.manifests import signing_key
from dcrawl.store.part_format import open_part
from dcrawl.tables import FIXED_TABLES, child_name, records_name

_BATCH_ROWS = 512
_WORTH_A_LISTING = 8  # files


class KeptParts(list[Path]):
    """Parts that no compaction on this machine removes for as long as this list is in use."""

    def __init__(self, paths: Iterable[Path], lock: PartLock) -> None:
        super().__init__(paths)
        self._lock = lock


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
        self.key_digests: dict[tuple[str, str, str], bytes] = {}  # what `index/lookup.py` has read

    @classmethod
    def existing(cls, root: Path) -> "Folder":
        folder = cls(root)
        if not (folder.database.is_file() or folder.run_folders()):
            if folder.runs_with_data():
                raise StoreError(f"{root} has lost its runs and its state; {RECOVER}")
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
        filled = {place for place in inventory.places if place.rpartition("/")[0] == "records"}
        unfilled = (name for name in folders_in(self.root / "records") if records_name(name) not in filled)
        declared = {records_name(name) for name in unfilled if self._is_source(inventory, name)}
        return [*(table.name for table in FIXED_TABLES), *sorted(filled | declared)]

    def parts(self, table: str, *run_ids: str, after: str = "") -> list[Path]:
        """A table's parts, oldest first: all, or those with rows of some runs, or those with rows `after` a part's.

        A merged part may have other rows too, which `rows` leaves out.
        """
        wanted = sorted(run_ids)

        def is_wanted(name: str) -> bool:
            return (not after or span_of(name)[1] > span_of(after)[1]) and (not wanted or _has_run(name, wanted))

        parts = self._kept(table, is_wanted if wanted or after else None)
        empty = self.root / table / EMPTY_PART
        if not wanted and after < EMPTY_PART and is_empty_part(empty):
            parts.insert(0, empty)
        return parts

    def part_hashes(self, table: str) -> dict[str, str]:
        """By name, oldest first. A part that is rewritten gets another hash. The files are not looked at."""
        inventory = self.sound_inventory()
        return {name: inventory.records_of(name)[0].sha256 or "" for name in inventory.names_in(table)}

    def checked(self, names: Collection[str]) -> list[Path]:
        """Some of one table's parts, oldest first. No others are looked at."""
        wanted, lock = set(names), self.keeping_parts()
        table = next(iter(wanted), "").rpartition("/")[0]
        parts = self._checked(table, wanted.__contains__) if wanted else []
        if len(parts) < len(wanted) and (merged := wanted - {*self.sound_inventory().names_in(table)}):
            raise StoreError(f"{self.root / min(merged)} has just been merged into another part; try again")
        return KeptParts(parts, lock)

    def require_files(self, *places: str) -> None:
        """Raises StoreError unless each file of these folders, or else of all tables, is there with its size."""
        inventory = self.sound_inventory()
        for place in places or inventory.places.keys() - {WARC_FOLDER}:
            entries = entries_in(self.root / place)
            for name in inventory.names_in(place):
                if entry := entries.get(name.rpartition("/")[2]):
                    is_sound = any(entry.size == each.size or not each.sha256 for each in inventory.records_of(name))
                else:
                    is_sound = not self.inventories.writer and inventory.may_be_absent(name)
                if not is_sound:
                    raise StoreError(_fault(self.root / name, entry))

    def require_runs(self, *run_ids: str) -> None:
        """Raises StoreError if a sealed run has lost its folder, or one of these its `run.json`."""
        inventory = self.inventories.current()
        if lost := (inventory.sealed or {}).keys() - {*inventory.run_ids, *inventory.open_runs}:
            raise StoreError(_fault(self.run(min(lost)), None))
        for run_id in (each for each in run_ids if each in inventory.chain.manifests and not self.run_json(each)):
            raise StoreError(_fault(path := self.run(run_id) / "run.json", entry_at(path)))

    def needed_run_json(self, run_id: str) -> dict[str, Any]:
        """Raises StoreError if a sealed run has lost it. It is empty for an open run that has none yet."""
        if not (facts := self.run_json(run_id)):
            self.require_runs(run_id)
        return facts or {}

    def run_jsons(self) -> Iterator[dict[str, Any]]:
        """Those of all runs, oldest first. Raises StoreError rather than leave a sealed run out."""
        self.require_runs()
        return filter(None, map(self.needed_run_json, self.run_ids()))

    def keeping_parts(self) -> PartLock:
        """Keeps a compaction from removing any part, until it is released or no longer in use."""
        return PartLock.shared(None if self.inventories.writer else self)

    def row_count(self, table: str) -> int:
        """A part that the catalog has counted is only checked to be there, with its size."""
        with self.keeping_parts():
            inventory, entries = self.sound_inventory(), entries_in(self.root / table)
            counted = self.inventories.catalog.row_counts if self.inventories.catalog else {}
            total, others = 0, []
            for name in inventory.names_in(table):
                record, entry = inventory.records_of(name)[0], entries.get(name.rpartition("/")[2])
                if entry and entry.size == record.size and record.sha256 in counted:
                    total += counted[record.sha256]
                else:
                    others.append(name)
            return total + count_rows(self.checked(others))

    def part_names(self, table: str) -> list[str]:
        """Of all its parts, relative to the folder. The files are not looked at."""
        return [f"{table}/{EMPTY_PART}", *self.inventories.current().names_in(table)]

    def warcs(self) -> list[Path]:
        """Those that are still there. One that an open run is writing is not checked."""
        return self._checked(WARC_FOLDER, None)

    def rows(self, table: str, columns: Sequence[str] | None = None, *run_ids: str) -> Iterator[Row]:
        """All, or those that some runs added."""
        return rows_of_runs(self.parts(table, *run_ids), columns, run_ids)

    def is_unaltered(self, name: str, entry: FileStat, inventory: Inventory) -> bool:
        """Whether a file is as the run that last wrote it says."""
        return not entry.is_folder and any(
            name.startswith(f"{WARC_FOLDER}/")
            if record.sha256 is None
            else record.size == entry.size and self._hashes.has_hash(self.root / name, entry, record.sha256)
            for record in inventory.records_of(name)
        )

    def _kept(self, table: str, is_wanted: Callable[[str], bool] | None) -> list[Path]:
        with self.keeping_parts():  # If the listing fails, no traceback goes on holding a lock.
            return KeptParts(self._checked(table, is_wanted), self.keeping_parts())

    def _checked(self, place: str, is_wanted: Callable[[str], bool] | None) -> list[Path]:
        try:
            return self._check(place, is_wanted)
        except StoreError:  # A writer may have come between the look at the records and that at the files.
            self.inventories.forget()
            return self._check(place, is_wanted)

    def _check(self, place: str, is_wanted: Callable[[str], bool] | None) -> list[Path]:
        inventory = self.sound_inventory()
        names = list(filter(is_wanted, inventory.names_in(place)))
        entries, paths = entries_in(self.root / place) if len(names) >= _WORTH_A_LISTING else {}, []
        may_be_lost = place == WARC_FOLDER  # No table's rows are lost with such a file.
        for name in names:
            path = self.root / name
            entry = entries.get(name.rpartition("/")[2]) or entry_at(path)
            if entry is None:
                if not (may_be_lost or inventory.may_be_absent(name)):
                    raise StoreError(_fault(path, None))
            elif self.is_unaltered(name, entry, inventory):
                paths.append(path)
            elif self.staged(name).exists():
                raise StoreError(f"{path} is being replaced by a command that is going, or was stopped; finish that")
            else:
                raise StoreError(_fault(path, entry))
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


def _fault(path: Path, entry: FileStat | None) -> str:
    return f"{path} {'has changed since its run wrote it' if entry else 'is missing'}; {RECOVER}"


def _has_run(name: str, run_ids: list[str]) -> bool:
    """Whether a part may have rows of any of these runs, which are in order."""
    first, last = span_of(name)
    place = bisect_left(run_ids, first.partition("-")[0])
    return place < len(run_ids) and run_ids[place] <= last.partition("-")[0]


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
    # No name holds a batch, which may have a long text, while the next is read.
    yield from chain.from_iterable(map(methodcaller("to_pylist"), read_batches(parts, columns)))


def rows_of_runs(parts: Iterable[Path], columns: Sequence[str] | None, run_ids: Collection[str]) -> Iterator[Row]:
    """Of the parts that `Folder.parts` gave for those runs."""
    wanted = set(run_ids)
    for part in parts:
        if wanted and is_merged(part.name):
            yield from rows_where([part], ["run_id"], lambda row: row["run_id"] in wanted, columns)
        else:
            yield from read_rows([part], columns)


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
