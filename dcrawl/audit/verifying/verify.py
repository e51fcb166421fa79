"""Checking a collection: its files against their manifests, its rows against the WARC, its CSV against its ledger."""

import hmac
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from dcrawl.audit import claims, ledger_csv
from dcrawl.audit.csv_lines import csv_line
from dcrawl.audit.verifying.proof import Prover
from dcrawl.audit.verifying.strangers import data_files, is_blank_table
from dcrawl.errors import StoreError
from dcrawl.store.files import entry_at, sha256_of
from dcrawl.store.folder import Folder, count_rows, read_rows
from dcrawl.store.manifests import KEY_VARIABLE, Manifest
from dcrawl.store.state.runs import MIGRATION, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.tables import LEDGER

_MOST_PROBLEMS = 100


@dataclass
class Verification:
    """What `verify` found wrong, what it could not check, and how much it did check."""

    problems: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    checked: Counter[str] = field(default_factory=Counter)
    problem_count: int = 0

    def problem(self, text: str) -> None:
        self.problem_count += 1
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(text)

    def as_json(self) -> dict[str, Any]:
        checked = {name: self.checked[name] for name in ("runs", "files", "rows", "quotes", "signatures")}
        return {"ok": not self.problem_count, **vars(self), "checked": checked}


def verify(folder: Folder, key: bytes | None) -> Verification:
    return _Verifier(Folder(folder.root, key or b"")).run()


class _Verifier:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._key = folder.key
        self._result = Verification()
        # A file is recorded before it is put in place, so with this order a run that is going raises no alarm.
        self._found = list(data_files(folder))
        self._inventory = folder.inventories.afresh()
        self._tables = folder.table_names()
        self._unsealed = [each for each in self._inventory.open_runs if each not in self._inventory.chain.trusted]
        self._signed_without_key = False

    def run(self) -> Verification:
        self._check_state()
        self._check_runs()
        self._check_files()
        self._check_for_strangers()
        prover = Prover(self._folder)
        for table in self._tables:
            for part in self._parts(table):
                try:
                    for problem in prover.prove(table, part):
                        self._result.problem(problem)
                except StoreError as error:
                    self._result.problem(str(error))
        self._result.checked["rows"] = prover.rows
        self._check_quotes()
        try:
            self._check_ledger_csv()
        except (StoreError, KeyError) as error:
            self._result.problem(f"ledger.csv cannot be compared with the ledger table: {error}")
        if self._signed_without_key:
            self._result.not_checked.append(f"the signatures, because {KEY_VARIABLE} is not set")
        return self._result

    def _parts(self, table: str) -> list[Path]:
        """With those that have changed, whose rows may tell how."""
        paths = filter(None, map(self._folder.inside, self._inventory.names_in(table)))
        return [path for path in paths if path.is_file()]

    def _check_state(self) -> None:
        inventory = self._inventory
        if inventory.state_error:
            self._result.problem(inventory.state_error)
        elif inventory.open_runs:
            with snapshot(self._folder) as db:
                if db and Runs(db).stopped_redaction():
                    self._result.problem("a redaction was stopped before its end; run it, or the job, again")
                migrations = [run.id for run in Runs(db).all() if MIGRATION in run.job] if db else []
            # Only the last run can be open, and a migration that came before it.
            for run_id in self._unsealed:
                if run_id not in (inventory.last_run, *migrations[-1:]):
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
            span = f"run {unsigned[0]}" if len(unsigned) == 1 else f"{len(unsigned):,} runs up to {unsigned[-1]}"
            result.not_checked.append(f"who sealed {span}: a later run signed that as it found it")

    def _check_manifest(self, manifest: Manifest, previous: Manifest | None) -> None:
        name = f"runs/{manifest.run_id}/manifest.json"
        if not manifest.follows(previous):
            self._result.problem(f"{name} does not follow from the manifest before it: a run was changed or removed")
        if manifest.is_signed:
            self._count_signature(name, is_right=manifest.has_right_signature)
        self._result.checked["runs"] += 1

    def _check_files(self) -> None:
        """Each by the last run that wrote it. No earlier look at a file counts here."""
        inventory = self._inventory
        for name in {**inventory.chain.files, **inventory.recorded}:
            path, records = self._folder.inside(name), inventory.records_of(name)
            entry = entry_at(path) if path else None
            if path is None or entry is None or entry.is_folder:
                if not inventory.may_be_absent(name):
                    self._result.problem(f"{name} is missing")
                continue
            if records[0].sha256 is None and name.startswith("warc/") and name not in inventory.chain.files:
                continue  # It is still being written.
            found = entry.size, sha256_of(path)
            if all((record.size, record.sha256) != found for record in records):
                since = "wrote it" if inventory.may_be_absent(name) else "was sealed"
                self._result.problem(f"{name} has changed since its run {since}")
            self._result.checked["files"] += 1

    def _count_signature(self, name: str, *, is_right: bool) -> None:
        if not self._key:
            self._signed_without_key = True
        elif is_right:
            self._result.checked["signatures"] += 1
        else:
            self._result.problem(f"the signature of {name} is wrong: the file was changed, or the key is another one")

    def _check_quotes(self) -> None:
        try:
            stated = claims.read_claims(self._folder)
            for claim, fault in claims.faults(stated, claims.quoted_rows(self._folder, stated)):
                self._result.problem(f"the claim {claim.id} {fault}")
            self._result.checked["quotes"] = len(stated)
        except (StoreError, KeyError) as error:
            self._result.problem(f"the claims' quotes cannot be checked: {error}")

    def _check_for_strangers(self) -> None:
        """Other programs take in every file of a table's folder, so one that no run added changes the data."""
        inventory = self._inventory
        for name in self._found:
            if inventory.records_of(name) or is_blank_table(self._folder, name, self._tables):
                continue
            place, _, own = name.rpartition("/")
            if place in ("warc", *self._tables) and inventory.lent_run and own.startswith(f"{inventory.lent_run}-"):
                self._result.not_checked.append(f"{name}, of which only the cluster's database can have a record")
            else:
                self._result.problem(f"{name} is in no run's manifest")

    def _check_ledger_csv(self) -> None:
        folder = self._folder
        stated = folder.ledger_signature.read_text(errors="replace") if folder.ledger_signature.exists() else None
        if not folder.ledger_csv.exists():
            last = next(filter(None, map(folder.run_json, reversed(folder.run_ids()))), {})
            if not self._unsealed and last.get("job", {}).get("ledger_csv"):
                self._result.problem("ledger.csv is missing; the next run writes it again")
            return
        signer = ledger_csv.Signer(self._key) if self._key else None
        with folder.ledger_csv.open("rb") as file:
            if not self._csv_matches_table(file, signer):
                self._result.problem("ledger.csv differs from the ledger table; the next run writes it again")
                return
        self._result.checked["files"] += 1
        if stated is not None:
            expected = signer.line().strip().encode() if signer else b""
            self._count_signature("ledger.csv", is_right=hmac.compare_digest(stated.strip().encode(), expected))
        elif signer and not self._unsealed:
            self._result.problem(f"ledger.csv is not signed, though {KEY_VARIABLE} is set")

    def _csv_matches_table(self, file: BinaryIO, signer: ledger_csv.Signer | None) -> bool:
        """The CSV must have every sealed row, and may lag behind an unsealed run."""
        parts = self._folder.parts(LEDGER.name)
        sealed_rows = count_rows(part for part in parts if self._folder.relative(part) in self._inventory.chain.files)
        for number, cells in enumerate(ledger_csv.cells_of(read_rows(parts, ledger_csv.COLUMNS))):
            line = csv_line(cells)
            if (found := file.read(len(line))) != line:
                return not found and number > sealed_rows
            if signer:
                signer.add(cells)
        return not file.read(1)
