"""Checking a collection: its files against their manifests, its rows against the WARC, its CSV against its ledger."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from dcrawl.audit import claims
from dcrawl.audit.verifying.ledger_check import LedgerCheck
from dcrawl.audit.verifying.proof import Prover
from dcrawl.audit.verifying.result import Verification
from dcrawl.audit.verifying.strangers import data_files, is_blank_table
from dcrawl.errors import StoreError, UsageError
from dcrawl.items import Row
from dcrawl.store.files import entry_at, sha256_of
from dcrawl.store.folder import Folder
from dcrawl.store.manifests import KEY_VARIABLE, FileRecord, Manifest
from dcrawl.store.state.runs import MIGRATION, RECOVERY, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.tables import DOCUMENTS, records_name

__all__ = ["Verification", "verify", "verify_rows"]


def verify(folder: Folder, key: bytes | None, since: str | None = None) -> Verification:
    """`since` is a run's id, or its start. Then only what that run and later ones wrote is read, and the chain."""
    own = Folder(folder.root, key or b"")
    with own.keeping_parts():
        # A file is recorded before it is put in place, so with this order a run that is going raises no alarm.
        found = list(data_files(own))
        return _Verifier(own, by_catalog=False).check_folder(found, since)


def verify_rows(
    folder: Folder, key: bytes | None, stated: Sequence[claims.Claim], run_ids: Iterable[str] = ()
) -> Verification:
    """Only the chain, `ledger.csv`, the rows that some claims quote and their WARC records, and some `run.json`."""
    own = Folder(folder.root, key or b"")
    with own.keeping_parts():
        return _Verifier(own, by_catalog=True).check_claims(stated, run_ids)


class _Verifier:
    def __init__(self, folder: Folder, *, by_catalog: bool) -> None:
        self._folder = folder
        self._key = folder.key
        self._result = Verification()
        self._inventory = folder.inventories.afresh(by_catalog=by_catalog)
        self._tables = folder.table_names()
        self._unsealed = [each for each in self._inventory.open_runs if each not in self._inventory.chain.trusted]
        self._prover = Prover(folder)
        self._ledger = LedgerCheck(folder, self._inventory, self._result, is_sealed=not self._unsealed)

    def check_folder(self, found: list[str], since: str | None) -> Verification:
        inventory, result = self._inventory, self._result
        first = "" if since is None else self._run_named(since)

        def is_recent(name: str) -> bool:
            return inventory.records_of(name)[0].run >= first

        self._check_state()
        self._check_runs()
        for name in inventory.names():
            self._check_file(name, inventory.records_of(name), is_read=is_recent(name))
        self._check_for_strangers(found)
        self._check_catalog()
        for table in self._tables:
            for part in self._parts(table, is_recent):
                try:
                    for problem in self._prover.prove(table, part):
                        result.problem(problem)
                except StoreError as error:
                    result.problem(str(error))
        self._check_quotes(lambda: [each for each in claims.read_claims(self._folder) if each.row["run_id"] >= first])
        if earlier := [run_id for run_id in inventory.run_ids if run_id < first]:
            self._ledger.check_end(is_recent)
            result.not_checked.append(f"the content of the files and rows of {_runs(earlier)}")
        else:
            self._ledger.check_whole()
        result.checked["rows"] = self._prover.rows
        result.not_checked += self._prover.unproved()
        return result

    def check_claims(self, stated: Sequence[claims.Claim], run_ids: Iterable[str]) -> Verification:
        self._check_state()
        self._check_runs()
        for run_id in run_ids:
            self._check_run_json(run_id)
        for row in self._check_quotes(lambda: stated):
            table = records_name(row["source"]) if "data" in row else DOCUMENTS.name
            for problem in self._prover.prove_rows(table, [row]):
                self._result.problem(problem)
        self._ledger.check_end(lambda name: False)
        self._result.checked["rows"] = self._prover.rows
        self._result.not_checked += self._prover.unproved()
        return self._result

    def _run_named(self, start: str) -> str:
        run_ids, start = self._inventory.run_ids, start.strip().removesuffix("/").rpartition("/")[2]
        if named := [run_id for run_id in run_ids if start and run_id.startswith(start)]:
            return named[0]
        raise UsageError(f'{self._folder.root} has no run "{start[:100]}"; its last are {", ".join(run_ids[-5:])}')

    def _parts(self, table: str, is_wanted: Callable[[str], bool]) -> list[Path]:
        """With those that have changed, whose rows may tell how."""
        paths = filter(None, map(self._folder.inside, filter(is_wanted, self._inventory.names_in(table))))
        return [path for path in paths if path.is_file()]

    def _check_state(self) -> None:
        inventory = self._inventory
        if inventory.state_error:
            self._result.problem(inventory.state_error)
        elif inventory.sealed is None and inventory.run_ids and self._folder.database.is_file():
            self._result.problem(f"{self._folder.database} is empty")
        elif inventory.open_runs:
            with snapshot(self._folder) as db:
                if db and Runs(db).stopped_redaction():
                    self._result.problem("a redaction was stopped before its end; run it, or the job, again")
                earlier = [run.id for run in Runs(db).unsealed() if {MIGRATION, RECOVERY} & {*run.job}] if db else []
            # Only the last run can be open, and a migration or a recovery that came before it.
            for run_id in self._unsealed:
                if run_id not in (inventory.last_run, *earlier):
                    self._result.problem(f"the manifest of run {run_id} is missing")
        for doubt in inventory.doubts:
            self._result.problem(doubt)

    def _check_runs(self) -> None:
        inventory, chain, result = self._inventory, self._inventory.chain, self._result
        previous = None
        for run_id in sorted({*chain.run_folders, *(inventory.sealed or ())}):
            is_known = inventory.sealed is not None and run_id in inventory.sealed
            if run_id in chain.unreadable:
                result.problem(f"runs/{run_id}/manifest.json cannot be read: {chain.unreadable[run_id]}")
            elif manifest := chain.manifests.get(run_id):
                if inventory.sealed is not None and not is_known and run_id in chain.authentic:
                    result.problem(f"the state does not know run {run_id}, so it is an older copy")
                self._check_manifest(manifest, previous)
                previous = manifest
            elif run_id in inventory.open_runs:
                result.not_checked.append(
                    f"the files of run {run_id}, which is not sealed: it is going, or was stopped"
                )
            elif not is_known:
                result.problem(f"run {run_id} has no manifest, and the state does not know it")
            else:
                result.problem(f"the manifest of run {run_id} is missing")
        for run_id in inventory.unsigned_runs:
            result.not_checked.append(f"who wrote run {run_id}: no signature covers it, so its rows could be anyone's")
        # Otherwise anyone could alter a signed folder, and just leave the signature off.
        if self._key and previous and not previous.is_signed:
            result.problem(
                f"the newest manifest is not signed, though {KEY_VARIABLE} is set; unset it to check the rest"
            )
        elif unsigned := [run_id for run_id, manifest in chain.authentic.items() if not manifest.is_signed]:
            result.not_checked.append(f"who sealed {_runs(unsigned)}: a later run signed that as it found it")

    def _check_manifest(self, manifest: Manifest, previous: Manifest | None) -> None:
        name = f"runs/{manifest.run_id}/manifest.json"
        if not self._inventory.chain.is_linked(previous, manifest):
            self._result.problem(f"{name} does not follow from the manifest before it: a run was changed or removed")
        if manifest.is_signed:
            self._result.count_signature(name, is_right=manifest.has_right_signature, has_key=bool(self._key))
        self._result.checked["runs"] += 1

    def _check_file(self, name: str, records: list[FileRecord], *, is_read: bool = True) -> None:
        """By the last run that wrote it. No earlier look at it counts here. Unless it is read, only its size does."""
        inventory, path = self._inventory, self._folder.inside(name)
        entry = entry_at(path) if path else None
        is_new = name in inventory.recorded and inventory.may_be_absent(name)
        if path is None or entry is None or entry.is_folder:
            if not is_new:
                self._result.problem(f"{name} is missing")
            return
        if records[0].sha256 is None and name.startswith("warc/") and name not in inventory.chain.files:
            return  # It is still being written.
        sha256 = sha256_of(path) if is_read else None
        if not any(record.size == entry.size and sha256 in (None, record.sha256) for record in records):
            self._result.problem(f"{name} has changed since its run {'wrote it' if is_new else 'was sealed'}")
        self._result.checked["files"] += is_read

    def _check_run_json(self, run_id: str) -> None:
        """The catalog has no record of it, so its manifest is read."""
        name, known = f"runs/{run_id}/run.json", self._inventory.chain.manifests.get(run_id)
        if known is None:  # It is not sealed, or that was reported.
            return
        with suppress(OSError, ValueError):
            manifest = Manifest.parse(self._folder.manifest(run_id).read_bytes(), self._key)
            if manifest.sha256 == known.sha256:
                if name in manifest.files:
                    self._check_file(name, self._inventory.records_of(name) or [manifest.files[name]])
                return
        self._result.problem(f"runs/{run_id}/manifest.json is missing or has changed")

    def _check_quotes(self, read: Callable[[], Sequence[claims.Claim]]) -> list[Row]:
        """Returns the rows that are quoted."""
        try:
            stated = read()
            quoted = claims.quoted_rows(self._folder, stated)
            faults = list(claims.faults(stated, quoted))
            withdrawals = claims.read_entries(self._folder, claims.WITHDRAWAL) if faults else []
            for claim, fault in faults:
                if any(each.notes.get("of") == claim.id for each in withdrawals):
                    self._result.not_checked.append(f"the claim {claim.id}, which was withdrawn, and {fault}")
                else:
                    self._result.problem(f"the claim {claim.id} {fault}")
            self._result.checked["quotes"] = len(stated)
        except (StoreError, KeyError) as error:
            self._result.problem(f"the claims' quotes cannot be checked: {error}")
            return []
        return list(quoted.values())

    def _check_catalog(self) -> None:
        """Readers go by it, and without a key nothing else vouches for it."""
        own, theirs = self._inventory.chain, Folder(self._folder.root, self._key or b"").inventories.current().chain
        seals = [{run_id: each.sha256 for run_id, each in chain.manifests.items()} for chain in (own, theirs)]
        files = [
            {name: chain.files[name] for names in chain.places.values() for name in names} for chain in (own, theirs)
        ]
        if seals[0] == seals[1] and own.trusted.keys() == theirs.trusted.keys() and files[0] != files[1]:
            self._result.problem(f"{self._folder.relative(self._folder.catalog)} differs from the manifests; delete it")

    def _check_for_strangers(self, found: list[str]) -> None:
        """Other programs take in every file of a table's folder, so one that no run added changes the data."""
        inventory = self._inventory
        for name in found:
            place, _, own = name.rpartition("/")
            if name in inventory.merged:
                if (self._folder.root / name).exists():
                    cure = "`dcrawl compact` removes it"
                    self._result.problem(f"{name} was merged, so other programs read its rows twice; {cure}")
            elif inventory.records_of(name) or is_blank_table(self._folder, name, self._tables):
                continue
            elif place in ("warc", *self._tables) and inventory.lent_run and own.startswith(f"{inventory.lent_run}-"):
                self._result.not_checked.append(f"{name}, of which only the cluster's database can have a record")
            else:
                self._result.problem(f"{name} is in no run's manifest")


def _runs(run_ids: list[str]) -> str:
    return f"run {run_ids[0]}" if len(run_ids) == 1 else f"{len(run_ids):,} runs up to {run_ids[-1]}"
