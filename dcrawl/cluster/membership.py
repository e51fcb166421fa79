"""Who is working, and who holds which host."""

import os
import socket
import time
from typing import NamedTuple

from dcrawl.cluster.postgres import Postgres
from dcrawl.store.state.database import AMONG, Many
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.journal import InFlightJournal

_MOST_HOSTS = 2000  # for one worker


class News(NamedTuple):
    """A host that a worker has just leased, or whose lease has changed."""

    host: str
    is_wanted: bool
    rested: float | None  # seconds since its last request, if the cluster has made one
    put_off: str | None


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

    def renew(self, lease_seconds: float) -> bool:
        sql = "UPDATE workers SET expires = clock_timestamp() + ? * interval '1 s' WHERE token = ? AND expires > now()"
        is_renewed = self._db.execute(sql, lease_seconds, self._db.writer).rowcount
        self._db.commit()
        return bool(is_renewed)

    def expired(self) -> list[int]:
        sql = "SELECT token FROM workers WHERE is_driver = 0 AND expires < clock_timestamp()"
        return [token for (token,) in self._db.execute(sql)]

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
        if db.execute("DELETE FROM workers WHERE token = ?", token).rowcount:
            if has_died:
                flying = db.execute(
                    "SELECT name, key FROM frontier JOIN sources ON sources.id = source "
                    "WHERE state = 1 AND writer = ? AND charged = 1 AND not_before = 0",
                    token,
                )
                InFlightJournal(db).suspect({fingerprint_of(*request) for request in flying})
            db.execute("UPDATE frontier SET state = 0 WHERE state = 1 AND writer = ?", token)
            db.execute("UPDATE leases SET wanted_by = NULL WHERE has_work = 1 AND wanted_by = ?", token)
            sql = "UPDATE leases SET worker = NULL, last_sent = clock_timestamp() WHERE has_work = 1 AND worker = ?"
            hosts = db.execute(f"{sql} RETURNING host", token)
            if was_cut_off:  # Its last requests, and the hosts that its last links led to, are known to nobody.
                db.execute_many(
                    "INSERT INTO hosts VALUES (?1, ?2, 0, 0, 0, 0) ON CONFLICT (name) DO UPDATE SET last_sent = ?2",
                    [(host, time.time()) for (host,) in hosts],
                )
                sql = "SELECT DISTINCT host FROM frontier WHERE state = 0 AND source = (SELECT source FROM shift)"
                self.call([host for (host,) in db.execute(sql)])
        db.commit()

    def open_shift(self, name: str, source: str) -> None:
        self._db.execute("UPDATE leases SET has_work = 0 WHERE has_work = 1")
        sql = "UPDATE shift SET name = ?, source = (SELECT id FROM sources WHERE name = ?), cut_by = NULL"
        self._db.execute(sql, name, source)

    def close_shift(self) -> None:
        self._db.execute("UPDATE shift SET name = NULL, source = NULL")
        self._db.commit()

    def shift(self) -> tuple[str | None, str | None]:
        """Its name, and the limit that has left work pending."""
        name, cut_by = self._db.row("SELECT name, cut_by FROM shift")
        return name, cut_by

    def lock_leases(self) -> None:
        """Leases change in one transaction at a time."""
        self._db.execute("SELECT pg_advisory_xact_lock(hashtext(current_schema()), 0)")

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
                hosts,
            )

    def ask(self, hosts: list[str]) -> None:
        if hosts:
            self.call(hosts)
            sql = (
                f"UPDATE leases SET wanted_by = ? WHERE host {AMONG} AND wanted_by IS NULL AND coalesce(worker, 0) != ?"
            )
            self._db.execute(sql, self._db.writer, hosts, self._db.writer)

    def give_back(self, hosts: list[tuple[str, bool, float]]) -> None:
        """Each with whether it has work left, and the seconds since its last request."""
        self._db.execute_many(
            "UPDATE leases SET worker = NULL, has_work = greatest(has_news, ?2, least(coalesce(wanted_by, 0), 1)), "
            "last_sent = clock_timestamp() - ?3::float * interval '1 s' WHERE host = ?1 AND worker = ?4",
            [(*host, self._db.writer) for host in hosts],
        )

    def share(self) -> int:
        """How many hosts each worker should have."""
        workers = self._db.value("SELECT count(*) FROM workers WHERE is_driver = 0") or 1
        sql = "SELECT count(*) FROM (SELECT FROM leases WHERE has_work = 1 LIMIT ?) AS some_hosts"
        return -(-int(self._db.value(sql, _MOST_HOSTS * workers)) // int(workers))

    def take(self, most: int, asked: list[str]) -> list[News]:
        """Take free hosts, and those that were asked for. Returns those, and any held before that have news."""
        db, taking = self._db, "UPDATE leases SET worker = ?1, wanted_by = NULL, has_news = 1 WHERE"
        if asked:
            db.execute(f"{taking} host = ANY(?2) AND worker IS NULL AND wanted_by = ?1", db.writer, asked)
        if most > 0:
            free = "SELECT host FROM leases WHERE has_work = 1 AND worker IS NULL AND wanted_by IS NULL LIMIT ?2"
            db.execute(f"{taking} host IN ({free})", db.writer, most)
        rows = db.execute(
            "UPDATE leases SET has_news = 0 WHERE has_work = 1 AND worker = ? AND has_news = 1 "
            "RETURNING host, wanted_by IS NOT NULL, date_part('epoch', clock_timestamp() - last_sent), put_off",
            db.writer,
        )
        return [News(*row) for row in rows]

    def report(self, *, is_busy: bool, put_off: dict[str, str], cut_by: str | None) -> None:
        db = self._db
        db.execute("UPDATE workers SET is_busy = ?1 WHERE token = ?2 AND is_busy != ?1", is_busy, db.writer)
        db.execute_many(
            "INSERT INTO leases (host, put_off, has_work) VALUES (?1, ?2, 0) "
            "ON CONFLICT (host) DO UPDATE SET put_off = ?2",
            put_off.items(),
        )
        if cut_by:
            db.execute("UPDATE shift SET cut_by = ? WHERE cut_by IS NULL", cut_by)

    def is_quiet(self) -> bool:
        sql = "SELECT EXISTS (SELECT FROM leases WHERE has_work = 1) OR EXISTS (SELECT FROM workers WHERE is_busy = 1)"
        return not self._db.value(sql)

    def put_off(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT host, put_off FROM leases WHERE put_off IS NOT NULL"))

    def workers(self) -> list[tuple[int, str, int, list[str]]]:
        """Each one's token, machine, process and hosts."""
        hosts = "SELECT host FROM leases WHERE has_work = 1 AND worker = token ORDER BY host"
        return self._db.execute(
            f"SELECT token, host, pid, array({hosts}) FROM workers WHERE is_driver = 0 ORDER BY token"
        ).fetchall()
