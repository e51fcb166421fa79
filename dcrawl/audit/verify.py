"""Checking a collection: its files against their manifests, its rows against the WARC, its CSV against its ledger."""

import hmac
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from dcrawl.audit import claims, ledger_csv
from dcrawl.audit.csv_lines import csv_line
from dcrawl.audit.proof import Prover
from dcrawl.errors import StoreError
from dcrawl.store.files import sha256_of
from dcrawl.store.folder import EMPTY_PART, Folder, count_rows, read_rows
from dcrawl.store.manifests import KEY_VARIABLE, signature
from dcrawl.store.state.runs import REDACTION, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.tables import LEDGER

_MOST_PROBLEMS = 100


@dataclass
class Verification:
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
    return _Verifier(folder, key).run()


class _Verifier:
    def __init__(self, folder: Folder, key: bytes | None) -> None:
        self._folder = folder
        self._key = key
        self._result = Verification()
        self._listed: set[str] = set()
        self._rewritten: dict[str, str] = {}  # by path, the last redaction that rewrote it
        self._unsealed: str | None = None
        self._signed_without_key = False

    def run(self) -> Verification:
        self._check_runs()
        self._check_for_strangers()
        prover = Prover(self._folder)
        for table in self._folder.table_names():
            for part in self._folder.parts(table):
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

    def _check_runs(self) -> None:
        folder, result = self._folder, self._result
        known_sealed = self._sealed_in_state()
        run_ids = sorted({*folder.run_ids(), *known_sealed})
        previous, is_signed = None, False
        self._find_rewritten(run_ids)
        for run_id in run_ids:
            if folder.manifest(run_id).exists():
                is_signed = self._check_manifest(run_id, previous)
                previous = run_id
            elif run_id in known_sealed or run_id != run_ids[-1]:
                result.problem(f"the manifest of run {run_id} is missing")
            else:
                self._unsealed = run_id
                result.not_checked.append(
                    f"the files of run {run_id}, which is not sealed: it is going, or was stopped"
                )
        # Otherwise anyone could alter a signed folder, and just leave the signature off.
        if self._key and previous and not is_signed:
            result.problem(
                f"the newest manifest is not signed, though {KEY_VARIABLE} is set; unset it to check the rest"
            )

    def _find_rewritten(self, run_ids: list[str]) -> None:
        """A redaction's manifest speaks for each file that it rewrote. Until it has one, nothing does."""
        for run_id in run_ids:
            if (self._folder.run_json(run_id) or {}).get(REDACTION):
                with suppress(OSError, ValueError, KeyError, TypeError):
                    listed = json.loads(self._folder.manifest(run_id).read_bytes())["files"]
                    self._rewritten |= {entry["path"]: run_id for entry in listed}
        with suppress(StoreError), snapshot(self._folder) as db:
            if db and (run := Runs(db).stopped_redaction()):
                self._result.problem("a redaction was stopped before its end; run it, or the job, again")
                self._rewritten |= dict(db.execute("SELECT path, run FROM files WHERE run = ?", run.id).fetchall())

    def _sealed_in_state(self) -> list[str]:
        try:
            with snapshot(self._folder) as db:
                return Runs(db).sealed_ids() if db else []
        except StoreError as error:
            self._result.problem(str(error))
            return []

    def _check_manifest(self, run_id: str, previous: str | None) -> bool:
        """Returns whether it is signed."""
        folder, result = self._folder, self._result
        name = folder.relative(folder.manifest(run_id))
        self._listed.add(name)
        try:
            manifest = json.loads(folder.manifest(run_id).read_bytes())
            link = {"run_id": previous, "sha256": sha256_of(folder.manifest(previous))} if previous else None
            if manifest["run_id"] != run_id or manifest["previous"] != link:
                result.problem(f"{name} does not follow from the manifest before it: a run was changed or removed")
            for entry in manifest["files"]:
                self._listed.add(entry["path"])
                if self._rewritten.get(entry["path"], run_id) <= run_id:
                    self._check_file(entry["path"], entry["size"], entry["sha256"])
            if "signature" in manifest:
                self._check_signature(name, manifest["signature"], self._key and signature(manifest, self._key))
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            result.problem(f"{name} cannot be read: {error!r}")
            return True
        result.checked["runs"] += 1
        return "signature" in manifest

    def _check_file(self, name: str, size: int, sha256: str) -> None:
        path = self._folder.inside(name)
        if path is None or not path.is_file():
            self._result.problem(f"{name} is missing")
        elif path.stat().st_size != size or sha256_of(path) != sha256:
            self._result.problem(f"{name} has changed since its run was sealed")
        self._result.checked["files"] += 1

    def _check_signature(self, name: str, stated: str, expected: str | bytes | None) -> None:
        if not isinstance(expected, str):
            self._signed_without_key = True
        elif hmac.compare_digest(stated.encode(errors="replace"), expected.encode()):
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
        """Readers take in every file of a table's folder, so one that no run added changes the data."""
        folder = self._folder
        for place in ("warc", *folder.table_names()):
            for path in sorted((folder.root / place).glob("[!.]*")):
                name = folder.relative(path)
                if name in self._listed or self._is_unsealed(path):
                    continue
                if path.name != EMPTY_PART or not _is_empty(path):
                    self._result.problem(f"{name} is in no run's manifest")

    def _is_unsealed(self, path: Path) -> bool:
        """Whether a file is from the unsealed run, or from one that began after the manifests were read."""
        run_id = re.match(r"\d{8}T[\d.]+Z", path.name)
        if run_id is None or not self._folder.run(run_id[0]).is_dir():
            return False
        return self._folder.relative(self._folder.manifest(run_id[0])) not in self._listed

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
            self._check_signature("ledger.csv", stated.strip(), signer.line().strip() if signer else None)
        elif signer and not self._unsealed:
            self._result.problem(f"ledger.csv is not signed, though {KEY_VARIABLE} is set")

    def _csv_matches_table(self, file: BinaryIO, signer: ledger_csv.Signer | None) -> bool:
        """The CSV must have every sealed row, and may lag behind an unsealed run."""
        parts = self._folder.parts(LEDGER.name)
        sealed_rows = count_rows(part for part in parts if not self._is_unsealed(part))
        for number, cells in enumerate(ledger_csv.cells_of(read_rows(parts, ledger_csv.COLUMNS))):
            line = csv_line(cells)
            if (found := file.read(len(line))) != line:
                return not found and number > sealed_rows
            if signer:
                signer.add(cells)
        return not file.read(1)


def _is_empty(part: Path) -> bool:
    try:
        return not count_rows([part])
    except StoreError:
        return False
