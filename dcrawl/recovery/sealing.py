"""Finishing a recovery that is committed. Any command that writes can do that, and needs no job for it."""

import json
import shutil
from contextlib import suppress

from dcrawl.audit.datapackage import datapackage
from dcrawl.audit.ledger_csv import remove_ledger_csv, write_ledger_csv
from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import RunOutcome
from dcrawl.recovery.report import REPORT_NAME, Recovery
from dcrawl.store import files
from dcrawl.store.folder import Folder, is_empty_part
from dcrawl.store.layout import EMPTY_PART, STAGED_SLASH
from dcrawl.store.manifests import FileRecord
from dcrawl.store.state.runs import RECOVERY, RunRecord, is_fetch_run
from dcrawl.store.store import Store
from dcrawl.wording import plural


def put_in_place(folder: Folder, run: RunRecord, recorded: dict[str, FileRecord]) -> None:
    """Make the moves and removals, without which the folder may not open."""
    for name in run.job[RECOVERY]["removes"]:
        if path := folder.inside(name):
            files.remove(path)
    for staged in sorted(folder.staging.glob("*")):
        name = staged.name.replace(STAGED_SLASH, "/")
        if name in recorded and (path := folder.inside(name)) and files.sha256_of(staged) == recorded[name].sha256:
            if path.is_dir():
                files.remove(path)
            files.move_into_place(staged, path)
    folder.catalog.unlink(missing_ok=True)


def finish_recoveries(store: Store) -> None:
    """A stopped run of any other kind stays open, and can be finished afterwards."""
    stopped = store.state.runs.unsealed()
    for run in (run for run in stopped if RECOVERY in run.job):
        for later in (each for each in stopped if each.id > run.id):
            # A process that died while sealing may have left one, which would no longer follow from the last.
            store.folder.manifest(later.id).unlink(missing_ok=True)
        put_in_place(store.folder, run, {})
        store.folder.inventories.forget()
        store.take_up(run)
        _write_derived(store, run)
        report = report_of(store.folder, run.id)
        reason = f"{plural(len(report.mended), 'file was', 'files were')} mended"
        reason += f", but not all could be brought back; see {REPORT_NAME}" * bool(report.lost)
        summary = Summary(run, Ending.FINISHED, RunOutcome.PARTIAL if report.lost else RunOutcome.COMPLETE, reason, [])
        store.folder.write_json(store.folder.run(run.id) / "run.json", summary.as_json())
        store.diagnostics.add("recovered", files=len(report.mended), losses=len(report.lost))
        store.seal()


def report_of(folder: Folder, run_id: str) -> Recovery:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return Recovery.from_json(json.loads((folder.run(run_id) / REPORT_NAME).read_bytes()))
    return Recovery(run_id)  # It has been lost in its turn.


def _write_derived(store: Store, run: RunRecord) -> None:
    folder = store.folder
    for table in store.tables():
        store.parts.create(table, replace=not is_empty_part(folder.root / table.name / EMPTY_PART))
    folder.write_json(folder.datapackage, datapackage(folder, run.job["name"], store.tables()))
    if run.job["ledger_csv"]:
        folder.ledger_end.unlink(missing_ok=True)  # It would take a spoiled file for the one that it knows.
        write_ledger_csv(folder, folder.key)
    elif len(store.state.runs.unsealed()) == 1:  # Else it is left to the stopped run.
        remove_ledger_csv(folder)
    runs = [] if folder.report.is_file() else [each for each in store.state.runs.all() if each.sources and each.sealed]
    reports = [
        folder.run(each.id) / "report.html" for each in sorted(runs, key=lambda each: not is_fetch_run(each.job))
    ]
    for path in [path for path in reports if path.is_file()][-1:]:
        with path.open("rb") as report, folder.writing(folder.report) as copy:
            shutil.copyfileobj(report, copy)
