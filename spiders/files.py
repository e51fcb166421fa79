"""`kind: files`: files on this machine. A pass lists them, reads those that have changed, and deletes what is gone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

from dcrawl.crawl.download.local_files import FILE_REQUEST, REQUEST_URL, SCHEME, FileRequest, failure_record
from dcrawl.crawl.download.transport import EmptyTransport, Transport
from dcrawl.crawl.run.results import AfterBlock, Reply, Result
from dcrawl.crawl.run.unit import Unit
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.deletions import ABSENT_AFTER, ANY_PAGE, PageDeletionDetector, page_name
from dcrawl.crawl.spiders.file_records import FileKeys, FileTurns, file_mark
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.crawl.spiders.records import batches_of, records_of
from dcrawl.enums import AccessMethod, BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.extract.page import read_page
from dcrawl.items import LOCAL, NO_DATA, Block, Capture, DataKey, Document, EntryData, Link, Record, Role
from dcrawl.job.file_listing import FileListing, ListedFile, no_match
from dcrawl.job.sources.files import FilesSource, may_have_references
from dcrawl.protocols.file_urls import LISTING_URL, folders_above
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.recrawl_cache import CachedPage
from dcrawl.store.state.versions import document_identity

_FILE = DataKey("file", ListedFile)
_UNREADABLE = DataKey("unreadable", Block)
_LINE = DataKey("line", int)  # of an entry that cannot be read
_GONE_AT = DataKey("gone_at", str)  # the time of the listing that lacks it
_LISTED, _MOUNTS = "listed", "mounts"  # in the source's state
_GONE = Block(BlockerType.NOT_FOUND, "its folder was listed, and no longer has it")
_MOST_QUEUES = 64
_BATCH = 200
_MOST_BROKEN = 1000  # entries of one file that get a blocker; a warning counts them all


class FilesSpider(PageSpider):
    """The listing is archived like a sitemap, so that a replay knows what was there."""

    name = "files"
    source: FilesSource

    def prepare(self) -> None:
        self.rules = replace(self._copy_rules, keeps_walls=True)
        self._turns = FileTurns()
        self._deletions = PageDeletionDetector(self.source.request_hash, self.context.this_pass, self.context.history)
        self._deletions.access_method = AccessMethod.PUBLIC_FILE

    def transports(self) -> Mapping[str, Transport]:
        return {EmptyTransport.SCHEME: EmptyTransport(), SCHEME: self.context.files()}

    def seeds(self) -> list[Link]:
        return [Link(LISTING_URL, self.source.request_hash, LOCAL, Role.SITEMAP, None, EntryData(is_free=True))]

    def deletion_links(self) -> Iterator[Link]:
        """For each document whose file was not listed, unless it lies in a folder that was not seen into.

        And for the records that no file has any more.
        """
        history = self.context.history
        number, paths, moment = history.value(_LISTED) or (None, None, "")
        if (number, paths) != (self.context.this_pass.number, self.source.request_hash):
            return
        yield from self._deletions.first_links() if self.source.shows_deletions else ()
        documents = history.current_documents()
        while batch := {
            url: [file_mark(each) for each in (url, *folders_above(url))] for url in islice(documents, _BATCH)
        }:
            met = history.seen({mark for marks in batch.values() for mark in marks})
            for url in (url for url, marks in batch.items() if met.keys().isdisjoint(marks)):
                yield Link(url, url, LOCAL, Role.LISTED, None, NO_DATA.having(_GONE_AT, moment))

    def refusal(self, entry: Entry) -> SkipReason | None:
        """So a file that `paths` no longer match is not taken for gone."""
        if entry.role is Role.SITEMAP:
            is_wanted = self.source.request_hash in entry.key
        else:
            is_no_file = _UNREADABLE in entry.data or ABSENT_AFTER in entry.data
            is_wanted = is_no_file or any(each.matches(entry.url) for each in self.source.patterns)
        return None if is_wanted else SkipReason.EXCLUDED

    def verdict_before(self, entry: Entry) -> Block | None:
        return entry.data.get(_UNREADABLE)

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        return AfterBlock(breaks_listing=_FILE not in entry.data and _LINE not in entry.data)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if _GONE_AT in entry.data or ABSENT_AFTER in entry.data:
            return {"url": EmptyTransport.URL}
        if file := entry.data.get(_FILE):
            if self._may_import(entry.url):
                self._turns.begin(entry.id)
            wanted = FileRequest(entry.url, file.stored_as, file.size)
        else:
            wanted = FileRequest(entry.url, mounts=tuple(self.context.history.value(_MOUNTS) or ()))
        return {"url": REQUEST_URL, "meta": {FILE_REQUEST: wanted}}

    async def complete(self, unit: Unit) -> None:
        self._turns.end(unit.entry.id)

    async def read(self, fetched: Fetched) -> Result:
        if fetched.block:
            return Result()
        return self._read_listing(fetched) if fetched.url == LISTING_URL else await self._read_file(fetched)

    async def read_local(self, entry: Entry, content: None) -> Result:
        if ABSENT_AFTER in entry.data:
            return self._deletions.next_batch(entry.data[ABSENT_AFTER])
        record = failure_record(entry.url, _GONE, datetime.fromisoformat(entry.data[_GONE_AT]))
        place = self.context.archive(record)
        capture = Capture(*place, record.date, record_id=record.id)
        gone = Document(url=entry.url, requested_url=entry.url, capture=capture, deleted=True)
        gone.access_method = AccessMethod.PUBLIC_FILE
        return Result(items=[gone], reply=Reply(None, capture, place, 0, None, is_whole=True))

    async def _read_file(self, fetched: Fetched) -> Result:
        validators = self.validators_of(fetched)._replace(lastmod=fetched.entry.data.lastmod)
        if self.without_reading(fetched):  # It was only touched or copied.
            known = self.context.history.cached_page(fetched.entry.key)
            return Result(
                UrlOutcome.UNCHANGED, validators=validators._replace(records=known.records if known else None)
            )
        imported = Result()
        if self._may_import(fetched.url) and await self._import(fetched, imported):
            # A file with broken entries is read in every pass, so that each pass reports them.
            imported.validators = CachedPage() if imported.links else validators
            return imported
        headers = {"content-type": (fetched.response.headers.get("Content-Type") or b"").decode()}
        page = await self.context.extract(read_page, fetched.body, fetched.url, headers, shared=self.rules)
        result = replace(self._result_of_page(page, fetched), validators=validators)
        result.counts += imported.counts
        for item in result.items:
            item.access_method = AccessMethod.PUBLIC_FILE
        return result

    def _may_import(self, url: str) -> bool:
        return self.source.shows_deletions and may_have_references(url)

    async def _import(self, fetched: Fetched, result: Result) -> bool:
        """Fill the result in. Returns False for a text file that turns out to be prose."""
        from dcrawl.literature.imports.reading import read_references

        url, history = fetched.url, self.context.history
        read = await self.context.extract(read_references, fetched.body, url, shared=None)
        for warning in read.warnings:
            result.warn(warning)
        if read.refusal:
            result.verdict = Block(BlockerType.MALFORMED, read.refusal)
            return not url.lower().endswith(".txt")
        for line, reason in read.broken[:_MOST_BROKEN]:
            block, place = Block(BlockerType.MALFORMED, f"line {line}: {reason}"), f"{url}#line={line}"
            data = EntryData(is_free=True).having(_UNREADABLE, block).having(_LINE, line)
            result.links.append(Link(place, f"{place} {reason}", LOCAL, Role.SITEMAP_ENTRY, None, data))
        await self._turns.wait(fetched.entry.id)
        if (was_prose := history.version(document_identity(self.source.name, url))) and was_prose.digest:
            result.items = [Document(url=url, requested_url=url, capture=fetched.capture, deleted=True)]
        result.listing = page_name(fetched.entry.key)
        result.values = self._deletions.listing_ended(fetched, result.listing, self.context.this_pass.number)
        keys = FileKeys(self.source.name, fetched.entry.key, history)
        result.batches = batches_of(read.records, partial(self._records, result, fetched, keys))
        return True

    def _records(self, result: Result, fetched: Fetched, keys: FileKeys, reads: list[ReadRecord]) -> list[Record]:
        table = self.context.records_table
        records = records_of(result, reads, fetched, table, AccessMethod.PUBLIC_FILE, wants_key=False)
        for record in records:
            record.key = keys.key_for(record.key or "")
        return records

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
        result.fingerprints = list(map(file_mark, listing.not_gone()))
        result.fingerprints += (file_mark(page_name(url)) for url in listing.files if self._may_import(url))
        listed = [self.context.this_pass.number, self.source.request_hash, fetched.capture.fetched_at.isoformat()]
        result.values = {_LISTED: listed, _MOUNTS: listing.mounts}
        result.values |= self._deletions.listing_ended(fetched, ANY_PAGE, self.context.this_pass.number)
        return result

    def _queue_of(self, url: str) -> str:
        """What stands for a host, by which a cluster shares the files out. Those with references go to one worker."""
        queues = min(self.context.local_queues, _MOST_QUEUES)
        return f"{LOCAL} {file_mark(url) % queues:02}" if queues > 1 and not self._may_import(url) else LOCAL
