"""Which runs and files a folder really has: those that a manifest vouches for, or the state while there is none."""

import os
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

from dcrawl.errors import RECOVER, StoreError
from dcrawl.store import files
from dcrawl.store.chain.catalog import Catalog
from dcrawl.store.chain.chain import Chain
from dcrawl.store.layout import Layout, by_place, is_merged, is_run_file, superseded
from dcrawl.store.manifests import KEY_VARIABLE, FileRecord
from dcrawl.store.signatures import Query, Signatures, file_subject, run_subject
from dcrawl.store.state_file.opening import read_only
from dcrawl.store.state_file.pointer import moved_to

TRUST_VARIABLE = "DCRAWL_TRUST_RUN"
_FIRST_FORMAT_WITH_SIGNED_STATE = 2
_LATE_JOBS = "SELECT id, job FROM runs WHERE id > ? UNION SELECT id, job FROM runs WHERE sealed = 0"


@dataclass
class Inventory:
    """What is vouched for in a folder. While it has `doubts`, no list of its files can be called complete and true."""

    chain: Chain
    run_ids: list[str]  # of those that have a folder
    sealed: dict[str, bool] | None = (
        None  # each run that the state knows; None if there is no state, or it was not read
    )
    recorded: dict[str, FileRecord] = field(default_factory=dict)  # by the state, for runs without a trusted manifest
    sources: list[str] | None = None
    lent_run: str | None = None  # A cluster's database may have records of more of this run's files.
    is_state_signed: bool = False  # What the state says was checked with the key.
    unsigned_runs: list[str] = field(default_factory=list)  # open, and not covered by the key that is set
    doubts: list[str] = field(default_factory=list)
    state_error: str | None = None
    unplaced: set[str] = field(default_factory=set)  # merged parts that are recorded, but not yet in their table

    @property
    def open_runs(self) -> list[str]:
        return [run_id for run_id, is_sealed in (self.sealed or {}).items() if not is_sealed]

    @property
    def last_run(self) -> str:
        return max(self.sealed or self.run_ids, default="")

    @property
    def is_accepted(self) -> bool:
        """Whether the user has given their word for the folder as it now stands."""
        return bool(self.last_run) and os.environ.get(TRUST_VARIABLE) == self.last_run

    @cached_property
    def places(self) -> dict[str, list[str]]:
        """The names of the parts and WARC files by their folder, oldest first, less the parts that were merged away."""
        places = dict(self.chain.places)
        for place, added in by_place(
            name for name in self.recorded.keys() - self.unplaced if not is_run_file(name)
        ).items():
            names = sorted(dict.fromkeys([*places.get(place, ()), *added]))
            # Most often a run has only added parts after all others.
            is_plain = names[-len(added) :] == added and not any(map(is_merged, names[-len(added) - 1 :]))
            gone = set() if is_plain else superseded(names)
            places[place] = [name for name in names if name not in gone]
        return places

    @cached_property
    def merged(self) -> set[str]:
        """The parts whose rows are now in another."""
        listed = {name for name in (*self.chain.files, *self.recorded) if not is_run_file(name)}
        return listed.difference(self.unplaced, *self.places.values())

    def names(self) -> list[str]:
        """Of all the files that should be there. Only an inventory taken afresh has all the runs' own."""
        return [name for name in {**self.chain.files, **self.recorded} if name not in self.merged]

    def names_in(self, place: str) -> list[str]:
        """The files of a table, or the WARC files, oldest first."""
        return list(self.places.get(place, ()))

    def records_of(self, name: str) -> list[FileRecord]:
        """A file that an open run rewrites is recorded before it is moved into place, so it may fit either of two."""
        return [record for record in (self.recorded.get(name), self.chain.files.get(name)) if record]

    def may_be_absent(self, name: str) -> bool:
        """Whether it is a new file of an open run, which may not be in its place yet."""
        return name not in self.chain.files and not (self.sealed or {}).get(self.recorded[name].run)


class OwnState(NamedTuple):
    """The state that this process writes to."""

    query: Query
    key: bytes | None  # of its records
    version: Callable[[], int | None]


class Inventories:
    """Takes a folder's inventory, and reads again only what has changed since the last."""

    def __init__(self, folder: Layout, key: bytes | None) -> None:
        self._folder = folder
        self._key = key
        self._chain: tuple[object, Chain] | None = None
        self._last: tuple[object, Inventory] | None = None
        self.catalog: Catalog | None = None  # once it has been read
        self._unchecked = Inventories(folder, None) if key else None
        self.writer: OwnState | None = None

    def current(self) -> Inventory:
        # A run is in the state before it has a folder, so the folders are listed first.
        folder, chain = self._folder, self._current_chain()
        if writer := self.writer:
            if (
                (version := writer.version()) is None
                or not self._last
                or self._last[0] != version
                or self._last[1].unplaced
            ):
                self._last = version, _with_state(folder, chain, writer.query, writer.key)
            return self._last[1]
        if folder.is_remote and chain.is_whole and chain.manifests:  # The state would have to be downloaded.
            return Inventory(chain, chain.run_folders)
        stamp = files.entry_at(folder.database), files.entry_at(folder.database_log)
        if self._last is None or self._last[0] != stamp:
            inventory = self._with_saved_state(chain)
            self._last = stamp, inventory
        if self._unchecked and self._last[1].doubts and self._last[1].is_accepted:
            return self._unchecked.current()
        return self._last[1]

    def afresh(self, *, by_catalog: bool = False) -> Inventory:
        """On nobody's word: from the state and, unless `by_catalog`, from all the manifests, whatever that costs."""
        self.forget()
        self.catalog = None if by_catalog else Catalog()
        return self._with_saved_state(self._current_chain())

    def forget(self) -> None:
        self._chain = self._last = None
        if self._unchecked:
            self._unchecked.forget()

    def _current_chain(self) -> Chain:
        folder, run_ids = self._folder, self._folder.run_folders()
        # A migration can be sealed before the last run is. No earlier manifest ever changes.
        stamp = run_ids, [files.entry_at(folder.manifest(run_id)) for run_id in run_ids[-2:]]
        if self._chain is None or self._chain[0] != stamp:
            self._chain, self._last = (stamp, self._read_chain(run_ids)), None
        return self._chain[1]

    def _read_chain(self, run_ids: list[str]) -> Chain:
        folder, key = self._folder, self._key
        if self._chain:
            return Chain(folder, run_ids, key, dict(list(self._chain[1].manifests.items())[:-2]))
        self.catalog = catalog = self.catalog or Catalog.read(folder, key)
        if (chain := Chain(folder, run_ids, key, catalog.manifests)).bears_out(catalog):
            return chain
        self.catalog = Catalog()
        return Chain(folder, run_ids, key, {})

    def _with_saved_state(self, chain: Chain) -> Inventory:
        inventory = self._read_state(chain)
        # A run that was sealed meanwhile would seem to have lost its manifest.
        while (later := self._current_chain()) is not inventory.chain:
            inventory = self._read_state(later)
        return inventory

    def _read_state(self, chain: Chain) -> Inventory:
        run_ids = chain.run_folders
        inventory = Inventory(chain, run_ids)
        try:
            with read_only(self._folder) as connection:
                if connection:
                    if not _ask(connection, "SELECT 1 FROM sqlite_master WHERE name = 'signatures'"):  # in format 1
                        connection.execute("CREATE TEMP TABLE signatures (subject, signature)")
                        connection.execute("CREATE TEMP TABLE pointer (facts)")
                    return _with_state(self._folder, chain, partial(_ask, connection), self._key)
        except StoreError as error:
            inventory.state_error = str(error)
        for run_id in (each for each in run_ids if each not in chain.trusted):
            if run_id in chain.manifests:
                inventory.doubts.append(unsigned_run(run_id, inventory.last_run))
            else:
                inventory.doubts.append(_unlisted_run(run_id))
        inventory.doubts += chain.gaps()
        later = (run_id for run_id in self._folder.runs_with_data() if run_id > max(run_ids, default=""))
        inventory.doubts += map(_unlisted_run, sorted(later)[:1])
        return inventory


def _with_state(folder: Layout, chain: Chain, query: Query, key: bytes | None) -> Inventory:
    sealed = {run_id: bool(flag) for run_id, flag in sorted(query("SELECT id, sealed FROM runs"))}
    inventory = Inventory(
        chain, [each for each in chain.run_folders if each in sealed or each in chain.trusted], sealed
    )
    inventory.sources = [name for (name,) in query("SELECT name FROM sources")]
    last = max(sealed, default="")
    for run_id in (each for each in chain.run_folders if each not in sealed and each not in chain.authentic):
        if run_id in chain.manifests:
            inventory.doubts.append(
                f"the state does not know run {run_id}: that was made up, or the state is an older copy; "
                "run `dcrawl recover`"
            )
        elif run_id > last:
            inventory.doubts.append(_unlisted_run(run_id))
    inventory.doubts += chain.gaps(sealed)
    newest = max(chain.authentic, default="")
    signatures = Signatures(query, key)
    jobs = dict(query(_LATE_JOBS, newest)) if key else {}
    unsigned = {
        run_id: job
        for run_id, job in jobs.items()
        if not signatures.holds(run_subject(run_id), job, chain.seal_of(run_id, is_sealed=sealed[run_id]))
    }
    is_old = bool(newest) and chain.authentic[newest].format_version < _FIRST_FORMAT_WITH_SIGNED_STATE
    inventory.is_state_signed = len(unsigned) < len(jobs) or bool(newest and not is_old)
    for run_id in unsigned.keys() & chain.authentic.keys():  # Only the key can say that its own seal did not hold.
        sealed[run_id] = True
        if inventory.is_state_signed:
            inventory.doubts.append(unsigned_run(run_id, last))
    inventory.unsigned_runs = [run_id for run_id in inventory.open_runs if run_id in unsigned]
    for earlier, run_id in zip([None, *sealed], sealed, strict=False):
        if sealed[run_id] and run_id in chain.trusted:
            continue
        rows = list(query("SELECT path, size, sha256 FROM files WHERE run = ? ORDER BY path", run_id))
        records = sound = {path: FileRecord(run_id, size, sha256) for path, size, sha256 in rows}
        is_lost = sealed[run_id] and run_id not in chain.manifests
        if is_old and not inventory.is_state_signed and run_id == last > newest and not sealed[run_id]:
            # Format 1 did not sign a stopped run. It may add files, but not change what the key has signed for.
            sound = {
                path: record
                for path, record in records.items()
                if not (path in chain.files or is_merged(path) or is_run_file(path))
            }
            if len(sound) < len(records):
                inventory.doubts.append(unsigned_change(last))
        elif inventory.is_state_signed or newest:
            sound = {
                path: record
                for path, record in records.items()
                if signatures.holds(file_subject(path), run_id, record.sha256)
            }
            if len(sound) < len(records) or run_id in unsigned:
                if not is_lost:
                    inventory.doubts.append(unsigned_run(run_id, last))
                elif chain.vouches_for_lost(run_id, earlier, rows):
                    sound = records
                else:
                    fault = "cannot be read" if run_id in chain.unreadable else "is missing"
                    fact = f"runs/{run_id}/manifest.json {fault}, so no signature covers that run's files; {RECOVER}"
                    inventory.doubts.append(_unless_accepted(fact, last))
        inventory.recorded |= sound
    merged = (name for name in inventory.recorded if is_merged(name) and inventory.may_be_absent(name))
    inventory.unplaced = {name for name in merged if not (folder.root / name).exists()}
    if last in inventory.open_runs and _is_in_a_cluster(query, signatures if inventory.is_state_signed else None):
        inventory.lent_run = last
    return inventory


def _is_in_a_cluster(query: Query, signatures: Signatures | None) -> bool:
    if pointer := moved_to(query):
        return signatures is None or pointer.is_signed(signatures)
    return signatures is None and bool(list(query("SELECT 1 FROM loans")))  # Format 1 signed nothing in its state.


def unsigned_run(run_id: str, last_run: str) -> str:
    fact = f"{KEY_VARIABLE} does not vouch for all of run {run_id}: it was forged or changed, or made without this key"
    return _unless_accepted(fact, last_run)


def unsigned_change(run_id: str) -> str:
    fact = f"run {run_id} has no signature, yet changes signed files: it was forged, or is a redaction that was stopped"
    return _unless_accepted(fact, run_id)


def _unless_accepted(fact: str, last_run: str) -> str:
    return (
        f"{fact}. If you know the folder to be yours, set {TRUST_VARIABLE}={last_run} until the next run has signed "
        f"for it. Or unset {KEY_VARIABLE} to read it unchecked"
    )


def _unlisted_run(run_id: str) -> str:
    return (
        f"the manifest of run {run_id} is missing or damaged, and no state lists its files; restore the manifest or "
        "the state, or run `dcrawl recover`"
    )


def _ask(connection: sqlite3.Connection, sql: str, *values: Any) -> list[Any]:
    return connection.execute(sql, values).fetchall()
