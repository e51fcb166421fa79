"""Following each row to the archived bytes that it came from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path

from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.store.folder import Folder, read_rows
from dcrawl.store.warc.reading import BadRecord, read_record
from dcrawl.store.warc.salvage import LostSpans
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, URLS
from dcrawl.wording import plural

_PLACE = ("warc_file", "warc_offset")
_LARGEST_BODY = 1 << 32


def _url_and_content(table: str) -> tuple[str, str]:
    return ("url", "text") if table in (DOCUMENTS.name, BLOCKERS.name) else ("fetched_from", "data")


class Prover:
    """Checks rows against the WARC records that they point to, and counts them."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._archived = lru_cache(maxsize=64)(self._read)  # Many records come from one reply.
        self._spans = cache(LostSpans)
        self._lost = Counter[str]()  # rows, by WARC file
        self.rows = 0

    def unproved(self) -> list[str]:
        """Of the rows whose records a recovery has declared lost."""
        return [f"{plural(rows, 'row')} whose record in {name} is lost" for name, rows in self._lost.items()]

    def prove(self, table: str, part: Path) -> Iterator[str]:
        """What is wrong with a part's rows."""
        if table in (URLS.name, LEDGER.name):  # These describe other rows; the manifests vouch for them.
            return
        url, content = _url_and_content(table)
        hashed = () if table == BLOCKERS.name else (content, "content_hash", "body_hash")
        copied = ("archive_url",) if table == DOCUMENTS.name else ()
        yield from self.prove_rows(table, read_rows([part], (url, *_PLACE, *hashed, *copied)))

    def prove_rows(self, table: str, rows: Iterable[Row]) -> Iterator[str]:
        url, content = _url_and_content(table)
        for row in rows:
            if table == BLOCKERS.name and row["warc_file"] is None:  # No request was made.
                continue
            if row.get("content_hash") != (None if row.get(content) is None else text_hash(row[content])):
                problem: str | None = "does not match its content_hash"
            elif (problem := self._fault(row, row[url])) and self._is_lost(row["warc_file"], row["warc_offset"]):
                self._lost[row["warc_file"]] += 1
                continue
            self.rows += 1
            if problem:
                yield f"the {table} row for {row[url]} {problem}"

    def _is_lost(self, name: str | None, offset: int | None) -> bool:
        """The file's tombstones say so, and a manifest vouches for those."""
        path = self._folder.inside(name or "")
        return path is not None and offset is not None and offset in self._spans(path)

    def _fault(self, row: Row, url: str) -> str | None:
        try:
            target, body_hash = self._archived(row["warc_file"], row["warc_offset"], bool(row.get("body_hash")))
        except BadRecord as error:
            return f"points to a bad record in {row['warc_file']} at {row['warc_offset']}: {error}"
        if target not in (url.partition("#")[0], row.get("archive_url") or url):
            return f"points to the record of another URL, {target}"
        return None if row.get("body_hash") == body_hash else "was not made from the body that is archived"

    def _read(self, name: str | None, offset: int | None, with_body: bool) -> tuple[str | None, str | None]:
        path = self._folder.inside(name or "")
        if path is None or offset is None:
            raise BadRecord("it names no place in the folder")
        record = read_record(path, offset)
        body_hash = record.stored(_LARGEST_BODY).body.sha256() if with_body else None
        return record.headers.get("WARC-Target-URI"), body_hash
