"""Who is working, and who holds which host."""

import os
import socket
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from dcrawl.cluster.postgres import Postgres
from dcrawl.store.state.database import AMONG, Many
from dcrawl.store.state.journal import InFlightJournal

AWAITED = "SELECT unnest(awaits) FROM workers"  # the reservations that keep any worker waiting
_MOST_HOSTS = 2000  # for one worker
_CAREFUL_SECONDS = 120
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), 0)"
_EXPIRED = "SELECT token FROM workers WHERE is_driver = 0 AND expires < clock_timestamp()"
_GIVE_BACK = (
    "UPDATE leases SET worker = NULL, "
    "has_work = greatest(has_news, (?2)[width_bucket(host, ?1)], least(coalesce(wanted_by, 0), 1)), "
    "last_sent = clock_timestamp() - (?3)[width_bucket(host, ?1)] * interval '1 s' WHERE host = ANY(?1) AND worker = ?4"
)
_NEWS = (
    "UPDATE leases SET has_news = 0 WHERE has_work = 1 AND worker = ? AND has_news = 1 "
    "RETURNING host, wanted_by IS NOT NULL, date_part('epoch', clock_timestamp() - last_sent), put_off, "
    "greatest(date_part('epoch', careful_until - clock_timestamp()), 0)"
)
_SHARE = f"""UPDATE shift SET share = fair FROM (
    SELECT greatest(ceil((SELECT count(*) FROM (
        SELECT FROM leases WHERE has_work = 1 LIMIT {_MOST_HOSTS} * workers
    ) AS some_hosts) / workers::float), 1) AS fair
    FROM (SELECT greatest(count(*), 1) AS workers FROM workers WHERE is_driver = 0) AS staff
) AS shares WHERE share != fair"""


class News(NamedTuple):
    """Of a lease that a worker has just taken, or that has changed."""

    lease: str
    is_wanted: bool
    rested: float | None  # seconds since its host's last request, if the cluster has made one
    put_off: str | None
    careful_seconds: float  # for which its requests are to be noted, since a worker has died with it


class GivenBack(NamedTuple):
    """A lease that a worker no longer holds."""

    lease: str
    has_work: bool
    rested: float


class WorkerReport(NamedTuple):
    """What a worker has to tell."""

    calls: list[str]  # hosts that have work
    asks: list[str]  # those that it needs itself
    given: list[GivenBack]
    put_off: dict[str, str]
    cut_by: str | None
    is_busy: bool
    room: int | None  # how many leases it would take besides a whole share; None if it takes none


class LeaseAnswer(NamedTuple):
    """What it is told."""

    shift: str | None
    is_seeding: bool
    share: int  # how many leases each worker should have
    news: list[News]
    awaited: set[int]


class Membership:
    """The workers' tokens and their leases on hosts. A *shift* is the time in which they may work on one source."""

    def __init__(self, db: Postgres) -> None:
        self._db = db

    def join(self, lease_seconds: float, shift: str | None) -> bool:
        """As a worker, if that shift is still open. The driver has no shift, and its token never runs out."""
        db = self._db
        db.limit_pauses(lease_seconds)
        if shift:
            self.lock_leases()
            if self.shift()[0] != shift:
                db.commit()
                return False
        token = db.value(
            "INSERT INTO workers (host, pid, is_driver, expires) "
            "VALUES (?, ?, ?, clock_timestamp() + ? * interval '1 s') RETURNING token",
            *(socket.gethostname(), os.getpid(), shift is None, lease_seconds),
        )
        db.act_for(token)
        db.commit()
        db.limit_pauses(0)
        return True

    def renew(self, lease_seconds: float) -> list[int] | None:
        """Gives the workers whose leases have run out, or None if this one's has."""
        sql = "UPDATE workers SET expires = clock_timestamp() + ? * interval '1 s' WHERE token = ? AND expires > now()"
        renewed, expired = self._db.execute(sql, lease_seconds, self._db.writer), self._db.later(_EXPIRED)
        self._db.commit()
        return [token for (token,) in expired()] if renewed.rowcount else None

    def expired(self) -> list[int]:
        return [token for (token,) in self._db.execute(_EXPIRED)]

    def tokens(self, *, drivers: bool) -> list[int]:
        sql = "SELECT token FROM workers WHERE is_driver = ? AND token != ?"
        return [token for (token,) in self._db.execute(sql, drivers, self._db.writer)]

    def disconnect(self, tokens: list[int]) -> None:
        """A paused process would keep its locks for ever."""
        names = Many(f"{self._db.schema} {token}" for token in tokens)
        self._db.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name {AMONG}", names
        )

    def strike(self, token: int, *, has_died: bool = False, was_cut_off: bool = True) -> None:
        """Take a session's token away, and give its hosts and requests back. This commits."""
        db = self._db
        while not self.try_to_lock_leases():  # Another paused worker may have it.
            db.commit()
            self.disconnect(self.expired())
        if row := db.row("DELETE FROM workers WHERE token = ? RETURNING flying", token):
            if has_died:
                InFlightJournal(db).suspect(set(row[0]))
                sql = "UPDATE leases SET careful_until = clock_timestamp() + ? * interval '1 s'"
                db.execute(f"{sql} WHERE has_work = 1 AND worker = ?", _CAREFUL_SECONDS, token)
            db.execute("DELETE FROM reservations WHERE worker = ?", token)
            db.execute(
                "INSERT INTO paces SELECT DISTINCT host, date_part('epoch', statement_timestamp()), 0 "
                "FROM request_turns WHERE worker = ? "
                "ON CONFLICT (host) DO UPDATE SET last_sent = date_part('epoch', clock_timestamp())",
                token,
            )
            db.execute("DELETE FROM request_turns WHERE worker = ?", token)
            db.execute("UPDATE frontier SET state = 0 WHERE state = 1 AND writer = ?", token)
            db.execute("UPDATE leases SET wanted_by = NULL WHERE has_work = 1 AND wanted_by = ?", token)
            sql = "UPDATE leases SET worker = NULL, last_sent = clock_timestamp() WHERE has_work = 1 AND worker = ?"
            hosts = db.execute(f"{sql} RETURNING host", token)
            if was_cut_off:  # Its last requests, and the hosts that its last links led to, are known to nobody.
                db.execute_many(
                    "INSERT INTO hosts VALUES (?1, ?2, 0, 0, 0, 0) ON CONFLICT (name) DO UPDATE SET last_sent = ?2",
                    [(host, time.time()) for (host,) in hosts if " " not in host],  # as a lane's name has
                )
                sql = "SELECT host FROM queue_lengths WHERE source = (SELECT source FROM shift)"
                self.call([host for (host,) in db.execute(sql)])
        db.commit()

    def open_shift(self, name: str, source: str, put_off: dict[str, str]) -> None:
        """`put_off` are the hosts that this run has left already."""
        self._db.execute("UPDATE leases SET has_work = 0 WHERE has_work = 1")
        self._db.execute("UPDATE leases SET put_off = NULL WHERE put_off IS NOT NULL")
        self._put_off(put_off)
        sql = "UPDATE shift SET name = ?, source = (SELECT id FROM sources WHERE name = ?), cut_by = NULL, share = 1"
        self._db.execute(sql, name, source)

    def close_shift(self) -> None:
        self._db.execute("UPDATE shift SET name = NULL, source = NULL")
        self._db.commit()

    def clear_up(self) -> None:
        """Once no worker is left. Each worker of a shared host has saved only its own view of that host's clock."""
        self._db.execute(
            "UPDATE hosts SET last_sent = greatest(hosts.last_sent, paces.last_sent), "
            "paused_until = greatest(paused_until, due) FROM paces WHERE name = host"
        )
        self._db.execute("DELETE FROM paces")
        self._db.commit()

    def forget_cookies(self) -> None:
        self._db.execute("DELETE FROM cookies")

    def shift(self) -> tuple[str | None, str | None]:
        """Its name, and the limit that has left work pending."""
        name, cut_by = self._db.row("SELECT name, cut_by FROM shift")
        return name, cut_by

    def lock_leases(self) -> None:
        """Leases change in one transaction at a time."""
        self._db.later(_LOCK)

    def try_to_lock_leases(self, seconds: float = 0.5) -> bool:
        deadline = time.monotonic() + seconds
        while not self._db.value("SELECT pg_try_advisory_xact_lock(hashtext(current_schema()), 0)"):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.002)
        return True

    def call(self, hosts: list[str]) -> None:
        if hosts:
            self._db.execute(
                "INSERT INTO leases (host) SELECT unnest(?::text[]) "
                "ON CONFLICT (host) DO UPDATE SET has_work = 1, has_news = 1",
                self._db.array("TEXT", hosts),
            )

    def exchange(self, report: WorkerReport) -> LeaseAnswer:
        """All that a worker has to do with the leases, in one round trip. This commits."""
        db, token = self._db, self._db.writer
        self.lock_leases()
        self.call(sorted({*report.calls, *report.asks}))
        self._put_off(report.put_off)
        if report.cut_by:
            db.execute("UPDATE shift SET cut_by = ? WHERE cut_by IS NULL", report.cut_by)
        if report.given:
            db.execute(
                _GIVE_BACK, *map(db.array, ("TEXT", "INTEGER", "REAL"), zip(*sorted(report.given), strict=True)), token
            )
        db.execute("UPDATE workers SET is_busy = ?1 WHERE token = ?2 AND is_busy != ?1", report.is_busy, token)
        taking = "UPDATE leases SET worker = ?1, wanted_by = NULL, has_news = 1 WHERE"
        if report.asks:
            sql = "UPDATE leases SET wanted_by = ?1 WHERE host = ANY(?2) AND wanted_by IS NULL"
            db.execute(f"{sql} AND coalesce(worker, 0) != ?1", token, report.asks)
            db.execute(f"{taking} host = ANY(?2) AND worker IS NULL AND wanted_by = ?1", token, report.asks)
        if report.room is not None:
            free = "SELECT host FROM leases WHERE has_work = 1 AND worker IS NULL AND wanted_by IS NULL"
            db.execute(
                f"{taking} host = ANY(array({free} LIMIT greatest((SELECT share FROM shift) + ?2, 0)))",
                token,
                report.room,
            )
        news, shift, awaited = (
            db.later(_NEWS, token),
            db.later("SELECT name, is_seeding, share FROM shift"),
            db.later(AWAITED),
        )
        db.commit()
        [(name, is_seeding, share)] = shift()
        return LeaseAnswer(
            name, bool(is_seeding), share, [News(*row) for row in news()], {reserved for (reserved,) in awaited()}
        )

    def oversee(self, calls: list[str], *, is_seeding: bool) -> tuple[bool, bool]:
        """The driver's part, for which it needs the lock. This commits.

        Gives whether all is quiet, and whether any lease has run out.
        """
        self.call(calls)
        self._db.execute(_SHARE)
        self._db.execute("UPDATE shift SET is_seeding = ?1 WHERE is_seeding != ?1", is_seeding)
        sql = "SELECT EXISTS (SELECT FROM leases WHERE has_work = 1) OR EXISTS (SELECT FROM workers WHERE is_busy = 1)"
        is_busy, expired = self._db.later(sql), self._db.later(_EXPIRED)
        self._db.commit()
        return not is_busy()[0][0], bool(expired())

    def _put_off(self, hosts: dict[str, str]) -> None:
        self._db.execute_many(
            "INSERT INTO leases (host, put_off, has_work) VALUES (?1, ?2, 0) "
            "ON CONFLICT (host) DO UPDATE SET put_off = ?2",
            hosts.items(),
        )

    def put_off(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT host, put_off FROM leases WHERE put_off IS NOT NULL"))

    def ask_put_off(self, hosts: Collection[str]) -> Callable[[], list[tuple[str, str]]]:
        """Those of them that any worker has left, each with why, in the next round trip."""
        sql = "SELECT host, put_off FROM leases WHERE host = ANY(?) AND put_off IS NOT NULL"
        return self._db.later(sql, list(hosts)) if hosts else list

    def workers(self) -> list[tuple[int, str, int, list[str]]]:
        """Each one's token, machine, process and hosts."""
        hosts = "SELECT host FROM leases WHERE has_work = 1 AND worker = token ORDER BY host"
        return self._db.execute(
            f"SELECT token, host, pid, array({hosts}) FROM workers WHERE is_driver = 0 ORDER BY token"
        ).fetchall()
