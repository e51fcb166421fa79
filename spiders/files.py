"""`kind: files`: files on this machine. A pass lists them, reads those that have changed, and deletes what is gone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any

from dcrawl.crawl.download.local_files import FILE_REQUEST, REQUEST_URL, SCHEME, FileRequest, failure_record
from dcrawl.crawl.download.transport import EmptyTransport, Transport
from dcrawl.crawl.run.results import AfterBlock, Reply, Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.enums import AccessMethod, BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.page import read_page
from dcrawl.items import LOCAL, NO_DATA, Block, Capture, DataKey, Document, EntryData, Link, Role
from dcrawl.job.file_listing import FileListing, ListedFile, no_match
from dcrawl.job.sources.files import FilesSource
from dcrawl.protocols.file_urls import LISTING_URL, folders_above
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry

_FILE = DataKey("file", ListedFile)
_UNREADABLE = DataKey("unreadable", Block)
_GONE_AT = DataKey("gone_at", str)  # the time of the listing that lacks it
_LISTED, _MOUNTS = "listed", "mounts"  # in the source's state
_GONE = Block(BlockerType.NOT_FOUND, "its folder was listed, and no longer has it")
_MOST_QUEUES = 64
_BATCH = 200


class FilesSpider(PageSpider):
    """The listing is archived like a sitemap, so that a replay knows what was there."""

    name = "files"
    source: FilesSource

    def prepare(self) -> None:
        self.rules = replace(self._copy_rules, keeps_walls=True)

    def transports(self) -> Mapping[str, Transport]:
        return {EmptyTransport.SCHEME: EmptyTransport(), SCHEME: self.context.files()}

    def seeds(self) -> list[Link]:
        return [Link(LISTING_URL, self.source.request_hash, LOCAL, Role.SITEMAP, None, EntryData(is_free=True))]

    def deletion_links(self) -> Iterator[Link]:
        """For each document whose file was not listed, unless it lies in a folder that was not seen into."""
        history = self.context.history
        number, paths, moment = history.value(_LISTED) or (None, None, "")
        if (number, paths) != (self.context.this_pass.number, self.source.request_hash):
            return
        documents = history.current_documents()
        while batch := {url: [_mark(each) for each in (url, *folders_above(url))] for url in islice(documents, _BATCH)}:
            met = history.seen({mark for marks in batch.values() for mark in marks})
            for url in (url for url, marks in batch.items() if met.keys().isdisjoint(marks)):
                yield Link(url, url, LOCAL, Role.LISTED, None, NO_DATA.having(_GONE_AT, moment))

    def refusal(self, entry: Entry) -> SkipReason | None:
        """So a file that `paths` no longer match is not taken for gone."""
        if entry.role is Role.SITEMAP:
            is_wanted = self.source.request_hash in entry.key
        else:
            is_wanted = _UNREADABLE in entry.data or any(each.matches(entry.url) for each in self.source.patterns)
        return None if is_wanted else SkipReason.EXCLUDED

    def verdict_before(self, entry: Entry) -> Block | None:
        return entry.data.get(_UNREADABLE)

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        return AfterBlock(breaks_listing=_FILE not in entry.data)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if _GONE_AT in entry.data:
            return {"url": EmptyTransport.URL}
        if file := entry.data.get(_FILE):
            wanted = FileRequest(entry.url, file.stored_as, file.size)
        else:
            wanted = FileRequest(entry.url, mounts=tuple(self.context.history.value(_MOUNTS) or ()))
        return {"url": REQUEST_URL, "meta": {FILE_REQUEST: wanted}}

    async def read(self, fetched: Fetched) -> Result:
        if fetched.block:
            return Result()
        return self._read_listing(fetched) if fetched.url == LISTING_URL else await self._read_file(fetched)

    async def read_local(self, entry: Entry, content: None) -> Result:
        record = failure_record(entry.url, _GONE, datetime.fromisoformat(entry.data[_GONE_AT]))
        place = self.context.archive(record)
        capture = Capture(*place, record.date, record_id=record.id)
        gone = Document(url=entry.url, requested_url=entry.url, capture=capture, deleted=True)
        gone.access_method = AccessMethod.PUBLIC_FILE
        return Result(items=[gone], reply=Reply(None, capture, place, 0, None, is_whole=True))

    async def _read_file(self, fetched: Fetched) -> Result:
        validators = self.validators_of(fetched)._replace(lastmod=fetched.entry.data.lastmod)
        if self.without_reading(fetched):  # It was only touched or copied.
            return Result(UrlOutcome.UNCHANGED, validators=validators)
        headers = {"content-type": (fetched.response.headers.get("Content-Type") or b"").decode()}
        page = await self.context.extract(read_page, fetched.body, fetched.url, headers, shared=self.rules)
        result = replace(self._result_of_page(page, fetched), validators=validators)
        for item in result.items:
            item.access_method = AccessMethod.PUBLIC_FILE
        return result

    def _read_listing(self, fetched: Fetched) -> Result:
        listing, result = FileListing.model_validate_json(bytes(fetched.body)), Result(is_index=True)
        unreadable = list(listing.unreadable.items())
        if not listing.files:
            unreadable += [(LISTING_URL, Block(BlockerType.NOT_FOUND, no_match(each))) for each in listing.unmatched]
        for fault in listing.faults():
            result.warn(fault)
        for url, block in unreadable:
            data = EntryData(is_free=True).having(_UNREADABLE, block)
            result.links.append(Link(url, f"unreadable {url} {block.evidence}", LOCAL, Role.LISTED, None, data))
        for url, file in listing.files.items():
            data = EntryData(lastmod=file.stamp).having(_FILE, file._replace(stamp=None))
            result.links.append(Link(url, url, self._queue_of(url), Role.SITEMAP_ENTRY, None, data))
        result.links += (Link(url, url, LOCAL, Role.SITEMAP_ENTRY, reason) for url, reason in listing.skipped.items())
        result.fingerprints = list(map(_mark, listing.not_gone()))
        listed = [self.context.this_pass.number, self.source.request_hash, fetched.capture.fetched_at.isoformat()]
        result.values = {_LISTED: listed, _MOUNTS: listing.mounts}
        return result

    def _queue_of(self, url: str) -> str:
        """What stands for a host, by which a cluster shares the files out."""
        queues = min(self.context.local_queues, _MOST_QUEUES)
        return f"{LOCAL} {_mark(url) % queues:02}" if queues > 1 else LOCAL


def _mark(url: str) -> int:
    return fingerprint_of("file", url)
