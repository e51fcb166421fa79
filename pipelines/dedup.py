"""Drops what is unchanged since the last pass, numbers the rest, and marks documents that repeat another."""

from collections.abc import Awaitable

from scrapy.exceptions import DropItem

from dcrawl.crawl.run.changes import REPEATS_LACKING, UNCHANGED_ROWS, Changes
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.crawl.run.reserving import is_reserved, reserve
from dcrawl.crawl.run.unit import current_changes
from dcrawl.enums import Change
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.records import compared_part
from dcrawl.items import Document, Item, Record, with_carried
from dcrawl.store.state.dedup_index import TextSource
from dcrawl.store.state.versions import (
    BY_VALUES,
    Extraction,
    Identity,
    Version,
    content_key,
    digest_of,
    identity_of,
    lineage_of,
    values_digest,
)

from .base import SourcePipeline

_NEW, _REREAD = Change.NEW, Change.REREAD


class DedupPipeline(SourcePipeline):
    """From here until it is committed, a unit holds a lock. So a pipeline that waits for anything comes before this."""

    def __init__(self, context: PipelineContext) -> None:
        super().__init__(context)
        self._compared: str | None = getattr(self.source, "compare", None)

    def process_item(self, item: Item) -> Item | Awaitable[Item]:
        changes = current_changes()
        if not changes.is_locked or (changes.reservation.is_shared and not is_reserved(item, changes, self.context)):
            return self._once_locked(item, changes)
        if isinstance(item, Record):
            self._compare_record(item, changes)
        elif isinstance(item, Document):
            self._compare_document(item, changes)
        return item

    async def _once_locked(self, item: Item, changes: Changes) -> Item:
        await reserve(item, changes, self.context)
        compared = self.process_item(item)
        assert compared is item
        return item

    def _compare_record(self, record: Record, changes: Changes) -> None:
        name, versions = self.source.name, self.context.versions
        changes.make_room()
        record.data_json = record.encoded_data()
        record.content_hash = text_hash(record.data_json)
        if self._compared and not record.child_table:
            record.essence = compared_part(record.data, self._compared) or record.essence
        if record.carried:
            record.essence = with_carried(record.essence or record.data_json, record.carried)
        record.key = record.key or content_key(record.data_json, record.carried)
        record.essence = record.essence and text_hash(record.essence)
        if changes.stored is None:  # One query for a batch of records, in place of one for each.
            changes.stored = versions.of_records(name, list(changes.record_keys)) if changes.record_keys else {}
        identity = identity_of(name, record)
        stored = changes.stored[identity] if identity in changes.stored else versions.current(identity)
        self._number(record, identity, changes.added(identity) or stored, changes)

    def _compare_document(self, document: Document, changes: Changes) -> None:
        document.content_hash = None if document.text is None else text_hash(document.text)
        identity = identity_of(self.source.name, document)
        lineage = lineage_of(identity)
        current = changes.added(identity) or self.context.versions.current(identity)
        now = self.context.extraction_of(document)
        if current and now and _is_unedited(document, current, now, self.context.pass_number):
            self._read_again(document, identity, current, now, changes)
        else:
            document.change = None
            self._number(document, identity, current, changes)
        document.doc_id = f"{lineage}-{document.version}"
        if document.text and not document.is_post:
            index, near = self.context.dedup_index, self.context.job.dedup.near
            source = TextSource.of(document.capture.body_hash, now)
            changes.compared[document.doc_id] = index.mark(
                document, changes.minhash_of(document.text, document.content_hash), lineage, near, source
            )

    def _read_again(
        self, document: Document, identity: Identity, current: Version, now: Extraction, changes: Changes
    ) -> None:
        """A job that asks for something else gets a new version. A new build alone leaves the stored row current."""
        earlier, digest = Extraction.of(current), digest_of(document)
        assert earlier
        if now.keys != earlier.keys and now.cells != earlier.cells:
            document.version, document.change = current.number + 1, _REREAD
            return
        renewed = current._replace(digest=digest, extraction=now._replace(cells=earlier.cells).packed())
        if changes.listing:
            renewed = renewed._replace(listing=changes.listing, seen=self.context.pass_number)
        if renewed != current:
            changes.sighted[identity] = renewed
        if digest != current.digest and document.text:  # Its copies will come with today's text.
            lineage, source = lineage_of(identity), TextSource.of(document.capture.body_hash, now)
            changes.indexed[lineage] = self.context.dedup_index.with_text(
                lineage, changes.minhash_of(document.text, document.content_hash), source
            )
        changes.counts[UNCHANGED_ROWS] += 1
        raise DropItem("nothing has changed")

    def _number(self, item: Item, identity: Identity, current: Version | None, changes: Changes) -> None:
        if current is None and not item.deleted:
            item.version, item.change = 1, _REREAD if item.change is _REREAD else _NEW
            return
        before, this_pass = current.digest if current else None, self.context.pass_number
        if current and changes.listing:
            changes.sighted[identity] = current._replace(listing=changes.listing, seen=this_pass)
        # A repository's tombstone says something even if the record was never seen; a 404 does not.
        has_content = not item.deleted or (isinstance(item, Record) and item.has_data)
        if _is_as_before(item, before) and (current or not has_content):
            changes.counts[UNCHANGED_ROWS] += has_content
            # Records that lose what told them apart become a few, which must count as the many that they were.
            if isinstance(item, Record) and item.lacks and current and current.pass_number == this_pass:
                changes.counts.update(REPEATS_LACKING + name for name in item.lacks)
            raise DropItem("nothing has changed")
        if isinstance(item, Record) and current and current.pass_number == this_pass:
            changes.counts["repeated_keys"] += 1
        item.version = current.number + 1 if current else 1
        if not (item.change is _REREAD and before and current and current.pass_number < this_pass):
            item.change = Change.DELETED if item.deleted else Change.CHANGED if before else Change.NEW


def _is_unedited(document: Document, current: Version, now: Extraction, this_pass: int) -> bool:
    """A spider's finding is void once a twin in flight has replaced the version that it is about."""
    if document.deleted or (earlier := Extraction.of(current)) is None:
        return False
    is_as_found = current.pass_number < this_pass or not earlier.is_by(*now[:2])
    return digest_of(document) == current.digest or (document.change is _REREAD and is_as_found)


def _is_as_before(item: Item, before: str | None) -> bool:
    if before and before.startswith(BY_VALUES) and isinstance(item, Record) and isinstance(item.data, dict):
        return not item.deleted and values_digest(item.data, item.values, item.carried) == before
    # A recovery that no longer has a record's reply knows it only by its `data`.
    is_as_stored = isinstance(item, Record) and not (item.deleted or item.carried) and item.content_hash == before
    return is_as_stored or digest_of(item) == before
