"""Adds an item's rows to its unit of work, which is committed whole or not at all."""

from itemadapter import ItemAdapter

from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.unit import current_changes, current_unit
from dcrawl.enums import Change, Flag
from dcrawl.items import Document, Item, Record, Row
from dcrawl.store.state.versions import Identity, Version, digest_of, identity_of, lineage_of
from dcrawl.store.tables.quarantine import Quarantined
from dcrawl.store.tables.rows import encode_row, join_cells
from dcrawl.tables import DOCUMENTS, LEDGER

from .base import SourcePipeline

_Rows = list[tuple[str, bytes]]
_DOCUMENT_FIELDS = [name for name in ItemAdapter.get_field_names_from_class(Document) or () if name in DOCUMENTS.types]


class StorePipeline(SourcePipeline):
    """Checks each value against its column, since a committed row that does not fit could never be published."""

    def process_item(self, item: Item) -> Item:
        changes, context, capture = current_changes(), self.context, item.capture
        name, this_pass, change = self.source.name, context.pass_number, str(item.change)
        common = {"run_id": context.run_id, "source": name, "pass": this_pass, "input": item.input or changes.input}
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
            if item.child_table:
                row["source"] = common["source"] = item.child_table
            counted, rows = "records", [self._record_row(item, row)]
        else:
            own = {name: getattr(item, name) for name in _DOCUMENT_FIELDS}
            counted, rows = "documents", [encode_row(DOCUMENTS, own | row)]
        if item.claim:
            rows.append(encode_row(LEDGER, item.claim | common))
        identity, seen = identity_of(name, item), this_pass if changes.listing else 0
        if isinstance(item, Record) and (item.lacks or (item.deleted and item.version > 1)):
            rows = self._quarantined(item, identity, rows, changes)
        changes.rows += rows  # only now, so that an item that cannot be stored leaves nothing behind

        read = (extraction := context.extraction_of(item)) and extraction.packed()
        changes.versions[identity] = Version(item.version, digest_of(item), this_pass, changes.listing, seen, read)
        changes.counts[counted] += 1
        changes.counts[change] += 1
        if isinstance(item, Document):
            _index(item, lineage_of(identity), changes)
        return item

    def _quarantined(self, record: Record, identity: Identity, rows: _Rows, changes: Changes) -> _Rows:
        """A new entry of a feed or the like is published in any case, as it replaces nothing and may not come again."""
        name, entry = self.source.name, current_unit().entry
        note = Quarantined(record.url, entry.key, record.input or changes.input, record.lacks)
        if self.context.checks.lists_only_newest and record.change is Change.NEW and Flag.NO_KEY not in record.flags:
            return [*rows, note.staged(name)]
        before = changes.added(identity) or changes.sighted.get(identity) or self.context.versions.current(identity)
        version = note._replace(identity=identity, number=record.version, change=str(record.change), before=before)
        return [version._replace(rows=rows).staged(name)]

    def _record_row(self, record: Record, row: Row) -> tuple[str, bytes]:
        if (table := self.context.table_of(record)) is None:
            raise TypeError("a source without `fields` cannot store a record")
        row["key"], row["fetched_from"], row["data"] = record.key, record.url, record.data_json
        cells = record.cells()
        return join_cells(table, row, cells) if isinstance(cells, bytes) else encode_row(table, cells | row)


def _index(document: Document, lineage: str, changes: Changes) -> None:
    """The dedup index holds current versions only."""
    entry = changes.compared.get(document.doc_id)
    if document.duplicate_of or (entry and entry.outranks):
        changes.counts["duplicates"] += 1
    if entry or document.version > 1:
        changes.indexed[lineage] = entry
