"""How the processes that collect a source share it. Outside a cluster there is one, and it does everything."""

from collections.abc import Callable
from typing import Protocol

from dcrawl.audit.status import WorkerStatus
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.scheduling.politeness import HostLeases, Hosts


class Queues(Protocol):
    """What a coordinator sees of its process's dispatcher."""

    cut_by: str | None
    wake: Callable[[], None]

    @property
    def has_work(self) -> bool: ...
    @property
    def under_way(self) -> int: ...
    @property
    def next_due(self) -> float | None: ...
    def busy_hosts(self) -> set[str]: ...
    def unready_hosts(self) -> set[str]: ...
    def offer(self, host: str) -> None: ...


class Coordinator(HostLeases):
    """Says which hosts this process may ask, and whether others are still at work."""

    leads = True  # The leader begins and ends a source's part in the run, queues its first links, and keeps the time.
    is_another_seeding = False  # The leader has seeds that it has not queued yet.
    local_queues = 1  # among which work that needs no request may be shared

    def begin(self, source_run: SourceRun, queues: Queues, hosts: Hosts) -> None:
        pass

    def tend(self) -> None:
        """Called a few times a second, between units."""

    def seeds_queued(self) -> None:
        """Called after each batch of them."""

    def seconds_between_reports(self) -> float:
        return 1.0

    def census(self) -> list[WorkerStatus] | None:
        """Bring the leader's counts up to date with what the workers did, and list those. None outside a cluster."""
        return None

    def has_work(self) -> bool:
        """Whether others may still add to the source."""
        return False

    def end(self) -> None:
        """Afterwards, the leader's state has all that the others did."""

    def check_leases(self) -> float | None:
        """Raises StoreError if others may have taken this process's hosts. Gives the seconds until they can."""
        return None
