"""An output folder as a stand-in for the web: each request gets the reply that it got in the same pass."""

import sqlite3
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from dcrawl.crawl.browser.rendered import Rendering
from dcrawl.crawl.download.capture import Exchange, question_in
from dcrawl.crawl.download.meta import Unavailable
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.errors import StoreError
from dcrawl.items import Block
from dcrawl.job.sources.base import Source
from dcrawl.protocols.http import MalformedReply, ReplyReader
from dcrawl.protocols.optouts import TDM_PATH
from dcrawl.protocols.urls import route_in
from dcrawl.spooling.body import Body
from dcrawl.store.folder import Folder
from dcrawl.store.state.hosts import PolicyFiles
from dcrawl.store.state.runs import FETCH_SOURCE, SNOWBALL_SOURCE
from dcrawl.store.warc.index import members, warc_lengths
from dcrawl.store.warc.reading import ArchivedRecord, BadRecord, read_record
from dcrawl.store.warc.salvage import LOST, REDACTED
from dcrawl.tables import BLOCKERS, URLS

_SCHEMA = """
    CREATE TABLE records (id TEXT, file TEXT, offset INTEGER, type TEXT, url TEXT, about TEXT, question TEXT);
    CREATE TABLE asked (source TEXT, pass INTEGER, run TEXT, url TEXT, reason TEXT, status INTEGER, ms INTEGER,
                        file TEXT, offset INTEGER, id TEXT, question TEXT, used INTEGER DEFAULT 0);
    CREATE TABLE refusals (url TEXT, type TEXT, evidence TEXT, PRIMARY KEY (url, type));
"""
_JOINS = """
    CREATE INDEX by_place ON records (file, offset);
    CREATE INDEX by_id ON records (id);
    CREATE INDEX by_about ON records (about, type);
    CREATE INDEX by_url ON records (url);
    UPDATE asked SET id = (SELECT id FROM records WHERE (records.file, records.offset) = (asked.file, asked.offset));
    UPDATE asked SET question = records.question FROM records WHERE about = asked.id AND type = 'request';
    CREATE INDEX by_request ON asked (url, question);
"""
_ASKED = ("source", "pass", "run_id", "url", "reason", "status", "elapsed_ms", "warc_file", "warc_offset")


def _asked_as(url: str) -> str:
    """Each hash route was asked for by itself, and has its own rendering."""
    return url.partition("#")[0] + route_in(url)


def failure_in(record: ArchivedRecord) -> Block:
    facts = dict(line.partition(": ")[::2] for line in bytes(record.block).decode().splitlines())
    return Block(BlockerType(facts["failure"]), facts["detail"])


class ReplayIndex:
    """Finds what a folder's WARC has for a request, in the pass that is being replayed."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._db = db = sqlite3.connect("")  # on disk, and gone when it is closed
        self.pass_number = 1
        self.mixed: set[tuple[str, int]] = set()  # each source and pass that was given another pass's reply
        db.executescript(_SCHEMA)
        rows = (
            {**row, "url": _asked_as(row["url"])}
            for row in folder.rows(URLS.name, _ASKED)
            if row["source"] not in (FETCH_SOURCE, SNOWBALL_SOURCE)  # Their passes are not the job's.
            and (row["warc_file"] or row["reason"] in (*BlockerType, SkipReason.REDACTED))
        )
        db.executemany(
            "INSERT INTO asked VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, '', 0)",
            ([row[name] for name in _ASKED] for row in rows),
        )
        unasked = (
            row for row in folder.rows(BLOCKERS.name, ("url", "type", "evidence", "warc_file")) if not row["warc_file"]
        )
        db.executemany("INSERT OR REPLACE INTO refusals VALUES (:url, :type, :evidence)", unasked)
        for path, length in warc_lengths(folder).items():
            db.executemany(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        each.id,
                        folder.relative(path),
                        offset,
                        LOST if each.content_type == LOST else each.type,
                        each.url,
                        each.refers_to or each.concurrent_to,
                        question_in(block),
                    )
                    for each, offset, _, block in members(path, length, whole=("request",))
                    if each.content_type != REDACTED
                ),
            )
        self.has_lost_records = db.execute("DELETE FROM records WHERE type = ?", (LOST,)).rowcount > 0
        db.executescript(_JOINS)
        self._names = {name for (name,) in db.execute("SELECT DISTINCT source FROM asked")}

    def close(self) -> None:
        self._db.close()

    def passes(self, source: Source) -> int:
        """A source under a new name is answered with what any source was given."""
        sql = "SELECT max(pass) FROM asked WHERE source = coalesce(?, source)"
        return self._db.execute(sql, (self._name(source),)).fetchone()[0] or 1

    def pass_began(self, source: Source) -> float:
        sql = "SELECT min(run) FROM asked WHERE source = coalesce(?, source) AND pass >= ?"
        run_id = self._db.execute(sql, (self._name(source), self.pass_number)).fetchone()[0]
        started = (self._folder.run_json(run_id or self._folder.run_ids()[-1]) or {}).get("started_at")
        return datetime.fromisoformat(started or run_id or self._folder.run_ids()[-1]).timestamp()

    def later_runs(self, source: Source) -> int:
        """How many runs this pass took after its first."""
        sql = "SELECT count(DISTINCT run) FROM asked WHERE source = coalesce(?, source) AND pass = ?"
        return max(int(self._db.execute(sql, (self._name(source), self.pass_number)).fetchone()[0]) - 1, 0)

    def refusal(self, source: Source, url: str) -> Block | SkipReason | None:
        """Why a URL was not asked for at the time, if it was not."""
        found = self._find(source, url, None)
        if found and found["file"] and not found["id"]:
            return SkipReason.NOT_ARCHIVED
        if found is None or found["file"]:
            return None if found else SkipReason.NOT_ARCHIVED
        if found["reason"] == SkipReason.REDACTED:
            return SkipReason.REDACTED
        evidence = self._db.execute(
            "SELECT evidence FROM refusals WHERE url = ? AND type = ?", (url, found["reason"])
        ).fetchone()
        return Block(BlockerType(found["reason"]), evidence[0] if evidence else "as it was recorded")

    def exchange_for(self, source: Source, url: str, question: str) -> Exchange:
        asked = self._take(source, url, question)
        own = self._read(asked["file"], asked["offset"])
        exchange = Exchange(url.partition("#")[0], ReplyReader(), datetime.fromisoformat(own.headers["WARC-Date"]))
        exchange.ended = exchange.started + timedelta(milliseconds=asked["ms"] or 0)
        exchange.address, exchange.cut_by = own.headers.get("WARC-IP-Address"), own.headers.get("WARC-Truncated", "")
        request = self._about(asked["id"], "request")
        exchange.request = bytes(request.block) if request else None
        reply = self._with_body(own, asked)
        if failure := own if own.headers["WARC-Type"] == "metadata" else self._about(asked["id"], "metadata"):
            exchange.failure = failure_in(failure)
        if reply.headers["WARC-Type"] == "response":
            exchange.was_masked = reply.headers.get("Dcrawl-Masked") == "secrets"
            with suppress(MalformedReply):
                exchange.reader.feed_all(reply.block)
                exchange.reader.complete = "WARC-Truncated" not in reply.headers
        return exchange

    def page_for(self, source: Source, url: str, question: str) -> tuple[ArchivedRecord, Body, int]:
        """What a database or a disk answered: its record, its content, and the milliseconds that it took."""
        asked = self._take(source, url, question)
        own = self._read(asked["file"], asked["offset"])
        return own, self._with_body(own, asked).block, asked["ms"] or 0

    def rendering_of(self, source: Source, url: str) -> Rendering | None:
        asked = self._find(source, url, "")
        conversion = asked and self._about(asked["id"], "conversion")
        return Rendering.from_record(bytes(conversion.block), conversion.headers) if conversion else None

    def policy_files(self, origin: str) -> PolicyFiles:
        """The last that were read, for their opt-outs and sitemaps."""

        def last(url: str) -> bytes:
            sql = "SELECT file, offset FROM records WHERE url = ? AND type = 'response' ORDER BY rowid DESC"
            stored = (place := self._db.execute(sql, (url,)).fetchone()) and self._read(*place).stored(1 << 24)
            return bytes(stored.body) if stored and stored.head.status == 200 else b""

        return PolicyFiles(0.0, "as recorded", last(origin + "/robots.txt"), last(origin + TDM_PATH))

    def _take(self, source: Source, url: str, question: str) -> Any:
        asked = self._find(source, url, question)
        if asked is None or not asked["file"]:
            raise Unavailable(SkipReason.NOT_ARCHIVED)
        self._db.execute("UPDATE asked SET used = ? WHERE rowid = ?", (self.pass_number, asked["rowid"]))
        if asked["pass"] != self.pass_number:
            self.mixed.add((source.name, self.pass_number))
        return asked

    def _name(self, source: Source) -> str | None:
        return source.name if source.name in self._names else None

    def _find(self, source: Source, url: str, question: str | None) -> Any:
        """A pass from before an upgrade may have asked in other words."""
        spellings = dict.fromkeys(filter(None, (url, source.earlier_url(url))))
        found = filter(None, (self._find_exactly(source, each, question) for each in spellings))
        return min(found, key=lambda asked: abs(asked["pass"] - self.pass_number), default=None)

    def _find_exactly(self, source: Source, url: str, question: str | None) -> Any:
        """This pass's first unused reply, else the last before it. An input from rows may have had to wait."""
        cursor = self._db.execute(
            "SELECT rowid, * FROM asked WHERE url = ?1 AND (?2 IS NULL OR question = ?2) AND (pass <= ?3 OR ?4) "
            "ORDER BY source IS NOT ?5, pass > ?3, abs(pass - ?3), used = ?3, "
            "rowid * iif(pass = ?3 AND used != ?3, 1, -1)",
            (_asked_as(url), question, self.pass_number, bool(source.each and source.each.source), self._name(source)),
        )
        cursor.row_factory = sqlite3.Row
        return cursor.fetchone()

    def _with_body(self, own: ArchivedRecord, asked: Any) -> ArchivedRecord:
        """What a revisit or a 304 stands for."""
        if asked["status"] == 304:
            sql = "SELECT file, offset FROM asked WHERE (url, source, status) = (?, ?, 200) AND pass < ?"
            earlier = self._db.execute(
                f"{sql} ORDER BY rowid DESC", (asked["url"], asked["source"], asked["pass"])
            ).fetchone()
            own = self._read(*earlier) if earlier else own
        if own.headers["WARC-Type"] == "revisit":
            place = self._db.execute(
                "SELECT file, offset FROM records WHERE id = ?", (own.headers["WARC-Refers-To"],)
            ).fetchone()
            if place is None:
                raise Unavailable(SkipReason.NOT_ARCHIVED)
            return self._read(*place)
        return own

    def _about(self, record_id: str, kind: str) -> ArchivedRecord | None:
        place = self._db.execute(
            "SELECT file, offset FROM records WHERE about = ? AND type = ?", (record_id, kind)
        ).fetchone()
        return self._read(*place) if place else None

    def _read(self, name: str, offset: int) -> ArchivedRecord:
        try:
            if (path := self._folder.inside(name)) is None:
                raise BadRecord("it is outside the folder")
            return read_record(path, offset)
        except BadRecord as error:
            raise StoreError(f"the record in {self._folder.root / name} at {offset} cannot be read: {error}") from None
