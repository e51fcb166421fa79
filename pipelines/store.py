"""Adds an item's rows to its unit of work, which is committed whole or not at all."""

from collections.abc import Callable

from itemadapter import ItemAdapter

from dcrawl.crawl.unit import Unit, current_unit
from dcrawl.items import Document, Item, Record, Row
from dcrawl.store.rows import encode_row, encode_unchecked
from dcrawl.store.versions import Version, digest_of, identity_of
from dcrawl.tables import DOCUMENTS, LEDGER, Table

from .base import SourcePipeline

_DOCUMENT_FIELDS = [name for name in ItemAdapter.get_field_names_from_class(Document) or () if name in DOCUMENTS.types]


class StorePipeline(SourcePipeline):
    def process_item(self, item: Item) -> Item:
        return self.add(item, encode_row)

    def add(self, item: Item, encode_claim: Callable[[Table, Row], tuple[str, bytes]] = encode_unchecked) -> Item:
        unit, identity = current_unit(), identity_of(self.source.name, item)
        common = self.crawl.books.common(unit.entry)
        common["input"] = item.input or common["input"]
        if isinstance(item, Record):
            if self.crawl.records is None:
                raise TypeError("a source without `fields` cannot store a record")
            own = {"key": item.key, "fetched_from": item.url, "data": item.data_json, **item.values}
            rows = [encode_row(self.crawl.records, own | _versioned(item) | common)]
        else:
            own = {name: getattr(item, name) for name in _DOCUMENT_FIELDS}
            rows = [encode_row(DOCUMENTS, own | _versioned(item) | common)]
        if item.claim:
            rows.append(encode_claim(LEDGER, item.claim | common))
        unit.rows += rows  # only now, so that an item that cannot be stored leaves nothing behind
        unit.versions[identity] = Version(item.version, digest_of(item), self.crawl.turn.pass_number)
        unit.counts["records" if isinstance(item, Record) else "documents"] += 1
        unit.counts[str(item.change)] += 1
        if isinstance(item, Document):
            _index(item, identity.lineage, unit)
        return item


def _versioned(item: Item) -> Row:
    capture = item.capture
    return {
        "content_hash": item.content_hash,
        "version": item.version,
        "change": item.change,
        "flags": item.flags,
        "score": item.scores.total if item.scores else None,
        "fetched_at": capture.fetched_at,
        "body_hash": capture.body_hash,
        "warc_file": capture.warc_file,
        "warc_offset": capture.warc_offset,
    }


def _index(document: Document, lineage: str, unit: Unit) -> None:
    """The dedup index holds current versions only, and no duplicates."""
    sketch = unit.sketches.get(document.content_hash or "")
    if document.duplicate_of:
        unit.counts["duplicates"] += 1
    if sketch and not document.duplicate_of:
        unit.originals[lineage] = (document.doc_id, sketch)
    elif document.version > 1:
        unit.originals[lineage] = None
