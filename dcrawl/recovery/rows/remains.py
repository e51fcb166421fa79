"""All that lost rows are rebuilt from, and the rows of a table as it will be once they are."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from functools import cached_property, lru_cache
from heapq import merge
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from dcrawl.enums import FieldType
from dcrawl.extract.page import Page
from dcrawl.items import Row
from dcrawl.masking import Secrets
from dcrawl.recovery.past import PastRuns
from dcrawl.recovery.redactions import Redactions
from dcrawl.recovery.report import Loss, LossKind, LostRow
from dcrawl.recovery.rows.exchanges import Exchanges
from dcrawl.recovery.rows.stock import Stock, url_in
from dcrawl.recovery.survey.damage import Damage
from dcrawl.recovery.survey.disk import run_named_in, runs_in
from dcrawl.store.folder import Folder, read_rows
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.state.interface import State
from dcrawl.store.tables import quarantine
from dcrawl.store.tables.parts import staged_lines
from dcrawl.store.warc.bodies import Bodies, Place
from dcrawl.store.warc.rereading import RecordedRuns, read_again, stored_body
from dcrawl.tables import FIXED_TABLES, LEDGER, Table
from dcrawl.wording import plural

_PARSERS = {FieldType.DATE: date.fromisoformat, FieldType.TIMESTAMP: datetime.fromisoformat}


class _MendedFolder(Folder):
    """The folder as it will be, for what reads the WARC and the runs' jobs."""

    def __init__(self, root: Path, warcs: dict[str, Path], past: PastRuns) -> None:
        super().__init__(root)
        self._warcs, self._past = warcs, past

    def inside(self, name: str) -> Path | None:
        return self._warcs.get(name)

    def warcs(self) -> list[Path]:
        return [path for name, path in sorted(self._warcs.items()) if path == self.root / name]

    def run_json(self, run_id: str) -> dict[str, Any] | None:
        return {"job": self._past.job(run_id)}


class Remains:
    """`state` has the runs and sources. A table is *suspect* for the runs whose rows it may lack."""

    def __init__(
        self, folder: Folder, damage: Damage, past: PastRuns, redactions: Redactions, state: State, secrets: Secrets
    ) -> None:
        self.folder, self.damage, self.past, self.redactions = folder, damage, past, redactions
        self.state, self.secrets = state, secrets
        names = (name for name in damage.files if name.startswith(f"{WARC_FOLDER}/"))
        self.warcs = {name: damage.sound.get(name) or folder.staged(name) for name in names}
        mended = _MendedFolder(folder.root, self.warcs, past)
        self.bodies, self.recorded = Bodies(mended), RecordedRuns(mended)
        records = (source.records for source in state.runs.sources().values() if source.records)
        self.tables: dict[str, Table] = {table.name: table for table in (*FIXED_TABLES, *records)}
        self.broken_runs: dict[str, set[str]] = defaultdict(set)  # by table, those of its broken parts
        for name in (name for name in damage.broken if name.endswith(".parquet")):
            first, last = runs_in(name)
            self.broken_runs[name.rpartition("/")[0]] |= {each for each in past.ids if first <= each <= last}
        self.stock = Stock()
        self.page_at = lru_cache(maxsize=2)(self._read_page)  # with its records
        self.incomplete_sources: set[str] = set()  # of which a current version is lost
        self._lost: dict[tuple[LossKind, str, str], list[LostRow]] = defaultdict(list)

    def suspect(self, *tables: str) -> list[str]:
        """For any of these tables, or of all. Oldest first."""
        broken = (runs for table, runs in self.broken_runs.items() if not tables or table in tables)
        return sorted(self.damage.seals.adopted.union(*broken))

    @cached_property
    def exchanges(self) -> Exchanges:
        last, sound = max(self.suspect()), self.damage.sound
        wanted = (name for name in self.warcs if (run_named_in(name) or "") <= last)
        return Exchanges((n, self.warcs[n], self.damage.files[n].size if n in sound else 1 << 62) for n in wanted)

    def sound_rows(
        self, table: str, columns: Sequence[str] | None = None, run_ids: Collection[str] | None = None
    ) -> Iterator[Row]:
        """Oldest first, with those of a stopped run that wait in the state."""
        parts = self.damage.parts(table) if run_ids is None else self.damage.parts_with(table, run_ids)
        rows = chain(read_rows(parts, columns and list(dict.fromkeys([*columns, "run_id"]))), self._waiting(table))
        return (row for row in rows if run_ids is None or row["run_id"] in run_ids)

    def all_rows(self, table: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
        """With those that were rebuilt. A row may have more columns than were asked for."""
        rebuilt = (row for run_id in self.suspect(table) for row in self.stock.rebuilt(table, run_id))
        return merge(self.sound_rows(table, columns), rebuilt, key=itemgetter("run_id"))

    def _read_page(self, run_id: str, source: str, place: Place, url: str) -> Page | None:
        stored = stored_body(self.bodies, place, url)
        return stored and read_again(stored, self.recorded.rules_of(run_id, source, with_records=True))

    def add(self, table: str, row: Row) -> None:
        source = self.past.owner(row["run_id"], row["source"]) if row.get("source") else None
        if source and source.each and row.get("input") is None and table != LEDGER.name:
            self.lose("cells", table, "came back without `input`", None, url_in(row))
        self.stock.add(table, {name: row.get(name) for name in self.tables[table].types})

    def lose(self, kind: LossKind, table: str, what: str, id_: str | None, url: str | None) -> None:
        """`what` follows the number of rows that it is said of."""
        self._lost[kind, table, what].append(LostRow(id=id_, url=url))

    def lost_ids(self, *kinds: LossKind) -> set[str | None]:
        return {row["id"] for (kind, *_), rows in self._lost.items() if kind in kinds for row in rows}

    @property
    def losses(self) -> list[Loss]:
        lost = self._lost.items()
        return [Loss(kind, table, f"{plural(len(rows), 'row')} {what}", rows) for (kind, table, what), rows in lost]

    def close(self) -> None:
        self.stock.close()
        if "exchanges" in vars(self):
            self.exchanges.close()

    def _waiting(self, table: str) -> Iterator[Row]:
        db, types = self.state.db, self.tables[table].types
        names = [name for (name,) in db.execute("SELECT DISTINCT table_name FROM staged")]
        judged = (line for name in names if name.startswith(quarantine.PREFIX) for line in staged_lines(db, name))
        held = (row for line in judged for name, row in quarantine.Quarantined.from_line(line).rows if name == table)
        for cells in map(orjson.loads, chain(staged_lines(db, table), held)):
            yield {
                name: _PARSERS[kind](cells[name]) if kind in _PARSERS and cells.get(name) else cells.get(name)
                for name, kind in types.items()
            }
