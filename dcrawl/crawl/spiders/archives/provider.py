"""What the providers share. Each walks an index in a chain of steps, and queues the captures that it chooses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Generic, Self, TypeVar

from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.fallback import SNAPSHOT
from dcrawl.crawl.run.results import Reply, Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.enums import BlockerType, Flag, SkipReason
from dcrawl.items import NO_DATA, Block, Capture, DataKey, Document, EntryData, Link, Role
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.protocols.archives.cdx import IndexPage, Selection, Snapshot, read_index
from dcrawl.protocols.archives.records import ForeignRecord
from dcrawl.protocols.archives.stored import as_stored, read_stored
from dcrawl.protocols.compression import TooLarge
from dcrawl.protocols.http import MalformedReply
from dcrawl.protocols.scope import link_to
from dcrawl.spooling.body import Body
from dcrawl.store.state.frontier import Entry
from dcrawl.store.warc.writing import WarcRecord

_Own = TypeVar("_Own")


@dataclass(frozen=True)
class IndexStep(Generic[_Own]):
    """A place in the walk through an index."""

    chain: str
    number: int
    selection: Selection
    own: _Own  # what the provider adds

    def then(self, own: _Own) -> Self:
        return replace(self, number=self.number + 1, own=own)


class Provider(Generic[_Own]):
    """One kind of web archive. The archive spider leaves all that differs between them to this."""

    step_key: DataKey[IndexStep[_Own]]

    def __init__(self, spider: PageSpider, source: ArchiveSource) -> None:
        self.spider = spider
        self.context = spider.context
        self.source = source

    def transports(self) -> Mapping[str, Transport]:
        return {}

    def first_links(self, chain: str, selection: Selection) -> Iterator[Link]:
        raise NotImplementedError

    def request_options(self, entry: Entry) -> dict[str, Any] | None:
        """None where they are those of any page."""
        return None

    async def read_index(self, fetched: Fetched, step: IndexStep[_Own]) -> Result:
        raise NotImplementedError

    async def read_capture(self, fetched: Fetched) -> Result:
        raise NotImplementedError

    async def read_local(self, entry: Entry, content: Any) -> Result:
        raise NotImplementedError

    def after_block(self, step: IndexStep[_Own]) -> list[Link]:
        """Where the walk can go on, though a step has failed."""
        return []

    def is_unwanted(self, entry: Entry) -> bool:
        return False

    def must_wait(self, entry: Entry) -> bool:
        return False

    async def index_page(self, fetched: Fetched, *, is_empty: bool = False) -> IndexPage | Block:
        """An index with no captures may say so with a 404."""
        if is_empty or (fetched.status == 404 and b"No Captures" in fetched.body):
            return IndexPage()
        return fetched.block or await self.context.extract(read_index, bytes(fetched.body), shared=None)

    def step_link(self, url: str, step: IndexStep[_Own], data: EntryData = NO_DATA) -> Link:
        """An index is read like a sitemap: when its captures are needed."""
        link = link_to(url, None, f"{step.chain} {step.number}", Role.SITEMAP)
        return link._replace(data=replace(data, is_held=True).having(self.step_key, step))

    def capture_link(self, url: str, snapshot: Snapshot, selection: Selection, data: EntryData = NO_DATA) -> Link:
        """Its key is its group, so the first capture that is queued for a group is the only one."""
        link = link_to(url, None, f"capture {self.source.request_hash} {selection.group(snapshot)}", Role.SITEMAP_ENTRY)
        skip = link.skip or (SkipReason.EXCLUDED if selection.is_excluded(snapshot.url) else None)
        return link._replace(skip=skip, data=data.having(SNAPSHOT, snapshot))

    async def take_in(
        self, entry: Entry, record: ForeignRecord, block: Body, origin: str, fetched: Fetched | None = None
    ) -> tuple[Result, Document | None]:
        """Copy another archive's record into the WARC, so that its row is proved like any other, and read it."""
        is_http = record.type == "response" and block.startswith(b"HTTP/")
        try:
            limit = self.context.job.limits.max_body_bytes
            stored = read_stored(block, limit) if is_http else as_stored(record.content_type, block)
        except (MalformedReply, TooLarge) as error:
            kind = BlockerType.TOO_LARGE if isinstance(error, TooLarge) else BlockerType.MALFORMED
            return Result(Block(kind, str(error))), None
        if not 200 <= stored.head.status < 300:
            return Result(SkipReason.NOT_ARCHIVED), None
        assert record.url and record.date
        copy = WarcRecord("resource", record.date, record.content_type, b"", block)
        if is_http:
            copy = WarcRecord(
                "response", record.date, "application/http; msgtype=response", stored.head.raw, stored.payload
            )
        copy.headers = {"WARC-Target-URI": record.url, "WARC-Source-URI": origin}
        place, now = self.context.archive(copy), fetched.capture.fetched_at if fetched else datetime.now(UTC)
        capture = Capture(*place, now, stored.body.sha256())
        result, document = await self.spider.read_copy(
            entry, record.url, stored.head.headers, stored.body, capture, fetched.opt_outs if fetched else []
        )
        if fetched is None:  # The copy stands for the reply that no request got.
            result.reply = Reply(stored.head, capture, place, 0, None, True, is_history=True)
        if document:
            is_cut = record.is_truncated or stored.is_cut
            document.archived_at = record.date
            document.flags += [Flag.TRUNCATED] if is_cut else [] if stored.matches(record.digest) else [Flag.BAD_DIGEST]
        return result, document
