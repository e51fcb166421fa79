"""Common Crawl: its list of crawls, each crawl's index page by page, and a range request for each capture."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dcrawl.crawl.run.fallback import SNAPSHOT
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.archives.provider import IndexStep, Provider
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.enums import BlockerType, UrlOutcome
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Block, DataKey, Link
from dcrawl.protocols.archives.cdx import Selection, Snapshot
from dcrawl.protocols.archives.records import ArchiveReader, BadArchive
from dcrawl.protocols.services.replies import NotAsPromised, describe, parse_reply
from dcrawl.protocols.urls import with_params
from dcrawl.store.state.frontier import Entry


@dataclass(frozen=True)
class _Crawls:
    crawls: tuple[str, ...] = ()  # still to read; none until their list has been
    page: int | None = None  # of the first of them; None to ask how many it has
    pages: int | None = None
    signature: str | None = None  # of the last page
    open: tuple[Snapshot, ...] = ()  # the last page's last choice, since this one may have later captures of that URL


class CommonCrawlProvider(Provider[_Crawls]):
    """Reads the crawls that overlap the dates, one after another."""

    step_key = DataKey("step", IndexStep[_Crawls])

    def first_links(self, chain: str, selection: Selection) -> Iterator[Link]:
        yield self._index_link(IndexStep(chain, 0, selection, _Crawls()))

    def request_options(self, entry: Entry) -> dict[str, Any] | None:
        if (snapshot := entry.data.get(SNAPSHOT)) is None:
            return None
        last = snapshot.offset + snapshot.length - 1
        return {"headers": {"Range": f"bytes={snapshot.offset}-{last}", "Accept-Encoding": "identity"}}

    async def read_index(self, fetched: Fetched, step: IndexStep[_Crawls]) -> Result:
        own = step.own
        if throttled := self._if_throttled(fetched):
            return throttled
        if not own.crawls:
            return self._read_crawls(fetched, step)
        is_past_the_end = fetched.status == 400 and own.page is not None and (own.page > 0 or b"Page" in fetched.body)
        if isinstance(page := await self.index_page(fetched, is_empty=is_past_the_end), Block):
            return Result(page)
        # A server that does not count its pages has sent the first.
        following, signature = 0 if page.pages is not None else (own.page or 0) + 1, text_hash(str(page.snapshots))
        pages = own.pages if page.pages is None else page.pages
        is_new = bool(page.snapshots) and signature != own.signature
        goes_on = not is_past_the_end and (is_new if pages is None else following < pages)
        chosen = step.selection.chosen([*own.open, *(each for each in page.snapshots if each.status != "-")])
        undecided = tuple(chosen[-1:] if goes_on else ())
        links = [self._link(snapshot, step) for snapshot in chosen[: len(chosen) - len(undecided)]]
        if goes_on:
            links.append(self._index_link(step.then(_Crawls(own.crawls, following, pages, signature, undecided))))
        else:
            links += self._next_crawl(step, own.crawls[1:])
        return Result(UrlOutcome.FETCHED, links=links)

    def after_block(self, step: IndexStep[_Crawls]) -> list[Link]:
        own = step.own
        if own.page is not None and own.page + 1 < (own.pages or 0):
            return [self._index_link(step.then(replace(own, page=own.page + 1)))]
        return [*(self._link(each, step) for each in own.open), *self._next_crawl(step, own.crawls[1:])]

    async def read_capture(self, fetched: Fetched) -> Result:
        if fetched.block:
            return self._if_throttled(fetched) or Result()
        snapshot = fetched.entry.data[SNAPSHOT]
        member = fetched.body if fetched.status == 206 else fetched.body.part(snapshot.offset).part(0, snapshot.length)
        try:
            reader = ArchiveReader(member.open())
            record = reader.next_record()
            if record is None or not record.is_capture:
                raise BadArchive(BlockerType.MALFORMED, "it holds no capture")
            block = reader.block(self.context.job.limits.max_body_bytes)
        except BadArchive as error:
            return Result(Block(error.kind, f"the {snapshot.length:,} bytes at offset {snapshot.offset:,}: {error}"))
        origin = fetched.url.partition("#")[0]
        result, document = await self.take_in(fetched.entry, record, block, origin, fetched)
        if document:
            document.archive_url = origin
        return result

    def _if_throttled(self, fetched: Fetched) -> Result | None:
        """Its CDN answers a client that is too fast with 403. So does the bucket for a missing file, but in XML."""
        block = fetched.block
        if not (block and block.type is BlockerType.FORBIDDEN and fetched.status == 403) or b"<Code>" in fetched.body:
            return None
        block = Block(BlockerType.RATE_LIMITED, block.evidence)
        self.context.slow_down(fetched.entry.host, replace(fetched.reply, block=block))
        return Result(self.context.retry_or(block, fetched.entry))

    def _read_crawls(self, fetched: Fetched, step: IndexStep[_Crawls]) -> Result:
        if fetched.block:
            return Result()
        try:
            crawls = crawls_for(step.selection, parse_reply(bytes(fetched.body), "").document)
        except NotAsPromised as refusal:
            return Result(refusal.block)
        return Result(links=self._next_crawl(step, crawls))

    def _next_crawl(self, step: IndexStep[_Crawls], crawls: Sequence[str]) -> list[Link]:
        return [self._index_link(step.then(_Crawls(tuple(crawls))))] if crawls else []

    def _index_link(self, step: IndexStep[_Crawls]) -> Link:
        index, own = self.source.url_templates[0].rstrip("/"), step.own
        if not own.crawls:
            return self.step_link(f"{index}/collinfo.json", step)
        paging: dict[str, Any] = {"showNumPages": "true"} if own.page is None else {"page": own.page}
        return self.step_link(with_params(f"{index}/{own.crawls[0]}-index", {**step.selection.query, **paging}), step)

    def _link(self, snapshot: Snapshot, step: IndexStep[_Crawls]) -> Link:
        data = self.source.url_templates[-1].rstrip("/")
        link = self.capture_link(f"{data}/{snapshot.filename}", snapshot, step.selection)
        return link._replace(url=f"{link.url}#{snapshot.url}")  # Many captures are in one file.


def crawls_for(selection: Selection, listed: Any) -> list[str]:
    """The crawls that overlap the dates, in the order in which the first capture met is the one wanted.

    There are more than a hundred, so with no dates `latest` means the newest crawl alone.
    """
    crawls = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    if not crawls or not all(re.fullmatch(r"[\w-]+", str(each.get("id", ""))) for each in crawls):
        raise NotAsPromised(BlockerType.MALFORMED, f"the reply is no list of crawls: {describe(listed)}")

    def overlaps(crawl: dict[str, Any]) -> bool:
        first, last = (re.sub(r"\D", "", str(crawl.get(name) or "")) for name in ("from", "to"))
        return (not last or selection.since <= last) and first[: len(selection.until)] <= selection.until

    ids = [str(each["id"]) for each in crawls if overlaps(each)]
    if selection.captures != "latest":
        return ids[::-1]
    return ids if selection.since or selection.until else ids[:1]
