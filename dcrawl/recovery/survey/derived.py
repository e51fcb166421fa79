"""The files that no manifest lists, since they are made from the others."""

import hmac
import json
from collections.abc import Iterable
from contextlib import suppress

from dcrawl.audit.csv_lines import csv_line
from dcrawl.audit.ledger_csv import Signer, cells_of
from dcrawl.items import Row
from dcrawl.recovery.survey.damage import MISSING, Damage
from dcrawl.store.folder import Folder, is_empty_part
from dcrawl.store.layout import EMPTY_PART
from dcrawl.tables import FIXED_TABLES


def derived_faults(folder: Folder, damage: Damage) -> dict[str, str]:
    """By name. Those of `ledger.csv` are left to `csv_faults`."""
    faults = {}
    for table in {*damage.tables, *(table.name for table in FIXED_TABLES)}:
        if not is_empty_part(path := folder.root / table / EMPTY_PART):
            faults[folder.relative(path)] = "damaged" if path.exists() else MISSING
    if any(name.endswith("/report.html") for name in damage.seals.files):
        faults |= {} if folder.report.is_file() else {folder.report.name: MISSING}
        try:
            json.loads(folder.datapackage.read_bytes())
        except (FileNotFoundError, ValueError):
            faults[folder.datapackage.name] = "damaged" if folder.datapackage.exists() else MISSING
    return dict(sorted(faults.items()))


def csv_faults(folder: Folder, damage: Damage, rows: Iterable[Row]) -> dict[str, str]:
    """Of `ledger.csv` and its signature, where the ledger has these rows. They may lag behind a stopped run."""
    open_runs, signer = damage.state.open_runs, Signer(folder.key) if folder.key else None
    if not folder.ledger_csv.is_file():
        return {} if open_runs else {folder.ledger_csv.name: MISSING}
    with folder.ledger_csv.open("rb") as file:
        for cells in cells_of(rows):
            line = csv_line(cells)
            if (found := file.read(len(line))) != line:
                is_behind = open_runs and line.startswith(found) and (cells[-1].endswith(tuple(open_runs)))
                return {} if is_behind or _is_being_rewritten(damage) else {folder.ledger_csv.name: "unlike the ledger"}
            if signer:
                signer.add(cells)
        if file.read(1) and not _is_being_rewritten(damage):
            return {folder.ledger_csv.name: "unlike the ledger"}
    with suppress(FileNotFoundError):
        if signer and not hmac.compare_digest(
            folder.ledger_signature.read_bytes().strip(), signer.line().strip().encode()
        ):
            return {folder.ledger_signature.name: "damaged"}
        return {}
    return {folder.ledger_signature.name: MISSING} if signer and not open_runs else {}


def has_stale_csv(folder: Folder, damage: Damage) -> bool:
    """For a job that has none. A stopped run may have yet to remove it."""
    return folder.ledger_csv.is_file() and not damage.state.open_runs


def _is_being_rewritten(damage: Damage) -> bool:
    return any("redaction" in damage.state.runs[run_id].job for run_id in damage.state.open_runs)
