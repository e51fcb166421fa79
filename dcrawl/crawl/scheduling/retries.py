"""Whether a URL that was refused is asked for again."""

from dcrawl.crawl.run.fallback import BLOCKER
from dcrawl.crawl.run.results import Retry
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.items import Block
from dcrawl.job.model import Politeness
from dcrawl.store.state.frontier import Entry


class RetryPolicy:
    """The job's `retries` and `backoff`."""

    def __init__(self, politeness: Politeness, hosts: Hosts) -> None:
        self._politeness = politeness
        self._hosts = hosts

    def retry_or(self, block: Block, entry: Entry) -> Retry | Block:
        """Another attempt in place of a block, if the entry has any left."""
        # A host that asks for a very long wait has not refused the URL; it stays pending, whatever its attempts.
        # But a blocker does not wait so long for its fallback.
        is_put_off = self._hosts[entry.host].asks_too_much()
        if BLOCKER in entry.data if is_put_off else entry.attempts > self._politeness.retries:
            return block
        return Retry(self._politeness.retry_wait(entry.attempts), block.evidence)
