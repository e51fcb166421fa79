"""Telling a state of stored documents, as the runs that collected them did."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from dcrawl.extract.minhash import minhash
from dcrawl.items import Document, Row, lineage_in
from dcrawl.job.recorded.rules import extract_hash, recorded_extract
from dcrawl.recovery.past import PastRuns
from dcrawl.recovery.rows.items import as_document
from dcrawl.recovery.rows.statements import identity_in
from dcrawl.store.state.database import schema
from dcrawl.store.state.dedup_index import Indexed, TextSource, standing_of
from dcrawl.store.state.interface import EmbeddedState, State
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state.versions import (
    Extraction,
    Version,
    cells_digest,
    digest_of,
    document_identity,
    document_keys,
    lineage_of,
)

LOST = "lost"  # in place of the digest of a version whose row is lost, so that the next pass adds another


@contextmanager
def scratch_state() -> Iterator[State]:
    with closing(sqlite3.connect("")) as connection:
        connection.executescript(schema())
        yield EmbeddedState(Sqlite(connection, Path("a temporary database")))


class DocumentIndexer:
    """Takes rows oldest first, and keeps the current versions and the dedup index."""

    def __init__(self, state: State, past: PastRuns) -> None:
        self._state, self._past = state, past
        self._keys_of = lru_cache(maxsize=16)(lambda run, name: extract_hash(recorded_extract(past.job(run), name)))

    def add(self, row: Row) -> None:
        document, run_id, source = as_document(row), row["run_id"], row["source"]
        identity = document_identity(source, row["url"], row["archived_at"])
        if (current := self._state.versions.current(identity)) and current.number > row["version"]:
            return
        keys = document_keys(self._keys_of(run_id, source), document)
        read = Extraction(self._past.build(run_id, source), keys, cells_digest(document), *document.capture[:2])
        self._state.versions.save(
            {identity: Version(row["version"], digest_of(document), row["pass"], None, 0, read.packed())}
        )
        lineage, index = lineage_of(identity), self._state.dedup_index
        index.remove(lineage)
        if entry := self._entry(document):
            index.add(lineage, entry._replace(source=TextSource.of(row["body_hash"], read)))

    def add_lost(self, statement: Row) -> None:
        identity = identity_in(statement)
        self._state.versions.save({identity: Version(statement["row_version"], LOST, statement["pass"])})
        self._state.dedup_index.remove(lineage_of(identity))

    def _entry(self, document: Document) -> Indexed | None:
        if not document.text or document.is_post:
            return None
        standing, db = standing_of(document), self._state.db
        if document.duplicate_of:
            better = lineage_in(document.duplicate_of)
            is_outranked = (db.value("SELECT standing FROM dedup_index WHERE lineage = ?", better) or 0) > standing
            return Indexed(document.doc_id, minhash(document.text), standing, better) if is_outranked else None
        sql = "SELECT 1 FROM dedup_index WHERE lineage = ? AND doc_id = ? AND outranked_by IS NULL"
        originals = (each for each in document.original_of or () if db.row(sql, lineage_in(each), each))
        return Indexed(document.doc_id, minhash(document.text), standing, outranks=next(originals, None))
