"""Keeping two workers from comparing twins, or two versions of one record, each without the other.

Before its items are compared, a unit reserves the fingerprints of all that they can meet, and what the database has of
that is fetched. The reservations of many units go as one row, and last until those units are committed. A unit waits
for every earlier row of another worker that has one of its fingerprints, and that worker then commits early. Since
none waits for a later row, they cannot wait in a circle.
"""

import asyncio
import random
import time
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.dedup_index import HeldDedupIndex
from dcrawl.cluster.batches.rows import HeldRows, Key
from dcrawl.cluster.membership import AWAITED
from dcrawl.cluster.postgres import Lost
from dcrawl.items import lineage_in
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.interface import Compared, ComparedText, Reservation
from dcrawl.store.state.versions import Identity, lineage_of

_SOME_RECORDS, _ALL_RECORDS = fingerprint_of("records", "some"), fingerprint_of("records", "all")
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), 1)"  # so that rows appear in the order of their ids
_OTHERS = "SELECT id, CASE WHEN id > ? THEN fingerprints END FROM reservations WHERE worker != ?"
_LEAST_SECOND_WAIT = 20.0


@dataclass(eq=False)
class _Reserved:
    compared: Compared
    holds: set[int]
    conflicts: set[int]  # for which it waits, if an earlier row holds any
    of_text: set[int]  # those of both that only stand for its text
    gives_up_at: float
    row: int = 0
    granted: asyncio.Future[None] = field(default_factory=asyncio.Future)


class Reservations:
    """One worker's, and what it knows of the others'. `exchange` serves all waiting units in one round trip."""

    def __init__(self, batch: Batch, versions: HeldRows, index: HeldDedupIndex, near: float | None) -> None:
        self._batch, self._session = batch, batch.session
        self._versions, self._index, self._near = versions, index, near
        self.on_all_records: Callable[[], None] = lambda: None  # is called when no other worker can be adding any
        self.awaited: set[int] = set()  # the rows that any worker waits for
        self.waiting_since: float | None = None  # of the units that have yet to be sent
        self._unsent: list[_Reserved] = []
        self._blocked: list[_Reserved] = []
        self._granted: set[_Reserved] = set()  # of the units that are still open
        self._fetches: list[tuple[asyncio.Future[None], dict[HeldRows, list[Key]]]] = []
        self._rows: set[int] = set()
        self._awaits: set[int] = set()
        self._others: dict[int, frozenset[int]] = {}
        self._any_others: set[int] = set()  # all their fingerprints, and some of reservations that have ended
        self._last_seen = 0

    @property
    def waiting(self) -> int:
        return len(self._unsent) + len(self._blocked) + len(self._fetches)

    @property
    def is_blocked(self) -> bool:
        return bool(self._blocked)

    @property
    def is_awaited(self) -> bool:
        """Whether a commit would let another worker go on."""
        return bool(self.awaited) and not self.awaited.isdisjoint(self._ended_rows())

    def reserve(self, compared: Compared, *, is_second: bool) -> _Reserved:
        """A unit's second reservation can be part of a circle after all. Then one session is given up."""
        holds, of_text = set(map(_fingerprint, compared.identities)), set[int]()
        if text := compared.text:
            of_text = {fingerprint_of("text", text.minhash.content_hash), *(text.minhash.bands if self._near else ())}
        conflicts = (holds := holds | of_text).copy()
        if compared.has_all_records:
            holds, conflicts = holds | {_ALL_RECORDS}, conflicts | {_ALL_RECORDS, _SOME_RECORDS}
        elif any(kind == "record" for _, kind, _ in compared.identities):
            holds, conflicts = holds | {_SOME_RECORDS}, conflicts | {_ALL_RECORDS}
        patience = _LEAST_SECOND_WAIT * random.uniform(1, 3) if is_second else float("inf")
        self._unsent.append(reserved := _Reserved(compared, holds, conflicts, of_text, time.monotonic() + patience))
        self._wait()
        return reserved

    def release(self, reserved: _Reserved) -> None:
        self._granted.discard(reserved)
        for waiting in (self._unsent, self._blocked):
            if reserved in waiting:
                waiting.remove(reserved)

    async def fetch(self, wanted: dict[HeldRows, list[Key]]) -> None:
        """Rows that need no reservation."""
        if any(wanted.values()):
            self._fetches.append((fetched := asyncio.Future[None](), wanted))
            self._wait()
            await fetched

    def exchange(self) -> None:
        session, unsent = self._session, self._unsent
        if unsent:
            fingerprints = array("q", set[int]().union(*(each.holds for each in unsent))).tobytes()
            session.execute("SET LOCAL synchronous_commit = off")  # No session outlives the server.
            session.later(_LOCK)
            row = session.later(
                "INSERT INTO reservations (worker, fingerprints) VALUES (?, ?) RETURNING id",
                session.writer,
                fingerprints,
            )
            session.end()
        # The rows are read after the reservations, so they have all that a reservation which has ended stood for.
        others, awaited = session.later(_OTHERS, self._last_seen, session.writer), session.later(AWAITED)
        tables = {rows for _, wanted in self._fetches for rows in wanted}
        fetching = [rows.ask(key for _, wanted in self._fetches for key in wanted.get(rows, ())) for rows in tables]
        self._fetch([*self._granted, *self._blocked, *unsent])
        for take_in in fetching:
            take_in()
        if unsent:
            [(id_,)] = row()
            self._rows.add(id_)
            for reserved in unsent:
                reserved.row = id_
        self._hear(others())
        self.awaited = {id_ for (id_,) in awaited()}
        self._blocked, self._unsent, self.waiting_since = self._blocked + unsent, [], None
        self._grant()
        for fetched, _ in self._fetches:
            _settle(fetched)
        self._fetches.clear()

    def fail(self, error: BaseException) -> None:
        for future in (*(each.granted for each in self._unsent + self._blocked), *(each for each, _ in self._fetches)):
            _settle(future, error)
        self._unsent, self._blocked, self._fetches = [], [], []

    @property
    def has_unsent(self) -> bool:
        return False  # A reservation ends only with its unit, which has changes of its own.

    def send(self) -> None:
        if ended := self._ended_rows():
            self._session.execute(
                "DELETE FROM reservations WHERE id = ANY(?)", self._session.array("INTEGER", list(ended))
            )

    def sent(self) -> None:
        self._rows -= self._ended_rows()
        self._fetch(self._granted)

    def _wait(self) -> None:
        self.waiting_since = self.waiting_since or time.monotonic()
        self._batch.stir()

    def _ended_rows(self) -> set[int]:
        return self._rows - {reserved.row for reserved in (*self._granted, *self._blocked)}

    def _fetch(self, reservations: Iterable[_Reserved]) -> None:
        wanted = [reserved.compared for reserved in reservations]
        identities = [identity for each in wanted for identity in each.identities]
        lineages = {lineage_of(identity) for identity in identities if identity[1] == "document"}
        texts = [each.text for each in wanted if each.text]
        for take_in in (self._versions.ask(identities), self._index.ask(texts, lineages)):
            take_in()

    def _hear(self, rows: list[tuple[int, bytes | None]]) -> None:
        self._others = {id_: self._others[id_] if new is None else frozenset(array("q", new)) for id_, new in rows}
        if len(self._any_others) > 2 * sum(map(len, self._others.values())):
            self._any_others, self._last_seen = set(), 0
        self._any_others.update(*(held for id_, held in self._others.items() if id_ > self._last_seen))
        self._last_seen = max(self._others, default=self._last_seen)

    def _grant(self) -> None:
        awaits: set[int] = set()
        for reserved in list(self._blocked):
            if rows := self._blockers(reserved):
                awaits |= rows
                if time.monotonic() > reserved.gives_up_at:
                    raise self._batch.fail(Lost("two workers may be waiting for each other's records"))
                continue
            self._blocked.remove(reserved)
            self._granted.add(reserved)
            if reserved.compared.has_all_records:
                self.on_all_records()
            _settle(reserved.granted)
        if awaits != self._awaits:
            self._awaits, session = awaits, self._session
            session.execute(
                "UPDATE workers SET awaits = ? WHERE token = ?", session.array("INTEGER", list(awaits)), session.writer
            )
            session.commit()

    def _blockers(self, reserved: _Reserved) -> set[int]:
        if (met := reserved.conflicts & self._any_others) & reserved.of_text:
            text = reserved.compared.text
            assert text
            met.difference_update(reserved.of_text if self._is_mere_copy(text) else self._index.settled_bands(text))
        return {id_ for id_, held in self._others.items() if id_ < reserved.row and met & held} if met else set()

    def _is_mere_copy(self, text: ComparedText) -> bool:
        """Whether it is a duplicate whatever the others have.

        An original's new version names the copies that it finds, so it and they must wait for each other.
        """
        match = self._index.find(text.minhash, text.lineage, self._near, text.source)
        if match is None or match.standing < text.standing:
            return False
        own = self._index.with_text(text.lineage, text.minhash, text.source)
        is_replaced = fingerprint_of("document", lineage_in(match.doc_id)) in self._any_others
        return not (is_replaced or (own and own.outranked_by is None))


class UnitReservation(Reservation):
    """Those of one unit."""

    is_shared = True

    def __init__(self, reservations: Reservations) -> None:
        self._reservations = reservations
        self._own: list[_Reserved] = []
        self._identities: set[Identity] = set()
        self._has_all_records = False

    def covers(self, compared: Compared) -> bool:
        return (
            compared.has_all_records <= self._has_all_records
            and all(
                each in self._identities or (each[1] == "record" and self._has_all_records)
                for each in compared.identities
            )
            and (compared.text is None or any(compared.text == each.compared.text for each in self._own))
        )

    async def add(self, compared: Compared) -> None:
        if not self.covers(compared):
            self._own.append(reserved := self._reservations.reserve(compared, is_second=bool(self._own)))
            await reserved.granted
            self._identities.update(compared.identities)
            self._has_all_records |= compared.has_all_records

    def release(self) -> None:
        while self._own:
            self._reservations.release(self._own.pop())


def _fingerprint(identity: Identity) -> int:
    """A document's can be told from a `doc_id` too."""
    return fingerprint_of(identity[1], lineage_of(identity) if identity[1] == "document" else " ".join(identity))


def _settle(future: asyncio.Future[None], error: BaseException | None = None) -> None:
    if not future.done():
        future.set_exception(error) if error else future.set_result(None)
