"""What each run was asked to do, from its `run.json`, or else from the state or the runs around it."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcrawl.errors import StoreError
from dcrawl.job.model import Job
from dcrawl.job.recorded.rules import READERS
from dcrawl.job.recorded.sources import recorded_sources
from dcrawl.job.sources.addon import AddonSource
from dcrawl.job.sources.api import children_of
from dcrawl.job.sources.base import Source
from dcrawl.recovery.survey.damage import Damage
from dcrawl.recovery.survey.disk import run_named_in
from dcrawl.store.folder import read_rows
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.state.runs import is_fetch_run, moment_of

RECOVERED = "recovered"  # in a `run.json` that a recovery wrote in place of a lost one


class PastRuns:
    """The jobs, sources and passes of a damaged folder's runs."""

    def __init__(self, damage: Damage, root: Path, job: Job | None) -> None:
        """`job` stands in where no run's is left."""
        self._damage, self._root, self._given = damage, root, job
        self.ids = damage.run_ids
        self.facts = lru_cache(maxsize=64)(self._read_facts)
        self.job = lru_cache(maxsize=64)(self._find_job)
        self._sources = lru_cache(maxsize=8)(self._read_sources)
        self._sources_of = lru_cache(maxsize=64)(lambda run: self._sources(json.dumps(self.job(run)["sources"])))
        self.passes = lru_cache(maxsize=None)(self._find_passes)

    def sources(self, run_id: str) -> dict[str, Source]:
        """With their child tables."""
        return self._sources_of(run_id)

    @cached_property
    def latest_sources(self) -> dict[str, Source]:
        """Each as the last run that had it declared it."""
        return {name: source for run_id in self.ids for name, source in self.sources(run_id).items()}

    def owner(self, run_id: str, name: str) -> Source:
        """The source with this name, or with this child table."""
        sources = self.sources(run_id) if name in self.sources(run_id) else self.latest_sources
        if name in sources and sources[name].kind != "child":
            return sources[name]
        parents = (each for each in sources.values() if name in [child.name for child in children_of(each)])
        return next(parents, None) or AddonSource.model_construct(name=name, kind="scrapy")

    def given_job(self) -> dict[str, Any]:
        if self._given is None:
            raise StoreError(f"no run of {self._root} still has its job; give `dcrawl recover` the job file")
        return self._given.as_json()

    def build(self, run_id: str, source: str) -> str:
        """That of the code which read a run's pages, if it is known."""
        return str(self.job(run_id).get(READERS, {}).get(source, "unknown").rpartition("-")[0] or "unknown")

    def started_at(self, run_id: str) -> datetime:
        facts = self.facts(run_id)
        return datetime.fromisoformat(facts["started_at"]) if facts else moment_of(run_id)

    def has_ended(self, run_id: str) -> bool:
        """Whether its last start published all its rows, as one does that is not killed."""
        if run_id not in {*self._damage.seals.adopted, *self._damage.state.open_runs}:
            return True
        last = deque(events_in(self._root / "runs" / run_id / "diagnostics.jsonl"), 1)
        return [event.get("event") for event in last] == ["run_ended"] or (
            bool(self.facts(run_id)) and not self.passes(run_id)
        )

    def stated_count(self, run_id: str, *names: str) -> int | None:
        """What a run said of itself. One that was resumed since may have added more."""
        facts = self.facts(run_id)
        return None if facts is None or RECOVERED in facts else sum(facts["counts"].get(name, 0) for name in names)

    def _read_facts(self, run_id: str) -> dict[str, Any] | None:
        with suppress(KeyError, ValueError, TypeError):
            facts = dict(json.loads(self._damage.sound[f"runs/{run_id}/run.json"].read_bytes()))
            return facts if facts.keys() >= {"job", "sources", "counts", "started_at"} else None
        return None

    def _find_job(self, run_id: str) -> dict[str, Any]:
        state, facts = self._damage.state, self.facts(run_id)
        if facts:
            return dict(facts["job"])
        # Once a run is sealed, no signature covers what the state says of its job.
        if run_id in state.open_runs or (run_id in state.runs and not self._damage.is_strict):
            return state.runs[run_id].job
        before, after = [each for each in self.ids if each < run_id], [each for each in self.ids if each > run_id]
        near = (facts["job"] for facts in map(self.facts, [*reversed(before), *after]) if facts and facts["sources"])
        job = next((each for each in near if not is_fetch_run(each)), None) or self._last_resort()
        if run_id not in self._collecting:
            return {"name": job["name"], "ledger_csv": job["ledger_csv"], "sources": []}
        known = {source["name"] for source in job["sources"]}
        added = [
            each for each in (self._given.as_json()["sources"] if self._given else ()) if each["name"] not in known
        ]
        own = {name: value for name, value in job.items() if name in Job.model_fields}
        return own | {"sources": [*job["sources"], *added]}

    def _last_resort(self) -> dict[str, Any]:
        left = (
            [] if self._given else [facts["job"] for facts in map(self.facts, self.ids) if facts and facts["sources"]]
        )
        return left[-1] if left else self.given_job()

    @cached_property
    def _collecting(self) -> set[str | None]:
        return {run_named_in(name) for name in self._damage.files if name.startswith((f"{WARC_FOLDER}/", "urls/"))}

    def _read_sources(self, declared: str) -> dict[str, Source]:
        try:
            return recorded_sources(json.loads(declared))
        except ValidationError as error:
            if self._given:  # An earlier version of dcrawl may have taken keys that this one refuses.
                names = {source["name"] for source in json.loads(declared)}
                return {
                    each.name: each for n, each in self._given.table_sources if self._given.sources[n].name in names
                }
            cause = error.errors()[0]["msg"]
            raise StoreError(f"the job of a run of {self._root} cannot be read ({cause}); give the job file") from None

    def _find_passes(self, run_id: str) -> dict[str, int]:
        """Of the sources that a run collected."""
        facts = self.facts(run_id)
        stated = {name: each["pass"] for name, each in facts["sources"].items() if each["pass"]} if facts else {}
        if facts and run_id not in {*self._damage.seals.adopted, *self._damage.state.open_runs}:
            return stated
        if not (declared := [source["name"] for source in self.job(run_id)["sources"]]):
            return {}
        if found := stated | {name: number for name, number in self._in_rows(run_id) if name in declared}:
            return found
        earlier = {name: n for each in self.ids if each < run_id for name, n in self.passes(each).items()}
        return {name: earlier.get(name, 0) + 1 for name in declared if run_id in self._collecting}

    def _in_rows(self, run_id: str) -> Iterator[tuple[str, int]]:
        for table in self._damage.tables:
            for row in read_rows(self._damage.parts_with(table, [run_id]), ("run_id", "source", "pass")):
                if row["run_id"] == run_id and row["pass"]:
                    yield row["source"], row["pass"]


def events_in(diagnostics: Path) -> Iterator[dict[str, Any]]:
    with suppress(OSError), diagnostics.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError):
                yield dict(json.loads(line))
