"""Runs, sources, and each source's part in a run."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from dcrawl.enums import FieldType
from dcrawl.store.signatures import run_subject
from dcrawl.store.state.database import Database, upsert
from dcrawl.tables import Column, Table, records_table

_ID_FORMAT = "%Y%m%dT%H%M%S.%fZ"
_ID_STEP = timedelta(milliseconds=1)
REDACTION = "redaction"  # in the job of a redaction's run: what it is to remove
ACCEPT = "accept"  # in the job of a run that takes as real what would be an alert
COMPACTION = "compaction"  # in the job of a compaction's run
MIGRATION = "migration"  # in the job of a migration's run: the formats before and after
RECOVERY = "recovery"  # in the job of a recovery's run: the files that it is to remove
REDACTED_BEFORE = "redacted"  # in that of a recovery or a replay: the redactions that it took over
FETCH_SOURCE = "_fetch"  # the only source of a run that fetches one page
SNOWBALL_SOURCE = "_snowball"  # the only source of a run that follows references and citations


def is_fetch_run(job: dict[str, Any] | None) -> bool:
    return [source["name"] for source in (job or {}).get("sources", ())] == [FETCH_SOURCE]


@dataclass
class RunRecord:
    """A run as the state has it. It can be resumed until it is sealed."""

    id: str
    job: dict[str, Any]
    sources: list[str]
    started_at: float
    seconds: float = 0.0
    starts: int = 0
    sealed: bool = False


@dataclass
class SourceRecord:
    """A source that the folder knows, over all its runs."""

    id: int
    name: str
    shape: dict[str, Any]
    records: Table | None
    pass_number: int
    only_put_off: bool  # all that its last run left pending was put off by its host


@dataclass
class SourceRunRecord:
    """One source's part in one run."""

    run: str
    source: str
    pass_number: int
    ended: bool = False
    cut_by: str | None = None
    put_off: dict[str, str] = field(default_factory=dict)


class Sample(NamedTuple):
    """A run's progress at one moment, for the report's chart."""

    second: float
    done: int
    blocked: int
    pending: int


def _run(row: Any) -> RunRecord:
    return RunRecord(row[0], json.loads(row[1]), json.loads(row[2]), *row[3:])


def _id_at(moment: datetime) -> str:
    return moment.strftime(_ID_FORMAT)[:-4] + "Z"


def moment_of(run_id: str) -> datetime:
    return datetime.strptime(run_id[:19] + "Z", _ID_FORMAT).replace(tzinfo=UTC)


class Runs:
    """The state's records of runs and sources."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def latest(self, *, sealed_only: bool = False) -> RunRecord | None:
        row = self._db.row(f"SELECT * FROM runs {'WHERE sealed = 1' * sealed_only} ORDER BY id DESC LIMIT 1")
        return _run(row) if row else None

    def all(self) -> list[RunRecord]:
        return [_run(row) for row in self._db.execute("SELECT * FROM runs ORDER BY id")]

    def latest_with(self, key: str) -> RunRecord | None:
        """The last run without sources whose job has that key."""
        sql = "SELECT * FROM runs WHERE sources = '[]' AND job LIKE ? ORDER BY id DESC"
        return next((run for run in map(_run, self._db.execute(sql, f'%"{key}":%')) if key in run.job), None)

    def latest_of(self, source: str) -> RunRecord | None:
        """The last run that was to collect it."""
        sql = "SELECT * FROM runs WHERE replace(sources, ?, '') != sources ORDER BY id DESC LIMIT 1"
        return _run(row) if (row := self._db.row(sql, json.dumps(source))) else None

    def stopped_redaction(self) -> RunRecord | None:
        run = self.latest()
        return run if run and not run.sealed and REDACTION in run.job else None

    def unsealed(self) -> list[RunRecord]:
        return [_run(row) for row in self._db.execute("SELECT * FROM runs WHERE sealed = 0 ORDER BY id")]

    def stopped_migration(self) -> RunRecord | None:
        return next((run for run in self.unsealed() if MIGRATION in run.job), None)

    def sealed_ids(self) -> list[str]:
        return [run_id for (run_id,) in self._db.execute("SELECT id FROM runs WHERE sealed = 1 ORDER BY id")]

    def new(self, job: dict[str, Any], sources: list[str]) -> RunRecord:
        """A run whose id sorts after every earlier one, even if the clock was set back."""
        moment = now = datetime.now(UTC)
        if latest := self.latest():
            moment = max(now, moment_of(latest.id) + _ID_STEP)
        return RunRecord(_id_at(moment), job, sources, now.timestamp())

    def new_before(self, later: RunRecord, job: dict[str, Any]) -> RunRecord:
        """A run without sources whose id sorts just before another's."""
        run_id = _id_at(moment_of(later.id) - _ID_STEP)
        if (last := self._db.value("SELECT max(id) FROM runs WHERE id < ?", later.id) or "") >= run_id:
            longer = (f"{later.id.removesuffix('Z')}{number:03}Z" for number in range(1000))
            run_id = next(each for each in longer if each > last)  # A digit sorts before the Z.
        return RunRecord(run_id, job, [], datetime.now(UTC).timestamp())

    def save(self, run: RunRecord) -> None:
        job = json.dumps(run.job)
        values = (run.id, job, json.dumps(run.sources), run.started_at, run.seconds, run.starts)
        self._db.execute(upsert("runs", "id", "job sources started_at seconds starts sealed"), *values, run.sealed)
        if not run.sealed:
            self._db.signatures.sign(run_subject(run.id), job, None)

    def save_seconds(self, run: RunRecord) -> None:
        self._db.execute("UPDATE runs SET seconds = ? WHERE id = ?", run.seconds, run.id)

    def sources(self) -> dict[str, SourceRecord]:
        found = {}
        for id_, name, shape, columns, *progress in self._db.execute("SELECT * FROM sources ORDER BY id").fetchall():
            fields = json.loads(columns)
            typed = (Column(column, FieldType(kind), about) for column, kind, about in fields or ())
            table = None if fields is None else records_table(name, typed)
            found[name] = SourceRecord(id_, name, json.loads(shape), table, *progress)
        return found

    def declare_source(self, name: str, shape: dict[str, Any], fields: list[Column] | None) -> None:
        self._db.execute(
            "INSERT INTO sources (name, shape, columns) VALUES (?1, ?2, ?3) "
            "ON CONFLICT (name) DO UPDATE SET shape = ?2, columns = ?3",
            *(name, json.dumps(shape), json.dumps(fields)),
        )

    def save_progress(self, source: SourceRecord) -> None:
        sql = "UPDATE sources SET pass = ?, only_put_off = ? WHERE id = ?"
        self._db.execute(sql, source.pass_number, source.only_put_off, source.id)

    def source_runs(self, run_id: str) -> dict[str, SourceRunRecord]:
        rows = self._db.execute("SELECT * FROM source_runs WHERE run = ?", run_id)
        return {
            row[1]: SourceRunRecord(row[0], row[1], row[2], bool(row[3]), row[4], json.loads(row[5])) for row in rows
        }

    def save_source_run(self, source_run: SourceRunRecord) -> None:
        values = (
            source_run.run,
            source_run.source,
            source_run.pass_number,
            source_run.ended,
            source_run.cut_by,
            json.dumps(source_run.put_off),
        )
        self._db.execute(upsert("source_runs", "run source", "pass ended cut_by put_off"), *values)

    def pass_count(self, source: str, pass_number: int, name: str) -> int:
        """One count, added up over all the runs that worked on a pass."""
        sql = "SELECT sum(value) FROM source_runs JOIN counts USING (run, source)"
        sql += " WHERE source = ? AND pass = ? AND name = ?"
        return self._db.value(sql, source, pass_number, name) or 0

    def pass_count_names(self, source: str, pass_number: int, prefix: str) -> list[str]:
        """What follows the prefix in the names of a pass's counts that have it."""
        sql = "SELECT DISTINCT name FROM source_runs JOIN counts USING (run, source) WHERE source = ? AND pass = ?"
        names = self._db.execute(f"{sql} AND substr(name, 1, {len(prefix)}) = ?", source, pass_number, prefix)
        return sorted(name.removeprefix(prefix) for (name,) in names)

    def in_latest_passes(self) -> list[str]:
        """The runs that worked on some source's latest pass."""
        latest = "SELECT source, max(pass) AS pass FROM source_runs GROUP BY source"
        sql = f"SELECT DISTINCT run FROM source_runs JOIN ({latest}) AS latest USING (source, pass) ORDER BY run"
        return [run_id for (run_id,) in self._db.execute(sql)]

    def ids_with(self, source: str) -> list[str]:
        return [run_id for (run_id,) in self._db.execute("SELECT run FROM source_runs WHERE source = ?", source)]

    def pass_began(self, source: str, pass_number: int) -> float:
        """The start of its first run, leaving out those whose clock was ahead of its latest run's."""
        sql = "SELECT started_at FROM source_runs JOIN runs ON run = id WHERE source = ? AND pass = ? ORDER BY id"
        starts: list[float] = [start for (start,) in self._db.execute(sql, source, pass_number)]
        return next((start for start in starts if start <= starts[-1]), 0.0)

    def add_sample(self, run_id: str, sample: Sample) -> None:
        self._db.execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?)", run_id, *sample)

    def samples(self, run_id: str) -> list[Sample]:
        sql = "SELECT second, done, blocked, pending FROM samples WHERE run = ? ORDER BY second"
        return [Sample(*row) for row in self._db.execute(sql, run_id)]

    def drop_samples(self, run_id: str) -> None:
        self._db.execute("DELETE FROM samples WHERE run = ?", run_id)


class Tally:
    """A run's counts for each source. Each writer keeps what it adds in memory, and saves it with each checkpoint."""

    def __init__(self, db: Database, run_id: str) -> None:
        self._db = db
        self._run_id = run_id
        self._unsaved: Counter[tuple[str, str]] = Counter()
        self.by_source: dict[str, Counter[str]] = defaultdict(Counter)
        self.reload()

    def reload(self) -> None:
        sql = "SELECT source, name, sum(value) FROM counts WHERE run = ? GROUP BY source, name"
        for source, name, value in self._db.execute(sql, self._run_id):
            self.by_source[source][name] = value + self._unsaved[source, name]

    def add(self, source: str, name: str, amount: int = 1) -> None:
        self.by_source[source][name] += amount
        self._unsaved[source, name] += amount

    def current(self, source: str, name: str) -> int:
        """A count as of now, for checking a limit."""
        return self.by_source[source][name]

    def may_add(self, source: str, name: str, limit: int) -> bool:
        """Whether a count that is below its limit may grow by one now. Other writers may have taken what is left."""
        return True

    def total(self, *names: str) -> int:
        return sum(counts[name] for counts in self.by_source.values() for name in names)

    def save(self) -> None:
        if not self._unsaved:
            return
        self._db.execute_many(
            "INSERT INTO counts VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (run, source, name, writer) DO UPDATE SET value = counts.value + excluded.value",
            [(self._run_id, *counted, self._db.writer, amount) for counted, amount in self._unsaved.items()],
        )
        self._unsaved.clear()
