"""Checking `ledger.csv` against the ledger table, and its signature."""

import hmac
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import BinaryIO

from dcrawl.audit.csv_lines import csv_line, inert_lines
from dcrawl.audit.ledger_csv import COLUMNS, Signer, cells_of, signature_line
from dcrawl.audit.verifying.result import Verification
from dcrawl.errors import StoreError
from dcrawl.store.folder import Folder, count_rows, read_batches, read_rows
from dcrawl.store.index.ledger_end import LedgerEnd
from dcrawl.store.inventory import Inventory
from dcrawl.store.layout import is_merged
from dcrawl.store.manifests import KEY_VARIABLE
from dcrawl.tables import LEDGER

_DIFFERS = "ledger.csv differs from the ledger table; the next run writes it again"


class LedgerCheck:
    """The CSV must have every sealed row. It may lag behind an unsealed run, and end within one of its lines."""

    def __init__(self, folder: Folder, inventory: Inventory, result: Verification, *, is_sealed: bool) -> None:
        self._folder, self._inventory, self._result, self._is_sealed = folder, inventory, result, is_sealed

    def check_whole(self) -> None:
        folder = self._folder
        if not folder.ledger_csv.exists():
            last = next(filter(None, map(folder.run_json, reversed(folder.run_ids()))), {})
            if self._is_sealed and last.get("job", {}).get("ledger_csv"):
                self._result.problem("ledger.csv is missing; the next run writes it again")
            return
        stated, signer = self._stated_signature(), Signer(folder.key) if folder.key else None
        with self._reading() as file:
            if self._matches_table(file, signer):
                self._check_signature(stated, signer.line() if signer else "")
            else:
                self._result.problem(_DIFFERS)

    def check_end(self, is_recent: Callable[[str], bool]) -> None:
        """The rows of the last parts are compared. For the rest, it goes by what the last run noted of the file."""
        folder, inventory = self._folder, self._inventory
        stated, end = self._stated_signature(), LedgerEnd.read(folder, folder.key)
        names = inventory.names_in(LEDGER.name)
        hashes = {name: inventory.records_of(name)[0].sha256 or "" for name in names}
        is_noted = end and end.begins(hashes) and not inventory.chain.files.keys() & names[end.part_count :]
        if not (end and is_noted and end.is_intact(folder.ledger_csv) and folder.ledger_csv.stat().st_size == end.size):
            self.check_whole()
            return
        with self._reading() as file:
            recent = folder.checked(list(takewhile(is_recent, reversed(names[: end.part_count]))))
            file.seek(max(end.size - sum(map(len, map(inert_lines, read_batches(recent, COLUMNS)))), 0))
            if all(file.read(len(lines)) == lines for lines in map(inert_lines, read_batches(recent, COLUMNS))):
                self._check_signature(stated, signature_line(end.mac.hexdigest()) if end.mac else "")
            else:
                self._result.problem(_DIFFERS)

    @contextmanager
    def _reading(self) -> Iterator[BinaryIO]:
        with self._folder.ledger_csv.open("rb") as file:
            try:
                yield file
            except (StoreError, KeyError) as error:
                self._result.problem(f"ledger.csv cannot be compared with the ledger table: {error}")

    def _stated_signature(self) -> str | None:
        try:
            return self._folder.ledger_signature.read_text(errors="replace")
        except FileNotFoundError:
            return None

    def _check_signature(self, stated: str | None, expected: str) -> None:
        self._result.checked["files"] += 1
        if stated is not None:
            is_right = hmac.compare_digest(stated.strip().encode(), expected.strip().encode())
            self._result.count_signature("ledger.csv", is_right=is_right, has_key=bool(expected))
        elif expected and self._is_sealed:
            self._result.problem(f"ledger.csv is not signed, though {KEY_VARIABLE} is set")

    def _matches_table(self, file: BinaryIO, signer: Signer | None) -> bool:
        folder, inventory = self._folder, self._inventory
        left = file.seek(0, os.SEEK_END)  # A run may add to it meanwhile.
        file.seek(0)
        parts = folder.parts(LEDGER.name)
        names = {folder.relative(part): part for part in parts}
        # A compaction that is not sealed holds rows that are.
        sealed_rows = count_rows(
            part for name, part in names.items() if name in inventory.chain.files or is_merged(name)
        )
        for number, cells in enumerate(cells_of(read_rows(parts, COLUMNS))):
            line = csv_line(cells)
            if (found := file.read(min(len(line), left))) != line:
                return line.startswith(found) and number > sealed_rows
            left -= len(line)
            if signer:
                signer.add(cells)
        return not left
