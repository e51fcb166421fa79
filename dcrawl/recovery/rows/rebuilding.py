"""Rebuilding the rows that the tables lack, saying which stay lost, and writing the parts."""

from collections.abc import Iterator
from itertools import chain, islice

from dcrawl.audit.claims import CLAIM, NUMBER, Claim, faults
from dcrawl.audit.quotes import id_of
from dcrawl.enums import UrlOutcome
from dcrawl.items import Row
from dcrawl.recovery.report import Loss, Mended
from dcrawl.recovery.rows.documents import rebuild_documents
from dcrawl.recovery.rows.items import rebuild_ledger
from dcrawl.recovery.rows.records import rebuild_records
from dcrawl.recovery.rows.remains import Remains
from dcrawl.recovery.rows.statements import restore_research, restore_statements
from dcrawl.recovery.rows.stock import VISITS
from dcrawl.recovery.rows.visits import URL_COUNTS, list_visits, rebuild_blockers, rebuild_urls
from dcrawl.recovery.survey.disk import runs_in
from dcrawl.store import files
from dcrawl.store.tables.current import is_versioned
from dcrawl.store.tables.parquet import write_part
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, URLS, Table
from dcrawl.wording import plural

_BULKY = {"text", "markdown", "tables", "structured", "data"}
_CHUNK_ROWS = 500


def rebuild_rows(remains: Remains) -> None:
    runs = remains.suspect()
    for name, table in remains.tables.items() if runs else ():
        built_in = [column for column in table.types if column not in _BULKY]
        for row in remains.sound_rows(name, built_in, set(runs)):
            remains.stock.add(name, row, is_new=False)
    restore_statements(remains)
    for run_id in runs:
        list_visits(remains, run_id)
    for run_id in remains.suspect(BLOCKERS.name):
        rebuild_blockers(remains, run_id)
    rebuild_documents(remains)
    rebuild_records(remains)
    rebuild_ledger(remains)
    restore_research(remains)
    for run_id in remains.suspect(URLS.name):
        rebuild_urls(remains, run_id)


def stage_parts(remains: Remains, recovery_id: str) -> Iterator[Mended]:
    """A part keeps its name. Where a run has lost several of one table, the first gets all their rows."""
    damage = remains.damage
    for table in remains.tables.values():
        waiting = [run_id for run_id in remains.suspect(table.name) if _rebuilt(remains, table, [run_id])]
        own = sorted(name for name in damage.files if name.rpartition("/")[0] == table.name)
        for name in filter(damage.broken.__contains__, own):
            first, last = runs_in(name)
            runs = [run_id for run_id in waiting if first <= run_id <= last]
            waiting = [run_id for run_id in waiting if run_id not in runs]
            yield _stage(remains, table, name, runs, damage.broken[name])
        for number, run_id in enumerate(waiting):
            is_merged_over = any(runs_in(name)[0] <= run_id < runs_in(name)[1] for name in own)
            name = f"{table.name}/{recovery_id if is_merged_over else run_id}-{900_000 + number}.parquet"
            yield _stage(remains, table, name, [run_id], "not listed by any manifest or state")


def uncounted_losses(remains: Remains) -> Iterator[Loss]:
    """Of the rows that nothing names, by the counts in each run's `run.json`."""
    records = [name for name in remains.tables if name.startswith("records/")]
    groups = {"documents": [DOCUMENTS.name], "records": records, "blocked": [BLOCKERS.name], "urls": [URLS.name]}
    for count, tables in groups.items():
        named = sum(len(loss.rows) for loss in remains.losses if loss.kind == "rows" and loss.path in tables)
        for run_id in remains.suspect(*tables) if tables else ():
            stated = remains.past.stated_count(run_id, *(URL_COUNTS if count == "urls" else [count]))
            lacking = (stated or 0) - remains.stock.count(tables, run_id)
            redacted = 0 if count == "urls" else _redacted_visits(remains, run_id, is_blocked=count == "blocked")
            if count == "records" and redacted and run_id not in remains.broken_runs[LEDGER.name]:
                continue  # The ledger has named them all.
            lacking -= 0 if count == "records" else redacted
            lacking, named = lacking - min(named, max(lacking, 0)), named - min(named, max(lacking, 0))
            if lacking > 0:
                about = "up to " * bool(redacted and count == "records") + plural(lacking, "row")
                such = ", such as those of skipped links" * (count == "urls")
                broken = [each for each in tables if run_id in remains.broken_runs[each]] or tables
                place = broken[0] if len(broken) == 1 else "records"
                yield Loss("rows", place, f"{about} of run {run_id} that nothing else records{such}")
    yield from _uncounted_runs(remains)


def broken_claims(remains: Remains) -> None:
    """Note the checked claims whose quotes can no longer be checked."""
    tables = {table for table, runs in remains.broken_runs.items() if runs and is_versioned(table)}
    rows = (row for row in remains.all_rows(LEDGER.name) if row["row_table"] in tables) if tables else ()
    claims = [Claim(row) for row in rows if row["claim_id"].startswith(f"{CLAIM}-")]
    wanted = {claim.doc_id for claim in claims}
    found = (row for table in {claim.row["row_table"] for claim in claims} for row in remains.all_rows(table))
    for claim, _ in faults(claims, {id_: row for row in found if (id_ := id_of(row)) in wanted}):
        what = "with a claim whose quote cannot be checked any more; withdraw that"
        remains.lose("claims", LEDGER.name, what, claim.id, claim.row["source_url"])


def _uncounted_runs(remains: Remains) -> Iterator[Loss]:
    """A part had rows, so one for which none is found, or known to be lost, has lost some that nobody counted."""
    for table, runs in remains.broken_runs.items():
        for run_id in sorted(runs):
            job = remains.past.job(run_id)
            if table == LEDGER.name and NUMBER in job and not remains.stock.count([table], run_id):
                yield Loss("claims", table, f"what run {run_id} added to the research, unless that was redacted")
    for name in (name for name in remains.damage.broken if name.endswith(".parquet")):
        table, (first, last) = name.rpartition("/")[0], runs_in(name)
        is_counted = remains.past.stated_count(first) is not None and (
            remains.past.passes(first) or NUMBER in remains.past.job(first)
        )
        if first == last and not is_counted and not remains.stock.count([table], first, only_rebuilt=True):
            yield Loss("rows", table, f"all the rows of {name}, which nothing else records")


def _redacted_visits(remains: Remains, run_id: str, *, is_blocked: bool) -> int:
    visits = remains.stock.of_run(VISITS, run_id) if remains.redactions else ()
    wanted = UrlOutcome.BLOCKED if is_blocked else UrlOutcome.FETCHED
    return sum(row["outcome"] == wanted and remains.redactions.covers(row["url"]) for row in visits)


def _rebuilt(remains: Remains, table: Table, runs: list[str]) -> int:
    return sum(remains.stock.count([table.name], run_id, only_rebuilt=True) for run_id in runs)


def _stage(remains: Remains, table: Table, name: str, runs: list[str], damage: str) -> Mended:
    rows = chain.from_iterable(remains.stock.rebuilt(table.name, run_id) for run_id in runs)
    with files.creating(remains.folder.staged(name)) as file:
        write_part(file, table, _chunks(table, rows))
    return Mended(name, damage, f"rebuilt with {plural(_rebuilt(remains, table, runs), 'row')}")


def _chunks(table: Table, rows: Iterator[Row]) -> Iterator[bytes]:
    while batch := list(islice(rows, _CHUNK_ROWS)):
        yield b"".join(encode_row(table, row)[1] + b"\n" for row in batch)
