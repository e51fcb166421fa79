"""All that is wrong with a folder's state, manifests and files."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dcrawl.errors import StoreError, UsageError
from dcrawl.recovery.survey.disk import Disk, run_named_in, runs_in
from dcrawl.recovery.survey.saved_state import SavedState
from dcrawl.recovery.survey.seals import Seals
from dcrawl.store.chain.chain import Chain
from dcrawl.store.files import entries_in
from dcrawl.store.folder import Folder, read_batches, read_rows
from dcrawl.store.inventory import TRUST_VARIABLE, unsigned_change, unsigned_run
from dcrawl.store.layout import EMPTY_PART, WARC_FOLDER, by_place, is_run_file, superseded
from dcrawl.store.manifests import KEY_VARIABLE, FileRecord
from dcrawl.store.state.runs import REDACTION
from dcrawl.store.warc.salvage import is_whole
from dcrawl.tables import FIXED_TABLES, LEDGER, records_name

OLDER, MISSING, UNSIGNED = "older than the runs beside it", "missing", "covered by no signature"


@dataclass
class Damage:
    """The files that a folder should have, and those of them that it has not."""

    state: SavedState
    seals: Seals
    is_strict: bool  # Only what the key vouches for may be kept.
    files: dict[str, FileRecord] = field(default_factory=dict)
    sound: dict[str, Path] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # and how
    strangers: list[str] = field(default_factory=list)  # that no run added
    leftovers: list[str] = field(default_factory=list)  # parts that were merged away, and are there again

    def __bool__(self) -> bool:
        has_wrong_files = self.broken or self.strangers or self.leftovers
        return bool(self.state.fault or self.seals.written or self.seals.dropped or has_wrong_files)

    @property
    def run_ids(self) -> list[str]:
        return sorted([*self.seals.manifests, *self.state.open_runs])

    def parts(self, table: str) -> list[Path]:
        """Those that are sound, oldest first."""
        return [path for name, path in sorted(self.sound.items()) if name.rpartition("/")[0] == table]

    def parts_with(self, table: str, run_ids: Collection[str]) -> list[Path]:
        """Those that may have rows of these runs."""
        spans = ((runs_in(name), path) for name, path in sorted(self.sound.items()) if name.rpartition("/")[0] == table)
        return [path for (first, last), path in spans if any(first <= run_id <= last for run_id in run_ids)]

    @property
    def tables(self) -> list[str]:
        return sorted(by_place(name for name in self.files if name.endswith(".parquet")))


def survey(folder: Folder, state: SavedState, disk: Disk) -> Damage:
    """Raises for a folder that must not be mended: with another key, or without the user's word for it."""
    chain = Chain(folder, folder.run_folders(), folder.key, {})
    named = filter(None, map(run_named_in, disk.data_files)) if state.fault else ()
    last_run = max([*chain.run_folders, *state.runs, *named], default="")
    is_strict = bool(folder.key) and os.environ.get(TRUST_VARIABLE) not in (last_run, *list(state.runs)[-1:])
    if not state.fault and _is_older(state, chain, disk):
        state.fault = OLDER
    if is_strict and not (chain.authentic or state.seals or state.files.keys() - state.doubted_files):
        if unchecked := survey(Folder(folder.root, b""), state, disk):
            raise StoreError(f"{folder.root} is not recovered, since {unsigned_run(last_run, last_run)}")
        return unchecked
    seals = Seals(folder, chain, state, disk, is_strict=is_strict)
    if not state.fault and _disagrees(state, seals):
        state.fault = "at odds with the manifests"
        seals = Seals(folder, chain, state, disk, is_strict=is_strict)
    damage = Damage(state, seals, is_strict)
    _check_files(damage, disk, folder)
    _find_strangers(damage, disk, folder, chain)
    damage.leftovers = sorted((seals.files.keys() - _live(seals.files).keys()).intersection(disk.data_files))
    if is_strict:
        _refuse_unsigned_open_run(folder, damage, last_run)
    return damage


def require_same_key(folder: Folder, state: SavedState) -> None:
    """A manifest whose signature is wrong may only be damaged. Then others, or the state, show the key to be right."""
    manifests = Chain(folder, folder.run_folders(), folder.key, {}).manifests.values()
    is_signed = list(manifests)[-1].is_signed if manifests else state.has_signatures
    is_right = folder.key and (any(each.has_right_signature for each in manifests) or state.seals or not manifests)
    if is_signed and not is_right:
        raise UsageError(f"{folder.root} is signed, so recovering it needs the same key in {KEY_VARIABLE}")


def _is_older(state: SavedState, chain: Chain, disk: Disk) -> bool:
    if chain.trusted.keys() - state.runs.keys():
        return True
    for run_id in state.open_runs:
        own, manifest = state.files_of(run_id), chain.trusted.get(run_id)
        sealed = {name: each for name, each in manifest.files.items() if not is_run_file(name)} if manifest else {}
        if any(own.get(name) != record for name, record in sealed.items()):
            return True
    # A WARC file is recorded before it is made.
    latest = min(state.open_runs, default=max(state.runs, default="") + "+")
    unknown = (name for name in disk.data_files if name.startswith(f"{WARC_FOLDER}/") and name not in state.files)
    begun = {run_named_in(name) or "" for name in unknown} & {*chain.run_folders}
    return not state.is_lent and any(run_id >= latest for run_id in begun)


def _disagrees(state: SavedState, seals: Seals) -> bool:
    for name, record in _live(seals.files).items():
        known = state.files.get(name)
        if not is_run_file(name) and (known is None or (known != record and known.run not in state.open_runs)):
            return name not in _merged_by_open_runs(state, seals)
    return False


def _merged_by_open_runs(state: SavedState, seals: Seals) -> set[str]:
    files = seals.files | {name: each for name, each in state.files.items() if each.run in state.open_runs}
    return files.keys() - _live(files).keys()


def _live(files: dict[str, FileRecord]) -> dict[str, FileRecord]:
    """Less the parts that were merged away."""
    tables = by_place(name for name in files if name.endswith(".parquet")).values()
    gone = {name for names in tables for name in superseded(names)}
    return {name: record for name, record in files.items() if name not in gone}


def _check_files(damage: Damage, disk: Disk, folder: Folder) -> None:
    state, seals = damage.state, damage.seals
    damage.files = _live(
        seals.files | {name: each for name, each in state.files.items() if each.run in state.open_runs}
    )
    for name, record in damage.files.items():
        if name.endswith("/manifest.json"):  # as an earlier recovery put it there
            continue
        path = disk.path_of(name, record) if record.sha256 else folder.root / name
        if path and (_can_be_read(name, path, record) or not (record.run in seals.adopted or record.sha256 is None)):
            damage.sound[name] = path
        else:
            found = disk.record(name, record.run)
            damage.broken[name] = MISSING if not found else "cut short" if found.size < record.size else "damaged"
    unlisted = dict.fromkeys(seals.unsigned - damage.files.keys(), UNSIGNED)
    names = (f"runs/{run_id}/run.json" for run_id in seals.relisted)
    unlisted |= {name: MISSING for name in [*names, *_warcs_of_rows(damage)] if name not in {*damage.files, *unlisted}}
    for name, fault in unlisted.items():
        damage.files[name], damage.broken[name] = FileRecord(run_named_in(name) or name.split("/")[1], 0, ""), fault


def _can_be_read(name: str, path: Path, record: FileRecord) -> bool:
    """For a file that has no hash to be checked by."""
    if name.startswith(f"{WARC_FOLDER}/"):
        return is_whole(path, record.size)
    with suppress(StoreError):
        for _ in read_batches([path]) if name.endswith(".parquet") else ():
            pass
        return True
    return False


def _warcs_of_rows(damage: Damage) -> set[str]:
    """Where a run's list of files is lost, only rows may show that it had a WARC file."""
    parts = (part for table in damage.tables if table != LEDGER.name for part in damage.parts(table))
    names = {row["warc_file"] or "" for row in read_rows(parts if damage.seals.adopted else (), ["warc_file"])}
    return {name for name in names if run_named_in(name) in damage.seals.adopted}


def _find_strangers(damage: Damage, disk: Disk, folder: Folder, chain: Chain) -> None:
    known = {*damage.files, *damage.seals.files, *(() if damage.state.fault else damage.state.files)}
    blanks = {f"{table}/{EMPTY_PART}" for table in _tables_in(folder, damage)}
    for name in disk.data_files:
        is_own = name in known or name in blanks
        if not (is_own or (damage.state.is_lent and run_named_in(name) in damage.state.open_runs)):
            damage.strangers.append(name)
    for run_id in sorted({*chain.run_folders} - {*damage.run_ids}):
        damage.strangers.append(f"runs/{run_id}")
    damage.strangers = [name for name in damage.strangers if name.rpartition("/")[0] not in damage.strangers]


def _tables_in(folder: Folder, damage: Damage) -> set[str]:
    """With those that have no rows yet."""
    sources = (records_name(name) for name, entry in entries_in(folder.root / "records").items() if entry.is_folder)
    return {*damage.tables, *(table.name for table in FIXED_TABLES), *sources}


def _refuse_unsigned_open_run(folder: Folder, damage: Damage, last_run: str) -> None:
    """Format 1 did not sign a stopped run. As for any command, it may add files but not change signed ones."""
    state = damage.state
    for run_id in (each for each in state.open_runs if each in state.doubted_runs):
        newest = max(damage.seals.manifests.values(), key=lambda each: each.run_id, default=None)
        if state.has_signatures or newest is None or newest.format_version > 1:
            raise StoreError(f"{folder.root} is not recovered, since {unsigned_run(run_id, last_run)}")
        if REDACTION in state.runs[run_id].job or state.files_of(run_id).keys() & damage.seals.files.keys():
            raise StoreError(f"{folder.root} is not recovered, since {unsigned_change(run_id)}")
