"""Filling an empty state from the folder's runs and tables, and telling any state of what is lost.

The queue, the hosts' clocks, the validators and the watermarks are not in those. So the next run begins a new pass,
and asks for everything; the versions are what keeps it from adding a row twice.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from dcrawl.audit.quotes import id_of
from dcrawl.audit.reshaping.pages import PageReader, is_found_again
from dcrawl.crawl.run.expectations.counting import READ, PageRecords, record_fingerprint
from dcrawl.crawl.spiders.deletions import listing_name, page_name
from dcrawl.enums import Change
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.listings import read_entries
from dcrawl.extract.datasets.records import compared_json
from dcrawl.items import Row, with_carried
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.site import SiteSource
from dcrawl.protocols.urls import key_of
from dcrawl.recovery.past import PastRuns
from dcrawl.recovery.rows.indexing import LOST, DocumentIndexer
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.statements import id_in, identity_in
from dcrawl.recovery.rows.stock import subject_of
from dcrawl.recovery.survey.damage import Damage
from dcrawl.recovery.survey.disk import runs_in
from dcrawl.store.field_changes import field_changes
from dcrawl.store.state import aliases
from dcrawl.store.state.interface import State
from dcrawl.store.state.recrawl_cache import CachedPage, RecrawlCache
from dcrawl.store.state.runs import RunRecord, SourceRunRecord
from dcrawl.store.state.versions import Extraction, Identity, Version, carried_hash, lineage_of, values_digest
from dcrawl.store.tables.current import is_versioned
from dcrawl.store.warc.bodies import Place
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, records_name


def restore_runs(state: State, damage: Damage, past: PastRuns) -> None:
    """The runs, their files, and the sources with their columns and passes."""
    runs, passes = state.runs, dict[str, int]()
    first_rows = {name.rpartition("/")[0]: runs_in(name)[0] for name in sorted(damage.files, reverse=True)}
    for run_id in past.ids:
        facts, known = past.facts(run_id) or {}, runs.sources()
        for name, source in past.sources(run_id).items():
            has_rows = name in known and known[name].records and first_rows.get(records_name(name), run_id) < run_id
            columns = field_changes(state.db, known[name], source).columns if has_rows else source.columns
            runs.declare_source(name, source.shape, columns)
        names, started = list(facts.get("sources", past.passes(run_id))), past.started_at(run_id).timestamp()
        starts, seconds = facts.get("resumes", 0) + 1, facts.get("seconds", 0.0)
        runs.save(RunRecord(run_id, past.job(run_id), names, started, seconds, starts, sealed=True))
        tally = state.tally(run_id)
        for name, number in past.passes(run_id).items():
            runs.save_source_run(SourceRunRecord(run_id, name, number, ended=True))
            passes[name] = max(passes.get(name, 0), number)
            for count, amount in facts.get("sources", {}).get(name, {}).get("counts", {}).items():
                if amount and count != "pending":
                    tally.add(name, count, amount)
        tally.save()
    for name, record in runs.sources().items():
        record.pass_number = passes.get(name, 0)
        runs.save_progress(record)
    for name, file in damage.files.items():
        state.db.record_file(name, *file)


def restore_versions(remains: Remains) -> None:
    state, sources = remains.state, remains.state.runs.sources()
    indexer = DocumentIndexer(state, remains.past)
    for row in remains.all_rows(DOCUMENTS.name):
        indexer.add(row)
        # A page that no link leads to any more is still asked for.
        if row["archived_at"] is None and (source := sources.get(row["source"])):
            cache, key = RecrawlCache(state.db, source.id), key_of(row["url"])
            if row["change"] == Change.DELETED:
                cache.forget(key)
            else:
                cache.save(key, row["url"], CachedPage(), row["input"])
    restorers = [_RecordVersions(remains, name) for name, source in sources.items() if source.records]
    for restorer in restorers:
        restorer.restore()
    mark_lost(remains)
    for restorer in restorers:
        restorer.refine()
    state.settle_buffers()


def mark_lost(remains: Remains) -> None:
    """Have the next pass collect again what the ledger has and its table has not. Its numbering goes on."""
    versions, is_rebuilt, lost = remains.state.versions, remains.damage.state.fault, remains.lost_ids("rows")
    for statement in remains.all_rows(LEDGER.name) if is_rebuilt or lost else ():
        if subject_of(statement) and statement["row_table"] != BLOCKERS.name:
            identity, number = identity_in(statement), statement["row_version"]
            current = versions.current(identity)
            if is_rebuilt and (current is None or current.number < number):
                _mark(remains, identity, Version(number, LOST, statement["pass"] or 0))
            elif lost and id_in(statement) in lost:
                aliases.undo(remains.state.db, identity[0], identity[2])
                if (current := versions.current(identity)) and current.number == number:
                    _mark(remains, identity, current)
    versions.buffer.settle()


def mark_unrecorded(remains: Remains) -> None:
    """Likewise for the current versions that only the state still knows of."""
    for table in [name for name, runs in remains.broken_runs.items() if runs and is_versioned(name)]:
        columns = ["doc_id"] if table == DOCUMENTS.name else ["source", "key", "version"]
        there = {row["doc_id"] if "/" not in table else _record_id(row) for row in remains.all_rows(table, columns)}
        for identity, version, id_ in list(_unrecorded(remains.state, table, there)):
            url = identity[2].partition(" ")[0] if table == DOCUMENTS.name else None
            if not remains.redactions.covers(url):
                remains.lose("rows", table, "that only the state knew of cannot be rebuilt", id_, url)
                _mark(remains, identity, version)
    remains.state.versions.buffer.settle()


def _unrecorded(state: State, table: str, there: set[str]) -> Iterator[tuple[Identity, Version, str]]:
    source = None if table == DOCUMENTS.name else table.removeprefix("records/")
    sql = "SELECT digest, identity FROM versions WHERE source = ? AND kind = 'alias'"
    keys = dict(state.db.execute(sql, source).fetchall())
    sql = "SELECT * FROM versions WHERE source = coalesce(?, source) AND kind = ?"
    for row in state.db.execute(sql, source, "record" if source else "document"):
        identity, version = row[:3], Version(*row[3:])
        own = {"source": source, "key": keys.get(identity[2], identity[2]), "version": version.number}
        id_ = _record_id(own) if source else f"{lineage_of(identity)}-{version.number}"
        if id_ not in there and version.digest not in (LOST, "redacted"):
            yield identity, version, id_


def _record_id(row: Row) -> str:
    return id_of({**row, "data": None})


def _mark(remains: Remains, identity: Identity, version: Version) -> None:
    state = remains.state
    state.versions.save({identity: version._replace(digest=LOST, extraction=None)})
    state.dedup_index.remove(lineage_of(identity))
    remains.incomplete_sources.add(remains.past.owner(remains.past.ids[-1], identity[0]).name)


def ask_for_all(state: State, names: set[str]) -> None:
    """Have the next pass over these sources read everything, also what has not changed."""
    for source in (source for name, source in state.runs.sources().items() if name in names):
        state.db.execute("UPDATE recrawl_cache SET rules = NULL WHERE source = ?", source.id)
        state.source_state(source.id).forget_progress()


class _RecordVersions:
    """The current versions of one table of records."""

    def __init__(self, remains: Remains, name: str) -> None:
        self._remains, self._name, self._table = remains, name, records_name(name)
        self._state, self._now = remains.state, remains.past.latest_sources[name]
        self._essences = lru_cache(maxsize=2)(self._read_essences)
        self._pages: dict[str, tuple[str, str | None]] = {}  # by a page's name: its URL and input
        self._is_refined = self._now.kind == "feed"

    def restore(self) -> None:
        past, versions = self._remains.past, self._state.versions
        for row in self._remains.all_rows(self._table):
            source = past.sources(row["run_id"]).get(self._name, self._now)
            identity: Identity = self._name, "record", row["key"]
            carried = _carried(self._now, row)
            owner, extraction = past.owner(row["run_id"], self._name), None
            listing = listing_name(owner, row["input"]) if owner.shows_deletions and not owner.reads_pages else None
            if source.kind in ("site", "feed"):
                place = row["warc_file"], row["warc_offset"]
                extraction = Extraction(
                    past.build(row["run_id"], self._name), carried_hash(carried), "", *place
                ).packed()
                self._is_refined |= _is_read_otherwise(source, self._now)
            if source.kind in ("site", "files") and self._now.shows_deletions:
                self._pages[listing := page_name(key_of(row["fetched_from"]))] = row["fetched_from"], row["input"]
            volatile = frozenset(getattr(source, "volatile", ()))
            content = compared_json(row["data"], volatile, getattr(self._now, "compare", None))
            digest = None if row["change"] == Change.DELETED else text_hash(with_carried(content, carried))
            seen = row["pass"] if listing else 0
            versions.save({identity: Version(row["version"], digest, row["pass"], listing, seen, extraction)})
        versions.buffer.settle()
        self._note_pages()

    def refine(self) -> None:
        """Where a record is not compared by its stored `data`."""
        now, remains, versions = self._now, self._remains, self._state.versions
        reader = PageReader(now, self._state, remains.bodies) if isinstance(now, SiteSource) else None
        for row in remains.all_rows(self._table) if self._is_refined else ():
            identity: Identity = self._name, "record", row["key"]
            current, carried = versions.current(identity), _carried(now, row)
            if not (current and current.digest and current.number == row["version"]):
                continue
            if reader is None:
                place = Place(row["warc_file"], row["warc_offset"])
                if essence := self._essences(place, row["fetched_from"]).get(row["data"]):
                    versions.save({identity: current._replace(digest=text_hash(with_carried(essence, carried)))})
            elif isinstance(now, SiteSource) and _is_read_otherwise(
                remains.past.sources(row["run_id"])[self._name], now
            ):
                reading = reader.read(row, is_current=True)
                data = reader.data_of(row, row, reading)
                digest = text_hash(with_carried(data, carried))
                if now.rows and not now.key:
                    aliases.add(self._state.db, self._name, row["key"], digest)
                    continue
                digest = digest if is_found_again(row, reading, now) else values_digest(json.loads(data), row, carried)
                versions.save({identity: current._replace(digest=digest)})

    def _read_essences(self, place: Place, url: str) -> dict[str, str | None]:
        reply = self._remains.bodies.reply(place)
        entries = read_entries(reply.body, url, reply.head.headers.get("content-type", ""))[0] if reply else []
        return {entry.record.data_json: entry.record.essence for entry in entries}

    def _note_pages(self) -> None:
        """So that a page which cannot be read in the next pass is not taken to have lost its records."""
        db = self._state.db
        cache = RecrawlCache(db, self._state.runs.sources()[self._name].id)
        sql = "SELECT listing, identity FROM versions WHERE source = ? AND kind = 'record' AND digest IS NOT NULL"
        for name, rows in groupby(
            db.execute(f"{sql} ORDER BY listing", self._name) if self._pages else (), itemgetter(0)
        ):
            marks, (url, label) = [record_fingerprint(key) for _, key in rows], self._pages[name]
            cache.save(key_of(url), url, CachedPage(records=PageRecords({READ: len(marks)}, marks).packed()), label)


def _carried(source: Source, row: Row) -> str:
    return source.each.cells(row) if source.each else ""


def _is_read_otherwise(before: Source, now: Source) -> bool:
    return before.shape["fields"] != now.shape["fields"] or getattr(before, "rows", 0) != getattr(now, "rows", 0)
