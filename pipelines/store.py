"""Adds an item's rows to its unit of work, which is committed whole or not at all."""

from itemadapter import ItemAdapter

from dcrawl.crawl.unit import Unit, current_unit
from dcrawl.items import Document, Item, Record, Row
from dcrawl.store.state.versions import Version, digest_of, identity_of, lineage_of
from dcrawl.store.tables.rows import encode_row, join_cells
from dcrawl.tables import DOCUMENTS, LEDGER, Table

from .base import SourcePipeline

_DOCUMENT_FIELDS = [name for name in ItemAdapter.get_field_names_from_class(Document) or () if name in DOCUMENTS.types]


class StorePipeline(SourcePipeline):
    def process_item(self, item: Item) -> Item:
        unit, crawl, capture = current_unit(), self.crawl, item.capture
        common = crawl.books.common(unit.entry)
        if item.input:
            common["input"] = item.input
        change = str(item.change)
        row = {
            "content_hash": item.content_hash,
            "version": item.version,
            "change": change,
            "flags": item.flags,
            "score": item.scores.total if item.scores else None,
            "fetched_at": capture.fetched_at,
            "body_hash": capture.body_hash,
            "warc_file": capture.warc_file,
            "warc_offset": capture.warc_offset,
            **common,
        }
        if isinstance(item, Record):
            if crawl.records is None:
                raise TypeError("a source without `fields` cannot store a record")
            row["key"], row["fetched_from"], row["data"] = item.key, item.url, item.data_json
            counted, rows = "records", [_encoded(crawl.records, item.values | row, item.values_json)]
        else:
            own = {name: getattr(item, name) for name in _DOCUMENT_FIELDS}
            counted, rows = "documents", [encode_row(DOCUMENTS, own | row)]
        if item.claim:
            rows.append(_encoded(LEDGER, item.claim | common, item.claim_json))
        unit.rows += rows  # only now, so that an item that cannot be stored leaves nothing behind
        identity, this_pass = identity_of(self.source.name, item), common["pass"]
        seen = this_pass if unit.listing else 0
        unit.versions[identity] = Version(item.version, digest_of(item), this_pass, unit.listing, seen)
        unit.counts[counted] += 1
        unit.counts[change] += 1
        if isinstance(item, Document):
            _index(item, lineage_of(identity), unit)
        return item


def _encoded(table: Table, row: Row, more: bytes | None) -> tuple[str, bytes]:
    """Cells are still JSON only if nobody else has had the item, and then the row needs no check."""
    return join_cells(table, row, more) if more else encode_row(table, row)


def _index(document: Document, lineage: str, unit: Unit) -> None:
    """The dedup index holds current versions only, and no duplicates."""
    minhash = unit.sketches.get(document.content_hash or "")
    if document.duplicate_of:
        unit.counts["duplicates"] += 1
    if minhash and not document.duplicate_of:
        unit.originals[lineage] = (document.doc_id, minhash)
    elif document.version > 1:
        unit.originals[lineage] = None
