"""What keeps an entry from being asked for, however long it waits."""

from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.fallback import SNAPSHOT
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block
from dcrawl.protocols.urls import key_of, without_route
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry, Frontier
from dcrawl.store.state.journal import InFlightJournal

CRASHES_BEFORE_SOLO = 3


class Admission:
    """Judges an entry by the job as it now is, by redactions, and by the crashes that it was in flight for."""

    def __init__(
        self, source: str, frontier: Frontier, collector: Collector, redacted: set[str], journal: InFlightJournal
    ) -> None:
        self._source = source
        self._frontier = frontier
        self._collector = collector
        self._redacted = redacted
        self._journal = journal

    def unwanted(self, entry: Entry) -> SkipReason | None:
        return SkipReason.TOO_DEEP if self._frontier.is_too_deep(entry) else self._collector.refusal(entry)

    def is_redacted(self, entry: Entry) -> bool:
        if not self._redacted:
            return False
        copied = entry.data.get(SNAPSHOT)
        addresses = (entry.url, without_route(entry.url), *([copied.url] if copied else ()))
        return any(key_of(address) in self._redacted for address in addresses)

    def is_suspect(self, entry: Entry) -> bool:
        """Whether it must go alone, so that one more crash proves it to be the cause."""
        return self._journal.crashes(self.fingerprint(entry)) == CRASHES_BEFORE_SOLO

    def block(self, entry: Entry) -> Block | None:
        if (crashes := self._journal.crashes(self.fingerprint(entry))) > CRASHES_BEFORE_SOLO:
            evidence = f"the crawl process died {crashes} times while this request was in flight, the last time alone"
            return Block(BlockerType.PROCESSING_ERROR, evidence)
        return self._collector.verdict_before(entry)

    def fingerprint(self, entry: Entry) -> int:
        """What the journal knows it by."""
        return fingerprint_of(self._source, entry.key)
