"""Ranked passages of a collection's current documents and records, from an index that follows the folder."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from heapq import nlargest
from itertools import pairwise
from typing import TYPE_CHECKING

from dcrawl.audit.quotes import id_of, text_of, url_of
from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.search.cache import drop_index, index_path
from dcrawl.evidence.search.passages import STOP_WORDS, bare, key_words, passages, words
from dcrawl.extract.cleaning import storable, text_hash
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.tables import DOCUMENTS

if TYPE_CHECKING:
    from dcrawl.evidence.search.embeddings import Embedder

MOST_WORDS = 100
_SCHEMA = """
CREATE TABLE IF NOT EXISTS tables (name TEXT PRIMARY KEY, parts TEXT);
CREATE TABLE IF NOT EXISTS entries (id TEXT PRIMARY KEY, home TEXT, doc_id TEXT, url TEXT, title TEXT, source TEXT);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, entry TEXT, text TEXT, hash TEXT);
CREATE INDEX IF NOT EXISTS by_entry ON passages (entry);
CREATE TABLE IF NOT EXISTS vectors (hash TEXT, model TEXT, vector BLOB, PRIMARY KEY (hash, model));
CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5 (title, body, accented, tokenize = 'porter ascii');
"""
_DOCUMENT_COLUMNS = ("doc_id", "url", "title", "text", "content_hash", "source")
_CANDIDATES = 100  # from each ranking, when two are merged
_FUSION = 60  # the usual constant of reciprocal rank fusion
_BATCH = 256


@dataclass(frozen=True)
class Hit:
    """A passage that a search found, with the document or record that it is from."""

    doc_id: str
    url: str
    title: str | None
    source: str
    passage: str


@contextmanager
def open_index(folder: Folder) -> Iterator["SearchIndex"]:
    """The index, brought up to date. One that is damaged is built again."""
    path = index_path(folder)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, timeout=3600)) as db:
                SearchIndex(db).follow(folder)
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            drop_index(folder)
        with closing(sqlite3.connect(path, timeout=3600)) as db:
            yield SearchIndex(db).follow(folder)
    except (OSError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "strerror", None) or error
        raise StoreError(
            f"the search index {path} cannot be used: {cause}; delete it, or name another place in XDG_CACHE_HOME"
        ) from None


class SearchIndex:
    """A collection's passages in SQLite, ranked by their words or by their embeddings."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript(_SCHEMA)

    def search(
        self, query: str, limit: int, embedder: "Embedder | None" = None, *, documents_only: bool = False
    ) -> list[Hit]:
        if embedder is None:
            return self.hits(self.by_words(query, limit, documents_only=documents_only))
        points: dict[int, float] = defaultdict(float)
        depth = max(limit, _CANDIDATES)
        for ranking in (self.by_words(query, depth), self.by_meaning(query, depth, embedder)):
            for rank, passage in enumerate(ranking, 1):
                points[passage] += 1 / (_FUSION + rank)
        return self.hits(nlargest(limit, points, key=points.__getitem__))

    def by_words(self, query: str, limit: int, *, documents_only: bool = False) -> list[int]:
        found = self._db.execute(
            "SELECT terms.rowid FROM terms JOIN passages ON passages.id = terms.rowid "
            "JOIN entries ON entries.id = entry WHERE terms MATCH ? AND home GLOB ? "
            "ORDER BY bm25(terms, 2, 1, 1), terms.rowid LIMIT ?",
            (_expression(query), DOCUMENTS.name if documents_only else "*", limit),
        )
        return [passage for (passage,) in found]

    def by_meaning(self, query: str, limit: int, embedder: "Embedder") -> list[int]:
        """Among the passages that `embed` has seen."""
        import numpy as np

        wanted, best = embedder.embed([storable(query)])[0].astype(np.float32), list[tuple[float, int]]()
        rows = self._db.execute(
            "SELECT id, vector FROM passages JOIN vectors USING (hash) WHERE model = ?", [embedder.name]
        )
        while batch := rows.fetchmany(50 * _BATCH):
            ids, vectors = zip(*batch, strict=True)
            similarity = np.frombuffer(b"".join(vectors), np.float16).reshape(len(ids), -1).astype(np.float32) @ wanted
            best = nlargest(limit, [*best, *zip(similarity.tolist(), ids, strict=True)])
        return [passage for _, passage in best]

    def hits(self, ranking: Sequence[int]) -> list[Hit]:
        sql = "SELECT doc_id, url, title, source, text FROM passages p JOIN entries e ON e.id = entry WHERE p.id = ?"
        return [Hit(*row) for passage in ranking for row in self._db.execute(sql, [passage])]

    def embed(self, embedder: "Embedder", on_progress: Callable[[int, int], None]) -> None:
        """Give every passage a vector. Each batch is kept, so work that is stopped goes on from there."""
        lacking = "FROM passages WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE hash = passages.hash AND model = ?)"
        (total,) = self._db.execute(f"SELECT count(*) {lacking}", [embedder.name]).fetchone()
        done = last = 0
        sql = f"SELECT id, hash, text {lacking} AND id > ? ORDER BY id LIMIT ?"
        while batch := self._db.execute(sql, (embedder.name, last, _BATCH)).fetchall():
            on_progress(done, total)
            ids, hashes, texts = zip(*batch, strict=True)
            made = zip(hashes, embedder.embed(texts), strict=True)
            with self._db:
                self._db.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)",
                    ((digest, embedder.name, vector.tobytes()) for digest, vector in made),
                )
            done, last = done + len(batch), ids[-1]

    def follow(self, folder: Folder) -> "SearchIndex":
        """Only a table whose files have changed is read, and only its new rows are indexed."""
        now = {
            table: text_hash(
                str([(part.name, part.stat().st_size, part.stat().st_mtime) for part in folder.parts(table)])
            )
            for table in folder.table_names()
            if table == DOCUMENTS.name or table.startswith("records/")
        }
        before = dict(self._db.execute("SELECT name, parts FROM tables"))
        for table in sorted(now.keys() | before.keys()):
            if now.get(table) != before.get(table):
                with self._db:
                    self._db.execute("DELETE FROM tables WHERE name = ?", [table])
                    self._follow_table(table, _current_rows(folder, table) if table in now else iter(()))
                    if table in now:
                        self._db.execute("INSERT INTO tables VALUES (?, ?)", (table, now[table]))
        return self

    def _follow_table(self, table: str, rows: Iterator[Row]) -> None:
        db = self._db
        db.execute("CREATE TEMP TABLE gone (id TEXT PRIMARY KEY)")
        db.execute("INSERT INTO gone SELECT id FROM entries WHERE home = ?", [table])
        for row in rows:
            title = row["title"] if isinstance(row.get("title"), str) else None
            # With its content, since a folder that is deleted and collected again gives the same ids.
            entry = text_hash(str((id_of(row), row["content_hash"], title, list(row))))[:24]
            if not db.execute("DELETE FROM gone WHERE id = ?", [entry]).rowcount:
                about = (entry, table, id_of(row), url_of(row), title, row["source"])
                db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)", about)
                self._add(entry, title or "", text_of(row))
        db.execute("DELETE FROM terms WHERE rowid IN (SELECT id FROM passages WHERE entry IN gone)")
        db.execute("DELETE FROM passages WHERE entry IN gone")
        if db.execute("DELETE FROM entries WHERE id IN gone").rowcount:
            db.execute("DELETE FROM vectors WHERE hash NOT IN (SELECT hash FROM passages)")
        db.execute("DROP TABLE gone")

    def _add(self, entry: str, title: str, text: str) -> None:
        heading = " ".join(map(bare, words(title)))
        for passage in passages(text):
            own = words(passage)
            added = self._db.execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?)", (entry, passage, text_hash(passage)[:24])
            )
            self._db.execute(
                "INSERT INTO terms (rowid, title, body, accented) VALUES (?, ?, ?, ?)",
                (
                    added.lastrowid,
                    heading,
                    " ".join(map(bare, own)),
                    " ".join(word for word in own if bare(word) != word),
                ),
            )


def _current_rows(folder: Folder, table: str) -> Iterator[Row]:
    from dcrawl.store.tables.current import current_batches

    for batch in current_batches(folder, table, _DOCUMENT_COLUMNS if table == DOCUMENTS.name else None):
        yield from batch.to_pylist()


def _expression(query: str) -> str:
    """Any of the words, with more weight for neighbours that stay together and for accents that agree.

    A word holds only letters and digits, and is quoted, so nothing in a query is FTS5 syntax.
    """
    typed = words(query)
    if not 0 < len(typed) <= MOST_WORDS:
        raise UsageError(f"a query needs 1 to {MOST_WORDS} words, and this one has {len(typed):,}")
    pairs = (f"{bare(one)} {bare(other)}" for one, other in pairwise(typed) if not {one, other} <= STOP_WORDS)
    accented = (word for word in typed if bare(word) != word)
    return " OR ".join(f'"{term}"' for term in dict.fromkeys([*map(bare, key_words(query)), *pairs, *accented]))
