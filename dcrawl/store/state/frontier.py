"""Every URL that a source has met in its current pass: a queue for each host, and what became of the rest.

Skipped and redirected URLs are *held* until the source is done for this run, because a later page can still bring them
back: by a shorter path, by a link without `nofollow`, or by a redirect that returns with a cookie.
"""

import json
import zlib
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from dcrawl.enums import SkipReason
from dcrawl.items import NO_DATA, EntryData, Link, Role
from dcrawl.store.state.database import AMONG, Database, Many

MAX_HOPS = 20
_KNOWN_SIZE = 50_000
_BATCH = 2000
URGENT = 0
# A found page has the rank 2 + 2 * depth, so a sitemap is read when its turn comes.
_RANKS = {Role.CONTINUATION: URGENT, Role.LISTED: 1, Role.SITEMAP: 3}
UNLIMITED = 1 << 40
_LINK = Role.LINK
_TOO_DEEP = f"reason = '{SkipReason.TOO_DEEP}'"  # spelt out, so that its index is used


class EntryState(IntEnum):
    """Where an entry stands."""

    PENDING = 0
    LEASED = 1
    SKIPPED = 2
    REDIRECTED = 3
    DONE = 4


@dataclass(slots=True)
class Entry:
    """One URL of a source's pass."""

    id: int
    key: str
    url: str
    host: str
    role: Role
    state: EntryState
    depth: int
    found_on: str | None
    reason: str | None
    data: EntryData
    charged: bool
    attempts: int
    not_before: float
    returns: int
    target: int | None
    result: dict[str, Any]
    reported: bool
    input: str | None

    @property
    def requested_url(self) -> str:
        return self.data.requested_url or self.url


_ROLES, _STATES = {role.value: role for role in Role}, list(EntryState)
COLUMNS = (
    "id, key, coalesce(url, key), host, role, state, depth, found_on, reason, data, charged, attempts, not_before, "
    "returns, target, result, reported, input"
)
NEW_COLUMNS = "source, key, url, host, role, state, rank, depth, found_on, reason, data, input"
_INSERT = f"INSERT INTO frontier ({NEW_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


Lowerings = dict[int, tuple[int, str | None]]  # by id: an entry's new depth, and the page that gives it


def entry_from(row: Any) -> Entry:
    entry = Entry(*row)
    entry.role, entry.state = _ROLES[row[4]], _STATES[row[5]]
    entry.data = EntryData.from_json(json.loads(row[9])) if row[9] else NO_DATA
    entry.result = json.loads(row[15]) if row[15] else {}
    return entry


def _stored(data: EntryData) -> str | None:
    return json.dumps(data.as_json()) if data else None


def _rank(role: Role, depth: int) -> int:
    return _RANKS.get(role, 2 + 2 * depth)


def depth_for(link: Link, parents: int) -> int:
    return parents + 1 if link.role is Role.LINK else parents if link.role is Role.NEXT_PAGE else 0


def key_for(link: Link) -> str:
    """A URL read as a sitemap is not thereby collected as a page: a missing sitemap may redirect to the home page."""
    return f"sitemap {link.key}" if link.role is Role.SITEMAP else link.key


def is_loop(entry: Entry, *, comes_back: bool) -> bool:
    """A server may send a client round once to set a cookie; the second time allows for a cookie lost in a crash."""
    return entry.data.hops >= MAX_HOPS or (comes_back and entry.returns >= 2)


def lower_children(lowerings: Lowerings, children: Iterable[int], depth: int, url: str | None) -> None:
    """Add those of a page that now has this depth."""
    for child in children:
        if depth + (child > 0) < lowerings.get(abs(child), (UNLIMITED,))[0]:
            lowerings[abs(child)] = depth + (child > 0), url


class Frontier:
    """One source's entries."""

    def __init__(self, db: Database, source_id: int, max_depth: int | None = None, *, is_counted: bool = True) -> None:
        self._db = db
        self._source = source_id
        self._max_depth = UNLIMITED if max_depth is None else max_depth
        # Most links were seen a moment ago. By key: id, and the depth at which it was admitted.
        self._known: dict[str, tuple[int, int]] = {}
        self.woken: dict[str, None] = {}  # hosts that have gained work, in order, since the caller last emptied this
        self.pending = self.count_pending() if is_counted else 0

    def count_pending(self) -> int:
        return self._db.count_pending(self._source)

    def pending_by_host(self) -> dict[str, int]:
        """Those that have waited longest come first, so that runs under a limit get through a long list."""
        return self._db.pending_by_host(self._source)

    def pending_inputs(self, key_prefix: str = "") -> set[str | None]:
        sql = "SELECT DISTINCT input FROM frontier WHERE source = ? AND state < 2 AND key >= ? AND key < ?"
        return {label for (label,) in self._db.execute(sql, self._source, key_prefix, key_prefix + "\U0010ffff")}

    def listed_hosts(self) -> list[str]:
        sql = "SELECT DISTINCT host FROM frontier WHERE source = ? AND role = ?"
        return [host for (host,) in self._db.execute(sql, self._source, Role.LISTED.value)]

    def unsettled(self, url: str) -> Entry | None:
        """The entry that asks for a URL under a key of its own, as a listing's requests do."""
        sql = f"SELECT {COLUMNS} FROM frontier WHERE source = ? AND state < 4 AND url = ?"
        row = self._db.row(sql, self._source, url)
        return entry_from(row) if row else None

    def begin_pass(self, *, keep_pending: bool) -> None:
        self._db.execute("DELETE FROM frontier WHERE source = ? AND (state != 0 OR ? = 0)", self._source, keep_pending)
        self._db.execute(
            "UPDATE frontier SET attempts = 0, not_before = 0, returns = 0, target = NULL WHERE source = ? "
            "AND (attempts != 0 OR not_before != 0 OR returns != 0 OR target IS NOT NULL)",
            self._source,
        )
        self._known.clear()
        self.pending = self.pending if keep_pending else 0

    def has_more_than(self, count: int) -> bool:
        """Of entries in any state."""
        return self._db.row("SELECT 1 FROM frontier WHERE source = ? LIMIT 1 OFFSET ?", self._source, count) is not None

    def deepen(self) -> None:
        """Queue what an earlier, lower `max_depth` cut from this pass."""
        sql = f"SELECT id FROM frontier WHERE source = ? AND {_TOO_DEEP} AND depth <= ? AND state = ? ORDER BY id"
        for (id_,) in self._db.execute(sql, self._source, self._max_depth, EntryState.SKIPPED).fetchall():
            self._queue(self.get(id_))

    def count_too_deep(self) -> int:
        return int(self._db.value(f"SELECT count(*) FROM frontier WHERE source = ? AND {_TOO_DEEP}", self._source))

    def is_too_deep(self, entry: Entry) -> bool:
        return entry.depth > self._max_depth

    def get(self, id_: int) -> Entry:
        return entry_from(self._db.row(f"SELECT {COLUMNS} FROM frontier WHERE id = ?", id_))

    def find(self, key: str) -> Entry | None:
        row = self._db.row(f"SELECT {COLUMNS} FROM frontier WHERE source = ? AND key = ?", self._source, key)
        return entry_from(row) if row else None

    def peek(self, host: str) -> Entry | None:
        sql = f"SELECT {COLUMNS} FROM frontier WHERE source = ? AND host = ? AND state = 0 ORDER BY rank, id LIMIT 1"
        row = self._db.row(sql, self._source, host)
        return entry_from(row) if row else None

    def lease(self, entry: Entry) -> None:
        sql = "UPDATE frontier SET state = 1, charged = 1, rank = ?, writer = ? WHERE id = ?"
        self._db.execute(sql, URGENT, self._db.writer, entry.id)

    def set_aside(self, entry: Entry) -> None:
        """Take an entry out of its queue until the next process, so that those behind it can go."""
        self._db.execute("UPDATE frontier SET state = 1, writer = ? WHERE id = ?", self._db.writer, entry.id)

    def postpone(self, entry: Entry) -> None:
        """Note a leased entry's attempts, and when it may be tried again."""
        sql = "UPDATE frontier SET attempts = ?, not_before = ? WHERE id = ?"
        self._db.execute(sql, entry.attempts, entry.not_before, entry.id)

    def release(self, id_: int, *, is_due: bool) -> None:
        self._db.execute("UPDATE frontier SET state = 0, not_before = not_before * ? WHERE id = ?", not is_due, id_)

    def settle(self, entry: Entry, reason: str | None = None) -> None:
        self._db.execute("UPDATE frontier SET state = ?, reason = ? WHERE id = ?", EntryState.DONE, reason, entry.id)
        self.pending -= 1

    def withdraw(self, entry: Entry, reason: SkipReason) -> None:
        """Skip a pending entry that the job, as it now is, does not want."""
        self._db.execute("UPDATE frontier SET state = ?, reason = ? WHERE id = ?", EntryState.SKIPPED, reason, entry.id)
        self._known.pop(entry.key, None)
        self.pending -= 1

    def depth_of(self, entry: Entry) -> int:
        """The depth now, which a shorter path may have lowered since the entry was read."""
        return int(self._db.value("SELECT depth FROM frontier WHERE id = ?", entry.id))

    def add(self, links: Iterable[Link], parent: Entry | None = None) -> None:
        base = parent.depth if parent else 0
        children = array("q")
        for link in links:
            # Most links are known, so their way has no calls.
            known = self._known.get(link.key) if link.role is _LINK else None
            depth = base + 1 if known else depth_for(link, base)
            id_ = known[0] if known and (link.skip or known[1] <= depth) else self._add(link, depth, parent)
            if base and depth and not link.skip:
                children.append(id_ if depth > base else -id_)
        if parent and children:
            self._set_children(parent, children)

    def redirect(self, entry: Entry, target: Link, result: dict[str, Any]) -> bool:
        """Hold an entry as redirected, and queue its target next. False, and nothing done, if that is a loop."""
        comes_back = self._comes_back(entry, target)
        if is_loop(entry, comes_back=comes_back):
            return False
        self._hold(entry, target, self._add_target(entry, target), result, comes_back=comes_back)
        return True

    def _comes_back(self, entry: Entry, target: Link) -> bool:
        earlier = self.find(key_for(target))
        return earlier is not None and any(step.id == entry.id for step in self.chain(earlier))

    def _add_target(self, entry: Entry, target: Link) -> int:
        inherited = EntryData.from_json(entry.data.as_json() | target.data.as_json())
        data = replace(inherited, requested_url=entry.requested_url, hops=entry.data.hops + 1)
        id_ = self._add(target._replace(data=data), entry.depth, entry)
        if not target.skip:
            self._set_children(entry, array("q", [-id_]))
        return id_

    def _hold(self, entry: Entry, target: Link, id_: int, result: dict[str, Any], *, comes_back: bool) -> None:
        sql = "UPDATE frontier SET state = ?, target = ?, attempts = ?, result = ? WHERE id = ?"
        self._db.execute(sql, EntryState.REDIRECTED, id_, entry.attempts, json.dumps(result, default=str), entry.id)
        self.pending -= 1
        if comes_back:
            self._queue(self.get(id_))
            self._db.execute("UPDATE frontier SET returns = returns + 1, url = ? WHERE id = ?", target.url, id_)
        if not target.skip:
            self._db.execute("UPDATE frontier SET rank = ?, charged = 1 WHERE id = ?", URGENT, id_)

    def chain(self, entry: Entry) -> Iterator[Entry]:
        """An entry, and those to which its redirects lead."""
        for _ in range(MAX_HOPS + 1):
            yield entry
            if entry.state is not EntryState.REDIRECTED or entry.target is None:
                return
            entry = self.get(entry.target)

    def take_held(self) -> Iterator[list[Entry]]:
        """Batches of the skipped and redirected entries that have no row yet, each marked as having one."""
        sql = f"SELECT {COLUMNS} FROM frontier WHERE id > ? AND source = ? AND state IN (2, 3) AND reported = 0"
        last = 0
        while batch := [
            entry_from(row) for row in self._db.execute(f"{sql} ORDER BY id LIMIT {_BATCH}", last, self._source)
        ]:
            self._db.execute_many("UPDATE frontier SET reported = 1 WHERE id = ?", [(entry.id,) for entry in batch])
            last = batch[-1].id
            yield batch

    def _add(self, link: Link, depth: int, parent: Entry | None) -> int:
        key = key_for(link)
        entry = self.find(key)
        if entry is None:
            row = self._new_row(key, link, depth, parent)
            id_ = self._db.insert(_INSERT, *row)
            self._inserted(row)
        else:
            id_ = entry.id
            if not link.skip:
                self._admit(entry, link, depth, parent.url if parent else None)
        self._remember(key, id_, link, depth)
        return id_

    def _remember(self, key: str, id_: int, link: Link, depth: int) -> None:
        if len(self._known) >= _KNOWN_SIZE:
            self._known.clear()
        self._known[key] = (id_, UNLIMITED if link.skip else depth)

    def _new_row(self, key: str, link: Link, depth: int, parent: Entry | None) -> tuple[Any, ...]:
        """The values of NEW_COLUMNS."""
        reason = link.skip or (SkipReason.TOO_DEEP if depth > self._max_depth else None)
        return (
            *(self._source, key, None if link.url == key else link.url, link.host, link.role.value),
            *(
                int(EntryState.SKIPPED if reason else EntryState.PENDING),
                _rank(link.role, depth) - 1000 * link.priority,
                depth,
            ),
            *(parent.url if parent else None, reason, _stored(link.data)),
            link.input or (parent.input if parent else None),
        )

    def _inserted(self, row: tuple[Any, ...]) -> None:
        if row[5] == EntryState.PENDING:
            self.pending += 1
            self.woken[row[3]] = None

    def _admit(self, entry: Entry, link: Link, depth: int, found_on: str | None) -> None:
        """A followable link to a URL that is already known."""
        refused = entry.state is EntryState.SKIPPED and entry.reason != SkipReason.TOO_DEEP
        if refused or (link.role in (Role.LISTED, Role.NEXT_PAGE) and entry.role not in (Role.LISTED, link.role)):
            entry.role = link.role
            sql = "UPDATE frontier SET role = ?, rank = min(rank, ?) WHERE id = ?"
            self._db.execute(sql, link.role.value, _rank(link.role, depth), entry.id)
            if link.input and found_on is None:  # A page has led to a seed before that was queued.
                self._db.execute("UPDATE frontier SET input = ?, found_on = NULL WHERE id = ?", link.input, entry.id)
        if refused:
            self._db.execute(
                "UPDATE frontier SET url = ?, data = ?, reason = ?, depth = ?, rank = ? WHERE id = ?",
                *(link.url, _stored(link.data), SkipReason.TOO_DEEP, UNLIMITED, UNLIMITED, entry.id),
            )
            entry.reason, entry.depth, entry.data = SkipReason.TOO_DEEP, UNLIMITED, link.data
        elif link.data and not entry.data and entry.state in (EntryState.PENDING, EntryState.SKIPPED):
            self._db.execute("UPDATE frontier SET data = ? WHERE id = ?", _stored(link.data), entry.id)
            entry.data = link.data
        if depth < entry.depth:
            entry.depth = depth
            self._lower({entry.id: (depth, found_on)})

    def _lower(self, lowerings: Lowerings) -> None:
        """Give entries a lower depth, and pass that down to everything found through them."""
        while lowerings:
            following: Lowerings = {}
            for row in self._deeper(lowerings):
                entry = entry_from(row[:-1])
                depth, found_on = lowerings[entry.id]
                sql = "UPDATE frontier SET depth = ?, found_on = ?, rank = min(rank, ?) WHERE id = ?"
                self._db.execute(sql, depth, found_on, _rank(entry.role, depth), entry.id)
                is_cut = entry.state is EntryState.SKIPPED and entry.reason == SkipReason.TOO_DEEP
                if is_cut and depth <= self._max_depth:
                    self._queue(entry)
                if row[-1]:
                    lower_children(following, array("q", zlib.decompress(row[-1])), depth, entry.url)
            lowerings = following

    def _deeper(self, lowerings: Lowerings) -> list[Any]:
        """The COLUMNS and the children of those that are still deeper."""
        rows = self._db.execute(f"SELECT {COLUMNS}, children FROM frontier WHERE id {AMONG}", Many(lowerings))
        return [row for row in rows if row[6] > lowerings[row[0]][0]]

    def _queue(self, entry: Entry) -> None:
        self._db.execute("UPDATE frontier SET state = 0, reason = NULL, reported = 0 WHERE id = ?", entry.id)
        self.pending += 1
        self.woken[entry.host] = None

    def _set_children(self, entry: Entry, children: "array[int]") -> None:
        """A negative id is a child at the entry's own depth."""
        if self._max_depth != UNLIMITED:
            self._db.execute("UPDATE frontier SET children = ? WHERE id = ?", zlib.compress(children, 1), entry.id)


def return_leases(db: Database) -> int:
    return db.execute("UPDATE frontier SET state = 0 WHERE state = 1").rowcount
