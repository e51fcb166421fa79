"""Which runs and files a folder really has: those that a manifest vouches for, or the state while there is none."""

import os
import sqlite3
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

from dcrawl.errors import StoreError
from dcrawl.store import files
from dcrawl.store.layout import Layout
from dcrawl.store.manifests import KEY_VARIABLE, FileRecord, Manifest, lost_manifest_hashes
from dcrawl.store.signatures import Query, Signatures, file_subject, loan_subject, run_subject
from dcrawl.store.state_file import read_only

TRUST_VARIABLE = "DCRAWL_TRUST_RUN"
_FIRST_FORMAT_WITH_SIGNED_STATE = 2


class Chain:
    """The manifests of a folder's runs, as they were at one moment."""

    def __init__(self, folder: Layout, run_ids: list[str], key: bytes | None, known: dict[str, Manifest]) -> None:
        """Those that are `known` are not read again."""
        self._folder, self._key = folder, key
        self.run_folders = run_ids
        found, unread = dict(known), [run_id for run_id in run_ids if run_id not in known]
        self.unreadable: dict[str, str] = {}  # by run, why
        for run_id, data in zip(unread, files.read_each(list(map(folder.manifest, unread))), strict=True):
            try:
                if isinstance(data, Exception):
                    raise data
                if (manifest := Manifest.parse(data, key)).run_id != run_id:
                    raise ValueError("it is another run's")
                found[run_id] = manifest
            except FileNotFoundError:
                pass
            except (OSError, ValueError) as error:
                self.unreadable[run_id] = str(error)
        self.manifests = {run_id: found[run_id] for run_id in run_ids if run_id in found}
        self.authentic = self._authentic()
        # The key speaks only for a folder that it has signed. Another's folder is read as if there were no key.
        self.trusted = self.authentic or self.manifests
        self.files = {path: record for each in self.trusted.values() for path, record in each.files.items()}
        links = pairwise([None, *self.manifests.values()])
        self.is_whole = len(self.trusted) == len(run_ids) and all(
            later and later.follows(earlier) and (later.is_signed or not (earlier and earlier.is_signed))
            for earlier, later in links
        )

    def seal_of(self, run_id: str, *, is_sealed: bool) -> str | None:
        """What a run's signature in the state says of its seal, so that no manifest can be put under it later."""
        manifest = self.manifests.get(run_id)
        return (manifest.sha256 if manifest else "lost") if is_sealed else None

    def vouches_for_lost(self, run_id: str, earlier: str | None, rows: list[tuple[str, int, str]]) -> bool:
        """Whether the state's records rebuild a lost manifest to the hash that an authentic one has of it."""
        links = [each.previous for each in self.authentic.values() if each.previous_run == run_id]
        hashes = lost_manifest_hashes(self._folder, run_id, rows, earlier, self._key) if links else ()
        return any({"run_id": run_id, "sha256": each} in links for each in hashes)

    def gaps(self, known: Container[str] = ()) -> Iterator[str]:
        """Of the runs that have left no trace but the next one's link, unless the state has them as `known`."""
        for run_id, manifest in self.trusted.items():
            if (lost := manifest.previous_run) and lost not in self.run_folders and lost not in known:
                yield f"runs/{lost}, which run {run_id} follows, is missing, and no state lists its files; restore it"

    def _authentic(self) -> dict[str, Manifest]:
        """Those that the key signed, and those whose hash is in one of these."""
        found: dict[str, Manifest] = {}
        linked = set()
        for run_id, manifest in reversed(self.manifests.items()):
            if manifest.has_right_signature or manifest.sha256 in linked:
                found[run_id] = manifest
                linked.add((manifest.previous or {}).get("sha256"))
        return dict(reversed(found.items()))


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
    lent_run: str | None = None  # A cluster's database has the records of this run's files.
    is_state_signed: bool = False  # What the state says was checked with the key.
    unsigned_runs: list[str] = field(default_factory=list)  # open, and not covered by the key that is set
    doubts: list[str] = field(default_factory=list)
    state_error: str | None = None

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

    def names_in(self, place: str) -> list[str]:
        """The files of a table, or the WARC files, oldest first."""
        return sorted(name for name in self.chain.files.keys() | self.recorded if name.rpartition("/")[0] == place)

    def records_of(self, name: str) -> list[FileRecord]:
        """A file that an open run rewrites is recorded before it is moved into place, so it may fit either of two."""
        return [record for record in (self.recorded.get(name), self.chain.files.get(name)) if record]

    def may_be_absent(self, name: str) -> bool:
        """Whether it is a new file of an open run, which may not be in its place yet."""
        return name not in self.chain.files and not (self.sealed or {}).get(self.recorded[name].run)


class Inventories:
    """Takes a folder's inventory, and reads again only what has changed since the last."""

    def __init__(self, folder: Layout, key: bytes | None) -> None:
        self._folder = folder
        self._key = key
        self._chain: tuple[object, Chain] | None = None
        self._last: tuple[object, Inventory] | None = None
        self._unchecked = Inventories(folder, None) if key else None
        self.writer: tuple[Query, bytes | None] | None = None  # the state of this process, and the key of its records

    def current(self) -> Inventory:
        # A run is in the state before it has a folder, so the folders are listed first.
        folder, chain = self._folder, self._current_chain()
        if self.writer:
            return _with_state(chain, *self.writer)
        if folder.is_remote and chain.is_whole and chain.manifests:  # The state would have to be downloaded.
            return Inventory(chain, chain.run_folders)
        stamp = files.entry_at(folder.database), files.entry_at(folder.database_log)
        if self._last is None or self._last[0] != stamp:
            inventory = self._with_saved_state(chain)
            self._last = stamp, inventory
        if self._unchecked and self._last[1].doubts and self._last[1].is_accepted:
            return self._unchecked.current()
        return self._last[1]

    def afresh(self) -> Inventory:
        """From all the manifests and the state, whatever that costs, and on nobody's word."""
        self.forget()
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
            known = dict(list(self._chain[1].manifests.items())[:-2]) if self._chain else {}
            self._chain, self._last = (stamp, Chain(folder, run_ids, self._key, known)), None
        return self._chain[1]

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
                    return _with_state(chain, partial(_ask, connection), self._key)
        except StoreError as error:
            inventory.state_error = str(error)
        for run_id in (each for each in run_ids if each not in chain.trusted):
            if run_id in chain.manifests:
                inventory.doubts.append(unsigned_run(run_id, inventory.last_run))
            else:
                inventory.doubts.append(_unlisted_run(run_id))
        inventory.doubts += chain.gaps()
        return inventory


def _with_state(chain: Chain, query: Query, key: bytes | None) -> Inventory:
    sealed = {run_id: bool(flag) for run_id, flag in query("SELECT id, sealed FROM runs ORDER BY id")}
    inventory = Inventory(
        chain, [each for each in chain.run_folders if each in sealed or each in chain.trusted], sealed
    )
    inventory.sources = [name for (name,) in query("SELECT name FROM sources")]
    last = max(sealed, default="")
    for run_id in (each for each in chain.run_folders if each not in sealed and each not in chain.authentic):
        if run_id in chain.manifests:
            inventory.doubts.append(
                f"the state does not know run {run_id}: that was made up, or the state is an older copy"
            )
        elif run_id > last:
            inventory.doubts.append(_unlisted_run(run_id))
    inventory.doubts += chain.gaps(sealed)
    newest = max(chain.authentic, default="")
    signatures = Signatures(query, key)
    jobs = dict(query("SELECT id, job FROM runs WHERE id > ? OR sealed = 0", newest)) if key else {}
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
            sound = {path: record for path, record in records.items() if path not in chain.files}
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
                    fact = f"runs/{run_id}/manifest.json {fault}, so no signature covers that run's files; restore it"
                    inventory.doubts.append(_unless_accepted(fact, last))
        inventory.recorded |= sound
    is_lent = last in inventory.open_runs and list(query("SELECT 1 FROM loans"))
    if is_lent and (not inventory.is_state_signed or signatures.holds(loan_subject(last))):
        inventory.lent_run = last
    return inventory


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
        f"the state. If it is the last run, move runs/{run_id} away to read the others"
    )


def _ask(connection: sqlite3.Connection, sql: str, *values: Any) -> list[Any]:
    return connection.execute(sql, values).fetchall()
