"""Adds an item's rows to its unit of work, which is committed whole or not at all."""

from dataclasses import fields
from functools import cache, lru_cache

from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.crawl.run.unit import current_changes, current_unit
from dcrawl.enums import Change, Flag
from dcrawl.items import Capture, Document, Item, Record, Row, Scores, SharedCells
from dcrawl.store.state.versions import Identity, Version, digest_of, identity_of, lineage_of
from dcrawl.store.tables.quarantine import Quarantined
from dcrawl.store.tables.rows import RowEncoder, encode_row, shared_cells
from dcrawl.tables import DOCUMENTS, LEDGER, Table

from .base import SourcePipeline

_Rows = list[tuple[str, bytes]]
_Alike = tuple[Capture, int, Change | None, Scores | None, str, str | None]  # The last two are the source and input.
_OF_CAPTURE = ("fetched_at", "body_hash", "warc_file", "warc_offset")
_DOCUMENT_FIELDS = [each.name for each in fields(Document) if each.name in DOCUMENTS.types]


class StorePipeline(SourcePipeline):
    """Checks each value against its column, since a committed row that does not fit could never be published."""

    def __init__(self, context: PipelineContext) -> None:
        super().__init__(context)
        self._name = self.source.name
        # A reply's records have most of their cells alike.
        self._of_reply, self._of_claim = lru_cache(64)(self._reply_cells), lru_cache(32)(self._claim_cells)
        self._encoder, self._encode_claim = cache(RowEncoder), RowEncoder(LEDGER).encode

    def process_item(self, item: Item) -> Item:
        changes, context = current_changes(), self.context
        identity, label = identity_of(self._name, item), item.input or changes.input
        source, this_pass = identity[0], context.pass_number
        alike = (item.capture, item.version, item.change, item.scores, source, label)
        if isinstance(item, Record):
            counted, rows = "records", [self._record_row(item, alike)]
        else:
            own = {name: getattr(item, name) for name in _DOCUMENT_FIELDS}
            counted, rows = "documents", [encode_row(DOCUMENTS, own | self._shared(alike))]
        if isinstance(claim := item.claim_cells(), tuple):
            rows.append(self._encode_claim(claim[0], self._of_claim(claim[1], source, label)))
        elif claim:
            rows.append(encode_row(LEDGER, claim | self._common(source, label)))
        if isinstance(item, Record) and (item.lacks or (item.deleted and item.version > 1)):
            rows = self._quarantined(item, identity, rows, changes)
        changes.rows += rows  # only now, so that an item that cannot be stored leaves nothing behind

        seen = this_pass if changes.listing else 0
        read = (extraction := context.extraction_of(item)) and extraction.packed()
        changes.versions[identity] = Version(item.version, digest_of(item), this_pass, changes.listing, seen, read)
        changes.counts[counted] += 1
        changes.counts[str(item.change)] += 1
        if isinstance(item, Document):
            _index(item, lineage_of(identity), changes)
        return item

    def _quarantined(self, record: Record, identity: Identity, rows: _Rows, changes: Changes) -> _Rows:
        """A new entry of a feed or the like is published in any case, as it replaces nothing and may not come again."""
        name, entry = self._name, current_unit().entry
        note = Quarantined(record.url, entry.key, record.input or changes.input, record.lacks)
        if self.context.checks.lists_only_newest and record.change is Change.NEW and Flag.NO_KEY not in record.flags:
            return [*rows, note.staged(name)]
        before = changes.added(identity) or changes.sighted.get(identity) or self.context.versions.current(identity)
        version = note._replace(identity=identity, number=record.version, change=str(record.change), before=before)
        return [version._replace(rows=rows).staged(name)]

    def _record_row(self, record: Record, alike: _Alike) -> tuple[str, bytes]:
        if (table := self.context.table_of(record)) is None:
            raise TypeError("a source without `fields` cannot store a record")
        row = {"content_hash": record.content_hash, "flags": record.flags, "key": record.key, "data": record.data_json}
        if isinstance(cells := record.cells(), bytes):
            return self._encoder(table).encode(row, self._of_reply(table, record.url, alike), cells)
        return encode_row(table, cells | row | {"fetched_from": record.url} | self._shared(alike))

    def _reply_cells(self, table: Table, url: str, alike: _Alike) -> bytes:
        return shared_cells(table, {"fetched_from": url} | self._shared(alike))

    def _shared(self, alike: _Alike) -> Row:
        capture, version, change, scores, source, label = alike
        cells = {"version": version, "change": str(change), "score": scores.total if scores else None}
        return cells | {name: getattr(capture, name) for name in _OF_CAPTURE} | self._common(source, label)

    def _claim_cells(self, shared: SharedCells, source: str, label: str | None) -> bytes:
        return shared_cells(LEDGER, shared.row | self._common(source, label))

    def _common(self, source: str, label: str | None) -> Row:
        return {"run_id": self.context.run_id, "source": source, "pass": self.context.pass_number, "input": label}


def _index(document: Document, lineage: str, changes: Changes) -> None:
    """The dedup index holds current versions only."""
    entry = changes.compared.get(document.doc_id)
    if document.duplicate_of or (entry and entry.outranks):
        changes.counts["duplicates"] += 1
    if entry or document.version > 1:
        changes.indexed[lineage] = entry
