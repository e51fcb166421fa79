"""`kind: feed`: the entries of RSS, Atom and JSON feeds, and their pages if the source follows them."""

from collections.abc import Iterator
from contextlib import suppress

from dcrawl.crawl.pool.pool import ExtractionFailed
from dcrawl.crawl.run.results import AfterBlock, Result
from dcrawl.crawl.spiders.carrying import carried_to
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.crawl.spiders.records import records_of
from dcrawl.crawl.spiders.rereading import Rereader
from dcrawl.enums import AccessMethod, BlockerType, SkipReason
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.listings import ReadEntry, read_entries
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import Block, Link, Record, Role, with_carried
from dcrawl.job.sources.feed import FeedSource
from dcrawl.masking import Secrets
from dcrawl.protocols.scope import Scope
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.warc.bodies import Place
from dcrawl.store.warc.rereading import StoredBody


class FeedSpider(PageSpider):
    """A listed entry is a feed, and any other a page that a feed led to."""

    name = "feed"
    source: FeedSource

    def prepare(self) -> None:
        self.scope = Scope(frozenset(), follow_external=True)
        self.rules = self.context.job.page_rules(self.source, self.scope)

    def seeds(self) -> Iterator[Link]:
        return self.listed(self.source.url_templates, Role.LISTED, self.context.inputs())

    def refusal(self, entry: Entry) -> SkipReason | None:
        return None if self.source.follow or entry.role is Role.LISTED else SkipReason.EXCLUDED

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        return AfterBlock(breaks_listing=entry.role is Role.LISTED and block.type is BlockerType.TRUNCATED)

    async def read(self, fetched: Fetched) -> Result:
        if fetched.entry.role is not Role.LISTED:
            return await super().read(fetched)
        if early := self.without_reading(fetched):
            return early
        context, content_type = self.context, fetched.headers.get("content-type", "")
        entries, problem = await context.extract(read_entries, fetched.body, fetched.url, content_type, shared=None)
        addresses = filter(None, (entry.link for entry in entries)) if self.source.follow else ()
        links = list(filter(None, (self.scope.link(address, None) for address in addresses)))
        await context.lock_records()
        carried = carried_to(context, fetched.entry)
        records = [self._identified(entry, fetched.reply.secrets, carried) for entry in entries]
        # Two feeds may describe one page differently. Taking both would make it seem to change in every pass.
        marks = [fingerprint_of("entry", record.key or text_hash(record.essence or "")) for record in records]
        seen = context.history.seen(marks)
        firsts = (record for record, mark in zip(records, marks, strict=True) if mark not in seen)
        result = Result(problem, links=links, fingerprints=marks, validators=self.validators_of(fetched))
        table = context.records_table
        result.items = records_of(result, firsts, fetched, table, AccessMethod.PUBLIC_FILE, wants_key=False)
        return result

    async def compare(self, rereader: Rereader, result: Result, served: StoredBody) -> None:
        async def essences(place: Place) -> set[str]:
            if (stored := await rereader.body(place, served.url)) is None:
                return set()
            content_type = stored.headers.get("content-type", "")
            with suppress(ExtractionFailed):
                entries, _ = await self.context.extract(
                    read_entries, stored.body, stored.url, content_type, shared=None
                )
                return {entry.record.essence or "" for entry in entries}
            return set()

        if isinstance(result.items[0], Record):
            await rereader.compare_records(essences)
        else:
            await super().compare(rereader, result, served)

    def _identified(self, entry: ReadEntry, secrets: Secrets, carried: str) -> ReadRecord:
        """An entry keeps the key that it was first stored under, as others with its link come and go."""
        record, history = entry.record, self.context.history
        short_key, long_key = (key and secrets.mask(key) for key in (record.key, entry.long_key))
        short, long = (history.version((self.source.name, "record", key or "")) for key in (short_key, long_key))
        essence = with_carried(secrets.mask_json(record.essence or ""), carried)
        is_as_stored = short and short.digest == text_hash(essence)
        record.key = long_key if long or (entry.shares_link and not is_as_stored) else short_key
        return record
