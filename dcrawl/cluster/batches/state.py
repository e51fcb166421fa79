"""The state as a worker works on it: the embedded engine's tables, fetched and committed in bulk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.counting import WorkerJournal, WorkerTally
from dcrawl.cluster.batches.dedup_index import HeldDedupIndex
from dcrawl.cluster.batches.queues import LeasedFrontier
from dcrawl.cluster.batches.reservations import Reservations, UnitReservation
from dcrawl.cluster.batches.rows import HeldRows, Key
from dcrawl.cluster.batches.tables import (
    HeldFingerprints,
    HeldHosts,
    HeldRecrawlCache,
    HeldRevisitIndex,
    HeldSourceState,
    HeldVersions,
)
from dcrawl.crawl.run.fallback import SNAPSHOT
from dcrawl.crawl.run.unit import running_unit
from dcrawl.crawl.scheduling.budget import RECORDS_READ
from dcrawl.crawl.spiders.carrying import carrying_inputs
from dcrawl.items import is_local
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.protocols.archives.cdx import moment_of
from dcrawl.protocols.urls import origin_of
from dcrawl.store.diagnostics import SpooledDiagnostics
from dcrawl.store.folder import Folder
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.interface import Reservation, State
from dcrawl.store.state.known_inputs import input_fingerprint
from dcrawl.store.state.runs import RunRecord
from dcrawl.store.state.versions import Identity, document_identity
from dcrawl.store.state.write_buffer import WriteThrough
from dcrawl.store.writer import Writer

_ITEMS_PER_COMMIT = 2000
_MOST_WAITING_UNITS = 200


class WorkerState(State):
    """One source's. What an entry will need is fetched when the entry is, and kept until it is settled."""

    db: Batch
    versions: HeldVersions
    hosts: HeldHosts
    revisit_index: HeldRevisitIndex
    dedup_index: HeldDedupIndex
    poll_seconds = 0.2

    def __init__(self, batch: Batch, job: Job, source: Source, run_id: str, lane_count: int) -> None:
        super().__init__(batch, WriteThrough)
        self._source, stored = source, self.runs.sources()[source.name]
        self._source_id, self._is_first_pass = stored.id, stored.pass_number <= 1
        self._has_own_interval = "items" in job.checkpoint.model_fields_set
        self.queues = LeasedFrontier(batch, stored.id, source.depth_limit, lane_count)
        self.hosts, self.revisit_index = HeldHosts(batch), HeldRevisitIndex(batch)
        self.versions, self.dedup_index = HeldVersions(batch), HeldDedupIndex(batch)
        self._counts, self._cache = HeldFingerprints(batch), HeldRecrawlCache(batch, stored.id)
        self._own = HeldSourceState(batch, stored.id, self._counts)
        self.counts = WorkerTally(batch, run_id)
        self.reservations = Reservations(batch, self.versions.rows, self.dedup_index, job.dedup.near)
        self.reservations.on_all_records = self._forget_records
        self._needs: dict[int, list[tuple[HeldRows, Key]]] = {}  # by entry
        batch.held += [self, self.reservations]

    @property
    def waiting_units(self) -> int:
        return min(self.reservations.waiting, _MOST_WAITING_UNITS)

    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> LeasedFrontier:
        return self.queues

    def source_state(self, source_id: int) -> HeldSourceState:
        return self._own

    def recrawl_cache(self, source_id: int) -> HeldRecrawlCache:
        return self._cache

    def tally(self, run_id: str) -> WorkerTally:
        return self.counts

    def reservation(self) -> Reservation:
        return UnitReservation(self.reservations)

    def items_per_commit(self, wanted: int) -> int:
        return wanted if self._has_own_interval else _ITEMS_PER_COMMIT

    @contextmanager
    def within_unit(self) -> Iterator[None]:
        self.db.is_within_unit = True
        try:
            yield
        finally:
            self.db.is_within_unit = False

    async def look_ahead(self, fingerprints: Iterable[int], identities: Iterable[Identity]) -> None:
        counts, versions = self._counts.rows, self.versions.rows
        keys = ((self._source_id, fingerprint) for fingerprint in fingerprints)
        wanted = {counts: counts.unknown(keys), versions: versions.unknown(identities)}
        if (unit := running_unit()) and unit.changes.is_locked:  # It keeps the others waiting, so it must not wait.
            for rows, unknown in wanted.items():
                rows.ask(unknown)()
        else:
            await self.reservations.fetch(wanted)

    def take_entries(self) -> list[str]:
        """For the hosts that have run out, which it gives."""
        hosts, entries = self.queues.refill()
        needs = {entry.id: list(self._needs_of(entry)) for entry in entries}
        self._needs |= needs
        self._own.rows.keep_only()
        for take_in in [rows.ask(rows.unknown(keys)) for rows, keys in _by_table(needs.values()).items()]:
            take_in()
        return hosts

    has_unsent = False

    def send(self) -> None:
        pass

    def sent(self) -> None:
        """Others' commits become visible, since all that no entry needs is forgotten."""
        self._needs = {id_: self._needs[id_] for id_ in self.queues.ids() & self._needs.keys()}
        needed = _by_table(self._needs.values())
        for rows in self.db.held:
            if isinstance(rows, HeldRows):
                rows.keep_only(needed[rows])

    def _needs_of(self, entry: Entry) -> Iterator[tuple[HeldRows, Key]]:
        """A guess. What is missing is fetched when it is needed, in a round trip of its own."""
        yield self._cache.rows, (self._source_id, entry.key)
        yield self.revisit_index.rows, (fingerprint_of(entry.url.partition("#")[0], ""),)
        if not is_local(entry.host):
            yield self.hosts.policies, (origin_of(entry.url),)
        if snapshot := entry.data.get(SNAPSHOT):
            yield self.versions.rows, document_identity(self._source.name, snapshot.url, moment_of(snapshot.timestamp))
        elif self._source.reads_pages and not self._is_first_pass:
            yield self.versions.rows, document_identity(self._source.name, entry.url)
        for identity in carrying_inputs(self._source, entry):
            yield self._own.known_inputs.rows, (self._source_id, input_fingerprint(identity))

    def _forget_records(self) -> None:
        documents = (key for rows, key in _each(self._needs.values()) if rows is self.versions.rows)
        self.versions.rows.keep_only(list(documents))
        self._counts.rows.keep_only()
        self.counts.ask(self._source.name, [RECORDS_READ])()


class WorkerWriter(Writer):
    """What a worker writes with."""

    db: Batch
    state: WorkerState
    journal: WorkerJournal
    diagnostics: SpooledDiagnostics

    def __init__(self, folder: Folder, state: WorkerState, run: RunRecord, last_contact: float | None) -> None:
        super().__init__(folder, state, can_append=False)
        self.journal = WorkerJournal(state.db)
        self.journal.last_contact = last_contact
        self.bind(run)
        state.db.checkpoint = self.checkpoint


def _each(needs: Iterable[list[tuple[HeldRows, Key]]]) -> Iterator[tuple[HeldRows, Key]]:
    return (need for own in needs for need in own)


def _by_table(needs: Iterable[list[tuple[HeldRows, Key]]]) -> defaultdict[HeldRows, list[Key]]:
    keys = defaultdict(list)
    for rows, key in _each(needs):
        keys[rows].append(key)
    return keys
