"""The heads of the queues of a worker's hosts, in its memory.

Only a host's holder takes its entries, so taking them writes nothing. An entry is pending in the database until a
commit says otherwise, and a page's links reach any queue, even the worker's own, only through that commit.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.frontier import BatchedFrontier, EntryChange
from dcrawl.enums import SkipReason
from dcrawl.items import Link
from dcrawl.store.state.frontier import COLUMNS, UNLIMITED, URGENT, Entry, EntryState, entry_from

_MOST_IN_MEMORY, _LEAST_FOR_A_HOST, _MOST_FOR_A_HOST = 4000, 4, 500
_HEADS = (
    f"SELECT head.* FROM unnest(?2, ?5) AS asked (name, lanes), LATERAL (SELECT {COLUMNS}, rank FROM frontier "
    "WHERE source = ?1 AND host = name AND state = 0 AND id NOT IN (SELECT unnest(?3)) "
    "AND (lanes = 0 OR lanes >> ((hashtext(coalesce(input, '')) & 65535) % ?6)::int & 1 = 1) "
    "ORDER BY rank, id LIMIT ?4) AS head"
)


class _Head:
    """The first entries of one host's queue."""

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self.last_rank = -UNLIMITED
        self.has_more = True
        self.has_news = False  # since it was fetched
        self.lanes = 0  # a bit for each that is held, if the host has any


class LeasedFrontier(BatchedFrontier):
    """The frontier of a worker, which sees only the hosts that it holds."""

    def __init__(self, batch: Batch, source_id: int, max_depth: int | None, lane_count: int) -> None:
        super().__init__(batch.session, source_id, max_depth, is_counted=False)
        self._batch, self._lane_count = batch, lane_count
        self._heads: dict[str, _Head] = {}
        self._out: dict[int, Entry] = {}  # leased and not settled
        self._changed: defaultdict[str, set[int]] = defaultdict(set)  # by host, the ids in `_changes`
        self._strays: set[int] = set()  # those of them whose lane may have gone to another worker
        self._handed_on: set[str] = set()  # hosts with unsent work that may be in another worker's lane
        self._linked: set[str] = set()  # the hosts of the unsent links
        self._stocked: set[str] = set()  # those with entries here
        self.dry: set[str] = set()  # those that have none, but may have more in the database
        self.called: set[str] = set()  # hosts of others that have gained work
        self.on_outcome: Callable[[str], None] = lambda host: None  # is told when a request has come to something
        batch.held.append(self)

    @property
    def has_entries(self) -> bool:
        return bool(self._stocked or self.dry)

    @property
    def is_starved(self) -> bool:
        """Whether a host has nothing to do but for links that wait for the commit."""
        return any(name in self._heads for name in self._linked - self._stocked - self.dry)

    def ids(self) -> set[int]:
        """Of the entries that have yet to be settled."""
        return set(self._out).union(*(self._heads[name].entries for name in self._stocked))

    def hosts_under_way(self) -> set[str]:
        return {entry.host for entry in self._out.values()}

    def hear(self, host: str, lane: int | None = None) -> None:
        """Of a host or a lane that was leased, or that may have new entries."""
        head = self._heads.setdefault(host, _Head())
        head.has_more = head.has_news = True
        head.lanes |= 0 if lane is None else 1 << lane
        self._check(host)

    def drop(self, host: str, lane: int | None) -> None:
        """Call it straight after a commit."""
        lanes = self._heads.pop(host).lanes
        if lane is not None:
            self._strays.update(id_ for id_, entry in self._out.items() if entry.host == host)
            if lanes := lanes & ~(1 << lane):
                self._heads.setdefault(host, _Head()).lanes = lanes
        self._check(host)

    def renew_head(self, host: str) -> bool:
        """Call it before giving a host back. If a limit has cut its head, a newer entry may still be free to go."""
        if is_stale := self._heads[host].has_news and host in self._stocked:
            self._forget_head(host)
        return is_stale or host in self.dry

    def forget_heads(self) -> None:
        for name in self._heads:
            self._forget_head(name)

    def refill(self) -> tuple[list[str], list[Entry]]:
        """Fetch the heads of the queues that are dry or nearly so. Gives their hosts, and the entries that are new."""
        most = max(_LEAST_FOR_A_HOST, min(_MOST_IN_MEMORY // len(self._heads), _MOST_FOR_A_HOST))
        hosts = [name for name, head in self._heads.items() if head.has_more and len(head.entries) <= most // 4]
        changed = [id_ for name in hosts for id_ in self._changed.get(name, ())]
        lanes = self._db.array("INTEGER", [self._heads[name].lanes for name in hosts])
        rows: defaultdict[str, list[Any]] = defaultdict(list)
        for row in self._db.execute(
            _HEADS,
            self._source,
            self._db.array("TEXT", hosts),
            self._db.array("INTEGER", changed),
            most,
            lanes,
            self._lane_count,
        ):
            rows[row[3]].append(row)
        new = []
        for name in hosts:
            head, fetched = self._heads[name], {row[0]: entry_from(row[:-1]) for row in rows[name]}
            new += [entry for id_, entry in fetched.items() if id_ not in head.entries]
            self._forget_head(name)
            head.entries |= fetched
            head.has_news = False
            head.has_more, head.last_rank = len(fetched) == most, rows[name][-1][-1] if fetched else -UNLIMITED
            self._check(name)
        return hosts, new

    def pending_inputs(self, key_prefix: str = "") -> set[str | None]:
        if self.has_unsent:
            self._batch.commit_before_query()
        return super().pending_inputs(key_prefix)

    def peek(self, host: str) -> Entry | None:
        return next(iter(self._heads[host].entries.values())) if host in self._stocked else None

    def lease(self, entry: Entry) -> None:
        change = self._take(entry, EntryState.LEASED)
        change.charged, change.rank = 1, URGENT
        self._out[entry.id] = entry

    def set_aside(self, entry: Entry) -> None:
        self._take(entry, EntryState.LEASED)

    def postpone(self, entry: Entry) -> None:
        change = self._take(entry, EntryState.LEASED)
        change.attempts, change.not_before = entry.attempts, entry.not_before
        self.on_outcome(entry.host)

    def release(self, id_: int, *, is_due: bool) -> None:
        entry = self._out.pop(id_)
        entry = replace(entry, charged=True, not_before=0.0 if is_due else entry.not_before)
        self._take(entry, EntryState.PENDING).not_before = entry.not_before
        if (head := self._heads.get(entry.host)) and id_ not in self._strays:
            head.entries = {id_: entry} | head.entries
            self._check(entry.host)
        else:
            self._handed_on.add(entry.host)

    def settle(self, entry: Entry, reason: str | None = None) -> None:
        self._out.pop(entry.id, None)
        self._take(entry, EntryState.DONE).reason = reason
        self.on_outcome(entry.host)

    def withdraw(self, entry: Entry, reason: SkipReason) -> None:
        self._take(entry, EntryState.SKIPPED).reason = reason
        self._known.pop(entry.key, None)

    def depth_of(self, entry: Entry) -> int:
        return entry.depth

    def redirect(self, entry: Entry, target: Link, result: dict[str, Any]) -> bool:
        if is_held := super().redirect(entry, target, result):
            self._out.pop(entry.id, None)
            self._take(entry, EntryState.LEASED)
            self.on_outcome(entry.host)
        return is_held

    def sent(self) -> None:
        lowest_ranks = self._lowest_ranks
        super().sent()
        for name, rank in lowest_ranks.items():
            if (head := self._heads.get(name)) and head.entries and rank < head.last_rank:
                self._forget_head(name)  # It is out of date, or others now come before it.
        for name in self.woken:
            self.hear(name) if name in self._heads else self.called.add(name)
        self.called |= self._handed_on
        self._strays &= self._out.keys()
        self.woken = {}
        self._handed_on.clear()
        self._changed.clear()
        self._linked.clear()

    def _forget_head(self, host: str) -> None:
        """An entry that was released is in no queue but this until the next commit."""
        head = self._heads[host]
        head.entries = {id_: entry for id_, entry in head.entries.items() if id_ in self._changes}
        self.hear(host)

    def _is_in_lane_of(self, link: Link, parent: Entry | None) -> bool:
        is_held = parent is not None and parent.host == link.host and parent.id not in self._strays
        return is_held and parent is not None and link.input in (None, parent.input)

    def _add(self, link: Link, depth: int, parent: Entry | None) -> int:
        if not link.skip:
            self._linked.add(link.host)
        if (head := self._heads.get(link.host)) and head.lanes and not self._is_in_lane_of(link, parent):
            self._handed_on.add(link.host)
        return super()._add(link, depth, parent)

    def _take(self, entry: Entry, state: EntryState) -> EntryChange:
        if (head := self._heads.get(entry.host)) and head.entries.pop(entry.id, None):
            self._check(entry.host)
        self._changed[entry.host].add(entry.id)
        change = self._changes.setdefault(entry.id, EntryChange())
        change.state = state
        self._batch.stir()
        return change

    def _check(self, host: str) -> None:
        head = self._heads.get(host)
        (self._stocked.add if head and head.entries else self._stocked.discard)(host)
        (self.dry.add if head and head.has_more and not head.entries else self.dry.discard)(host)
