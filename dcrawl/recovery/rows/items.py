"""Stored rows as the items that they were made from, and the ledger rows that those gave."""

import json
from dataclasses import fields
from typing import Any

from dcrawl.audit.ledger import ItemClaims, anchor, blocker_claim, evidence_for
from dcrawl.audit.score import infer_source_type, score
from dcrawl.enums import AccessMethod, Change, Flag, SourceType
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.extract.dates import read_stated_date
from dcrawl.extract.licenses import spdx
from dcrawl.items import Capture, Document, Item, Record, Row, Scores
from dcrawl.job.model import Score
from dcrawl.job.sources.base import Source
from dcrawl.protocols.urls import key_of
from dcrawl.recovery.rows.remains import Remains
from dcrawl.store.warc.bodies import Place
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, RECORD_COLUMNS

DOCUMENT_FIELDS = [each.name for each in fields(Document) if each.name in DOCUMENTS.types]
_ACCESS = {"site": AccessMethod.FETCH, "scrapy": AccessMethod.FETCH, "feed": AccessMethod.PUBLIC_FILE}


def as_document(row: Row) -> Document:
    document = Document(capture=_capture(row), **{name: row[name] for name in DOCUMENT_FIELDS})
    document.access_method, document.opt_outs = AccessMethod(row["access_method"]), row["opt_outs"] or []
    document.change, document.deleted = Change(row["change"]), row["change"] == Change.DELETED
    document.flags = row["flags"] or []
    return document


def scores_of(item: Item, job: dict[str, Any]) -> Scores:
    return score(
        Score.model_validate(job.get("score")),
        source_type=item.source_type,
        url=item.url,
        title=item.title,
        published=item.published_date,
        accessed=item.capture.fetched_at.date(),
        access_method=item.access_method,
        anchor=anchor(item.capture.warc_file, item.capture.warc_offset),
        evidence=evidence_for(item),
    )


def rebuild_ledger(remains: Remains) -> None:
    """For the collected rows that `ledger.csv` did not give one."""
    runs = set(remains.suspect(LEDGER.name))
    for table in (name for name in remains.tables if name in (DOCUMENTS.name, BLOCKERS.name) or "/" in name):
        rebuilt = (row for run_id in sorted(runs) for row in remains.stock.rebuilt(table, run_id))
        for row in (row for rows in (remains.sound_rows(table, None, runs), rebuilt) for row in rows):
            had_one = not row.get("duplicate_of") and Flag.REKEYED not in (row.get("flags") or ())
            if had_one and not remains.stock.statement_on(table, row):
                common = {name: row[name] for name in ("run_id", "source", "pass", "input")}
                remains.add(LEDGER.name, _statement(remains, table, row) | common)


def _statement(remains: Remains, table: str, row: Row) -> Row:
    run_id = row["run_id"]
    source = remains.past.owner(run_id, row["source"])
    if table == BLOCKERS.name:
        return blocker_claim(row, key_of(row["url"]), source)
    item = as_document(row) if table == DOCUMENTS.name else _as_record(remains, row, source)
    if moment := read_stated_date(item.published_raw or "", row.get("language") if table == DOCUMENTS.name else None):
        item.published_date = moment[1]
    # No column says that a page was found to be scholarly, or a post, but its score may.
    inferred = infer_source_type(item.url, row["media_type"] if table == DOCUMENTS.name else None)
    guesses = [inferred, SourceType.PAPER, SourceType.COMMUNITY, inferred]
    for item.source_type in [source.source_type] if source.source_type else guesses:
        item.scores = scores_of(item, remains.past.job(run_id))
        if item.scores.total == row["score"]:
            break
    own, shared = ItemClaims(source, run_id).of(item)
    return own | shared.row


def _as_record(remains: Remains, row: Row, source: Source) -> Record:
    record = Record(url=row["fetched_from"], capture=_capture(row), key=row["key"], data=None, data_json=row["data"])
    record.version, record.change, record.content_hash = row["version"], Change(row["change"]), row["content_hash"]
    record.flags, record.deleted, record.license = row["flags"] or [], record.change is Change.DELETED, source.license
    record.access_method = _ACCESS.get(source.kind, AccessMethod.PUBLIC_API)
    record.child_table = None if row["source"] == source.name else row["source"]
    if record.deleted:
        return record
    if source.kind == "site":
        if pages := remains.stock.at(record.url, row["run_id"], DOCUMENTS.name):
            [own, *_] = pages
            record.title, record.license, record.opt_outs = own["title"], own["license"], own["opt_outs"] or []
        elif page := remains.page_at(
            row["run_id"], source.name, Place(row["warc_file"], row["warc_offset"]), record.url
        ):
            record.title, record.opt_outs = clean_line(page.title, 1000), sorted(set(page.opt_outs))
            record.license = (page.license and spdx(page.license)) or source.license
    else:
        values = {name: row[name] for name in row.keys() - {column.name for column in RECORD_COLUMNS}}
        values = {"title": json.loads(row["data"]).get("title")} if source.kind == "scrapy" else values
        read = ReadRecord.of(None, None, values, {})
        record.title, record.published_raw = clean_line(read.title, 1000), read.published
    return record


def _capture(row: Row) -> Capture:
    return Capture(row["warc_file"], row["warc_offset"], row["fetched_at"], row["body_hash"])
