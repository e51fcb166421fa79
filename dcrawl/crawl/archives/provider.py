"""What the providers share. Each walks an index in a chain of steps, and queues the captures that it chooses."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from scrapy.http import Response

from dcrawl.crawl.budget import HELD
from dcrawl.crawl.exchange import Reply
from dcrawl.crawl.fallback import SNAPSHOT
from dcrawl.crawl.page_spider import PageSpider
from dcrawl.crawl.unit import Unit
from dcrawl.enums import BlockerType, Flag, SkipReason
from dcrawl.items import Block, Capture, Document, Link, Role
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.protocols.archives.cdx import IndexPage, Selection, Snapshot, read_index
from dcrawl.protocols.archives.records import ForeignRecord
from dcrawl.protocols.archives.stored import as_stored, read_stored
from dcrawl.protocols.compression import TooLarge
from dcrawl.protocols.http import MalformedReply
from dcrawl.protocols.scope import link_to
from dcrawl.store.state.frontier import Entry
from dcrawl.store.warc.writing import WarcRecord


@dataclass(frozen=True)
class Step:
    chain: str
    number: int
    selection: Selection
    own: dict[str, Any]

    @classmethod
    def of(cls, entry: Entry) -> "Step":
        stored = entry.data["step"]
        return cls(**stored | {"selection": Selection(**stored["selection"])})

    @property
    def undecided(self) -> list[Snapshot]:
        """The last page's last choice, since this page may have later captures of that URL."""
        return [Snapshot(*each) for each in self.own.get("open", ())]

    def then(self, **own: Any) -> "Step":
        return Step(self.chain, self.number + 1, self.selection, self.own | own)


class Provider:
    def __init__(self, spider: PageSpider, source: ArchiveSource) -> None:
        self.spider = spider
        self.crawl = spider.crawl
        self.source = source
        self.request_hash = source.request_hash

    def index_link(self, step: Step) -> Link:
        raise NotImplementedError

    def first_links(self, step: Step) -> Iterator[Link]:
        yield self.index_link(step)

    async def read_index(self, response: Response, unit: Unit, step: Step) -> None:
        raise NotImplementedError

    async def read_capture(self, response: Response, unit: Unit) -> list[Document]:
        raise NotImplementedError

    def after_block(self, step: Step) -> list[Link]:
        """Where the walk can go on, though a step has failed."""
        return []

    def is_unwanted(self, entry: Entry) -> bool:
        return False

    def must_wait(self, entry: Entry) -> bool:
        return False

    def close(self) -> None:
        pass

    async def index_page(self, response: Response, unit: Unit, *, is_empty: bool = False) -> IndexPage | None:
        """None if the unit has a verdict instead. An index with no captures may say so with a 404."""
        if is_empty or (response.status == 404 and b"No Captures" in response.body):
            unit.verdict = None
            return IndexPage()
        if unit.verdict:
            return None
        found = await self.spider.extract(read_index, response.body, shared=None)
        if isinstance(found, Block):
            unit.verdict = found
            return None
        return found

    def step_link(self, url: str, step: Step, **data: Any) -> Link:
        """An index is read like a sitemap: when its captures are needed."""
        link = link_to(url, None, f"{step.chain} {step.number}", Role.SITEMAP)
        return link._replace(data={"step": asdict(step), HELD: True, **data})

    def capture_link(self, url: str, snapshot: Snapshot, selection: Selection, **data: Any) -> Link:
        """Its key is its group, so the first capture that is queued for a group is the only one."""
        link = link_to(url, None, f"capture {self.request_hash} {selection.group(snapshot)}", Role.SITEMAP_ENTRY)
        skip = link.skip or (SkipReason.EXCLUDED if selection.is_excluded(snapshot.url) else None)
        return link._replace(skip=skip, data={SNAPSHOT: snapshot, **data})

    async def take_in(self, record: ForeignRecord, block: bytes, origin: str, unit: Unit) -> list[Document]:
        """Copy another archive's record into the WARC, so that its row is proved like any other, and read it."""
        run, now = self.crawl.run, unit.reply.capture.fetched_at if unit.reply else datetime.now(UTC)
        try:
            is_http = record.type == "response" and block.startswith(b"HTTP/")
            limit = run.job.limits.max_body_bytes
            stored = read_stored(block, limit) if is_http else as_stored(record.content_type, block)
        except (MalformedReply, TooLarge) as error:
            unit.verdict = Block(
                BlockerType.TOO_LARGE if isinstance(error, TooLarge) else BlockerType.MALFORMED, str(error)
            )
            return []
        if not 200 <= stored.head.status < 300:
            unit.verdict = SkipReason.NOT_ARCHIVED
            return []
        assert record.url and record.date
        copy = WarcRecord("resource", record.date, record.content_type, block)
        if is_http:
            copy = WarcRecord(
                "response", record.date, "application/http; msgtype=response", stored.head.raw, stored.payload
            )
        copy.headers = {"WARC-Target-URI": record.url, "WARC-Source-URI": origin}
        with run.store.writing():
            capture = Capture(*run.store.warc.append(copy), now, hashlib.sha256(stored.body).hexdigest())
        place = (capture.warc_file, capture.warc_offset)
        unit.reply = Reply(
            stored.head, capture, place, unit.reply.elapsed_ms if unit.reply else 0, None, True, is_history=True
        )
        documents = await self.spider.read_copy(stored.body, record.url, stored.head.headers, unit)
        is_cut = record.is_truncated or stored.is_cut
        for document in documents:
            document.archived_at = record.date
            document.flags += [Flag.TRUNCATED] if is_cut else [] if stored.matches(record.digest) else [Flag.BAD_DIGEST]
        return documents
