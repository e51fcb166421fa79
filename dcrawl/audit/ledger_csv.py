"""`ledger.csv`, in the D Research format, and its signature."""

import hashlib
import hmac
from collections.abc import Iterable, Iterator, Sequence

from dcrawl.audit.csv_lines import csv_line, inert, inert_lines
from dcrawl.background import ahead
from dcrawl.items import Row
from dcrawl.store.folder import Folder, read_batches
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
        return f"{SIGNATURE_SCHEME} {self._mac.hexdigest()}\n"


def write_ledger_csv(folder: Folder, key: bytes | None) -> None:
    """Write the whole ledger table again, which also repairs a file that was edited or lost."""
    signer = Signer(key) if key else None
    with folder.writing(folder.ledger_csv) as file:
        file.write(csv_line(COLUMNS))
        file.writelines(ahead(inert_lines, read_batches(folder.parts(LEDGER.name), COLUMNS, _BATCH_ROWS), threads=2))
        if signer:
            for cells in cells_of(folder.rows(LEDGER.name, COLUMNS)):
                signer.add(cells)
        folder.ledger_signature.unlink(missing_ok=True)  # It must never stand beside a file that it does not sign.
    if signer:
        folder.write_text(folder.ledger_signature, [signer.line()])
