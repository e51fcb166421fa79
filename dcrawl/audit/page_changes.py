"""What happened to a page that gives no new version of its document: a redirect, a wall, or other links.

Both sides are read from the WARC by today's code, so a change in dcrawl is no change in the page.
"""

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from dcrawl.audit.changes import Difference, differences
from dcrawl.enums import AccessMethod, BlockerType, Change, UrlOutcome
from dcrawl.extract.content_links import ContentLinks, LinkChange, changed_links
from dcrawl.items import Row
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import URL
from dcrawl.store.index.lookup import MOST_SOUGHT, rows_with
from dcrawl.store.warc.bodies import Bodies, Place
from dcrawl.store.warc.rereading import RecordedRuns, read_again, stored_body
from dcrawl.tables import DOCUMENTS, URLS

# An outage, or a limit of this crawler, says nothing about the page. One that is gone has a row of its own.
_NO_WALLS = frozenset(
    {
        BlockerType.ROBOTS_UNREACHABLE, BlockerType.RATE_LIMITED, BlockerType.SERVER_ERROR, BlockerType.NETWORK,
        BlockerType.TLS, BlockerType.TRUNCATED, BlockerType.TOO_LARGE, BlockerType.STALLED, BlockerType.NOT_FOUND,
        BlockerType.PROCESSING_ERROR,
    }
)  # fmt: skip
_READ = (UrlOutcome.FETCHED, UrlOutcome.UNCHANGED)
_VISIT_COLUMNS = ("run_id", "source", "url", "outcome", "reason", "redirect_to", "status", "warc_file", "warc_offset")
_DOCUMENT_COLUMNS = ("run_id", "source", "url", "title", "change", "access_method", "archived_at")
_SCHEMA = """
    CREATE TABLE pages (key TEXT, source TEXT, before BLOB, after BLOB, UNIQUE (key, source));
    CREATE TABLE visits (key TEXT, visit BLOB);
    CREATE INDEX visits_by_key ON visits (key);
    CREATE TABLE changed (source TEXT, url TEXT, page BLOB, UNIQUE (source, url));
"""


def all_differences(folder: Folder, run_ids: list[str], *, most: int | None = None) -> Iterator[Difference]:
    """`differences`, with what has happened to pages besides. The runs are the last that collected."""
    with closing(sqlite3.connect("")) as db:  # On disk, as there may be more pages than memory holds.
        db.executescript(_SCHEMA)
        if run_ids:
            _gather(db, folder, run_ids)
            for page in _changed_pages(db, Bodies(folder), RecordedRuns(folder), run_ids[0]):
                db.execute("INSERT INTO changed VALUES (?, ?, ?)", (page.source, page.name, pickle.dumps(page)))
        for difference in differences(folder, run_ids, most=most):
            where, values = "FROM changed WHERE source = ? AND url = ?", (difference.source, difference.name)
            if difference.table == DOCUMENTS.name and (row := db.execute(f"SELECT page {where}", values).fetchone()):
                db.execute(f"DELETE {where}", values)
                page = pickle.loads(row[0])
                difference = replace(difference, redirect_to=page.redirect_to, blocker=page.blocker, links=page.links)
            yield difference
        pages = db.execute("SELECT page FROM changed ORDER BY rowid LIMIT ?", [most or -1])
        yield from (pickle.loads(page) for (page,) in pages)


def _changed_pages(db: sqlite3.Connection, bodies: Bodies, runs: RecordedRuns, first_run: str) -> Iterator[Difference]:
    for key, source, before, after in db.execute("SELECT * FROM pages ORDER BY rowid"):
        old, new = pickle.loads(before), pickle.loads(after or before)
        if Change.DELETED not in (old["change"], new["change"]):
            rows = db.execute("SELECT visit FROM visits WHERE key = ? ORDER BY rowid", (key,))
            page = Difference(DOCUMENTS.name, source, new["url"], Change.CHANGED, new["title"])
            visits = _Visits([pickle.loads(visit) for (visit,) in rows], bodies, runs)
            if change := visits.change(page, first_run, old, new):
                yield change


def _gather(db: sqlite3.Connection, folder: Folder, run_ids: list[str]) -> None:
    """The pages that the runs got an answer for, each with its documents and all its visits."""
    recent = folder.rows(URLS.name, ("pass", *_VISIT_COLUMNS), *run_ids)
    met = (row for row in recent if row["pass"] > 1 and _is_telling(row) and row["status"] != 304)
    db.executemany(
        "INSERT OR IGNORE INTO pages (key, source) VALUES (?, ?)", ((key_of(row["url"]), row["source"]) for row in met)
    )
    for row in (row for row in _rows_of_pages(db, folder, DOCUMENTS.name, _DOCUMENT_COLUMNS) if not row["archived_at"]):
        side = "before" if row["run_id"] < run_ids[0] else "after"
        sql = f"UPDATE pages SET {side} = ? WHERE key = ? AND source = ?"
        db.execute(sql, (pickle.dumps(row), key_of(row["url"]), row["source"]))
    db.execute("DELETE FROM pages WHERE before IS NULL")
    for row in _rows_of_pages(db, folder, URLS.name, _VISIT_COLUMNS):
        db.execute("INSERT INTO visits VALUES (?, ?)", (key_of(row["url"]), pickle.dumps(row)))


def _rows_of_pages(db: sqlite3.Connection, folder: Folder, table: str, columns: tuple[str, ...]) -> Iterator[Row]:
    sql, last = "SELECT DISTINCT key FROM pages WHERE key > ? ORDER BY key LIMIT ?", ""
    while keys := [key for (key,) in db.execute(sql, (last, MOST_SOUGHT))]:
        yield from rows_with(folder, table, URL, keys, columns)
        last = keys[-1]


def _is_telling(visit: Row) -> bool:
    return bool(
        visit["outcome"] != UrlOutcome.SKIPPED
        and not (visit["outcome"] == UrlOutcome.BLOCKED and visit["reason"] in _NO_WALLS)
    )


class _Visits:
    """One URL's rows of `urls`, oldest first. Those of all sources, since they share its archived bodies."""

    def __init__(self, rows: list[Row], bodies: Bodies, runs: RecordedRuns) -> None:
        self._rows, self._bodies, self._runs = rows, bodies, runs

    def change(self, page: Difference, first_run: str, old: Row, new: Row) -> Difference | None:
        own = [n for n, row in enumerate(self._rows) if row["source"] == page.source and _is_telling(row)]
        earlier = [n for n in own if self._rows[n]["run_id"] < first_run]
        served = [n for n in own if self._rows[n]["outcome"] in _READ and self._rows[n]["status"] not in (None, 304)]
        if (then := max((n for n in served if n in earlier), default=None)) is None:
            return None
        was_rendered, is_rendered = (each["access_method"] == AccessMethod.PLAYWRIGHT for each in (old, new))
        last = self._rows[own[-1]]
        if last["outcome"] in _READ:
            if was_rendered == is_rendered:  # Otherwise the job has changed, or the page is another altogether.
                page.links = self._links(page.name, then, served[-1], is_rendered=is_rendered)
            return page if page.links else None
        if self._rows[earlier[-1]]["outcome"] not in _READ:
            return None
        if last["reason"] == BlockerType.NEEDS_BROWSER if was_rendered else self._is_same(then, own[-1]):
            return None
        if last["status"] == self._rows[then]["status"] and self._was_wall(then, last, was_rendered=was_rendered):
            return None
        page.redirect_to, page.blocker = last["redirect_to"], last["reason"]
        return page

    def _was_wall(self, then: int, last: Row, *, was_rendered: bool) -> bool:
        """Whether today's code takes the earlier page for the same wall."""
        place = self._bodies.dom_of(self._place(then)) if was_rendered else self._body(then)
        if (stored := place and stored_body(self._bodies, place, last["url"])) is None:
            return False
        rules = replace(self._runs.rules_of(last["run_id"], last["source"]), keeps_walls=False, spot_shells=True)
        with suppress(Exception):  # A library may fail in any way on a body that today's code has never read.
            block = read_again(stored, rules).block
            return block is not None and block.type == last["reason"]
        return False

    def _links(self, url: str, then: int, now: int, *, is_rendered: bool) -> list[LinkChange]:
        if is_rendered:
            places = [self._bodies.dom_of(self._place(visit)) for visit in (then, now)]
        else:
            places = [] if self._is_same(then, now) else [self._body(visit) for visit in (then, now)]
        pages = [html for place in places if place and (html := self._bodies.html(place, url))]
        if len(pages) < 2 or pages[0] == pages[1]:
            return []
        return changed_links(ContentLinks(pages[0], url), ContentLinks(pages[1], url))

    def _is_same(self, one: int, other: int) -> bool:
        """Whether both visits were served the same."""
        return self._rows[one]["status"] == self._rows[other]["status"] and self._digest(one) == self._digest(other)

    def _body(self, visit: int) -> Place | None:
        """Where its body is. A revisit record has none, but repeats the digest of the reply that does."""
        digest = self._digest(visit)
        for place in (self._place(n) for n in range(visit, -1, -1) if self._rows[n]["status"] != 304):
            headers = record.headers if (record := self._bodies.record(place)) else {}
            if headers.get("WARC-Type") == "response" and headers.get("WARC-Payload-Digest") == digest:
                return place
        return None

    def _digest(self, visit: int) -> str | None:
        record = self._bodies.record(self._place(visit))
        return record.headers.get("WARC-Payload-Digest") if record else None

    def _place(self, visit: int) -> Place:
        return Place(self._rows[visit]["warc_file"], self._rows[visit]["warc_offset"])
