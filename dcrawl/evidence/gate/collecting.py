"""How the collecting stands: each source's last outcome, and what its latest pass could not have."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dcrawl.enums import RunOutcome, UrlOutcome
from dcrawl.errors import StoreError
from dcrawl.evidence.plans import collecting_runs
from dcrawl.items import Row
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.state.runs import FETCH_SOURCE, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.tables import BLOCKERS, URLS


@dataclass(frozen=True)
class SourceOutcome:
    """How a source's last run went."""

    source: str
    outcome: str
    reason: str


def source_outcomes(latest: list[dict[str, Any]]) -> list[SourceOutcome]:
    """Of the sources that the job had at its last run. A single page that was fetched, or refused, is none."""
    runs = [run for run in latest if FETCH_SOURCE not in run["sources"]]
    last = {name: each for run in runs for name, each in run["sources"].items()}
    declared = (
        name for run in runs[-1:] for name in (*(each["name"] for each in run["job"]["sources"]), *run["sources"])
    )
    never = {"outcome": RunOutcome.FAILED, "reason": "it has not been run"}
    return [
        SourceOutcome(name, last.get(name, never)["outcome"], last.get(name, never)["reason"])
        for name in dict.fromkeys(declared)
    ]


def latest_blockers(folder: Folder) -> Iterator[Row]:
    """Those of each source's latest pass, and of each single page that was refused when it was last asked for."""
    runs, columns = latest_runs(folder), ("source", "pass", "url", "type", "evidence")
    passes = {name: each["pass"] for run in runs for name, each in run["sources"].items()}
    if run_ids := [run["run_id"] for run in runs if FETCH_SOURCE not in run["sources"]]:
        yield from (
            row for row in folder.rows(BLOCKERS.name, columns, *run_ids) if row["pass"] == passes.get(row["source"])
        )
    if FETCH_SOURCE in passes and (run_ids := _runs_of(folder, FETCH_SOURCE)):
        refused = {key_of(row["url"]): row for row in folder.rows(BLOCKERS.name, columns, *run_ids)}
        last = {key_of(row["url"]): row for row in rows_with(folder, URLS.name, URL, refused, ("url", "outcome"))}
        yield from (
            row for key, row in refused.items() if key not in last or last[key]["outcome"] == UrlOutcome.BLOCKED
        )


def latest_runs(folder: Folder) -> list[dict[str, Any]]:
    """The run.json of those that worked on a source's latest pass, oldest first. Only the state can name them."""
    with suppress(StoreError), snapshot(folder) as db:
        if db:
            named = sorted(set(Runs(db).in_latest_passes()).intersection(folder.run_ids()))
            return [run for run in map(folder.needed_run_json, named) if run.get("sources")]
    return list(collecting_runs(folder))[::-1]


def _runs_of(folder: Folder, source: str) -> list[str]:
    with suppress(StoreError), snapshot(folder) as db:
        if db:
            return Runs(db).ids_with(source)
    return [run["run_id"] for run in collecting_runs(folder) if source in run["sources"]]
