"""Which runs and files a folder really has: those that a manifest vouches for, or the state while there is none."""

import sqlite3
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

from dcrawl.errors import StoreError
from dcrawl.store import files
from dcrawl.store.layout import Layout
from dcrawl.store.manifests import KEY_VARIABLE, FileRecord, Manifest
from dcrawl.store.signatures import Query, Signatures, file_subject, loan_subject, run_subject
from dcrawl.store.state_file import read_only

TRUST_VARIABLE = "DCRAWL_TRUST_RUN"
_FIRST_FORMAT_WITH_SIGNED_STATE = 2


class Chain:
    """The manifests of a folder's runs, as they were at one moment."""

    def __init__(self, folder: Layout, run_ids: list[str], key: bytes | None, known: dict[str, Manifest]) -> None:
        """Those that are `known` are not read again."""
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
    doubts: list[str] = field(default_factory=list)
    state_error: str | None = None

    @property
    def open_runs(self) -> list[str]:
        return [run_id for run_id, is_sealed in (self.sealed or {}).items() if not is_sealed]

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
        return self._last[1]

    def afresh(self) -> Inventory:
        """From all the manifests and the state, whatever that costs."""
        self.forget()
        return self._with_saved_state(self._current_chain())

    def forget(self) -> None:
        self._chain = self._last = None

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
        for run_id in run_ids:
            # With no state at all, a last run that has no manifest cannot be told from a made-up one, and is left out.
            is_unsealed = run_id == run_ids[-1] and run_id not in chain.manifests and run_id not in chain.unreadable
            if run_id not in chain.trusted and (inventory.state_error or not is_unsealed):
                inventory.doubts.append(f"run {run_id} has no sound manifest, and no state vouches for it")
        return inventory


def _with_state(chain: Chain, query: Query, key: bytes | None) -> Inventory:
    sealed = {run_id: bool(flag) for run_id, flag in query("SELECT id, sealed FROM runs ORDER BY id")}
    inventory = Inventory(
        chain, [each for each in chain.run_folders if each in sealed or each in chain.trusted], sealed
    )
    inventory.sources = [name for (name,) in query("SELECT name FROM sources")]
    inventory.doubts += (
        f"the state does not know run {run_id}: that was made up, or the state is an older copy"
        for run_id in chain.manifests
        if run_id not in sealed and run_id not in chain.authentic
    )
    newest = max(chain.authentic, default="")
    signatures = Signatures(query, key)
    jobs = dict(query("SELECT id, job FROM runs WHERE id > ? OR sealed = 0", newest)) if key else {}
    signed = {
        run_id
        for run_id, job in jobs.items()
        if signatures.holds(run_subject(run_id), job, chain.seal_of(run_id, is_sealed=sealed[run_id]))
    }
    is_old = bool(newest) and chain.authentic[newest].format_version < _FIRST_FORMAT_WITH_SIGNED_STATE
    inventory.is_state_signed = bool(key and (signed or (newest and not is_old)))
    for run_id, is_sealed in sealed.items():
        if is_sealed and run_id in chain.trusted:
            continue
        rows = query("SELECT path, size, sha256 FROM files WHERE run = ?", run_id)
        records = {path: FileRecord(run_id, size, sha256) for path, size, sha256 in rows}
        if inventory.is_state_signed or (key and newest and is_sealed):
            sound = {
                path: record
                for path, record in records.items()
                if signatures.holds(file_subject(path), run_id, record.sha256)
            }
            if len(sound) < len(records) or (run_id in jobs and run_id not in signed):
                inventory.doubts.append(unsigned_run(run_id, max(sealed)))
            records = sound
        inventory.recorded |= records
    if sealed and list(query("SELECT 1 FROM loans")):
        last = max(sealed)
        if not sealed[last] and (not inventory.is_state_signed or signatures.holds(loan_subject(last))):
            inventory.lent_run = last
    return inventory


def unsigned_run(run_id: str, last_run: str) -> str:
    return (
        f"{KEY_VARIABLE} does not vouch for all of run {run_id}: it was forged or changed, or made without the key. "
        f"If you know it to be yours, run the job once with {TRUST_VARIABLE}={last_run}"
    )


def _ask(connection: sqlite3.Connection, sql: str, *values: Any) -> list[Any]:
    return connection.execute(sql, values).fetchall()
