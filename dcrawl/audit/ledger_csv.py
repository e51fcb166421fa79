"""`ledger.csv`, in the D Research format, and its signature."""

import csv
import hashlib
import hmac
import io
from collections.abc import Iterable, Iterator, Sequence

from dcrawl.items import Row
from dcrawl.store.folder import Folder, read_batches
from dcrawl.tables import LEDGER, LEDGER_CSV_COLUMNS

COLUMNS = [column.name for column in LEDGER_CSV_COLUMNS]
SIGNATURE_SCHEME = "d-research-skill/hmac-sha256/v1"


def cells_of(rows: Iterable[Row]) -> Iterator[Sequence[str]]:
    """The header, then each row's cells."""
    yield COLUMNS
    for row in rows:
        yield [inert(row[name] or "") for name in COLUMNS]


def csv_line(cells: Iterable[str], ending: str = "\r\n") -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator=ending).writerow(cells)
    return line.getvalue().encode()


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
        for batch in read_batches(folder.parts(LEDGER.name), COLUMNS):
            file.write(_lines([column.to_pylist() for column in batch.columns]))
        if signer:
            for cells in cells_of(folder.rows(LEDGER.name, COLUMNS)):
                signer.add(cells)
        folder.ledger_signature.unlink(missing_ok=True)  # It must never stand beside a file that it does not sign.
    if signer:
        folder.write_text(folder.ledger_signature, [signer.line()])


def _lines(columns: list[list[str | None]]) -> bytes:
    """What `csv_line` gives for each row. Most columns have few distinct values, and each is written only once."""
    written = [map({cell: _quoted(inert(cell or "")) for cell in set(cells)}.__getitem__, cells) for cells in columns]
    return "\r\n".join([*map(",".join, zip(*written, strict=True)), ""]).encode()


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if '"' in cell or "," in cell or "\n" in cell or "\r" in cell else cell


def inert(cell: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell
