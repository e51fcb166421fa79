"""Common Crawl: its list of crawls, each crawl's index page by page, and a range request for each capture."""

import io
import re
from typing import Any

from scrapy.http import Response

from dcrawl.crawl.archives.provider import Provider, Step
from dcrawl.crawl.fallback import SNAPSHOT
from dcrawl.crawl.unit import Unit
from dcrawl.enums import BlockerType
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Block, Document, Link
from dcrawl.protocols.archives.cdx import Selection, Snapshot
from dcrawl.protocols.archives.records import ArchiveReader, BadArchive
from dcrawl.protocols.replies import NotAsPromised, describe, parse_reply
from dcrawl.protocols.urls import with_params


class CommonCrawlProvider(Provider):
    """A step has the `crawls` still to read, and for the first of them its `page` and number of `pages`, once known."""

    def index_link(self, step: Step) -> Link:
        index = self.source.url_templates[0].rstrip("/")
        if "crawls" not in step.own:
            return self.step_link(f"{index}/collinfo.json", step)
        page = step.own["page"]
        paging = {"showNumPages": "true"} if page is None else {"page": page}
        return self.step_link(
            with_params(f"{index}/{step.own['crawls'][0]}-index", {**step.selection.query, **paging}), step
        )

    async def read_index(self, response: Response, unit: Unit, step: Step) -> None:
        if "crawls" not in step.own:
            self._read_crawls(response, unit, step)
            return
        number, pages = step.own["page"], step.own["pages"]
        is_past_the_end = response.status == 400 and number is not None and (number > 0 or b"Page" in response.body)
        if (page := await self.index_page(response, unit, is_empty=is_past_the_end)) is None:
            return
        # A server that does not count its pages has sent the first.
        following, signature = 0 if page.pages is not None else (number or 0) + 1, text_hash(str(page.snapshots))
        pages = pages if page.pages is None else page.pages
        is_new = bool(page.snapshots) and signature != step.own.get("signature")
        goes_on = not is_past_the_end and (is_new if pages is None else following < pages)
        chosen = step.selection.chosen([*step.undecided, *(each for each in page.snapshots if each.status != "-")])
        undecided = chosen[-1:] if goes_on else []
        unit.links += [self._link(snapshot, step) for snapshot in chosen[: len(chosen) - len(undecided)]]
        if goes_on:
            step = step.then(page=following, pages=pages, signature=signature, open=undecided)
            unit.links.append(self.index_link(step))
        else:
            unit.links += self._next_crawl(step, step.own["crawls"][1:])

    def after_block(self, step: Step) -> list[Link]:
        if "crawls" not in step.own:
            return []
        if step.own["page"] is not None and step.own["page"] + 1 < (step.own["pages"] or 0):
            return [self.index_link(step.then(page=step.own["page"] + 1))]
        return [*(self._link(each, step) for each in step.undecided), *self._next_crawl(step, step.own["crawls"][1:])]

    async def read_capture(self, response: Response, unit: Unit) -> list[Document]:
        if unit.verdict:
            return []
        snapshot = Snapshot(*unit.entry.data[SNAPSHOT])
        member = response.body if response.status == 206 else response.body[snapshot.offset :][: snapshot.length]
        try:
            reader = ArchiveReader(io.BytesIO(member))
            record = reader.next_record()
            if record is None or not record.is_capture:
                raise BadArchive(BlockerType.MALFORMED, "it holds no capture")
            block = reader.block(self.crawl.run.job.limits.max_body_bytes)
        except BadArchive as error:
            unit.verdict = Block(error.kind, f"the {snapshot.length:,} bytes at offset {snapshot.offset:,}: {error}")
            return []
        origin, own_reply = unit.entry.url.partition("#")[0], unit.reply
        documents = await self.take_in(record, block, origin, unit)
        for document in documents:
            document.archive_url = origin
        unit.reply = own_reply
        return documents

    def _read_crawls(self, response: Response, unit: Unit, step: Step) -> None:
        try:
            if not unit.verdict:
                unit.links += self._next_crawl(
                    step, crawls_for(step.selection, parse_reply(response.body, "").document)
                )
        except NotAsPromised as refusal:
            unit.verdict = refusal.block

    def _next_crawl(self, step: Step, crawls: list[str]) -> list[Link]:
        first = step.then(crawls=crawls, page=None, pages=None, signature=None, open=[])
        return [self.index_link(first)] if crawls else []

    def _link(self, snapshot: Snapshot, step: Step) -> Link:
        data = self.source.url_templates[-1].rstrip("/")
        link = self.capture_link(f"{data}/{snapshot.filename}", snapshot, step.selection)
        return link._replace(url=f"{link.url}#{snapshot.url}")  # Many captures are in one file.


def range_of(snapshot: Snapshot) -> dict[str, str]:
    return {"Range": f"bytes={snapshot.offset}-{snapshot.offset + snapshot.length - 1}", "Accept-Encoding": "identity"}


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
