"""The rows that account for a source's URLs: `urls`, `blockers`, and each blocker's line in the ledger."""

from datetime import UTC, datetime
from typing import Any

from dcrawl.audit.advice import advice_for, proxy_fault
from dcrawl.audit.ledger import blocker_claim
from dcrawl.audit.summary import BROKEN_LISTINGS, WARNING
from dcrawl.crawl.run.results import Reply
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.block_pages import is_login_address
from dcrawl.extract.cleaning import clean_line
from dcrawl.items import Block, Role, Row
from dcrawl.job.sources.base import Source
from dcrawl.store.state.frontier import Entry, EntryState, Frontier
from dcrawl.store.state.runs import SourceRunRecord
from dcrawl.store.tables.rows import encode_row
from dcrawl.store.writer import Writer
from dcrawl.tables import BLOCKERS, LEDGER, URLS

_DEAD_ENDS = (SkipReason.INVALID_URL, SkipReason.PRIVATE_ADDRESS, SkipReason.NOT_ARCHIVED, SkipReason.REDACTED)
_BLOCK_PAGES = (BlockerType.LOGIN, BlockerType.PAYWALL, BlockerType.CAPTCHA, BlockerType.CONSENT)


def request_columns(reply: Reply | None) -> dict[str, Any]:
    """The columns that describe a URL's last request."""
    if reply is None:
        return {}
    return {
        "status": reply.head.status if reply.head else None,
        "elapsed_ms": reply.elapsed_ms,
        "fetched_at": reply.capture.fetched_at,
        "warc_file": reply.place[0],
        "warc_offset": reply.place[1],
    }


class CrawlLog:
    """Settles a source's entries in the frontier, and writes and counts the rows that say what became of each."""

    def __init__(
        self, store: Writer, record: SourceRunRecord, frontier: Frontier, source: Source | None = None
    ) -> None:
        self._store = store
        self._record = record
        self._frontier = frontier
        self._source = source

    def _common(self, entry: Entry) -> Row:
        """The columns that every table has."""
        record = self._record
        return {"run_id": record.run, "source": record.source, "pass": record.pass_number, "input": entry.input}

    def count(self, name: str, amount: int = 1) -> None:
        self._store.tally.add(self._record.source, name, amount)

    def collected(self, entry: Entry, outcome: UrlOutcome, request: Row, *, is_silent: bool) -> None:
        self._frontier.settle(entry)
        if not is_silent:
            self._url_row(entry, outcome, request)

    def skipped(self, entry: Entry, reason: SkipReason, request: Row) -> None:
        self._frontier.settle(entry, reason)
        self._url_row(entry, UrlOutcome.SKIPPED, {**request, "reason": reason})

    def blocked(self, entry: Entry, block: Block, request: Row) -> Row:
        """Returns the blocker, which is for `report_blocker` once any fallback has been tried."""
        self._frontier.settle(entry, block.type)
        return self._blocker(entry, block, request)

    def report_blocker(self, url_key: str, blocker: Row) -> None:
        row = blocker | {"blocked_at": datetime.now(UTC), "run_id": self._record.run}
        claim = blocker_claim(row, url_key, self._source) | {
            name: row[name] for name in ("run_id", "source", "pass", "input")
        }
        self._store.parts.stage([encode_row(BLOCKERS, row), encode_row(LEDGER, claim)])

    def report_held(self) -> None:
        """Write the rows of the URLs that were skipped or redirected, now that nothing can change that."""
        for batch in self._frontier.take_held():
            for entry in batch:
                if entry.state is EntryState.SKIPPED:
                    self._url_row(entry, UrlOutcome.SKIPPED, {"reason": entry.reason})
                elif not entry.data.is_optional:
                    self._report_redirect(entry)
            self._store.publish_large()

    def _report_redirect(self, entry: Entry) -> None:
        assert entry.target is not None
        target = self._frontier.get(entry.target)
        *_, end = self._frontier.chain(target)
        request = {**entry.result, "redirect_to": target.url}
        if "fetched_at" in request:  # A post's address leads on without a request.
            request["fetched_at"] = datetime.fromisoformat(request["fetched_at"])
        if block := _block_behind(entry, end):
            self.report_blocker(entry.key, self._blocker(entry, block, request))
        else:
            self._url_row(entry, UrlOutcome.REDIRECTED, request)

    def _url_row(self, entry: Entry, outcome: UrlOutcome, more: Row) -> None:
        row = {"url": entry.url, "outcome": outcome, "attempts": entry.attempts, "depth": entry.depth, **more}
        self._store.parts.stage([encode_row(URLS, {**row, "found_on": entry.found_on, **self._common(entry)})])
        self.count(outcome)
        if outcome is UrlOutcome.SKIPPED:
            self.count(f"skipped:{more['reason']}")
        if entry.role is Role.CONTINUATION and more.get("reason") in _DEAD_ENDS:
            self.count(BROKEN_LISTINGS)

    def _blocker(self, entry: Entry, block: Block, request: Row) -> Row:
        self._url_row(entry, UrlOutcome.BLOCKED, {**request, "reason": block.type})
        self.count(f"blocked:{block.type}")
        if fault := proxy_fault(block.evidence):
            self.count(f"{WARNING}{clean_line(fault, 200)}")
        return {
            "url": entry.url,
            "type": block.type,
            "evidence": clean_line(block.evidence, 1000),
            "attempts": entry.attempts,
            "advice": advice_for(block.type, entry.url, block.evidence, self._source),
            "found_on": entry.found_on,
            **{name: request.get(name) for name in ("status", "warc_file", "warc_offset")},
            **self._common(entry),
        }


def _block_behind(entry: Entry, end: Entry) -> Block | None:
    """A URL that leads only to a wall is itself behind that wall, and the user needs to know which URL that was."""
    if end.state is EntryState.DONE and end.reason in _BLOCK_PAGES:
        return Block(BlockerType(end.reason), f"it redirects to {end.url}, which is a {end.reason} page")
    if end.reason and is_login_address(end.url) and not is_login_address(entry.url):  # It was not read.
        return Block(BlockerType.LOGIN, f"it redirects to {end.url}, which by its address is a login page")
    return None
