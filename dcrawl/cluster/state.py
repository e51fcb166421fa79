"""The state as one process of a cluster works on it, in PostgreSQL and among others."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import orjson

from dcrawl.cluster.postgres import Postgres
from dcrawl.enums import SkipReason
from dcrawl.errors import StoreError
from dcrawl.items import Link, Role
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import AMONG
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import (
    COLUMNS,
    NEW_COLUMNS,
    Entry,
    EntryState,
    Frontier,
    depth_for,
    entry_from,
    key_for,
)
from dcrawl.store.state.interface import Reservation, State
from dcrawl.store.state.journal import InFlightJournal
from dcrawl.store.state.runs import RunRecord, Tally
from dcrawl.store.state.write_buffer import WriteThrough
from dcrawl.store.writer import Writer

_BATCH = 2000
_NUMBERS = ("source", "role", "state", "rank", "depth")
_VALUES = ", ".join(
    f"(link ->> {number})::{'bigint' if name in _NUMBERS else 'text'}"
    for number, name in enumerate(NEW_COLUMNS.split(", "))
)
# Ids follow the order of the links. Rows go in by key, so that two pages with the same new links cannot deadlock.
_INSERT_ALL = (
    f"INSERT INTO frontier (id, {NEW_COLUMNS}) SELECT id, {_VALUES} FROM ("
    "SELECT nextval('frontier_id_seq') AS id, link FROM jsonb_array_elements(convert_from(?, 'UTF8')::jsonb) AS link"
    ') AS links ORDER BY (link ->> 1) COLLATE "C" ON CONFLICT DO NOTHING RETURNING key, id'
)


# The last pages under a limit are taken one at a time: more than the others can take within one lease.
_TAKEN_ONE_BY_ONE = 100_000
_LAST_PAGES = fingerprint_of("limit", "taken")


class ClusterState(State):
    """Others see a change only once it is committed, and may be waiting for it, so nothing is held back."""

    db: Postgres
    poll_seconds = 0.2

    def __init__(self, db: Postgres) -> None:
        super().__init__(db, WriteThrough)

    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier:
        return SharedFrontier(self.db, source_id, max_depth, is_counted=is_counted)

    def tally(self, run_id: str) -> Tally:
        return _SharedTally(self.db, run_id)

    def reservation(self) -> Reservation:
        return _AdvisoryLocks(self.db)

    def items_per_commit(self, wanted: int) -> int:
        return 1

    @contextmanager
    def counting_pages(self, left: int) -> Iterator[bool]:
        if left > _TAKEN_ONE_BY_ONE:
            yield False
            return
        self.db.reserve([_LAST_PAGES])
        yield True
        self.db.commit()
        self.db.release([_LAST_PAGES])


class _AdvisoryLocks(Reservation):
    def __init__(self, db: Postgres) -> None:
        self._db = db
        self._held: set[int] = set()

    def add(self, fingerprints: Iterable[int]) -> None:
        if new := set(fingerprints) - self._held:
            self._db.reserve(new)
            self._held |= new

    def release(self) -> None:
        self._db.release(self._held)
        self._held = set()


class _SharedTally(Tally):
    def current(self, source: str, name: str) -> int:
        sql = "SELECT sum(value) FROM counts WHERE run = ? AND source = ? AND name = ?"
        return (self._db.value(sql, self._run_id, source, name) or 0) + self._unsaved[source, name]


class _CommittedJournal(InFlightJournal):
    def begin(self, request: int) -> int:
        """If this process dies, others tell what it had in flight by its leases."""
        self._db.commit()
        return 0


class ClusterWriter(Writer):
    """What a worker or the driver writes with."""

    db: Postgres

    def __init__(self, folder: Folder, db: Postgres, run: RunRecord, last_contact: float | None) -> None:
        super().__init__(folder, ClusterState(db), can_append=False)
        self.journal = _CommittedJournal(db)
        self.journal.last_contact = last_contact
        self.bind(run)
        db.on_begin = self._commit_soon

    def _commit_soon(self) -> None:
        """A unit is applied without a pause, so the event loop's next round finds only whole ones."""
        with suppress(RuntimeError):
            asyncio.get_running_loop().call_soon(self._commit_what_is_left)

    def _commit_what_is_left(self) -> None:
        with suppress(StoreError):  # The next use of the database raises it again.
            if self.db.is_in_transaction:
                self.checkpoint()


class SharedFrontier(Frontier):
    """Adds a page's links in two statements, and locks an entry that another's link may be changing.

    `pending` is true only after the driver has counted it.
    """

    _db: Postgres

    def __init__(self, db: Postgres, source_id: int, max_depth: int | None, *, is_counted: bool) -> None:
        super().__init__(db, source_id, max_depth, is_counted=is_counted)
        self._met: dict[str, Entry | int] = {}  # by key: an entry from before, or the id of a new one

    def add(self, links: Iterable[Link], parent: Entry | None = None) -> None:
        waiting, base = iter(links), parent.depth if parent else 0
        while batch := list(waiting if parent else islice(waiting, _BATCH)):
            placed = ((link, depth_for(link, base)) for link in batch)
            self._meet([each for each in placed if not self._is_known(*each)], parent)
            super().add(batch, parent)
            self._met.clear()

    def depth_of(self, entry: Entry) -> int:
        return int(self._db.value("SELECT depth FROM frontier WHERE id = ? FOR UPDATE", entry.id))

    def _for_change(self, id_: int) -> Entry:
        return entry_from(self._db.row(f"SELECT {COLUMNS} FROM frontier WHERE id = ? FOR UPDATE", id_))

    def _is_known(self, link: Link, depth: int) -> bool:
        known = self._known.get(link.key) if link.role is Role.LINK else None
        return known is not None and (link.skip is not None or known[1] <= depth)

    def _meet(self, links: list[tuple[Link, int]], parent: Entry | None) -> None:
        firsts = {key_for(link): (link, depth) for link, depth in reversed(links)}
        self._look_up(list(firsts))
        keys = dict.fromkeys(key_for(link) for link, _ in links)
        if rows := {key: self._new_row(key, *firsts[key], parent) for key in keys if key not in self._met}:
            plain = orjson.dumps([self._db.storable(row) for row in rows.values()])
            for key, id_ in self._db.execute(_INSERT_ALL, plain):
                self._met[key] = id_
                self._inserted(rows.pop(key))
            self._look_up(list(rows))  # Another worker has just added these.

    def _look_up(self, keys: list[Any]) -> None:
        if keys:
            found = self._db.execute(
                f"SELECT {COLUMNS} FROM frontier WHERE source = ? AND key {AMONG}", self._source, keys
            )
            self._met.update((entry.key, entry) for entry in map(entry_from, found))

    def _add(self, link: Link, depth: int, parent: Entry | None) -> int:
        key = key_for(link)
        if key not in self._met:
            self._meet([(link, depth)], parent)
        met = self._met.pop(key)
        if isinstance(met, Entry) and not link.skip and _may_change(met, link, depth):
            self._admit(self._for_change(met.id), link, depth, parent.url if parent else None)
        id_ = met if isinstance(met, int) else met.id
        self._remember(key, id_, link, depth)
        return id_


def _may_change(entry: Entry, link: Link, depth: int) -> bool:
    return (
        depth < entry.depth
        or (entry.state is EntryState.SKIPPED and entry.reason != SkipReason.TOO_DEEP)
        or (link.role in (Role.LISTED, Role.NEXT_PAGE) and link.role is not entry.role)
        or bool(link.data and not entry.data)
    )
