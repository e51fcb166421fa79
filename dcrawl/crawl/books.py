"""The rows that account for a source's URLs: `urls`, `blockers`, and each blocker's line in the ledger."""

from datetime import UTC, datetime
from typing import Any

from dcrawl.audit.advice import advice_for
from dcrawl.audit.ledger import blocker_claim
from dcrawl.audit.summary import BROKEN_LISTINGS
from dcrawl.crawl.exchange import Reply
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.block_pages import is_login_address
from dcrawl.extract.cleaning import clean_line
from dcrawl.items import SILENT, Block, Role, Row
from dcrawl.job.sources.base import Source
from dcrawl.store.state.frontier import Entry, EntryState, Frontier
from dcrawl.store.state.runs import SourceRunRecord
from dcrawl.store.tables.rows import encode_row
from dcrawl.store.writer import Writer
from dcrawl.tables import BLOCKERS, LEDGER, URLS

OPTIONAL = "optional"  # in an entry's data: the URL is only a guess, so its absence needs no row
_DEAD_ENDS = (SkipReason.INVALID_URL, SkipReason.PRIVATE_ADDRESS, SkipReason.NOT_ARCHIVED, SkipReason.REDACTED)
_WALLS = (BlockerType.LOGIN, BlockerType.PAYWALL, BlockerType.CAPTCHA)


def result_of(reply: Reply | None) -> dict[str, Any]:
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


class Books:
    def __init__(self, store: Writer, turn: SourceRunRecord, frontier: Frontier, source: Source | None = None) -> None:
        self._store = store
        self._turn = turn
        self._frontier = frontier
        self._source = source

    def common(self, entry: Entry) -> Row:
        """The columns that every table has."""
        turn = self._turn
        return {"run_id": turn.run, "source": turn.source, "pass": turn.pass_number, "input": entry.input}

    def count(self, name: str, amount: int = 1) -> None:
        self._store.tally.add(self._turn.source, name, amount)

    def collected(self, entry: Entry, outcome: UrlOutcome, result: Row) -> None:
        self._frontier.settle(entry)
        if SILENT not in entry.data:
            self._url_row(entry, outcome, result)

    def skipped(self, entry: Entry, reason: SkipReason, result: Row) -> None:
        self._frontier.settle(entry, reason)
        self._url_row(entry, UrlOutcome.SKIPPED, {**result, "reason": reason})

    def blocked(self, entry: Entry, block: Block, result: Row) -> Row:
        """Returns the blocker, which is for `report_blocker` once any fallback has been tried."""
        self._frontier.settle(entry, block.type)
        return self._blocker(entry, block, result)

    def report_blocker(self, url_key: str, blocker: Row) -> None:
        row = blocker | {"blocked_at": datetime.now(UTC), "run_id": self._turn.run}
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
                elif OPTIONAL not in entry.data:
                    self._report_redirect(entry)
            self._store.publish_large()

    def _report_redirect(self, entry: Entry) -> None:
        assert entry.target is not None
        target = self._frontier.get(entry.target)
        *_, end = self._frontier.chain(target)
        result = {**entry.result, "redirect_to": target.url}
        result["fetched_at"] = datetime.fromisoformat(result["fetched_at"])
        if wall := _wall_behind(entry, end):
            self.report_blocker(entry.key, self._blocker(entry, wall, result))
        else:
            self._url_row(entry, UrlOutcome.REDIRECTED, result)

    def _url_row(self, entry: Entry, outcome: UrlOutcome, more: Row) -> None:
        row = {"url": entry.url, "outcome": outcome, "attempts": entry.attempts, "depth": entry.depth, **more}
        self._store.parts.stage([encode_row(URLS, {**row, "found_on": entry.found_on, **self.common(entry)})])
        self.count(outcome)
        if outcome is UrlOutcome.SKIPPED:
            self.count(f"skipped:{more['reason']}")
        if entry.role is Role.CONTINUATION and more.get("reason") in _DEAD_ENDS:
            self.count(BROKEN_LISTINGS)

    def _blocker(self, entry: Entry, block: Block, result: Row) -> Row:
        self._url_row(entry, UrlOutcome.BLOCKED, {**result, "reason": block.type})
        self.count(f"blocked:{block.type}")
        return {
            "url": entry.url,
            "type": block.type,
            "evidence": clean_line(block.evidence, 1000),
            "attempts": entry.attempts,
            "advice": advice_for(block.type),
            "found_on": entry.found_on,
            **{name: result.get(name) for name in ("status", "warc_file", "warc_offset")},
            **self.common(entry),
        }


def _wall_behind(entry: Entry, end: Entry) -> Block | None:
    """A URL that leads only to a wall is itself behind that wall, and the user needs to know which URL that was."""
    if end.state is EntryState.DONE and end.reason in _WALLS:
        return Block(BlockerType(end.reason), f"it redirects to {end.url}, which is a {end.reason} page")
    if end.reason and is_login_address(end.url) and not is_login_address(entry.url):  # It was not read.
        return Block(BlockerType.LOGIN, f"it redirects to {end.url}, which by its address is a login page")
    return None
