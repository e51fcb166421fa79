"""What some runs changed: each document or record as it was before them and after."""

import difflib
import json
import pickle
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from dcrawl.enums import Change, Flag
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.extract.page import Page
from dcrawl.items import Row, canonical_json
from dcrawl.job.recorded.rules import declared
from dcrawl.store.folder import Folder, rows_of_runs, rows_where
from dcrawl.store.index.keys import ROW_ID, record_id
from dcrawl.store.index.lookup import MOST_SOUGHT, rows_with
from dcrawl.store.tables.current import is_versioned, lineage_of, schema_of
from dcrawl.store.warc.bodies import Bodies, Place
from dcrawl.store.warc.rereading import RecordedRuns, body_of, read_again, stored_body
from dcrawl.tables import DOCUMENTS, RECORD_COLUMNS

if TYPE_CHECKING:
    from dcrawl.extract.content_links import LinkChange

LONGEST_SAMPLED = 2_000_000  # characters of a text whose sentences a sample compares
_IS_BRIEF = ""  # a key that no column can have
_SENTENCE_END = re.compile(r"\n+|(?<=[.!?。]) +")
_SHARED_COLUMNS = ("version", "change", "source", "run_id", "flags", "warc_file", "warc_offset")
_DOCUMENT_COLUMNS = ("doc_id", *_SHARED_COLUMNS, "url", "title", "text", "tables", "archived_at", "body_hash")
_RECORD_COLUMNS = ("key", *_SHARED_COLUMNS, "data", "fetched_from")
_Selectors = Callable[[str, str], dict[str, Any]]  # by run and source
_Carried = Callable[[str, str], list[str]]  # likewise


@dataclass
class Difference:
    """How one document or record changed."""

    table: str
    source: str
    name: str  # a document's URL or a record's key
    change: Change
    title: str | None = None
    removed: list[str] = field(default_factory=list)  # sentences, or else the rows of tables
    added: list[str] = field(default_factory=list)
    fields: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # each before and after
    redirect_to: str | None = None  # These two are of a page that was served before. Its document stays current.
    blocker: str | None = None
    links: list["LinkChange"] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        """For a person: what it is, and then what differs."""
        title = f" ({self.title})" if self.title else ""
        yield " ".join(f"{self.change} {self.source}: {self.name}{title}".split())
        if self.blocker:
            yield f"    is now blocked: {self.blocker}"
        if self.redirect_to:
            yield f"    now redirects to {self.redirect_to}"
        for name, (before, after) in self.fields.items():
            yield f"    {' '.join(name.split())}: {canonical_json(before)} -> {canonical_json(after)}"
        yield from (f"  - {line.expandtabs()}" for line in self.removed)
        yield from (f"  + {line.expandtabs()}" for line in self.added)
        for link in self.links:
            verb = "link" if link.before and link.after else "link added" if link.after else "link removed"
            yield f"    {verb} {canonical_json(link.text)}: {' -> '.join(filter(None, [link.before, link.after]))}"


def differences(
    folder: Folder, run_ids: list[str], *, only: Change | None = None, most: int | None = None
) -> Iterator[Difference]:
    """What is new and gone again, changed and changed back, or only read again is left out.

    `most` asks for a sample of so many per table. In a sample, long texts are compared only by their hashes.
    """
    own, kept = set(run_ids), _pickled_briefly if most else pickle.dumps
    alike = _ReadAlike(runs := RecordedRuns(folder), Bodies(folder))
    selectors = lru_cache(maxsize=256)(partial(_selectors, runs))
    carried = lru_cache(maxsize=256)(partial(_carried, runs))
    for table in filter(is_versioned, folder.table_names()):
        if not (parts := folder.parts(table, *run_ids) if run_ids else []):
            continue
        columns = _DOCUMENT_COLUMNS if table == DOCUMENTS.name else _record_columns(folder, table)
        rows = (
            rows_where(parts, ["change", "run_id"], lambda row: row["change"] == only and row["run_id"] in own, columns)
            if only
            else (row for row in rows_of_runs(parts, columns, own) if row["change"] != Change.REREAD)
        )
        # On disk, since a run can change more than memory holds. Nothing else can write to this file.
        with closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE changed (lineage TEXT PRIMARY KEY, earlier INTEGER, before BLOB, after BLOB)")
            sql = "INSERT INTO changed VALUES (?, ?, NULL, ?) ON CONFLICT DO UPDATE SET after = excluded.after"
            db.executemany(sql, ((lineage_of(row), row["version"] - 1, kept(row)) for row in islice(rows, most)))
            if db.execute("SELECT 1 FROM changed WHERE earlier").fetchone():
                _find_earlier(db, folder, table, columns, kept)
            for before, after in db.execute("SELECT before, after FROM changed ORDER BY rowid"):
                old, new = before and pickle.loads(before), pickle.loads(after)
                if old and (_IS_BRIEF in old or _IS_BRIEF in new):
                    old, new = _in_brief(old), _in_brief(new)
                elif old:
                    old, new = alike.both(old, new)
                if difference := _compare(table, old, new, selectors, carried):
                    yield difference


class _ReadAlike:
    """Where two versions were read by other code or `extract` keys, it reads both bodies again in the later way."""

    def __init__(self, runs: RecordedRuns, bodies: Bodies) -> None:
        self._runs, self._bodies = runs, bodies
        self._records_in = lru_cache(maxsize=4)(self._read_records)

    def both(self, old: Row, new: Row) -> tuple[Row, Row]:
        """As they are stored, if that cannot be done. The body of a `redacted` row may have a secret."""
        source, run_id = new["source"], new["run_id"]
        if self._runs.have_read_alike(source, old["run_id"], run_id) or any(
            row["change"] == Change.DELETED or Flag.REDACTED in (row["flags"] or ()) for row in (old, new)
        ):
            return old, new
        with suppress(Exception):  # A library may fail in any way on a body that today's code has never read.
            if (before := self._again(old, run_id)) and (after := self._again(new, run_id)):
                return before, after
        return old, new

    def _again(self, row: Row, run_id: str) -> Row | None:
        if "data" in row:  # Its own run's fields, since `_comparable` allows for a change of those.
            place = Place(row["warc_file"], row["warc_offset"])
            data = self._records_in(place, row["fetched_from"], row["run_id"], row["source"])
            found = data.get(row["key"]) or data.get(None)
            return row | {"data": found} if found else None
        stored = body_of(self._bodies, row)
        page = stored and read_again(stored, self._runs.rules_of(run_id, row["source"]))
        return row | _texts_of(page) if page and not page.block else None

    def _read_records(self, place: Place, url: str, run_id: str, source: str) -> dict[str | None, str]:
        """The `data` of a site's page, by key; under None where the page is the key."""
        keys = declared(self._runs.job_of(run_id), source)
        if keys.get("kind") != "site" or (stored := stored_body(self._bodies, place, url)) is None:
            return {}
        rows, key = read_again(stored, self._runs.rules_of(run_id, source, with_records=True)).rows, keys["key"]
        if not key:
            return {None: canonical_json(rows[0].data)} if rows and not keys["rows"] else {}
        return {text: canonical_json(row.data) for row in rows if (text := row.text_of(key))}


def _texts_of(page: Page) -> Row:
    return {"title": clean_line(page.title), "text": page.text, "tables": page.tables}


def _record_columns(folder: Folder, table: str) -> tuple[str, ...]:
    built_in = {column.name for column in RECORD_COLUMNS}
    return (*_RECORD_COLUMNS, *(name for name in schema_of(folder, table).names if name not in built_in))


def _selectors(runs: RecordedRuns, run_id: str, source: str) -> dict[str, Any]:
    """How a run read each field of a site. Keys without a value are left out, as a later release has more keys."""
    keys = declared(runs.job_of(run_id), source)
    fields = keys["fields"].items() if keys.get("kind") == "site" else ()
    return {name: (keys["rows"], {key: value for key, value in field.items() if value}) for name, field in fields}


def _carried(runs: RecordedRuns, run_id: str, source: str) -> list[str]:
    each = declared(runs.job_of(run_id), source).get("each")
    return list((each or {}).get("carry", ()))


def _comparable(old: Row, new: Row, selectors: _Selectors) -> tuple[Any, Any]:
    """Their `data`. That of a page depends on the job, so a field that was changed between them goes by its column."""
    before, after = json.loads(old["data"]), json.loads(new["data"])
    then, now = (selectors(row["run_id"], row["source"]) for row in (old, new))
    for name in (name for name in {*then, *now} if then and now and then.get(name) != now.get(name)):
        for data, row in ((before, old), (after, new)):
            data[name] = json.loads(canonical_json(row.get(name))) if name in now else None
    return before, after


def _pickled_briefly(row: Row) -> bytes:
    return pickle.dumps(_in_brief(row) if "data" not in row and len(row["text"] or "") > LONGEST_SAMPLED else row)


def _in_brief(document: Row) -> Row:
    """It changes the row itself, so that whoever else holds that lets go of the text too."""
    if (text := document["text"]) and _IS_BRIEF not in document:
        document |= {"text": f"(a text of {len(text):,} characters, SHA-256 {text_hash(text)[:16]})", _IS_BRIEF: True}
    return document


def _find_earlier(
    db: sqlite3.Connection, folder: Folder, table: str, columns: tuple[str, ...], kept: Callable[[Row], bytes]
) -> None:
    source = table.partition("/")[2]
    earlier = db.execute("SELECT lineage, earlier FROM changed WHERE earlier")
    while batch := earlier.fetchmany(MOST_SOUGHT):
        ids = (
            f"{name}-{version}" if table == DOCUMENTS.name else record_id(source, name, version)
            for name, version in batch
        )
        for row in rows_with(folder, table, ROW_ID, ids, columns):
            db.execute("UPDATE changed SET before = ? WHERE lineage = ?", (kept(row), lineage_of(row)))


def _compare(table: str, before: Row | None, after: Row, selectors: _Selectors, carried: _Carried) -> Difference | None:
    old, new = (row if row and row["change"] != Change.DELETED else None for row in (before, after))
    if (shown := new or old) is None:
        return (
            None if before or after["version"] > 1 else Difference(table, after["source"], after["key"], Change.DELETED)
        )
    change = Change.CHANGED if old and new else Change.NEW if new else Change.DELETED
    name = (
        shown["url"] + (f" ({shown['archived_at']:%Y-%m-%d})" if shown["archived_at"] else "")
        if table == DOCUMENTS.name
        else shown["key"]
    )
    difference = Difference(table, shown["source"], name, change, shown["title"] if table == DOCUMENTS.name else None)
    if old is None or new is None:
        return difference
    if "data" in new:
        difference.fields = dict(_unequal(*_comparable(old, new, selectors), ""))
        then, now = (carried(row["run_id"], row["source"]) for row in (old, new))
        for name in (name for name in now if name in then and old.get(name) != new.get(name)):
            difference.fields[name] = tuple(json.loads(canonical_json([old[name], new[name]])))
        return difference if difference.fields else None
    if all(old[name] == new[name] for name in ("title", "text", "tables" if new["text"] else "body_hash")):
        return None
    difference.fields = dict(_unequal(old["title"], new["title"], "title"))
    lines_of = _sentences if old["text"] != new["text"] else _table_rows
    difference.removed, difference.added = _lines_changed(lines_of(old), lines_of(new))
    return difference


def _unequal(old: Any, new: Any, path: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            if (name in old) != (name in new) and old.get(name) is new.get(name) is None:
                yield f"{path}.{name}".removeprefix("."), (None, None)
            yield from _unequal(old.get(name), new.get(name), f"{path}.{name}")
    elif old != new or type(old) is not type(new):
        yield path.removeprefix(".") or "data", (old, new)


def _sentences(document: Row) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(document["text"] or "")))


def _table_rows(document: Row) -> list[str]:
    return [" | ".join(map(str, row)) for table in json.loads(document["tables"] or "[]") for row in table["rows"]]


def _lines_changed(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    edits = [edit for edit in difflib.SequenceMatcher(None, before, after).get_opcodes() if edit[0] != "equal"]
    removed = [line for _, start, end, _, _ in edits for line in before[start:end]]
    return removed, [line for *_, start, end in edits for line in after[start:end]]
