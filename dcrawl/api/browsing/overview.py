"""How each collection stands, whoever runs it and whatever has happened to its folder."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, cast

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.workspace import background
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.api.workspace.library import LibraryEntry
from dcrawl.audit.claims import is_passed_over
from dcrawl.audit.status import Status, status
from dcrawl.errors import RECOVER, DcrawlError, StoreError
from dcrawl.items import LOCAL, Row
from dcrawl.job.loading import variables_in
from dcrawl.masking import MIN_LENGTH, Secrets
from dcrawl.protocols.urls import host_of
from dcrawl.store.files import entries_in, sha256_of
from dcrawl.store.folder import Folder
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.lock import is_locked
from dcrawl.store.manifests import Manifest
from dcrawl.store.removal import size_of
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.tables.current import is_versioned
from dcrawl.store.tables.parts import staged_rows
from dcrawl.tables import BLOCKERS

Condition = Literal["running", "stopping", "stopped", "complete", "partial", "failed", "new", "damaged", "newer"]
MOST_BLOCKERS = 20_000
_MOST_GROUPS, _MOST_EXAMPLES, _MOST_RUNS = 20, 5, 10
_BLOCKER_COLUMNS = ("url", "type", "advice", "evidence", "source", "run_id")


@dataclass(frozen=True)
class Overview:
    """One entry of the library."""

    entry: LibraryEntry
    condition: Condition
    status: Status | None  # None if it has no folder yet, or if that cannot be read
    problem: str | None  # why it cannot be read, or why its last run did not start or died
    size: int  # bytes

    @property
    def is_going(self) -> bool:
        return self.condition in ("running", "stopping")

    @property
    def is_unreadable(self) -> bool:
        return self.condition in ("damaged", "newer")

    @property
    def needs_attention(self) -> bool:
        return not self.is_going and (self.condition not in ("complete", "new") or bool(self.entry.broken_job))

    @property
    def alerts(self) -> list[dict[str, Any]]:
        return self.status["alerts"] if self.status else []

    @property
    def rows(self) -> int:
        """Of documents and records, with every version."""
        return sum(
            count for name, count in (self.status["tables"] if self.status else {}).items() if is_versioned(name)
        )

    @property
    def last_run(self) -> str | None:
        return self.status["ended_at"] or self.status["started_at"] if self.status else None


@dataclass
class BlockedHost:
    """A run's blockers of one type on one host, with a few of them."""

    host: str
    type: str
    advice: str
    count: int = 0
    examples: list[Row] = field(default_factory=list)


def overview(entry: LibraryEntry) -> Overview:
    """It raises nothing, so that one folder cannot keep the others from being listed."""
    started, facts, problem = None, None, None
    try:
        started = background.poll(entry.folder)
        facts = _sound_status(entry.folder) if entry.exists else None
    except DcrawlError as error:
        problem = str(error)
    except Exception as error:  # A damaged file may hold anything.
        problem = f"its files cannot be read ({type(error).__name__}); {RECOVER}"
    condition: Condition
    if (started and started.is_going) or (facts["state"] == "running" if facts else _is_held(entry.folder)):
        now = facts["progress"] if facts else None
        is_stopping = (started and started.state == "stopping") or (now and now["stopping"])
        condition, problem = "stopping" if is_stopping else "running", None
    elif problem:
        condition = "newer" if _is_newer(entry.folder) else "damaged"
    elif facts and facts["state"] == "resumable":
        problem = started.error if started else None
        condition = "failed" if problem or facts["outcome"] == "failed" else "stopped"
    elif started and started.error:
        condition, problem = "failed", started.error
    else:
        condition = cast(Condition, facts and facts["outcome"]) or "new"
    problem = problem and _masked(problem, entry.job_file)
    return Overview(entry, condition, facts, problem, size_of(entry.folder) if entry.exists else 0)


@storage_errors()
def blocked_hosts(root: Path, run_id: str) -> list[BlockedHost]:
    """The largest groups among a run's first MOST_BLOCKERS, with those that it has committed but not published."""
    folder, groups, seen = existing_folder(root), dict[tuple[str, str], BlockedHost](), set()
    with snapshot(folder) as db:
        staged = list(islice(staged_rows(db, BLOCKERS.name), MOST_BLOCKERS)) if db else []
    for row in islice(chain(folder.rows(BLOCKERS.name, _BLOCKER_COLUMNS, run_id), staged), MOST_BLOCKERS):
        if row["run_id"] == run_id and (mark := (row["source"], row["url"])) not in seen:
            seen.add(mark)
            host = host_of(row["url"]) or LOCAL
            group = groups.setdefault((host, row["type"]), BlockedHost(host, row["type"], row["advice"]))
            group.count += 1
            group.examples += [row] * (group.count <= _MOST_EXAMPLES)
    return [
        groups[name]
        for name, _ in Counter({name: each.count for name, each in groups.items()}).most_common(_MOST_GROUPS)
    ]


@storage_errors()
def recent_runs(root: Path) -> list[dict[str, Any]]:
    """The `run.json` of the last few that collected, newest first."""
    folder = existing_folder(root)
    runs = filter(None, map(folder.run_json, reversed(folder.run_ids())))
    return list(islice((run for run in runs if run.get("sources") and not is_passed_over(run["job"])), _MOST_RUNS))


@storage_errors()
def _sound_status(root: Path) -> Status:
    folder = existing_folder(root)
    inventory = folder.sound_inventory()
    if inventory.state_error:
        raise StoreError(inventory.state_error)
    archived = entries_in(root / WARC_FOLDER)
    sealed = (name for name in inventory.names_in(WARC_FOLDER) if not inventory.may_be_absent(name))
    lost = [root / name for name in sealed if name.rpartition("/")[2] not in archived]
    if lost or not folder.database.exists():
        raise StoreError(f"{(*lost, folder.database)[0]} is missing; {RECOVER}")
    if unreadable := min(inventory.chain.unreadable, default=None):
        raise StoreError(f"{folder.manifest(unreadable)} cannot be read; {RECOVER}")
    for run_id in filter(inventory.chain.manifests.__contains__, inventory.run_ids[-_MOST_RUNS:]):
        name, manifest = f"runs/{run_id}/run.json", Manifest.parse(folder.manifest(run_id).read_bytes(), folder.key)
        records = inventory.records_of(name) or [each for path, each in manifest.files.items() if path == name]
        if records and sha256_of(root / name) not in {record.sha256 for record in records}:
            raise StoreError(f"{root / name} has changed since its run wrote it; {RECOVER}")
    facts = status(folder)
    if facts["state"] == "idle" and facts["outcome"] not in ("complete", "partial", "failed"):
        raise StoreError(f"the run.json of its last run cannot be read; {RECOVER}")
    return facts


def _masked(text: str, job_file: Path | None) -> str:
    """The last words of a process that died may have any value of its job."""
    names: list[str] = []
    with suppress(OSError):
        if job_file:
            written = job_file.read_text(errors="replace")
            names, text = variables_in(written), HiddenSecrets(written, job_file).mask(text)
    values = {name: os.environ.get(name, "").strip() for name in names}
    return Secrets({name: value for name, value in values.items() if len(value) >= MIN_LENGTH}).mask(text)


def _is_held(root: Path) -> bool:
    try:
        return is_locked(Folder(root))
    except OSError:
        return False


def _is_newer(root: Path) -> bool:
    try:
        Folder(root).check_format()
    except (StoreError, OSError) as error:
        return isinstance(error, StoreError)
    return False
