"""What a source remembers of the inputs that an earlier one gave it, for `each.refresh` and `each.carry`."""

from collections.abc import Mapping
from typing import NamedTuple

from dcrawl.store.state.database import Database, upsert
from dcrawl.store.state.fingerprints import fingerprint_of

_COLUMNS = "value, page, carried, asked_at"
_SAVE = upsert("known_inputs", "source fingerprint", _COLUMNS.replace(",", ""))


class KnownInput(NamedTuple):
    """One input, in however many spellings and rows."""

    value: str
    page: str  # the key of the URL that gave its row
    carried: str | None  # that row's cells, as `Each.cells` writes them; None once no current row has it
    asked_at: float = 0.0


def input_fingerprint(identity: str) -> int:
    return fingerprint_of("input", identity)


class KnownInputs:
    """One source's, by fingerprint."""

    def __init__(self, db: Database, source_id: int) -> None:
        self._db = db
        self._source = source_id

    def get(self, fingerprint: int) -> KnownInput | None:
        sql = f"SELECT {_COLUMNS} FROM known_inputs WHERE source = ? AND fingerprint = ?"
        row = self._db.row(sql, self._source, fingerprint)
        return KnownInput(*row) if row else None

    def all(self) -> dict[int, KnownInput]:
        rows = self._db.execute(f"SELECT fingerprint, {_COLUMNS} FROM known_inputs WHERE source = ?", self._source)
        return {fingerprint: KnownInput(*others) for fingerprint, *others in rows}

    def save(self, inputs: Mapping[int, KnownInput]) -> None:
        self._db.execute_many(_SAVE, [(self._source, fingerprint, *known) for fingerprint, known in inputs.items()])

    def clear(self) -> None:
        self._db.execute("DELETE FROM known_inputs WHERE source = ?", self._source)


def inputs_carried_from(db: Database, page: str) -> list[tuple[str, str]]:
    """Each source and input whose records may have cells from the URL with this key."""
    sql = "SELECT name, value, carried FROM known_inputs JOIN sources ON id = source WHERE page = ?"
    return [(name, value) for name, value, carried in db.execute(sql, page) if carried != ""]
