"""The hosts that a worker holds: taking its share, lending one to another worker, and giving back what is done."""

import time
from itertools import islice

from dcrawl.cluster.batches.cookies import SharedCookies
from dcrawl.cluster.batches.state import WorkerWriter
from dcrawl.cluster.membership import GivenBack, Membership, News, WorkerReport
from dcrawl.cluster.turns import Lanes
from dcrawl.crawl.scheduling.budget import RECORDS_READ, TAKEN, host_counter
from dcrawl.crawl.scheduling.coordinator import Queues
from dcrawl.crawl.scheduling.politeness import Hosts

_SETTLING_SECONDS = 0.05


class HeldLeases:
    """A lease is given back only straight after a commit, so that its next holder finds all that was done under it."""

    queues: Queues
    hosts: Hosts

    def __init__(self, store: WorkerWriter, source: str, lanes: Lanes, cookies: SharedCookies) -> None:
        self._store, self._source, self._lanes, self._cookies = store, source, lanes, cookies
        self._membership, self._frontier = Membership(store.db.session), store.state.queues
        self._frontier.on_outcome = self._save_cookies_of
        self.calls: set[str] = self._frontier.called  # hosts that have work for others
        self.is_driver_seeding = False
        self.asks: set[str] = set()
        self._held: dict[str, float] = {}  # since when
        self._wanted: set[str] = set()  # by another worker
        self._leaving: set[str] = set()  # held only until their open requests end
        self._closed_at: dict[str, float] = {}  # when that was first seen
        self._unspread: dict[str, float] = {}  # hosts whose other lanes have yet to be called, and since when
        self._told_put_off: set[str] = set()

    def holds(self, host: str) -> bool:
        if host not in self._lanes.hosts:
            return host in self._held and host not in self._leaving
        return any(lease in self._held and lease not in self._leaving for lease in self._lanes.leases_on(host))

    def ask_for(self, host: str) -> None:
        if host not in self._held:
            self.asks.add(host)

    @property
    def is_due_to_leave(self) -> bool:
        """Whether others wait for a host or a lane that only needs a commit here."""
        return any(map(self._can_go, self._leaving)) or bool(self._ready_to_spread())

    def save_cookies(self) -> None:
        """Those that an open unit got wait for it, so that its request would be made again as it was."""
        if changed := self._cookies.changed:
            for host in changed - (self._frontier.hosts_under_way() - self._leaving):
                self._save_cookies_of(host)

    def _save_cookies_of(self, host: str) -> None:
        if host in self._cookies.changed:
            self._cookies.changed.remove(host)
            for lease in filter(self._held.__contains__, self._lanes.leases_on(host)):
                self._cookies.save(lease, host)

    def exchange(self, *, is_committed: bool, takes_more: bool) -> str | None:
        """Report to the others and hear from them, in one round trip. Gives the shift that is open."""
        state, hosts = self._store.state, self.hosts
        given = self._give_back() if is_committed else []
        put_off = {host: why for host, why in hosts.put_off.items() if host not in self._told_put_off}
        self._told_put_off.update(put_off)
        # Silent hosts are no work, and would in the end take up all of a worker's share of a long list.
        silent = len(hosts.capacity.silent) + sum(
            hosts[host].is_silent for host in map(self._lanes.host_of, self._held)
        )
        is_busy = self.queues.has_work or not is_committed
        room = silent - len(self._held) if takes_more else None
        report = WorkerReport(sorted(self.calls), sorted(self.asks), given, put_off, self.queues.cut_by, is_busy, room)
        self.calls.clear()
        take_in_counts = state.counts.ask(self._source, [TAKEN, RECORDS_READ])
        self._store.journal.note()
        left_by_others = self._membership.ask_put_off(self._lanes.hosts)  # A lane's own lease does not say.
        answer = self._membership.exchange(report)
        take_in_counts()
        for host, why in left_by_others():
            hosts.put_off.setdefault(host, why)
        state.reservations.awaited = answer.awaited
        if self.is_driver_seeding and not answer.is_seeding:  # Entries that were found may have become seeds.
            self._frontier.forget_heads()
        self.is_driver_seeding = answer.is_seeding
        self._hear(answer.news)
        self._shed(len(self._held) - len(self._leaving) - answer.share - answer.share // 10 - silent)
        return answer.shift

    def _can_go(self, lease: str) -> bool:
        if self._lanes.lane_of(lease) is not None:
            return True
        if self.hosts[lease].open:
            return False
        # A reply's cookies reach the jar a few rounds of the event loop after its request has ended.
        now = time.monotonic()
        return lease not in self._leaving or now - self._closed_at.setdefault(lease, now) >= _SETTLING_SECONDS

    def _ready_to_spread(self) -> list[str]:
        """The holder of a host's first lane goes first, so that the others find its robots.txt in the state."""
        asked = [name for name, since in self._unspread.items() if self.hosts[name].last_sent > since]
        return list(set(asked) - self.queues.unready_hosts()) if asked else []

    def _spread(self, host: str) -> None:
        self.calls.update(self._lanes.leases_on(host)[1:])
        del self._unspread[host]

    def _give_back(self) -> list[GivenBack]:
        busy, now, given = self.queues.busy_hosts(), time.monotonic(), []
        for name in self._ready_to_spread():
            self._spread(name)
        for lease in list(self._held):
            name = self._lanes.host_of(lease)
            if name in busy and lease not in self._leaving:
                continue
            if lease not in self._leaving and self._frontier.renew_head(name):
                continue
            host = self.hosts[name]
            if self._can_go(lease) and (lease in self._leaving or not host.waiters):
                given.append(GivenBack(lease, lease in self._leaving, min(now - host.last_sent, 1e9)))
                if lease in self._unspread:
                    self._spread(lease)
                del self._held[lease]
                self._wanted.discard(lease)
                self._leaving.discard(lease)
                self._closed_at.pop(lease, None)
                self._frontier.drop(name, self._lanes.lane_of(lease))
        return given

    def _shed(self, surplus: int) -> None:
        for lease in self._wanted | self._leaving:
            host = self.hosts[self._lanes.host_of(lease)]
            # Two workers must not just pass it to and fro.
            is_unused = host.waiters and host.last_sent < self._held[lease]
            if not is_unused:
                self._leaving.add(lease)
            elif lease in self._leaving:
                self._leaving.remove(lease)
                self._closed_at.pop(lease, None)
                self.queues.offer(host.name)
        if surplus > 0:
            unready, host_of = self.queues.unready_hosts(), self._lanes.host_of
            spare = (
                lease
                for lease in sorted(self._held.keys() - self._leaving, reverse=True)
                if host_of(lease) not in unready and not self.hosts[host_of(lease)].waiters
            )
            self._leaving.update(list(islice(spare, surplus)))

    def _hear(self, news: list[News]) -> None:
        store, host_of = self._store, self._lanes.host_of
        new = [each for each in news if each.lease not in self._held]
        names = [host_of(each.lease) for each in new if not self.holds(host_of(each.lease))]
        asked = [
            store.state.hosts.clocks.ask((name,) for name in names),
            store.state.counts.ask(self._source, list(map(host_counter, names))),
            self._cookies.ask(each.lease for each in new),
        ]
        for take_in in asked:
            take_in()
        if careful := max((each.careful_seconds for each in new), default=0):
            store.journal.careful_until = max(store.journal.careful_until, time.monotonic() + careful)
            store.journal.reload()
        for each in new:
            if not self.holds(name := host_of(each.lease)):
                self._set_clock(name, each.rested)
                self._cookies.restore(each.lease, name)
            self._held[each.lease] = time.monotonic()
            self.asks.discard(each.lease)
        for each in news:
            name = host_of(each.lease)
            if each.is_wanted:
                self._wanted.add(each.lease)
            if each.put_off:
                self.hosts.put_off.setdefault(name, each.put_off)
            if each.lease in self._lanes.hosts:
                self._unspread.setdefault(name, time.monotonic())
            self._frontier.hear(name, self._lanes.lane_of(each.lease))
            self.queues.offer(name)

    def _set_clock(self, name: str, rested: float | None) -> None:
        clock = self._store.state.hosts.clock(name)
        last_sent = clock.last_sent or self._store.journal.last_contact or 0.0
        last_sent = last_sent if rested is None else max(clock.last_sent, time.time() - rested)
        self.hosts[name].set_clock(clock._replace(last_sent=last_sent))
