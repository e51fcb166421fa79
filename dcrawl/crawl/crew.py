"""The processes that work on a source's turn together. Outside a cluster there is one, and it does everything."""

from typing import Protocol

from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.runs import SourceRunRecord


class Queues(Protocol):
    """What a crew sees of its process's scheduling."""

    cut_by: str | None

    @property
    def has_work(self) -> bool: ...
    def busy_hosts(self) -> set[str]: ...
    def unready_hosts(self) -> set[str]: ...
    def offer(self, host: str) -> None: ...


class Crew:
    leads = True  # The leader begins the turn, queues its first and last links, and ends it.

    def begin(self, frontier: Frontier, turn: SourceRunRecord, queues: Queues) -> None:
        pass

    def tend(self) -> None:
        """Called a few times a second, between units."""

    def has_work(self) -> bool:
        """Whether others may still add to the turn."""
        return False

    def end(self) -> None:
        """Afterwards, the leader's state has all that the others did."""

    def holds(self, host: str) -> bool:
        """Whether this process may start a request to a host."""
        return True

    def call_for(self, host: str) -> None:
        """Say that a host which this process does not hold has work."""

    def ask_for(self, host: str) -> None:
        """Say that this process needs a host, for a request that does not come from the queue."""

    def check_leases(self) -> None:
        """Raises StoreError if others may have taken this process's hosts."""
