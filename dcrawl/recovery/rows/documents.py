"""The rows of `documents`, read again from the WARC with the keys that their run had."""

import re
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from dcrawl.audit.score import infer_source_type
from dcrawl.crawl.item_cleaning import clean_item
from dcrawl.crawl.spiders.page import document_of
from dcrawl.enums import AccessMethod, Change, Flag, SourceType, UrlOutcome
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.minhash import minhash
from dcrawl.extract.page import Page
from dcrawl.items import Capture, Document, Row, lineage_in
from dcrawl.job.recorded.rules import extract_hash, recorded_extract
from dcrawl.literature.posts.captures import add_what_its_address_says
from dcrawl.protocols.file_urls import LISTING_URL
from dcrawl.protocols.media_types import POST_TYPE
from dcrawl.protocols.post_urls import known_post
from dcrawl.recovery.rows.indexing import DocumentIndexer, scratch_state
from dcrawl.recovery.rows.items import DOCUMENT_FIELDS, scores_of
from dcrawl.recovery.rows.posts import archive_of, is_for_post, takes_posts
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.statements import (
    archived_at,
    lacking_rows,
    notes_in,
    place_in,
    sent_at,
    stated_cells,
    time_in,
)
from dcrawl.recovery.rows.stock import VISITS
from dcrawl.recovery.rows.visits import UNSURE, requested_url
from dcrawl.store.state.dedup_index import TextSource
from dcrawl.store.state.interface import State
from dcrawl.store.state.versions import Extraction, digest_of, document_identity, document_keys, lineage_of
from dcrawl.store.warc.bodies import Place
from dcrawl.store.warc.rereading import read_again, stored_body
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER
from dcrawl.version import build_id

_LISTING = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>]|jsonfeed\.org/version")
_TEXTS = ("title", "text", "markdown", "description", "site_name", "canonical_url", "doi", "tables", "structured")
_READ_TODAY = "came back with the text that dcrawl reads today, in place of the one that was stored"
UNREADABLE = "cannot be read again from the WARC"


def rebuild_documents(remains: Remains) -> None:
    """Which document a duplicate repeats depends on all that came before it, so those are gone through in order."""
    if not (waiting := remains.suspect(DOCUMENTS.name)):
        return
    with scratch_state() as state:
        rebuilder = _DocumentRebuilder(remains, state)
        for run_id, rows in groupby(remains.sound_rows(DOCUMENTS.name), itemgetter("run_id")):
            while waiting and waiting[0] < run_id:
                rebuilder.rebuild(waiting.pop(0))
            if not waiting:
                break
            for row in rows:
                rebuilder.indexer.add(row)
        for run_id in waiting:
            rebuilder.rebuild(run_id)


class _DocumentRebuilder:
    def __init__(self, remains: Remains, state: State) -> None:
        self._remains, self._stock, self._state = remains, remains.stock, state
        self._read_otherwise: set[str] = set()
        self.indexer = DocumentIndexer(state, remains.past)

    def rebuild(self, run_id: str) -> None:
        stock = self._stock
        for statement in lacking_rows(self._remains, DOCUMENTS.name, run_id):
            self._from_statement(statement)
        # A duplicate has no ledger row. Where the ledger is lost too, no document has.
        has_ledger = run_id not in self._remains.broken_runs[LEDGER.name] or not self._lacks_statements(run_id)
        for visit in stock.of_run(VISITS, run_id) if run_id in self._remains.broken_runs[DOCUMENTS.name] else ():
            if self._may_be_document(visit):
                self._from_visit(visit, must_be_duplicate=has_ledger)

    def _lacks_statements(self, run_id: str) -> bool:
        past = self._remains.past
        stated = (past.stated_count(run_id, "documents") or 0) - (past.stated_count(run_id, "duplicates") or 0)
        found = sum(row["row_table"] == DOCUMENTS.name for row in self._stock.of_run(LEDGER.name, run_id))
        return found < stated or not found

    def _from_statement(self, statement: Row) -> None:
        remains, cells, url = self._remains, stated_cells(statement), statement["source_url"]
        run_id, place, copied_at = cells["run_id"], place_in(statement), archived_at(statement)
        if cells["change"] == Change.DELETED:
            reply = remains.bodies.reply(place)
            capture = Capture(*_known(place), time_in(statement), reply.body.sha256() if reply else None)
            document: Document | None = Document(url=url, requested_url=url, capture=capture, deleted=True)
        else:
            document, _ = self._read(place, url, cells, is_copy=copied_at is not None)
        is_exact = document is not None and document.content_hash == cells["content_hash"]
        if document is None or not self._may_keep(run_id, place, cells["flags"], is_exact=is_exact):
            remains.lose("rows", DOCUMENTS.name, UNREADABLE, statement["row_key"], url)
            self.indexer.add_lost(statement)
            return
        if not is_exact:
            self._read_otherwise.add(statement["row_key"])
            remains.lose("text", DOCUMENTS.name, _READ_TODAY, statement["row_key"], url)
        moment = sent_at(remains, statement)
        if copied_at:
            asked = self._stock.at(statement["archive_url"] or "", run_id, VISITS)
            moment = (asked and asked[0]["fetched_at"]) or remains.past.started_at(run_id)
        document.capture = document.capture._replace(fetched_at=moment)
        document.title, document.license = statement["source_title"], statement["license_spdx"]
        document.opt_outs = list(filter(None, notes_in(statement).get("opt_outs", "").split(",")))
        document.access_method = AccessMethod(statement["access_method"])
        document.archived_at, document.archive_url = copied_at, statement["archive_url"]
        document.doc_id, document.version = statement["row_key"], cells["version"]
        self._mark(document, run_id, cells["source"])
        self._add(document, cells | {"duplicate_of": None, "duplicate_kind": None})

    def _may_keep(self, run_id: str, place: Place, flags: list[str], *, is_exact: bool) -> bool:
        """Not what a pipeline of the job's own, or the masking of a secret, may have taken something out of."""
        record = self._remains.bodies.record(place)
        if Flag.REDACTED in flags and record and record.headers.get("Dcrawl-Masked") != "secrets":
            return is_exact and bool(self._remains.secrets)
        return is_exact or not self._remains.past.job(run_id).get("settings", {}).get("ITEM_PIPELINES")

    def _may_be_document(self, visit: Row) -> bool:
        remains, url = self._remains, visit["url"]
        source = remains.past.sources(visit["run_id"]).get(visit["source"])
        if not (source and source.reads_pages and source.kind != "archive") or remains.redactions.covers(url):
            return False
        rows = (
            row for table in (DOCUMENTS, BLOCKERS, LEDGER) for row in self._stock.at(url, visit["run_id"], table.name)
        )
        others = (row for row in rows if not (row.get("row_table") or "").startswith("records/"))
        is_new = visit["outcome"] == UrlOutcome.FETCHED and visit["status"] in (200, None) and url != LISTING_URL
        return is_new and not visit.get(UNSURE) and not any(row["source"] == visit["source"] for row in others)

    def _from_visit(self, visit: Row, *, must_be_duplicate: bool) -> None:
        remains, run_id, url = self._remains, visit["run_id"], visit["url"]
        place, copied_at = remains.exchanges.body_of(Place(visit["warc_file"], visit["warc_offset"])), None
        if place and (record := remains.bodies.record(place)) and record.headers.get("Content-Type") == POST_TYPE:
            url = record.headers["WARC-Target-URI"]
        elif is_for_post(remains.past.sources(run_id)[visit["source"]], url):
            archive, reply = archive_of(url), place and remains.bodies.reply(place)
            if not (archive and reply) or visit["depth"] is None:  # A guess does not say which capture was taken.
                return
            url, copied_at = archive.memento(url, reply.head.headers)
        if any(row["source"] == visit["source"] for row in self._stock.at(url, run_id, DOCUMENTS.name)):
            return
        document, page = self._read(place, url, visit, is_copy=copied_at is not None) if place else (None, None)
        if place is None or document is None or page is None or not self._may_keep(run_id, place, [], is_exact=False):
            return
        if copied_at:
            document.archived_at, document.archive_url = copied_at, visit["url"]
            document.source_type = SourceType.COMMUNITY
        identity = document_identity(visit["source"], url, copied_at)
        current = self._state.versions.current(identity)
        if (current and current.digest == digest_of(document)) or self._is_listing(place, page):
            return
        document.version = current.number + 1 if current else 1
        document.doc_id = f"{lineage_of(identity)}-{document.version}"
        document.capture = document.capture._replace(fetched_at=visit["fetched_at"])
        self._mark(document, run_id, visit["source"])
        if document.duplicate_of or not must_be_duplicate:
            if remains.past.build(run_id, visit["source"]) != build_id() and not self._is_known_text(document):
                remains.lose("text", DOCUMENTS.name, _READ_TODAY, document.doc_id, url)
            source = remains.past.sources(run_id)[visit["source"]]
            inferred = SourceType.PAPER if page.is_scholarly else infer_source_type(url, document.media_type)
            inferred = document.source_type if document.is_post or copied_at else inferred
            document.source_type = source.source_type or inferred
            cells = {name: visit[name] for name in ("run_id", "source", "pass", "input")}
            cells |= {"change": Change.CHANGED if current and current.digest else Change.NEW}
            self._add(document, cells | {"score": scores_of(document, remains.past.job(run_id)).total})

    def _is_known_text(self, duplicate: Document) -> bool:
        """Whether it is that of its original, as that was stored."""
        sql = "SELECT content_hash FROM dedup_index WHERE lineage = ?"
        stored = self._state.db.value(sql, lineage_in(duplicate.duplicate_of or "")) or b""
        return stored.hex() == duplicate.content_hash and duplicate.duplicate_of not in self._read_otherwise

    def _is_listing(self, place: Place, page: Page) -> bool:
        """Such as a sitemap or a feed."""
        reply = None if page.is_html else self._remains.bodies.reply(place)
        return bool(reply and (reply.body.startswith(b"\x1f\x8b") or _LISTING.search(reply.body.read(0, 2000))))

    def _read(self, place: Place, url: str, cells: Row, *, is_copy: bool) -> tuple[Document | None, Page | None]:
        remains, run_id = self._remains, cells["run_id"]
        source = remains.past.sources(run_id).get(cells["source"])
        if source is None or (stored := stored_body(remains.bodies, place, url, is_copy=is_copy)) is None:
            return None, None
        page = read_again(stored, remains.recorded.rules_of(run_id, source.name))
        capture = Capture(*_known(place), remains.past.started_at(run_id), stored.body.sha256())
        if document := document_of(replace(page, block=None), url, url, capture, []):
            for name in _TEXTS if remains.secrets else ():
                setattr(document, name, (text := getattr(document, name)) and remains.secrets.mask(text))
            document.authors = document.authors and list(map(remains.secrets.mask, document.authors))
            if is_copy and takes_posts(source):
                add_what_its_address_says(document)
            if page.media_type == POST_TYPE:
                document.access_method, document.source_type = AccessMethod.PUBLIC_API, SourceType.COMMUNITY
            clean_item(document, source, is_text_clean=bool(page.minhash))
            document.content_hash = None if document.text is None else text_hash(document.text)
            document.access_method = AccessMethod.PUBLIC_FILE if source.kind == "files" else document.access_method
        return document, page

    def _mark(self, document: Document, run_id: str, name: str) -> None:
        if document.text and not document.is_post:
            near, lineage = self._remains.past.job(run_id)["dedup"]["near"], lineage_in(document.doc_id)
            keys = document_keys(extract_hash(recorded_extract(self._remains.past.job(run_id), name)), document)
            read = TextSource.of(document.capture.body_hash, Extraction(build_id(), keys, "", "", 0))
            self._state.dedup_index.mark(document, minhash(document.text), lineage, near, read)

    def _add(self, document: Document, cells: Row) -> None:
        capture, run_id = document.capture, cells["run_id"]
        row = {name: getattr(document, name) for name in DOCUMENT_FIELDS} | capture._asdict() | cells
        source = self._remains.past.sources(run_id).get(cells["source"])
        post = known_post(document.url) if document.archived_at and source and takes_posts(source) else None
        row |= {
            "content_hash": document.content_hash,
            "requested_url": post.url if post else requested_url(self._remains, document.url, run_id),
        }
        self._remains.add(DOCUMENTS.name, row)
        self.indexer.add(row)


def _known(place: Place) -> tuple[str, int]:
    return place.warc_file or "", place.warc_offset or 0
