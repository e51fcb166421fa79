"""Where the WARC has the last body that each request got."""

from typing import NamedTuple

from dcrawl.store.database import Database


class Body(NamedTuple):
    body: str
    warc_file: str
    warc_offset: int
    record_id: str
    date: str
    digest: str


class Bodies:
    def __init__(self, db: Database) -> None:
        self._db = db

    def last(self, request: int) -> Body | None:
        row = self._db.row(f"SELECT {', '.join(Body._fields)} FROM bodies WHERE request = ?", request)
        return Body(*row) if row else None

    def save(self, request: int, body: Body) -> None:
        self._db.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?, ?, ?, ?, ?, ?)", request, *body)

    def forget(self, warc_file: str, offsets: list[int]) -> None:
        sql = "DELETE FROM bodies WHERE warc_file = ? AND warc_offset IN (SELECT value FROM json_each(?))"
        self._db.execute(sql, warc_file, str(offsets))
