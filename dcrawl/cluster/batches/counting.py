"""What a worker counts against a limit that all share, and what it has in flight."""

import time
from collections.abc import Callable
from itertools import count

from dcrawl.cluster.batches.batch import Batch
from dcrawl.store.state.journal import InFlightJournal
from dcrawl.store.state.runs import Tally

_MOST_ALLOWED = 2000  # at a time
_REST_SECONDS = 0.2
_COUNTS = (
    "SELECT asked, (SELECT coalesce(sum(value), 0) FROM counts WHERE run = ?1 AND source = ?2 AND name = asked) "
    "FROM unnest(?3) AS asked"
)
# Half of an equal share of what is left, so that the last pages go to whoever has work.
_ALLOW = f"""UPDATE workers SET allowance = ?1 + greatest(0, least({_MOST_ALLOWED}, (
    SELECT ceil((?2 - ?1 - coalesce(sum(allowance) FILTER (WHERE token != ?3), 0)
        - (SELECT coalesce(sum(value), 0) FROM counts WHERE run = ?4 AND source = ?5 AND name = ?6)) / (2.0 * count(*)))
    FROM workers WHERE is_driver = 0
))) WHERE token = ?3 RETURNING allowance"""
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), 2)"


class WorkerTally(Tally):
    """The others' counts are as they were when last asked for.

    Under a limit on pages, a worker first gets an *allowance* of those that are left. A commit gives the rest back.
    """

    _db: Batch
    _allowance = 0
    _rests_until = 0.0

    def ask(self, source: str, names: list[str]) -> Callable[[], None]:
        """Fetch these afresh, in the next round trip. Call what it returns to take them in."""
        if not names:
            return lambda: None
        session = self._db.session
        rows = session.later(_COUNTS, self._run_id, source, session.array("TEXT", names))

        def take_in() -> None:
            for name, committed in rows():
                self.by_source[source][name] = committed + self._unsaved[source, name]

        return take_in

    def may_add(self, source: str, name: str, limit: int) -> bool:
        session, own = self._db.session, self._unsaved[source, name]
        if own >= self._allowance and time.monotonic() >= self._rests_until:
            session.later(_LOCK)
            allowed = session.later(_ALLOW, own, limit, session.writer, self._run_id, source, name)
            session.end()
            self.ask(source, [name])()
            [(self._allowance,)] = allowed()
            self._rests_until = time.monotonic() + _REST_SECONDS * (own >= self._allowance)
        return own < self._allowance

    def save(self) -> None:
        super().save()
        if self._allowance:
            self._allowance = 0
            self._db.execute("UPDATE workers SET allowance = 0 WHERE token = ?", self._db.writer)


class WorkerJournal(InFlightJournal):
    """Noting each request would cost a round trip, so it is done only on hosts whose last worker has just died."""

    _db: Batch

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self.careful_until = 0.0
        self._flying: dict[int, int] = {}
        self._noted: list[int] = []
        self._slots = count()

    def begin(self, request: int) -> int:
        self._flying[slot := next(self._slots)] = request
        if self.note():
            self._db.session.commit()
        return slot

    def end(self, slot: int) -> None:
        del self._flying[slot]

    def note(self) -> bool:
        """Returns whether there is something for the session to commit."""
        flying = list(self._flying.values()) if time.monotonic() < self.careful_until else []
        if is_news := flying != self._noted:
            self._noted, session = flying, self._db.session
            session.execute(
                "UPDATE workers SET flying = ? WHERE token = ?", session.array("INTEGER", flying), session.writer
            )
        return is_news
