"""The rows of the tables of records. Each is sought in its reply by the hash that the ledger has of its `data`."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from urllib.parse import urljoin

from dcrawl.audit.reshaping.pages import PageReader
from dcrawl.crawl.databases.rows import RowRules, read_rows
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.listings import read_entries, read_harvest, read_listing
from dcrawl.extract.datasets.records import PathRule, ReadRecord, as_text
from dcrawl.items import Row, canonical_json
from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.path_fields import path_rules
from dcrawl.job.sources.site import SiteSource
from dcrawl.job.upstream import input_identity
from dcrawl.literature.snowball.source import EDGES
from dcrawl.protocols.archives.stored import Stored
from dcrawl.protocols.urls import key_of
from dcrawl.recovery.rows.documents import UNREADABLE
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.statements import id_in, lacking_rows, place_in, sent_at, stated_cells, time_in
from dcrawl.recovery.rows.visits import requested_url
from dcrawl.store.tables.rows import decode_fields
from dcrawl.store.warc.bodies import Place
from dcrawl.tables import DOCUMENTS, PARENT_KEY, Table, records_table

_Found = dict[str, tuple[str, Row]]  # by the hash of a record's `data`: that, and its typed fields


def rebuild_records(remains: Remains) -> None:
    """In the order of the sources, as one may carry columns from an earlier one."""
    for table in (table for name, table in remains.tables.items() if name.startswith("records/")):
        rebuilder = _RecordRebuilder(remains, table)
        for run_id in remains.suspect(table.name):
            for statement in lacking_rows(remains, table.name, run_id):
                rebuilder.rebuild(statement)


class _RecordRebuilder:
    def __init__(self, remains: Remains, table: Table) -> None:
        self._remains, self._table, self._name = remains, table, table.name.removeprefix("records/")
        self._now = now = remains.past.latest_sources.get(self._name)
        self._pages = PageReader(now, remains.state, remains.bodies) if isinstance(now, SiteSource) else None
        self._last_reply: object = None
        self._found_in = lru_cache(maxsize=2)(self._read)
        self._inputs_of = lru_cache(maxsize=1)(self._read_inputs)

    def rebuild(self, statement: Row) -> None:
        remains, url, place, row = self._remains, statement["source_url"], place_in(statement), stated_cells(statement)
        run_id, wanted, evidence = row["run_id"], row["content_hash"], statement["evidence"] or ""
        body_hash, records = self._found_in(run_id, place, url)
        source, found = remains.past.sources(run_id).get(self._name), records.get(wanted)
        if wanted == text_hash("null"):
            found = "null", {}
        elif not found and text_hash(evidence) == wanted and source and not source.columns:
            found = evidence, {}  # The ledger quotes all of a short record.
        elif self._name == EDGES and text_hash(evidence) == wanted:
            found = evidence, json.loads(evidence)
        if found is None or source is None:
            remains.lose("rows", self._table.name, UNREADABLE, id_in(statement), url)
            return
        row |= {"key": statement["row_key"], "fetched_from": url, "data": found[0], "body_hash": body_hash}
        if (reply := (run_id, place, time_in(statement))) != self._last_reply:  # One has many records.
            self._last_reply, self._sent_at = reply, sent_at(remains, statement)
        row["fetched_at"] = self._sent_at
        row |= {PARENT_KEY.name: row["key"].rpartition("/")[0]} if source.kind == "child" else {}
        row = dict.fromkeys(self._table.types) | found[1] | row
        if found[0] != "null":
            row |= self._as_fields_are_now(row, source) | self._carried(row, source, statement)
        remains.add(self._table.name, row)

    def _read(self, run_id: str, place: Place, url: str) -> tuple[str | None, _Found]:
        remains, now = self._remains, self._now
        source, reply = remains.past.sources(run_id).get(self._name), remains.bodies.reply(place)
        if source is None or now is None or reply is None:
            return None, {}
        if isinstance(source, SiteSource):
            rows = page.rows if (page := remains.page_at(run_id, self._name, place, url)) else []
            return reply.body.sha256(), self._by_hash(source, ((canonical_json(row.data), row.values) for row in rows))
        owner, found = remains.past.owner(run_id, self._name), _Found()
        # A change of fields has given the stored rows the values that the new ones find.
        for reader in [source] if now.shape == source.shape else [source, now]:
            table = records_table(self._name, reader.columns or ())
            reads = _listed(owner, self._name, path_rules(reader.declared_fields), reply, url)
            typed = self._by_hash(reader, ((read.data_json, decode_fields(table, read.values_json)) for read in reads))
            found = {key: (data, found.get(key, ("", {}))[1] | values) for key, (data, values) in typed.items()}
        return reply.body.sha256(), found

    def _by_hash(self, source: Source, records: Iterable[tuple[str, Row]]) -> _Found:
        """Less the values of fields that have another type by now."""
        fitting = {name for name, kind, _ in source.columns or () if self._table.types.get(name) is kind}
        return {
            text_hash(data): (data, {name: values[name] for name in fitting if values.get(name) is not None})
            for data, values in records
        }

    def _as_fields_are_now(self, row: Row, source: Source) -> Row:
        """For a page's record, which other fields give other `data`."""
        if not (self._pages and self._now) or source.shape == self._now.shape:
            return {}
        reading = self._pages.read(row, is_current=False)
        return {name: value for name, value in (reading.values if reading else {}).items() if value is not None}

    def _carried(self, row: Row, source: Source, statement: Row) -> Row:
        if not (source.each and source.each.carry):
            return {}
        url, inputs = row["fetched_from"], self._inputs_of(row["run_id"])
        pages = map(key_of, (url, requested_url(self._remains, url, row["run_id"]))) if source.kind == "site" else ()
        names = [row["key"]] if source.each.batch > 1 else [*pages, input_identity(source, row["input"] or "")]
        if (cells := next((inputs[name] for name in names if name in inputs), None)) is None:
            self._remains.lose("cells", self._table.name, "came back without carried columns", id_in(statement), url)
        return cells or {}

    def _read_inputs(self, run_id: str) -> dict[str, Row]:
        """The cells that each input carried in a run."""
        sources = self._remains.past.sources(run_id)
        source, inputs = sources[self._name], {}
        assert source.each and source.each.source
        each, table = source.each, source.each.table_among(sources[source.each.source].tables)
        identifier, url = ("url", "url") if table is DOCUMENTS else ("key", "fetched_from")
        for row in self._remains.all_rows(table.name):
            if row["run_id"] <= run_id and row["source"] == each.source and row["change"] != "deleted":
                cells = {name: row[theirs] for name, theirs in each.carried.items()}
                for value in filter(None, map(each.wanted_part, _texts(row[each.field or identifier]))):
                    for spelling in (value, urljoin(row[url], value)):
                        with suppress(ValueError):
                            inputs[input_identity(source, spelling)] = cells
        return inputs


def _texts(cell: object) -> Iterator[str]:
    if isinstance(cell, str) and cell.startswith("["):
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, list):
        yield from (text for member in cell for text in _texts(member))
    elif cell is not None:
        yield as_text(cell) if isinstance(cell, str | int | float) else str(cell)


def _listed(owner: Source, name: str, fields: tuple[PathRule, ...], reply: Stored, url: str) -> Iterable[ReadRecord]:
    """A reply's records for one of a source's tables."""
    body, headers = reply.body, reply.head.headers
    if isinstance(owner, ApiSource):
        rules = replace(owner.then_rules, error=None, throttled=None, opt_out=None)
        if name == owner.name:
            return read_listing(body, url, 200, headers, replace(rules, fields=fields, children=())).records
        own = tuple(replace(each, fields=fields) for each in rules.children if name == f"{owner.name}__{each.name}")
        parents = read_listing(body, url, 200, headers, replace(rules, children=own)).records
        return (read for parent in parents for reads in (parent.children or {}).values() for read in reads)
    if owner.kind == "oai":
        return read_harvest(body, url, "ListRecords", fields).records
    if owner.kind == "feed":
        return [entry.record for entry in read_entries(body, url, headers.get("content-type", ""))[0]]
    if owner.kind == "files":
        from dcrawl.literature.imports.reading import read_references

        return read_references(body, url).records
    if owner.kind == "database":
        return read_rows(bytes(body), RowRules((), fields, frozenset())).records
    return []
