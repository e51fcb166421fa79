"""Where the WARC has the last body that each request got."""

from typing import NamedTuple

from dcrawl.store.state.database import AMONG, Database, Many, upsert


class ArchivedBody(NamedTuple):
    body: str
    warc_file: str
    warc_offset: int
    record_id: str
    date: str
    digest: str


_SAVE = upsert("bodies", "request", " ".join(ArchivedBody._fields))


class RevisitIndex:
    def __init__(self, db: Database) -> None:
        self._db = db

    def last(self, request: int) -> ArchivedBody | None:
        row = self._db.row(f"SELECT {', '.join(ArchivedBody._fields)} FROM bodies WHERE request = ?", request)
        return ArchivedBody(*row) if row else None

    def save(self, request: int, body: ArchivedBody) -> None:
        self._db.execute(_SAVE, request, *body)

    def forget(self, warc_file: str, offsets: list[int]) -> None:
        self._db.execute(f"DELETE FROM bodies WHERE warc_file = ? AND warc_offset {AMONG}", warc_file, Many(offsets))
