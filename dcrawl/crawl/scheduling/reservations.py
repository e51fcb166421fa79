"""The hosts whose robots.txt is being read for the sake of a page that a limit counts."""

import time

from dcrawl.crawl.scheduling.capacity import SILENT_SECONDS
from dcrawl.crawl.scheduling.host import Host


class PageReservations:
    """Each has one of the pages that are left, so that no more hosts are asked than can have a page."""

    def __init__(self) -> None:
        self._since: dict[str, tuple[Host, float]] = {}
        self._lapsed = 0

    def allow(self, host: Host, pages_left: int) -> bool:
        """A long stretch of silent hosts is passed ever faster, and one that was silent gets a try beside the rest."""
        return len(self._since) < pages_left + self._lapsed // 4 + host.is_silent

    def add(self, host: Host) -> None:
        self._since[host.name] = host, time.monotonic()

    def remove(self, name: str) -> None:
        if self._since.pop(name, None):
            self._lapsed = max(self._lapsed - 1, 0)

    def drop_lapsed(self) -> None:
        """A host that answers has two delays more: one before its TDMRep file, and one before its page."""
        now = time.monotonic()
        for name, (host, since) in list(self._since.items()):
            if now - since > SILENT_SECONDS + (2 * min(host.delay, 5.0) if host.latency else 0.0):
                del self._since[name]
                self._lapsed += 1
