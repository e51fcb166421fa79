"""What a run's reports show, gathered in one pass over the rows that it added."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from dcrawl.audit.changes import Difference, differences
from dcrawl.enums import Change, UrlOutcome
from dcrawl.errors import StoreError
from dcrawl.items import LOCAL, Row, is_local
from dcrawl.protocols.urls import host_of, origin_of
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import ROW_ID
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.store import Store
from dcrawl.tables import DOCUMENTS, PARENT_KEY, RECORD_COLUMNS, URLS, Table

SAMPLE_ROWS = 8
MOST_WAITING_HOSTS = 1000  # that are listed for a source, of those that the run did not come to
_SAMPLE_CHARACTERS = 10_000


@dataclass
class HostFacts:
    """How one source fared on one host in a run."""

    source: str
    host: str
    origin: str | None = None
    outcomes: Counter[str] = field(default_factory=Counter)
    timed: int = 0
    total_ms: int = 0
    pending: int = 0
    robots: str = "not read"
    crawl_delay: float = 0.0
    put_off: str | None = None

    @property
    def mean_ms(self) -> int | None:
        return round(self.total_ms / self.timed) if self.timed else None

    def as_json(self) -> Row:
        counts = {name.value: self.outcomes[name] for name in UrlOutcome if name is not UrlOutcome.SKIPPED}
        names = ("pending", "mean_ms", "robots", "crawl_delay", "put_off")
        return {"host": self.host, **counts, **{name: getattr(self, name) for name in names}}


@dataclass
class RecordSample:
    """The first few records that a source added in a run."""

    source: str
    columns: list[str]
    rows: list[Row]


@dataclass
class Facts:
    """The figures and samples in a run's reports."""

    hosts: list[HostFacts] = field(default_factory=list)
    other_hosts: dict[str, Counter[str]] = field(default_factory=dict)  # by source: their number, and what is pending
    skips: Counter[str] = field(default_factory=Counter)
    scores: Counter[int] = field(default_factory=Counter)
    duplicate_kinds: Counter[str] = field(default_factory=Counter)
    duplicates: list[Row] = field(default_factory=list)  # a few, each with `original_url`
    flags: Counter[str] = field(default_factory=Counter)
    opt_outs: Counter[str] = field(default_factory=Counter)
    documents: list[Row] = field(default_factory=list)
    records: list[RecordSample] = field(default_factory=list)
    changes: list[Difference] = field(default_factory=list)  # a few of each kind, after a first run
    damage: str | None = None  # why earlier rows could not be read for those


def gather(store: Store, run_id: str, pending: dict[str, dict[str, int]]) -> Facts:
    """`pending` is by source and host."""
    facts, folder = Facts(), store.folder
    _read_urls(facts, store, run_id, pending)
    _read_documents(facts, folder, run_id)
    try:
        _read_earlier_rows(facts, store, run_id)
    except StoreError as error:  # What this run has collected is sound, and must be sealed.
        facts.damage = str(error)
    for name, source in store.state.runs.sources().items():
        if source.records:
            _read_records(facts, folder, run_id, name, source.records)
    return facts


def _read_urls(facts: Facts, store: Store, run_id: str, pending: dict[str, dict[str, int]]) -> None:
    hosts: dict[tuple[str, str], HostFacts] = {}
    for row in store.folder.rows(URLS.name, ("source", "url", "outcome", "reason", "elapsed_ms"), run_id):
        if row["outcome"] == UrlOutcome.SKIPPED:
            facts.skips[row["reason"]] += 1
            continue
        key = (row["source"], host_of(row["url"]) or LOCAL)
        host = hosts.get(key) or hosts.setdefault(key, HostFacts(*key))
        host.origin = host.origin or origin_of(row["url"])
        host.outcomes[row["outcome"]] += 1
        if row["elapsed_ms"] is not None:
            host.timed, host.total_ms = host.timed + 1, host.total_ms + row["elapsed_ms"]
    source_runs = store.state.runs.source_runs(run_id)
    for source, by_host in pending.items():
        put_off, room = source_runs[source].put_off if source in source_runs else {}, MOST_WAITING_HOSTS
        for name, count in by_host.items():
            key = (source, LOCAL if is_local(name) else name)
            if key in hosts or key[1] in put_off or (room := room - 1) >= 0:
                hosts.setdefault(key, HostFacts(*key)).pending += count
            else:
                facts.other_hosts.setdefault(source, Counter()).update(hosts=1, pending=count)
    for host in hosts.values():
        files = store.state.hosts.policy_files(host.origin) if host.origin else None
        host.robots = files.summary if files else host.robots
        host.crawl_delay = store.state.hosts.clock(host.host).crawl_delay
        host.put_off = source_runs[host.source].put_off.get(host.host) if host.source in source_runs else None
    facts.hosts = sorted(hosts.values(), key=lambda host: (not host.put_off, -host.outcomes.total(), host.host))


def _read_documents(facts: Facts, folder: Folder, run_id: str) -> None:
    for row in folder.rows(
        DOCUMENTS.name, ("url", "score", "duplicate_of", "duplicate_kind", "flags", "opt_outs"), run_id
    ):
        _count(facts, row)
        facts.opt_outs.update(row["opt_outs"] or ())
        if row["duplicate_of"]:
            facts.duplicate_kinds[row["duplicate_kind"]] += 1
            if len(facts.duplicates) < SAMPLE_ROWS:
                facts.duplicates.append(row | {"original_url": row["duplicate_of"]})
    columns = ("url", "title", "text", "language", "score", "change", "media_type")
    for row in islice(folder.rows(DOCUMENTS.name, columns, run_id), SAMPLE_ROWS):
        row["text"] = row["text"] and row["text"][:_SAMPLE_CHARACTERS]
        facts.documents.append(row)


def _read_earlier_rows(facts: Facts, store: Store, run_id: str) -> None:
    folder = store.folder
    if wanted := {row["duplicate_of"] for row in facts.duplicates}:
        originals = rows_with(folder, DOCUMENTS.name, ROW_ID, wanted, ("doc_id", "url"))
        urls = {row["doc_id"]: row["url"] for row in originals}
        for row in facts.duplicates:
            row["original_url"] = urls.get(row["duplicate_of"], row["duplicate_of"])
    if any(source_run.pass_number > 1 for source_run in store.state.runs.source_runs(run_id).values()):
        for kind in (Change.CHANGED, Change.DELETED, Change.NEW):
            facts.changes += islice(differences(folder, [run_id], only=kind, most=SAMPLE_ROWS), 2 * SAMPLE_ROWS)


def _read_records(facts: Facts, folder: Folder, run_id: str, source: str, table: Table) -> None:
    for row in folder.rows(table.name, ("score", "flags"), run_id):
        _count(facts, row)
    columns = [column.name for column in table.columns[len(RECORD_COLUMNS) :]]
    if columns in ([], [PARENT_KEY.name]):
        columns = ["key", "data"]
    if rows := list(islice(folder.rows(table.name, columns, run_id), SAMPLE_ROWS)):
        facts.records.append(RecordSample(source, columns, rows))


def _count(facts: Facts, row: Row) -> None:
    if row["flags"]:
        facts.flags.update(row["flags"])
    if row["score"] is not None:
        facts.scores[row["score"]] += 1
