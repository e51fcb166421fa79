"""Where the WARC has the last body that each request got."""

from typing import NamedTuple

from dcrawl.store.state.database import AMONG, Database, Many, upsert


class ArchivedBody(NamedTuple):
    """A body in the WARC, with all that a revisit record needs to refer to it."""

    body: str
    warc_file: str
    warc_offset: int
    record_id: str
    date: str
    digest: str


_SAVE = upsert("revisit_index", "request", " ".join(ArchivedBody._fields))


class RevisitIndex:
    """The last archived body for each request, by the request's hash."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def last(self, request: int) -> ArchivedBody | None:
        row = self._db.row(f"SELECT {', '.join(ArchivedBody._fields)} FROM revisit_index WHERE request = ?", request)
        return ArchivedBody(*row) if row else None

    def save(self, request: int, body: ArchivedBody) -> None:
        self._db.execute(_SAVE, request, *body)

    def forget(self, warc_file: str, offsets: list[int]) -> None:
        self._db.execute(
            f"DELETE FROM revisit_index WHERE warc_file = ? AND warc_offset {AMONG}", warc_file, Many(offsets)
        )
