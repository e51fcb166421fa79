"""Ranked passages of a collection's documents and records, from an index that follows the folder."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from heapq import nlargest
from importlib.resources import files
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.search.cache import drop_index, index_path
from dcrawl.evidence.search.filters import Filters
from dcrawl.evidence.search.hits import Hit
from dcrawl.evidence.search.passages import STOP_WORDS, bare, key_words, words
from dcrawl.evidence.search.updating import IndexUpdate
from dcrawl.extract.cleaning import storable
from dcrawl.store.folder import Folder

if TYPE_CHECKING:
    from dcrawl.evidence.search.embeddings import Embedder

MOST_WORDS = 100
_PER_DOCUMENT = 2  # hits before other documents have had their turn
_CANDIDATES = 100  # from each ranking, when two are merged
_FUSION = 60  # the usual constant of reciprocal rank fusion
_BATCH = 256
# A duplicate is left out only for an original that is searched, so a filter never hides both.
_SHOWN = """
WITH chosen AS NOT MATERIALIZED (SELECT * FROM versions WHERE is_searched AND is_read AND {}),
shown AS NOT MATERIALIZED (
    SELECT * FROM chosen own
    WHERE NOT EXISTS (
        SELECT 1 FROM chosen WHERE home = own.home AND lineage = own.original AND is_current >= own.is_current
        AND own.original_version BETWEEN edited AND version
    ) AND NOT EXISTS (
        SELECT 1 FROM outranked CROSS JOIN chosen ON chosen.id = outranked.original
        WHERE outranked.doc_id = own.doc_id AND is_current >= own.is_current
    )
)"""
# Of the versions that have the same passage, the newest.
_NEWEST = "SELECT passage, owner, {}, max(version) FROM found GROUP BY home, lineage, hash"


class Ranked(NamedTuple):
    """A passage in a ranking, and the version that has it, by their numbers in the index."""

    passage: int
    owner: int


@contextmanager
def open_index(folder: Folder, filters: Filters | None = None) -> Iterator["SearchIndex"]:
    """The index, brought up to date. One that is damaged is built again."""
    filters = filters or Filters()
    condition, path = filters.as_sql(), index_path(folder, "history" if filters.history else "current")

    def connect() -> sqlite3.Connection:
        db = sqlite3.connect(path, timeout=3600)
        try:
            db.execute("ATTACH ? AS shared", [str(index_path(folder, "vectors"))])
            db.executescript(files(__package__).joinpath("schema.sql").read_text())
            IndexUpdate(db, folder, history=filters.history).run()
        except BaseException:
            db.close()
            raise
        return db

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            db = connect()
        except sqlite3.DatabaseError as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            drop_index(folder)
            db = connect()
        with closing(db):
            db.execute("BEGIN")  # Another search must not change the index between a ranking and its hits.
            yield SearchIndex(db, *condition)
    except (OSError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "strerror", None) or error
        raise StoreError(
            f"the search index {path} cannot be used: {cause}; delete it, or name another place in XDG_CACHE_HOME"
        ) from None


class SearchIndex:
    """The passages that fit some filters, ranked by their words or by their embeddings."""

    def __init__(self, db: sqlite3.Connection, condition: str, parameters: dict[str, str]) -> None:
        self._db, self._shown, self._parameters = db, _SHOWN.format(condition), parameters

    def search(
        self, query: str, limit: int, embedder: "Embedder | None" = None, *, per_document: int | None = None
    ) -> list[Hit]:
        if embedder is None:
            return self.hits(self.by_words(query), limit, per_document)
        points: dict[Ranked, float] = defaultdict(float)
        depth = max(limit, _CANDIDATES)
        for ranking in (self.by_words(query), self.by_meaning(query, embedder)):
            for rank, passage in enumerate(_spread(ranking, depth, per_document, _CANDIDATES // 5), 1):
                points[passage] += 1 / (_FUSION + rank)
        return self.hits(nlargest(len(points), points, key=points.__getitem__), limit, per_document)

    def by_words(self, query: str) -> Iterator[Ranked]:
        rows = self._db.execute(
            f"{self._shown}, found AS MATERIALIZED ("
            "SELECT passages.id AS passage, owner, home, lineage, version, hash, bm25(terms, 2, 1, 1) AS score "
            "FROM terms CROSS JOIN passages ON passages.id = terms.rowid CROSS JOIN shown ON shown.id = owner "
            f"WHERE terms MATCH :query) {_NEWEST.format('score')} ORDER BY score, passage",
            {**self._parameters, "query": _expression(query)},
        )
        return (Ranked(*row[:2]) for row in rows)

    def by_meaning(self, query: str, embedder: "Embedder") -> Iterator[Ranked]:
        """Among the passages that `embed` has seen."""
        import numpy as np

        wanted = embedder.embed([storable(query)])[0].astype(np.float32)
        rows = self._db.execute(
            f"{self._shown}, found AS (SELECT passages.id AS passage, owner, home, lineage, version, hash "
            "FROM passages JOIN shown ON shown.id = owner) "
            f"SELECT passage, owner, vector FROM ({_NEWEST.format('hash')}) "
            "JOIN vectors USING (hash) WHERE model = :model",
            {**self._parameters, "model": embedder.name},
        )
        ids, similarities = [np.empty((0, 2), np.int64)], [np.empty(0, np.float32)]
        while batch := rows.fetchmany(50 * _BATCH):
            ids.append(np.array([row[:2] for row in batch], np.int64))
            vectors = np.frombuffer(b"".join(row[2] for row in batch), np.float16).reshape(len(batch), -1)
            similarities.append(vectors.astype(np.float32) @ wanted)
        order = np.argsort(-np.concatenate(similarities), kind="stable")
        return (Ranked(*pair.tolist()) for pair in np.concatenate(ids)[order])

    def hits(self, ranking: Iterable[Ranked], limit: int, per_document: int | None = None) -> list[Hit]:
        """With no `per_document`, a document's further passages come only where no other document has one."""
        return [self._hit(each.passage) for each in _spread(ranking, limit, per_document, _PER_DOCUMENT)]

    def sources(self) -> list[str]:
        """Those that have a row to search, whatever the filters."""
        found: list[str] = []
        sql = "SELECT min(source) FROM versions WHERE is_searched AND source > ?"
        while name := self._db.execute(sql, [found[-1] if found else ""]).fetchone()[0]:
            found.append(name)
        return found

    def embed(self, embedder: "Embedder", on_progress: Callable[[int, int], None]) -> None:
        """Give each passage a vector. Each batch is kept, so work that is stopped goes on from there."""
        lacking = (
            "FROM passages CROSS JOIN shown ON shown.id = owner "
            "WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE hash = passages.hash AND model = :model)"
        )
        self._db.commit()  # Other searches may update the index meanwhile.
        parameters = {**self._parameters, "model": embedder.name}
        [(total,)] = self._db.execute(f"{self._shown} SELECT count(*) {lacking}", parameters)
        done = last = 0
        sql = (
            f"{self._shown} SELECT passages.id, hash, text {lacking} AND passages.id > :last ORDER BY 1 LIMIT {_BATCH}"
        )
        while batch := self._db.execute(sql, {**parameters, "last": last}).fetchall():
            on_progress(done, total)
            ids, hashes, texts = zip(*batch, strict=True)
            made = zip(hashes, embedder.embed(texts), strict=True)
            with self._db:
                self._db.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)",
                    ((digest, embedder.name, vector.tobytes()) for digest, vector in made),
                )
            done, last = done + len(batch), ids[-1]
        self._db.execute("BEGIN")

    def _hit(self, passage: int) -> Hit:
        doc_id, url, title, source, text, start, version, is_current, *rest = self._db.execute(
            "SELECT doc_id, url, title, source, text, start, version, is_current, published, captured, language "
            "FROM passages JOIN versions ON versions.id = owner WHERE passages.id = ?",
            [passage],
        ).fetchone()
        return Hit(doc_id, url, title, source, text, start, start + len(text), version, bool(is_current), *rest)


def _spread(ranking: Iterable[Ranked], limit: int, most: int | None, turn: int) -> list[Ranked]:
    """At most `most` of a version's passages. Or else in rounds, in each of which a version gives its next `turn`."""
    counts, rounds = Counter[int](), defaultdict[int, list[Ranked]](list)
    for each in ranking:
        rounds[counts[each.owner] // (most or turn)].append(each)
        counts[each.owner] += 1
        if len(rounds[0]) == limit:
            break
    return rounds[0] if most else list(islice((each for _, own in sorted(rounds.items()) for each in own), limit))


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
