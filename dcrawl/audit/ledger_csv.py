"""`ledger.csv`, in the D Research format, and its signature."""

import hashlib
import hmac
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from dcrawl.audit.csv_lines import csv_line, inert, inert_lines
from dcrawl.background import ahead
from dcrawl.items import Row
from dcrawl.store.files import appending
from dcrawl.store.folder import Folder, read_batches
from dcrawl.store.index.ledger_end import LedgerEnd
from dcrawl.tables import LEDGER, LEDGER_CSV_COLUMNS

COLUMNS = [column.name for column in LEDGER_CSV_COLUMNS]
SIGNATURE_SCHEME = "d-research-skill/hmac-sha256/v1"
_BATCH_ROWS = 2048


def cells_of(rows: Iterable[Row]) -> Iterator[Sequence[str]]:
    """The header, then each row's cells."""
    yield COLUMNS
    for row in rows:
        yield [inert(row[name] or "") for name in COLUMNS]


class Signer:
    """Signs the CSV's canonical form: cells stripped, minimal quoting, `\\n` line ends."""

    def __init__(self, key: bytes) -> None:
        self._mac = hmac.new(key, digestmod=hashlib.sha256)

    def add(self, cells: Iterable[str]) -> None:
        self._mac.update(csv_line((cell.strip() for cell in cells), "\n"))

    def line(self) -> str:
        return signature_line(self._mac.hexdigest())


def signature_line(digest: str) -> str:
    return f"{SIGNATURE_SCHEME} {digest}\n"


def write_ledger_csv(folder: Folder, key: bytes | None) -> None:
    """Add the rows that it lacks. It is written anew if it was edited, cut or lost, or if earlier rows have changed.

    What is signed comes from the table, never from the file.
    """
    hashes = folder.part_hashes(LEDGER.name)
    end = LedgerEnd.read(folder, key)
    if end and end.begins(hashes) and end.is_intact(folder.ledger_csv):
        parts = folder.checked(list(hashes)[end.part_count :])
        if parts or folder.ledger_csv.stat().st_size != end.size:
            folder.ledger_signature.unlink(missing_ok=True)  # It must never stand beside a file that it does not sign.
            with appending(folder.ledger_csv, end.size, folder.staging) as file:
                _add_rows(file, end, parts)
    else:
        # The CSV may be the last copy of a lost part's rows.
        end, parts = LedgerEnd.blank(key), folder.checked(hashes)
        with folder.writing(folder.ledger_csv) as file:
            file.write(header := csv_line(COLUMNS))
            end.add(header, csv_line(COLUMNS, "\n"))
            _add_rows(file, end, parts)
            folder.ledger_signature.unlink(missing_ok=True)
    end.cover(hashes)
    end.note(folder.ledger_csv)
    end.write(folder, key)
    if end.mac:
        folder.write_text(folder.ledger_signature, [signature_line(end.mac.hexdigest())])
    else:
        folder.ledger_signature.unlink(missing_ok=True)


def remove_ledger_csv(folder: Folder) -> None:
    """For a job that has turned it off: one from an earlier run would pass for the whole ledger."""
    for path in (folder.ledger_signature, folder.ledger_csv, folder.ledger_end):
        path.unlink(missing_ok=True)


def _add_rows(file: BinaryIO, end: LedgerEnd, parts: list[Path]) -> None:
    def both_forms(batch: Any) -> tuple[bytes, bytes]:
        return inert_lines(batch), inert_lines(batch, "\n", stripped=True) if end.mac else b""

    for lines, canonical in ahead(both_forms, read_batches(parts, COLUMNS, _BATCH_ROWS), threads=2):
        file.write(lines)
        end.add(lines, canonical)
