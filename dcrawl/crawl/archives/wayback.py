"""A Wayback Machine, pywb, or another CDX server."""

from functools import cached_property

from scrapy.http import Response

from dcrawl.crawl.archives.provider import Provider, Step
from dcrawl.crawl.fallback import ARCHIVE
from dcrawl.crawl.unit import Unit
from dcrawl.enums import BlockerType
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Block, Document, Link
from dcrawl.protocols.archives.cdx import Snapshot
from dcrawl.protocols.archives.wayback import Wayback

ROWS_A_PAGE = 5000
CAPS = (100_000, 150_000)  # at which pywb and the Wayback Machine stop without saying so


class WaybackProvider(Provider):
    @cached_property
    def archive(self) -> Wayback:
        return Wayback(self.source.url_templates[0])

    def index_link(self, step: Step) -> Link:
        is_paged = not (self.archive.is_pywb or step.own.get("whole"))
        paging = {"limit": ROWS_A_PAGE, "showResumeKey": "true", "resumeKey": step.own.get("key")} if is_paged else {}
        return self.step_link(
            self.archive.index_url({**step.selection.query, **paging}), step, **{ARCHIVE: self.archive.base}
        )

    async def read_index(self, response: Response, unit: Unit, step: Step) -> None:
        if (page := await self.index_page(response, unit)) is None:
            return
        key, count = page.resume_key, len(page.snapshots)
        if count == ROWS_A_PAGE and not key and not step.number and not self.archive.is_pywb:
            unit.links.append(self.index_link(step.then(whole=True)))  # It may know `limit` but no resume keys.
            return
        mark = int(text_hash(f"{step.chain} {key}")[:15], 16)
        if key and self.crawl.memory.seen([mark]):
            key, unit.verdict = None, Block(BlockerType.STALLED, "the index gives the same resume key again")
        elif not key and count in CAPS:
            unit.verdict = Block(
                BlockerType.TRUNCATED, f"the index stops at its cap of {count:,} captures; narrow `match` or the dates"
            )
        chosen = step.selection.chosen([*step.undecided, *page.snapshots])
        undecided = chosen[-1:] if key else []
        for snapshot in chosen[: len(chosen) - len(undecided)]:
            unit.links.append(self._link(snapshot, step))
        if key:
            unit.fingerprints.append(mark)
            unit.links.append(self.index_link(step.then(key=key, open=undecided)))

    def after_block(self, step: Step) -> list[Link]:
        return [self._link(each, step) for each in step.undecided]

    async def read_capture(self, response: Response, unit: Unit) -> list[Document]:
        return await self.spider.read_memento(response, unit)

    def _link(self, snapshot: Snapshot, step: Step) -> Link:
        url = self.archive.capture_url(snapshot.url, snapshot.timestamp)
        return self.capture_link(url, snapshot, step.selection, **{ARCHIVE: self.archive.base})
