"""Telling a change in a page from one in how it is read: the earlier body is read again, as the new one was."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from dcrawl.crawl.pool.pool import ExtractionFailed
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.context import SpiderContext
from dcrawl.enums import AccessMethod, Change
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.extract.page import Page, PageRules
from dcrawl.items import Document, Item, Record, canonical_json
from dcrawl.masking import Secrets
from dcrawl.store.state.versions import Extraction, Version, carried_hash, digest_of, document_keys, identity_of
from dcrawl.store.warc.bodies import Place
from dcrawl.store.warc.rereading import StoredBody, read_again, stored_body
from dcrawl.version import build_id

_LOST = (
    "the earlier bodies of some pages cannot be read, so they may count as changed though dcrawl only reads them in "
    "another way"
)


class Rereader:
    """Gives the `change` `reread` to those of one reply's items that the earlier body has too.

    That is only a finding. The dedup pipeline decides whether such an item needs a row.
    """

    def __init__(self, context: SpiderContext, result: Result, secrets: Secrets, carried: str) -> None:
        self._context, self._result, self._secrets, self._carried = context, result, secrets, carried
        self._pages: dict[Place, Page | None] = {}

    async def compare_page(self, document: Document, rules: PageRules, extract_hash: str, served: StoredBody) -> None:
        """`served` is the reply itself, for a page that only now needs a browser."""

        async def contents(place: Place) -> set[str]:
            page = await self._page(place, document, rules)
            return {canonical_json(row.data) for row in page.rows} if page else set()

        earlier = self._extraction(document)
        way = build_id(), document_keys(extract_hash, document)
        if earlier and (
            (not earlier.is_by(*way) and await self._is_as_before(document, earlier, rules, served))
            or await self._is_chosen_otherwise(document, earlier, rules)
        ):
            document.change = Change.REREAD
        if not (earlier and earlier.build == build_id()):
            await self.compare_records(contents, earlier)

    async def compare_records(
        self, contents_at: Callable[[Place], Awaitable[set[str]]], page: Extraction | None = None
    ) -> None:
        """A record without a key is another as soon as it is read otherwise, so it is sought in its `page`."""
        known: dict[Place, set[str]] = {}

        async def compare(items: Sequence[Item]) -> Sequence[Item]:
            records, name = (
                [item for item in items if isinstance(item, Record) and not item.deleted],
                self._context.source.name,
            )
            await self._context.history.look_ahead(identities=(identity_of(name, each) for each in records if each.key))
            for record in records:
                earlier = self._extraction(record) if record.key else None if self._carried else page
                if earlier is None or earlier.build == build_id():
                    continue
                if record.key and earlier.keys != carried_hash(self._carried):
                    continue
                if (place := Place(earlier.warc_file, earlier.warc_offset)) not in known:
                    known[place] = set(map(self._secrets.mask_json, await contents_at(place)))
                if self._secrets.mask_json(record.essence or record.encoded_data()) in known[place]:
                    record.change = Change.REREAD
            return items

        async def compared(batches: AsyncIterator[Sequence[Item]]) -> AsyncIterator[Sequence[Item]]:
            async for items in batches:
                yield await compare(items)

        await compare(self._result.items)
        self._result.batches = self._result.batches and compared(self._result.batches)

    async def body(self, place: Place, url: str, *, is_copy: bool = False) -> StoredBody | None:
        found = await asyncio.to_thread(stored_body, self._context.bodies, place, url, is_copy=is_copy)
        if found is None:
            self._result.warn(_LOST)
        return found

    async def _is_as_before(
        self, document: Document, earlier: Extraction, rules: PageRules, served: StoredBody
    ) -> bool:
        place, now = Place(earlier.warc_file, earlier.warc_offset), document.capture
        if place == (now.warc_file, now.warc_offset):
            return True
        later: Document | Page = document
        if document.access_method is AccessMethod.PLAYWRIGHT and not earlier.is_rendered:
            later = await self._context.extract(read_again, served, shared=rules)
        elif not document.text:
            stored = await self.body(place, document.url, is_copy=document.archived_at is not None)
            return stored is not None and stored.body.sha256() == now.body_hash
        page = await self._page(place, document, rules)
        return page is not None and self._compared(page) == self._compared(later)

    async def _is_chosen_otherwise(self, document: Document, earlier: Extraction, rules: PageRules) -> bool:
        """Whether the text differs only because the model has kept other blocks of the same content."""
        now, current = self._result.selection, self._version(document)
        as_stored = replace(document, title=clean_line(document.title), content_hash=text_hash(document.text or ""))
        if now is None or current is None or digest_of(as_stored) == current.digest:
            return False
        page = await self._page(Place(earlier.warc_file, earlier.warc_offset), document, rules)
        if page is None or page.selection is None or (page.title, page.tables) != (document.title, document.tables):
            return False
        return page.selection.kept != now.kept and page.selection.has_same_content(now)

    async def _page(self, place: Place, document: Document, rules: PageRules) -> Page | None:
        if place not in self._pages:
            self._pages[place] = None
            if stored := await self.body(place, document.url, is_copy=document.archived_at is not None):
                with suppress(ExtractionFailed):  # Then it is not like the new one, which could be read.
                    self._pages[place] = await self._context.extract(read_again, stored, shared=rules)
        return self._pages[place]

    def _extraction(self, item: Document | Record) -> Extraction | None:
        return Extraction.of(self._version(item))

    def _version(self, item: Document | Record) -> Version | None:
        return self._context.history.version(identity_of(self._context.source.name, item))

    def _compared(self, read: Document | Page) -> list[str]:
        """An archived body has its secrets masked, and a new one has not."""
        return [self._secrets.mask(text or "") for text in (read.title, read.text, read.tables)]
