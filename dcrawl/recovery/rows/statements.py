"""The ledger's rows: what they say of other rows, and their return from `ledger.csv`, which lacks some columns."""

import csv
import hmac
import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

from dcrawl.audit.claims import Claim
from dcrawl.audit.csv_lines import inert
from dcrawl.audit.ledger import claim_id_for
from dcrawl.audit.ledger_csv import COLUMNS, Signer
from dcrawl.audit.quotes import id_of
from dcrawl.audit.score import score
from dcrawl.enums import AccessMethod, SourceType
from dcrawl.items import Row
from dcrawl.job.model import Score
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.stock import VISITS, subject_of
from dcrawl.store.folder import Folder
from dcrawl.store.state.versions import Identity, document_identity, lineage_of
from dcrawl.store.warc.bodies import Place
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, SCORE_AXES, records_name

_WHEN = re.compile(r"On (\S+) at (\S+) UTC, (according to a web archive, )?")
_KEY = re.compile(r'(?s) (?:served|no longer had) the record "(.*)"\.')
_ABOUT = ("row_table", "row_key", "row_version", "source", "pass", "input")
_SCORES = [f"score_{axis}" for axis in SCORE_AXES]


def notes_in(statement: Row) -> dict[str, str]:
    return Claim(statement).notes


def time_in(statement: Row) -> datetime:
    """To the second: when the request was sent, or when a web archive made its copy."""
    found = _WHEN.match(statement["claim"])
    return datetime.fromisoformat(f"{found[1]}T{found[2]}" if found else statement["date_accessed"]).replace(tzinfo=UTC)


def sent_at(remains: Remains, statement: Row) -> datetime:
    """The exact time of the request."""
    run_id, second = statement["run_id"], time_in(statement)
    source = remains.past.owner(run_id, statement["source"]).name
    visits = (row for row in remains.stock.at(statement["source_url"], run_id, VISITS) if row["source"] == source)
    moments = (row["fetched_at"] for row in visits if row["fetched_at"])
    fitting: list[datetime] = [moment for moment in moments if moment.replace(microsecond=0) == second]
    return fitting[0] if len(fitting) == 1 else remains.exchanges.sent_at(place_in(statement), run_id, second)


def archived_at(statement: Row) -> datetime | None:
    return time_in(statement) if (found := _WHEN.match(statement["claim"])) and found[3] else None


def place_in(statement: Row) -> Place:
    name, _, offset = (statement["quote_or_anchor"] or "").partition("#offset=")
    return Place(name, int(offset)) if offset.isdecimal() else Place(None, None)


def identity_in(statement: Row) -> Identity:
    if statement["row_table"] == DOCUMENTS.name:
        return document_identity(statement["source"], statement["source_url"], archived_at(statement))
    return statement["source"], "record", statement["row_key"]


def id_in(statement: Row) -> str:
    """That of the document or record which it is about, as a claim names it."""
    own = {"source": statement["source"], "key": statement["row_key"], "version": statement["row_version"]}
    return str(statement["row_key"]) if statement["row_table"] == DOCUMENTS.name else id_of({**own, "data": None})


def stated_cells(statement: Row) -> Row:
    """Those that a document or record has in common with its ledger row."""
    notes, place = notes_in(statement), place_in(statement)
    return {
        **{name: statement[name] for name in ("run_id", "source", "pass", "input", "content_hash")},
        **place._asdict(),
        "version": statement["row_version"],
        "change": notes.get("change"),
        "flags": list(filter(None, notes.get("flags", "").split(","))),
        "score": sum(statement[name] or 0 for name in _SCORES),
    }


def lacking_rows(remains: Remains, table: str, run_id: str) -> Iterator[Row]:
    """A run's ledger rows about those rows of a table that it no longer has."""
    for statement in remains.stock.of_run(LEDGER.name, run_id):
        name = statement["row_table"] == table and subject_of(statement)
        if name and not (remains.stock.get(table, name) or remains.redactions.covers(statement["source_url"])):
            yield statement


def restore_statements(remains: Remains) -> None:
    """Those of collected rows. The others refer to these, and to duplicates, so `restore_research` comes later."""
    for cells in _csv_rows(remains):
        with suppress(ValueError, TypeError, KeyError):  # The CSV may be damaged too.
            if cells["claim_id"].startswith(("C-", "B-")) and (row := _completed(remains, cells)):
                remains.add(LEDGER.name, row)


def restore_research(remains: Remains) -> None:
    """Checked claims, and what was said of them."""
    rows = [cells for cells in _csv_rows(remains) if not cells["claim_id"].startswith(("C-", "B-"))]
    wanted = {notes_in(cells).get(name) for cells in rows for name in ("doc", "of")} - {None}
    subjects = _subjects(remains, wanted) if wanted else {}
    for cells in rows:
        with suppress(ValueError, TypeError):
            notes = notes_in(cells)
            about = subjects.get(notes.get("doc") or notes.get("of") or "", {})
            row = {name: about.get(name) for name in (*_ABOUT, *_SCORES)} | cells
            row |= {"record_type": "claim"} | _scores(remains, row, about) if "doc" in notes else {}
            remains.add(LEDGER.name, {"record_type": "process"} | row)
            subjects[cells["claim_id"]] = row


def _subjects(remains: Remains, wanted: set[str | None]) -> dict[str, Row]:
    found = {}
    for row in remains.all_rows(LEDGER.name):
        is_own = subject_of(row) and row["row_table"] != BLOCKERS.name
        if (name := id_in(row) if is_own else row["claim_id"]) in wanted:
            found[str(name)] = row
    for row in remains.all_rows(DOCUMENTS.name, ("doc_id", "version", "source", "pass", "input")):
        if row["doc_id"] in wanted:  # A duplicate has no ledger row.
            own = {"row_table": DOCUMENTS.name, "row_key": row["doc_id"], "row_version": row["version"]}
            found.setdefault(row["doc_id"], row | own)
    return found


def _completed(remains: Remains, cells: Row) -> Row | None:
    run_id, owner = cells["run_id"], cells["prov_activity_id"].split(":")[1]
    row: Row = cells | {"source": owner, "pass": remains.past.passes(run_id).get(owner)}
    if cells["claim_id"].startswith("B-"):
        row |= {"record_type": "blocker", "row_table": BLOCKERS.name, "row_key": cells["source_url"]}
    else:
        row |= {"record_type": "claim", "row_version": int(notes_in(cells)["version"])}
        named = (each for each in _candidates(remains, row) if _has_id(row, *each))
        if (found := next(named, None)) is None:
            return None
        row |= {"row_table": found[0], "row_key": found[1]} | _scores(remains, row, row)
        row["source"] = owner if found[0] == DOCUMENTS.name else found[0].removeprefix("records/")
    own = remains.stock.get(row["row_table"], subject_of(row) or "")
    return row | {"input": own["input"] if own else remains.stock.input_of(row["source_url"], run_id, owner)}


def _candidates(remains: Remains, row: Row) -> Iterator[tuple[str, str]]:
    """Each table and key that a row of the CSV may be about. Its id is a hash of the right ones."""
    identity = document_identity(row["source"], row["source_url"], archived_at(row))
    yield DOCUMENTS.name, f"{lineage_of(identity)}-{row['row_version']}"
    if key := _KEY.fullmatch(row["claim"].partition(f", {row['source_url']}")[2]):
        yield from ((records_name(name), key[1]) for name in remains.past.sources(row["run_id"]))


def _has_id(row: Row, table: str, key: str) -> bool:
    return bool(claim_id_for(table, key, row["row_version"]) == row["claim_id"])


def _scores(remains: Remains, row: Row, about: Row) -> Row:
    scores = score(
        Score.model_validate(remains.past.job(about.get("run_id", row["run_id"])).get("score")),
        source_type=SourceType(row["source_type"]),
        url=row["source_url"],
        title=row["source_title"],
        published=row["date_published"],
        accessed=date.fromisoformat(row["date_accessed"]),
        access_method=AccessMethod(row["access_method"]),
        anchor=row["quote_or_anchor"],
        evidence=row["evidence"],
    )
    return dict(zip(_SCORES, scores, strict=True))


def _csv_rows(remains: Remains) -> Iterator[Row]:
    """Those of the runs whose ledger rows may be lacking. An older copy may have what has since been redacted."""
    folder, runs = remains.folder, set(remains.suspect(LEDGER.name))
    if not runs or (remains.damage.is_strict and not _is_signed(folder)):
        return
    for cells in _csv_lines(folder):
        if len(cells) == len(COLUMNS) and cells[0]:
            row: Row = {name: _as_stored(cell) for name, cell in zip(COLUMNS, cells, strict=True)}
            row["run_id"] = (row["prov_activity_id"] or "").rpartition(":")[2]
            if row["run_id"] in runs and row["claim"] and not remains.redactions.covers(row["source_url"]):
                yield row


def _as_stored(cell: str) -> str | None:
    return cell[1:] if cell.startswith("'") and inert(cell[1:]) == cell else cell or None


def _is_signed(folder: Folder) -> bool:
    assert folder.key
    signer = Signer(folder.key)
    for cells in _csv_lines(folder):
        signer.add(cells)
    with suppress(FileNotFoundError):
        return hmac.compare_digest(folder.ledger_signature.read_bytes().strip(), signer.line().strip().encode())
    return False


def _csv_lines(folder: Folder) -> Iterator[list[str]]:
    csv.field_size_limit(sys.maxsize)
    with suppress(FileNotFoundError, csv.Error), folder.ledger_csv.open("rb") as file:
        yield from csv.reader(io.TextIOWrapper(file, "utf-8", errors="replace", newline=""))
