"""Adds an item's rows to its unit of work, which is committed whole or not at all."""

from itemadapter import ItemAdapter

from dcrawl.crawl.unit import Unit, current_unit
from dcrawl.items import Document, Item, Record, Row
from dcrawl.store.rows import encode_row
from dcrawl.store.versions import Version, digest_of, identity_of
from dcrawl.tables import DOCUMENTS, LEDGER, RECORD_COLUMNS, Column

from .base import SourcePipeline


class StorePipeline(SourcePipeline):
    def process_item(self, item: Item) -> Item:
        unit, identity = current_unit(), identity_of(self.source.name, item)
        if isinstance(item, Record):
            if self.crawl.records is None:
                raise TypeError("a source without `fields` cannot store a record")
            own = {"fetched_from": item.url, "data": item.data_json, **item.values}
            rows = [(self.crawl.records, _row(item, RECORD_COLUMNS) | own)]
        else:
            rows = [(DOCUMENTS, _row(item, DOCUMENTS.columns))]
        if item.claim:
            rows.append((LEDGER, item.claim))
        # All are encoded before any is added, so that an item that cannot be stored leaves nothing behind.
        common = self.crawl.books.common(unit.entry) | ({"input": item.input} if item.input else {})
        unit.rows += [encode_row(table, row | common) for table, row in rows]
        unit.versions[identity] = Version(item.version, digest_of(item), self.crawl.turn.pass_number)
        unit.counts.update(["records" if isinstance(item, Record) else "documents", str(item.change)])
        if isinstance(item, Document):
            _index(item, identity.lineage, unit)
        return item


def _row(item: Item, columns: tuple[Column, ...]) -> Row:
    fields, capture = ItemAdapter(item), item.capture
    return {column.name: fields[column.name] for column in columns if column.name in fields} | {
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
