"""How a source's turn is going, sent as a Scrapy signal a few times a second."""

from collections.abc import Callable
from dataclasses import dataclass

from dcrawl.crawl.source import SourceCrawl
from dcrawl.enums import UrlOutcome

PROGRESS = object()


@dataclass(frozen=True)
class Progress:
    source: str
    seconds: float
    done: int
    blocked: int
    pending: int
    put_off: int
    stopping: bool
    waiting_hosts: Callable[[], list[tuple[str, float]]]  # costly with many hosts, so only on demand

    @classmethod
    def of(cls, crawl: SourceCrawl, waiting_hosts: Callable[[], list[tuple[str, float]]]) -> "Progress":
        run = crawl.run
        counts = run.store.tally.by_source[crawl.source.name]
        return cls(
            source=crawl.source.name,
            seconds=run.record.seconds,
            done=counts[UrlOutcome.FETCHED] + counts[UrlOutcome.UNCHANGED],
            blocked=counts[UrlOutcome.BLOCKED],
            pending=crawl.frontier.pending,
            put_off=len(run.hosts.put_off),
            stopping=run.halt.called,
            waiting_hosts=waiting_hosts,
        )
