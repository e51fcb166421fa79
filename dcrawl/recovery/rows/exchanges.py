"""The exchanges that the WARC has, to tell which reply a row came from, and when."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from dcrawl.recovery.survey.disk import run_named_in
from dcrawl.store.warc.bodies import Place
from dcrawl.store.warc.salvage import LOST, REDACTED, SoundRecord, sound_records

_STATUS = re.compile(rb"HTTP/\S+ +([0-9]{3})")
_LOCATION = re.compile(rb"(?im)^location[ \t]*:[ \t]*([^\r\n]*)")
_SCHEMA = """
    CREATE TABLE exchanges (run TEXT, id TEXT, file TEXT, offset INTEGER, url TEXT, date TEXT, type TEXT,
                            refers_to TEXT, status INTEGER, location TEXT);
    CREATE INDEX by_id ON exchanges (id);
    CREATE INDEX by_place ON exchanges (file, offset);
    CREATE INDEX by_reference ON exchanges (refers_to);
    CREATE INDEX by_run ON exchanges (run);
    CREATE INDEX redirects ON exchanges (run, file, offset) WHERE location IS NOT NULL;
"""


class FirstRecord(NamedTuple):
    """That of an exchange: a reply, a revisit, a failure, a rendered page, or a tombstone."""

    run: str
    id: str
    file: str
    offset: int
    url: str
    date: str
    type: str  # as in the WARC, or REDACTED
    refers_to: str | None
    status: int | None
    location: str | None

    @property
    def place(self) -> Place:
        return Place(self.file, self.offset)

    @property
    def is_answer(self) -> bool:
        return self.status < 400 if self.status else self.type not in ("metadata", "response")

    @property
    def moment(self) -> datetime:
        return datetime.fromisoformat(self.date)


class Exchanges:
    """An index of some WARC files, on disk."""

    def __init__(self, files: Iterable[tuple[str, Path, int]]) -> None:
        """Each comes with its name in the folder and its length."""
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        for name, path, length in files:
            found = _exchanges(name, sound_records(path, length))
            self._db.executemany("INSERT INTO exchanges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", found)

    def of_run(self, run_id: str) -> Iterator[FirstRecord]:
        return self._find("run = ?", run_id)

    def at(self, place: Place) -> FirstRecord | None:
        return next(self._find("file = ? AND offset = ?", *place), None)

    def body_of(self, visit: Place) -> Place | None:
        """Where a row that was made from a reply points: to its rendering, or else to the record with its body."""
        if (own := self.at(visit)) is None:
            return None
        rendering = next(self._find("refers_to = ? AND type = 'conversion'", own.id), None)
        body = next(self._find("id = ?", own.refers_to), None) if own.type == "revisit" else own
        return (found := rendering or body) and found.place

    def redirects_before(self, place: Place, run_id: str) -> list[FirstRecord]:
        """The last few, newest first. A redirect's target is the next thing that its host is asked for."""
        sql = "SELECT * FROM exchanges WHERE run = ? AND location IS NOT NULL AND (file, offset) < (?, ?)"
        rows = self._db.execute(f"{sql} ORDER BY file DESC, offset DESC LIMIT 100", (run_id, *place))
        return list(map(FirstRecord._make, rows))

    def sent_at(self, body: Place, run_id: str, second: datetime) -> datetime:
        """The exact time of a run's request, of which the ledger has the second."""
        own = self.at(body)
        related = self._find("id IN (?1, ?2) OR refers_to = ?1", own.id, own.refers_to) if own else ()
        moments = (each.moment for each in related if each.run == run_id and each.type != "conversion")
        return next((each for each in moments if each.replace(microsecond=0) == second), second)

    def close(self) -> None:
        self._db.close()

    def _find(self, where: str, *values: object) -> Iterator[FirstRecord]:
        return map(FirstRecord._make, self._db.execute(f"SELECT * FROM exchanges WHERE {where} ORDER BY rowid", values))


def _exchanges(name: str, records: Iterable[SoundRecord]) -> Iterator[FirstRecord]:
    last = None
    for record in records:
        headers, head = record.headers, record.start.partition(b"\r\n\r\n")[0]
        kind = REDACTED if record.content_type == REDACTED else headers["WARC-Type"]
        is_companion = "WARC-Concurrent-To" in headers or (kind == REDACTED and last == record.url)
        last = record.url if kind == REDACTED else None
        if not record.url or is_companion or record.content_type == LOST or head.startswith(b"withheld: "):
            continue
        status, location = _STATUS.match(head) if kind in ("response", "revisit") else None, _LOCATION.search(head)
        yield FirstRecord(
            *(run_named_in(name) or "", headers["WARC-Record-ID"], name, record.offset, record.url),
            *(headers["WARC-Date"], kind, headers.get("WARC-Refers-To")),
            int(status[1]) if status else None,
            location[1].decode(errors="replace") if status and location else None,
        )
