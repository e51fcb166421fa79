"""The frontier in PostgreSQL, where the links of many pages are added in a few statements.

A transaction first inserts, in the order of the keys, and then locks the entries that it will change, in the order of
their ids. So two can deadlock only while they pass a lower depth down.
"""

import zlib
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from dcrawl.cluster.postgres import Postgres
from dcrawl.enums import SkipReason
from dcrawl.items import Link, Role
from dcrawl.spooling.lists import in_batches
from dcrawl.store.state.frontier import (
    COLUMNS,
    NEW_COLUMNS,
    UNLIMITED,
    Entry,
    EntryState,
    Frontier,
    Lowerings,
    entry_from,
    is_loop,
    key_for,
    lower_children,
)

_BATCH = 5000
_UNSENT = 1 << 60  # and its place among those, is a link's id until it has been sent
_NEW_KINDS = [
    "INTEGER" if name in ("source", "role", "state", "rank", "depth") else "TEXT" for name in NEW_COLUMNS.split(", ")
]
# OFFSET 0 and width_bucket, which searches a sorted array, leave the planner no join to choose. A plan that it made
# while the table was small would read all of it for as long as the session lasts.
_LOOK_UP = (
    "SELECT place, id, depth, state, reason, role, data IS NOT NULL "
    "FROM unnest(?2) WITH ORDINALITY AS asked (name, place), "
    "LATERAL (SELECT * FROM frontier WHERE source = ?1 AND key = name OFFSET 0) AS found"
)
_INSERT = (
    "WITH new AS MATERIALIZED ("
    "SELECT array(SELECT nextval('frontier_id_seq') FROM generate_series(1, cardinality(?1))) AS ids) "
    f"INSERT INTO frontier (id, {NEW_COLUMNS}) SELECT (SELECT ids FROM new)[place], {NEW_COLUMNS} "
    f"FROM unnest({', '.join(f'?{n + 1}' for n in range(len(_NEW_KINDS) + 1))}) AS given (place, {NEW_COLUMNS}) "
    "ON CONFLICT (source, key) DO NOTHING RETURNING key, id"
)
_CHANGE = (
    "UPDATE frontier SET (state, reason, attempts, not_before, rank, children, charged, writer) = ("
    "SELECT coalesce((?2)[n], state), coalesce((?3)[n], reason), coalesce((?4)[n], attempts), "
    "coalesce((?5)[n], not_before), coalesce((?6)[n], rank), coalesce((?7)[n], children), "
    "coalesce((?8)[n], charged), ?9 FROM (SELECT width_bucket(id, ?1) AS n OFFSET 0) AS place) WHERE id = ANY(?1)"
)
_CHANGE_KINDS = ("INTEGER", "TEXT", "INTEGER", "REAL", "INTEGER", "BLOB", "INTEGER")
_DEEPER = (
    f"SELECT {COLUMNS}, children FROM frontier WHERE id = ANY(?1) AND depth > (?2)[width_bucket(id, ?1)] "
    "ORDER BY id FOR UPDATE"
)


@dataclass(slots=True)
class EntryChange:
    """What is to be written to an entry. None leaves a column as it is."""

    state: int | None = None
    reason: str | None = None
    attempts: int | None = None
    not_before: float | None = None
    rank: int | None = None
    children: bytes | None = None
    charged: int | None = None


class _Found(NamedTuple):
    key: str
    link: Link
    depth: int
    parent: Entry | None


class _Met(NamedTuple):
    """As much of an entry as tells whether a link to it may change it."""

    id: int
    depth: int
    state: int
    reason: str | None
    role: int
    has_data: bool

    def may_change_by(self, link: Link, depth: int) -> bool:
        return (
            depth < self.depth
            or (self.state == EntryState.SKIPPED and self.reason != SkipReason.TOO_DEEP)
            or (link.role in (Role.LISTED, Role.NEXT_PAGE) and link.role.value != self.role)
            or bool(link.data and not self.has_data)
        )


class _Redirect(NamedTuple):
    entry: Entry
    target: Link
    place: int  # among the unsent links
    result: dict[str, Any]


class BatchedFrontier(Frontier):
    """Holds links and redirects back until `send`, which may be called again if its transaction is rolled back."""

    _db: Postgres

    def __init__(self, db: Postgres, source_id: int, max_depth: int | None, *, is_counted: bool) -> None:
        super().__init__(db, source_id, max_depth, is_counted=is_counted)
        self._found: list[_Found] = []
        self._redirects: list[_Redirect] = []
        self._children: list[tuple[Entry, array[int]]] = []
        self._changes: dict[int, EntryChange] = {}
        self._ids: list[int] = []  # of `_found`, once sent
        self._lowerings: Lowerings = {}
        self._lowest_ranks: dict[str, int] = {}  # by host, of the entries that `send` has added or changed

    @property
    def has_unsent(self) -> bool:
        return bool(self._found or self._children or self._changes)

    def redirect(self, entry: Entry, target: Link, result: dict[str, Any]) -> bool:
        if is_loop(entry, comes_back=is_loop(entry, comes_back=True) and self._comes_back(entry, target)):
            return False
        self._redirects.append(_Redirect(entry, target, self._add_target(entry, target) - _UNSENT, result))
        return True

    def send(self) -> None:
        self._lowerings = {}
        ids, changing = self._insert()
        self._ids = [ids[each.key] for each in self._found]
        changing.update(self._ids[each.place] for each in self._redirects)
        own = {*self._changes, *(entry.id for entry, _ in self._children), *(each.entry.id for each in self._redirects)}
        if not (own or changing):
            return
        sql = "SELECT id, depth FROM frontier WHERE id = ANY(?) ORDER BY id FOR UPDATE"
        depths = self._db.later(sql, self._db.array("INTEGER", sorted(own | changing)))
        rows = self._db.execute(
            f"SELECT {COLUMNS} FROM frontier WHERE id = ANY(?)", self._db.array("INTEGER", list(changing))
        )
        entries = {row[0]: entry_from(row) for row in rows}
        self._change(dict(depths()))
        for id_, (_, link, depth, parent) in zip(self._ids, self._found, strict=True):
            if id_ in entries and not link.skip:
                self._admit(entries[id_], link, depth, parent.url if parent else None)
        self._lowest_ranks.update((entry.host, -UNLIMITED) for entry in entries.values())
        redirected = {id_ for id_, entry in entries.items() if entry.state is EntryState.REDIRECTED}
        super()._lower(self._lowerings)
        for entry, target, place, result in self._redirects:
            id_ = self._ids[place]
            comes_back = (id_ == entry.id or id_ in redirected) and self._comes_back(entry, target)
            self._hold(entry, target, id_, result, comes_back=comes_back)
            redirected.add(entry.id)

    def sent(self) -> None:
        for each, id_ in zip(self._found, self._ids, strict=True):
            if known := self._known.get(each.key):
                self._known[each.key] = id_, known[1]
        self._found, self._redirects, self._children, self._changes, self._ids = [], [], [], {}, []
        self._lowest_ranks = {}

    def _add(self, link: Link, depth: int, parent: Entry | None) -> int:
        id_, key = _UNSENT + len(self._found), key_for(link)
        self._found.append(_Found(key, link, depth, parent))
        self._remember(key, id_, link, depth)
        return id_

    def _set_children(self, entry: Entry, children: "array[int]") -> None:
        if self._max_depth != UNLIMITED:
            self._children.append((entry, children))

    def _lower(self, lowerings: Lowerings) -> None:
        for id_, (depth, found_on) in lowerings.items():
            lower_children(self._lowerings, [-id_], depth, found_on)

    def _deeper(self, lowerings: Lowerings) -> list[Any]:
        ids = sorted(lowerings)
        depths = [lowerings[id_][0] for id_ in ids]
        rows = self._db.execute(_DEEPER, self._db.array("INTEGER", ids), self._db.array("INTEGER", depths)).fetchall()
        self._lowest_ranks.update((row[3], -UNLIMITED) for row in rows)
        return rows

    def _insert(self) -> tuple[dict[str, int], set[int]]:
        """Gives each key's id, and the ids of the entries that the other links may change."""
        firsts: dict[str, _Found] = {}
        for each in self._found:
            firsts.setdefault(each.key, each)
        met = self._look_up(sorted(firsts))
        rows = {key: self._new_row(*each) for key, each in firsts.items() if key not in met}
        ids: dict[str, int] = {}
        if rows:  # Ids follow the order of the links.
            by_key = sorted(((place, *row) for place, row in enumerate(rows.values(), 1)), key=lambda row: row[2])
            columns = map(self._db.array, ("INTEGER", *_NEW_KINDS), zip(*by_key, strict=True))
            ids = dict(self._db.execute(_INSERT, *columns))
            met |= self._look_up(list(rows.keys() - ids.keys()))  # Another worker has just added these.
        ranks = self._lowest_ranks
        for key, row in rows.items():
            if key in ids:
                self._inserted(row)
                if row[5] == EntryState.PENDING and row[6] < ranks.get(row[3], UNLIMITED):
                    ranks[row[3]] = row[6]
        changing = {
            ids.get(key) or met[key].id
            for each in self._found
            if not each.link.skip
            and (met[key].may_change_by(each.link, each.depth) if (key := each.key) in met else each is not firsts[key])
        }
        return ids | {key: entry.id for key, entry in met.items()}, changing

    def _look_up(self, keys: list[str]) -> dict[str, _Met]:
        rows = self._db.execute(_LOOK_UP, self._source, self._db.array("TEXT", keys)) if keys else ()
        return {keys[row[0] - 1]: _Met(*row[1:]) for row in rows}

    def _change(self, depths: dict[int, int]) -> None:
        """`depths` are those of now. Another page may have lowered one since its entry was taken."""
        for entry, given in self._children:
            children = array("q", [child if abs(child) < _UNSENT else self._id_of(child) for child in given])
            self._changes.setdefault(entry.id, EntryChange()).children = zlib.compress(children, 1)
            if depths[entry.id] < entry.depth:
                lower_children(self._lowerings, children, depths[entry.id], entry.url)
        if ids := sorted(self._changes):
            changes = [self._changes[id_] for id_ in ids]
            columns = ([getattr(change, each.name) for change in changes] for each in fields(EntryChange))
            arrays = map(self._db.array, _CHANGE_KINDS, columns)
            self._db.execute(_CHANGE, self._db.array("INTEGER", ids), *arrays, self._db.writer)

    def _id_of(self, child: int) -> int:
        return self._ids[child - _UNSENT] if child > 0 else -self._ids[-child - _UNSENT]


class SharedFrontier(BatchedFrontier):
    """The driver's, which sends each change at once. `pending` is true only after it has been counted."""

    def add(self, links: Iterable[Link], parent: Entry | None = None) -> None:
        for batch in [links] if parent else in_batches(links, _BATCH):
            super().add(batch, parent)
            self.send()
            self.sent()

    def redirect(self, entry: Entry, target: Link, result: dict[str, Any]) -> bool:
        is_held = super().redirect(entry, target, result)
        self.send()
        self.sent()
        return is_held
