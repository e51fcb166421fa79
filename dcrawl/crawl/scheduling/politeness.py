"""When each host may next be asked. The scheduler plans by these clocks, and the handler checks them as it sends."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext

from dcrawl.crawl.run.results import Redirect, Reply, Verdict
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import HostPutOff
from dcrawl.crawl.scheduling.capacity import Capacity
from dcrawl.crawl.scheduling.host import Host
from dcrawl.crawl.scheduling.shared_addresses import SharedAddresses
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.job.sources.base import Source
from dcrawl.protocols.urls import host_of

_MOST_IDLE_HOSTS = 5000
_POLL_SECONDS = 0.01
_AT_ONCE = nullcontext()


class HostLeases:
    """Which hosts this process may ask. Outside a cluster, all."""

    def holds(self, host: str) -> bool:
        """Whether this process may start a request to a host."""
        return True

    def call_for(self, host: str) -> None:
        """Say that a host which this process does not hold has work."""

    def ask_for(self, host: str) -> None:
        """Say that this process needs a host, for a request that does not come from the queue."""

    def turn_of(self, slot: Slot) -> AbstractAsyncContextManager[None]:
        """Surrounds a request, and waits for any other process that shares its host."""
        return _AT_ONCE

    def paused(self, host: Host) -> None:
        """Tell any such process."""


class Hosts:
    """The hosts of a run, shared by all its sources."""

    def __init__(self, run: Run, leases: HostLeases) -> None:
        self.put_off: dict[str, str] = {}  # those left for the next run, and why
        self.capacity = Capacity.for_job(run.job)
        self.addresses = SharedAddresses(run.job.politeness)
        self._job, self._run_id, self._checkpoints, self._leases = run.job, run.record.id, run.checkpoints, leases
        self._records, self._diagnostics = run.store.state.hosts, run.store.diagnostics
        self._last_contact = run.store.journal.last_contact
        self._hosts: dict[str, Host] = {}
        self._unsaved: dict[str, Host] = {}
        self._most_kept = 2 * _MOST_IDLE_HOSTS
        self._source: Source | None = None
        self._on_room: Callable[[str], None] = lambda name: None
        self.turn_of = leases.turn_of
        run.checkpoints.save_first = self._save

    def serve(self, source: Source, on_room: Callable[[str], None]) -> None:
        """Say which source is being collected, and what to call when a host may have room for its next request."""
        self._source, self._on_room = source, on_room

    def __getitem__(self, name: str) -> Host:
        if name not in self._hosts:
            clock = self._records.clock(name)
            clock = clock._replace(last_sent=clock.last_sent or self._last_contact or 0.0)
            self._hosts[name] = Host(name, self._job, clock, self._source)
        return self._hosts[name]

    def __contains__(self, name: str) -> bool:
        """Whether it has been looked at of late."""
        return name in self._hosts

    def changed(self, host: Host) -> None:
        """For a host that this process holds, or has a request open on."""
        self._unsaved[host.name] = host

    def slot_on(self, host: Host, *, is_entry: bool = False) -> Slot:
        return Slot(host, self.capacity, self._on_room, is_entry=is_entry)

    def hold_or_hand_on(self, name: str) -> bool:
        """Whether this process holds a host that has work. If not, the others of a cluster are told of it."""
        if not (is_held := self._leases.holds(name)):
            self._leases.call_for(name)
        return is_held

    def set_crawl_delay(self, origin: str, delay: float) -> None:
        host = self[host_of(origin)]
        host.set_crawl_delay(origin, delay)
        if self._leases.holds(host.name):
            self.changed(host)

    def observe(self, host: Host, reply: Reply, latency: float) -> None:
        """Adjust a host's pace to how a request went."""
        self.changed(host)
        head, block = (None, None) if reply.is_history else (reply.head, reply.block)
        if pause := host.observe(head, block, latency):
            self._diagnostics.add("host_paused", host=host.name, seconds=round(pause, 3))
            self._leases.paused(host)
            self._checkpoints.commit()  # so that the pause holds even if the process dies now

    def ended(self, slot: Slot, latency: float | None, *, timed_out: bool) -> None:
        """Note whether a request's host has become silent, or is so no longer. A whole reply has a `latency`."""
        host = slot.host
        if latency is not None:
            self.capacity.observe(latency)
            host.is_silent, host.timeouts = False, 0
            host.served_in = self._run_id if slot.is_entry else host.served_in
        elif timed_out or slot.is_silent:
            host.is_silent, host.timeouts = True, host.timeouts + timed_out
        if host.address:
            host.address.observe(latency, timed_out=timed_out)
        self.changed(host)

    def led_to_silence(self, name: str) -> None:
        """Its robots.txt did not come, though the host itself may have answered with a redirect."""
        self[name].is_silent = True
        if self._leases.holds(name):
            self.changed(self[name])

    def silent(self) -> dict[str, str]:
        """The silent hosts that have given this run nothing, each with why it is left for the next."""
        self._save()
        return dict.fromkeys(self._records.silent(self._run_id), "it had not answered when the run ended")

    def settled(self, name: str, verdict: Verdict, reply: Reply | None) -> None:
        """Count a URL against its host's error budget."""
        if isinstance(verdict, Redirect):
            return
        block = verdict if isinstance(verdict, Block) and reply and not reply.is_history else None
        if block and block.type is BlockerType.TRUNCATED and reply and reply.is_whole:
            block = None  # A listing fell short, but the host is well.
        if reason := self[name].settled(block):
            self.put_off_for(name, reason)

    def put_off_for(self, name: str, reason: str) -> None:
        if name not in self.put_off:
            self.put_off[name] = reason
            self._diagnostics.add("host_put_off", host=name, reason=reason)

    def is_put_off(self, host: Host) -> bool:
        if reason := host.asks_too_much():
            self.put_off_for(host.name, reason)
        return host.name in self.put_off

    async def wait_for(self, name: str) -> Host:
        """Wait until a host is free and due, for a request that does not come from the queue."""
        host = self[name]
        host.waiters += 1
        try:
            while not self.is_put_off(host):
                wait = host.due - time.monotonic()
                if not self._leases.holds(name):
                    self._leases.ask_for(name)
                elif wait <= 0 and host.has_room:
                    return host
                await asyncio.sleep(max(wait, _POLL_SECONDS))
        finally:
            host.waiters -= 1
        raise HostPutOff

    def _save(self) -> None:
        for name, host in self._unsaved.items():
            self._records.save_clock(name, host.clock)
        self._unsaved.clear()
        if len(self._hosts) > self._most_kept:
            idle = sorted((h for h in self._hosts.values() if not h.open and not h.waiters), key=lambda h: h.last_sent)
            for host in idle[:-_MOST_IDLE_HOSTS]:
                del self._hosts[host.name]
            self._most_kept = len(self._hosts) + _MOST_IDLE_HOSTS
