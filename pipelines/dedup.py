"""Drops what is unchanged since the last pass, numbers the rest, and marks documents that repeat another."""

from collections.abc import Sequence
from functools import cached_property

from scrapy.exceptions import DropItem

from dcrawl.crawl.unit import Unit, current_unit
from dcrawl.enums import Change
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.minhash import MinHash, minhash
from dcrawl.items import Document, Item, Record, canonical_json
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.versions import Identity, Version, digest_of, identity_of, lineage_of

from .base import SourcePipeline

_NEW = Change.NEW


class DedupPipeline(SourcePipeline):
    async def process_item(self, item: Item) -> Item:
        await current_unit().hold(self.crawl.run.dedup_lock)
        return self.compare(item)

    def look_ahead(self, items: Sequence[Item], unit: Unit) -> None:
        """One query for a page's records, in place of one for each."""
        if keys := [item.key for item in items if isinstance(item, Record) and item.key]:
            self.crawl.reserve_records(unit)
            unit.known = self.crawl.run.store.state.versions.of_records(self.source.name, keys)

    def compare(self, item: Item) -> Item:
        unit = current_unit()
        if isinstance(item, Record):
            item.data_json = item.data_json or canonical_json(item.data)
            item.content_hash = text_hash(item.data_json)
            item.key = item.key or item.content_hash
        elif isinstance(item, Document) and item.text is not None:
            item.content_hash = text_hash(item.text)
        identity = identity_of(self.source.name, item)
        if self._is_shared:
            self._reserve(item, identity, unit)
        self._number(item, identity, unit)
        if isinstance(item, Document):
            item.doc_id = f"{lineage_of(identity)}-{item.version}"
            self._mark_duplicate(item, identity, unit)
        return item

    @cached_property
    def _is_shared(self) -> bool:
        return bool(self.job.cluster)

    def _reserve(self, item: Item, identity: Identity, unit: Unit) -> None:
        """Near twins share a band, so two workers cannot each take theirs for the original."""
        if not isinstance(item, Document):
            self.crawl.reserve_records(unit)
            return
        names = [fingerprint_of("document", lineage_of(identity))]
        if item.text and item.content_hash:
            names += [fingerprint_of("text", item.content_hash), *_sketch_of(item, unit).bands]
        self.crawl.run.reserve(unit, names)

    def _number(self, item: Item, identity: Identity, unit: Unit) -> None:
        current = unit.versions.get(identity) or (
            unit.known[identity] if identity in unit.known else self.crawl.run.store.state.versions.current(identity)
        )
        if current is None and not item.deleted:
            item.version, item.change = 1, _NEW
            return
        before = current.digest if current else None
        if current and unit.listing:
            unit.sighted[identity] = Version(*current[:3], unit.listing, self.crawl.turn.pass_number)
        # A repository's tombstone says something even if the record was never seen; a 404 does not.
        has_content = not item.deleted or (isinstance(item, Record) and item.has_data)
        if digest_of(item) == before and (current or not has_content):
            unit.counts["unchanged_rows"] += has_content
            raise DropItem("nothing has changed")
        if isinstance(item, Record) and current and current.pass_number == self.crawl.turn.pass_number:
            unit.counts["repeated_keys"] += 1
        item.version = current.number + 1 if current else 1
        item.change = Change.DELETED if item.deleted else Change.CHANGED if before else Change.NEW

    def _mark_duplicate(self, document: Document, identity: Identity, unit: Unit) -> None:
        if not document.text or not document.content_hash:
            return
        originals = self.crawl.run.store.state.dedup_index
        if found := originals.find(_sketch_of(document, unit), lineage_of(identity), self.job.dedup.near):
            document.duplicate_of, document.duplicate_kind = found


def _sketch_of(document: Document, unit: Unit) -> MinHash:
    assert document.text and document.content_hash
    if document.content_hash not in unit.sketches:
        unit.sketches[document.content_hash] = minhash(document.text)
    return unit.sketches[document.content_hash]
