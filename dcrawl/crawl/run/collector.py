"""What the engine asks of whatever drives a source: a job's spider, or the add-on's adapter for an ordinary one."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dcrawl.crawl.run.results import AfterBlock
from dcrawl.crawl.run.unit import Unit
from dcrawl.enums import SkipReason
from dcrawl.items import Block, Link
from dcrawl.protocols.robots import Robots
from dcrawl.store.state.frontier import Entry

if TYPE_CHECKING:
    from scrapy import Request


class Collector:
    """Says what there is to collect, and how each entry of the queue is asked for."""

    reads_refusals = False  # whether it gets a reply that could be retried, and decides that itself
    follows_redirects = False  # whether Scrapy's own middleware does
    has_all_seeds = True

    def seeds(self) -> Iterable[Link]:
        """Where the pass starts. They are asked for again at each resume."""
        return ()

    def seeds_digest(self) -> str | None:
        """Of all that decides the seeds, so that a resume can do without the same ones. None to be always asked."""
        return None

    def last_links(self) -> Iterable[Link]:
        """What is left to do once nothing is pending. It is asked for once in a pass."""
        return ()

    def deletion_links(self) -> Iterable[Link]:
        """Likewise once those are done too: what deletes the records that the pass has not met."""
        return ()

    def links_in_robots(self, origin: str, robots: Robots) -> Iterable[Link]:
        """Called before each request to an origin whose robots.txt is known."""
        return ()

    def refusal(self, entry: Entry) -> SkipReason | None:
        """A last look at a queued entry, since the job may have changed after it was queued."""
        return None

    def recall(self, entry: Entry) -> list[Link] | None:
        """If an entry is known to be unchanged without asking, its links."""
        return None

    def must_wait(self, entry: Entry) -> bool:
        """Whether other entries must be settled first. It is not counted against a limit meanwhile."""
        return False

    def verdict_before(self, entry: Entry) -> Block | None:
        """What keeps an entry's request from being made, if anything does."""
        return None

    def request_for(self, entry: Entry) -> "Request":
        raise NotImplementedError

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        """Judge where a redirect leads."""
        raise NotImplementedError

    def take_request(self, request: "Request") -> bool:
        """Whether it takes a request that Scrapy wants scheduled."""
        return False

    async def complete(self, unit: Unit) -> None:
        """Called when Scrapy's engine is done with a unit, just before that is committed."""

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        return AfterBlock()
