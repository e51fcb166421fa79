"""How a run went: its outcome, the reason, its counts, and what to do next."""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from dcrawl.audit.alerts.alert import Alert
from dcrawl.enums import RunOutcome, SkipReason
from dcrawl.store.state.database import Database
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.runs import SNOWBALL_SOURCE, RunRecord, Runs, SourceRecord, SourceRunRecord, Tally, is_fetch_run
from dcrawl.store.state_file.pointer import moved_to
from dcrawl.tables import FORMAT_VERSION
from dcrawl.version import VERSION
from dcrawl.wording import plural

# Counts that decide the outcome.
ANSWERS = "answers"  # pages that were usable, or whose absence told something
LISTINGS = "listings"
BROKEN_LISTINGS = "broken_listings"
PARTIAL_PAGES = "partial_pages"  # Their `actions` may have left something out.
SHORTFALL = "shortfall:"  # and why the pass may lack something
WITHHELD = "withheld"  # versions of records that an alert kept out of the table
IDLE = "idle"  # The earlier source gave it nothing new to ask for.

COUNTS = (
    "documents", "records", "blocked", "skipped", "pending", "fetched", "unchanged", "redirected", "duplicates",
    "new", "changed", "deleted", "requests", "withheld", "reread",
)  # fmt: skip
_WITHHELD_EARLIER = "that an alert withheld earlier in this pass must wait for the next"
INVALID = "invalid:"  # and a field's name
WARNING = "warning:"  # and its text
ALERT = "alert:"  # and its JSON
SKIPPED = "skipped:"  # and the reason
_UNFINISHED = "`actions` did not finish"
_DEEP = SKIPPED + SkipReason.TOO_DEEP


class LiveCounts(NamedTuple):
    """What a run knows of itself since its last checkpoint."""

    tally: Tally
    pending: dict[str, int]  # by source. One that is missing is counted, which is slow, and added.


class Ending(Enum):
    """Why a run is no longer going."""

    FINISHED = auto()
    INTERRUPTED = auto()
    SUPERSEDED = auto()  # it was never finished, and a different run has taken the folder
    BROKE_DOWN = auto()


@dataclass
class SourceSummary:
    """How one source fared in a run."""

    name: str
    pass_number: int | None
    outcome: RunOutcome
    reason: str
    counts: dict[str, int]
    put_off: dict[str, str] = field(default_factory=dict)
    invalid_values: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    skip_reasons: dict[str, int] = field(default_factory=dict)
    too_deep: int = 0  # URLs of the whole pass, once nothing is pending
    is_usable: bool = False

    def as_json(self) -> dict[str, Any]:
        names = ("outcome", "reason", "counts", "skip_reasons", "too_deep", "put_off", "invalid_values", "warnings")
        return {"pass": self.pass_number, **{name: getattr(self, name) for name in names}}


@dataclass
class Summary:
    """How a run went. As JSON, it is `run.json`."""

    run: RunRecord
    ending: Ending
    outcome: RunOutcome
    reason: str
    sources: list[SourceSummary]
    ended_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(source.counts.get(name, 0) for source in self.sources) for name in COUNTS}

    @property
    def skip_reasons(self) -> Counter[str]:
        return sum((Counter(source.skip_reasons) for source in self.sources), Counter())

    @property
    def alerts(self) -> list[Alert]:
        return [alert for source in self.sources for alert in source.alerts]

    @property
    def started_at(self) -> datetime:
        return datetime.fromtimestamp(self.run.started_at, UTC)

    @property
    def next_step(self) -> str:
        deep = [source.name for source in self.sources if source.too_deep]
        where = f" in {', '.join(deep)}" if len(self.sources) > 1 else ""
        return self._first_step + (f" To follow the deeper links, raise `max_depth`{where}." if deep else "")

    @property
    def _first_step(self) -> str:
        counts, put_off = self.counts, any(source.put_off for source in self.sources)
        if self.ending is Ending.BROKE_DOWN:
            return "Put that right and run the same command again; it resumes from its last checkpoint."
        if is_fetch_run(self.run.job):
            return "`dcrawl fetch` adds another page, or a later version of this one."
        if self.ending is Ending.INTERRUPTED:
            return "Run the same command again to resume."
        if self.run.sources == [SNOWBALL_SOURCE]:
            if counts["pending"]:
                return "Run `dcrawl snowball` again to go on with what is pending."
            if self.outcome is not RunOutcome.COMPLETE:
                return "The blocker report says what was refused. The same command asks for it again."
            return "`dcrawl screen` has the works that are new."
        if self.alerts:
            return " ".join(["The last good rows stay current.", *dict.fromkeys(each.advice for each in self.alerts)])
        if put_off:
            return "Run the job again later; it goes back to the hosts that were put off."
        if counts["pending"] or any(source.pass_number is None for source in self.sources):
            return "Run the job again to go on with what is pending, or raise the limit."
        if _WITHHELD_EARLIER in self.reason:
            return "Run the job again to read the withheld rows."
        if counts["blocked"]:
            return "The blocker report says what was refused, and how else it could be had."
        if _UNFINISHED in self.reason:
            return "The warnings say why; mend the `actions`, and run the job again."
        if self.outcome is not RunOutcome.COMPLETE:
            return "Check the job's addresses; `dcrawl why FOLDER URL` says what became of one."
        return "Run the job again at any time to add what has changed."

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "run_id": self.run.id,
            "outcome": self.outcome,
            "reason": self.reason,
            "next_step": self.next_step,
            "started_at": self.started_at.isoformat(),
            "ended_at": self.ended_at.isoformat(),
            "seconds": round(self.run.seconds, 3),
            "resumes": self.run.starts - 1,
            "counts": self.counts,
            "alerts": [alert.as_json() for alert in self.alerts],
            "sources": {source.name: source.as_json() for source in self.sources},
            "versions": {"dcrawl": VERSION},
            "job": self.run.job,
        }


def summary_from(run: RunRecord, facts: dict[str, Any]) -> Summary:
    """A sealed run's, from its run.json."""
    sources = []
    for name, source in facts["sources"].items():
        own = {key: source[key] for key in ("reason", "counts", "put_off", "invalid_values", "warnings")}
        own |= {key: source[key] for key in ("skip_reasons", "too_deep") if key in source}
        sources.append(SourceSummary(name, source["pass"], RunOutcome(source["outcome"]), **own))
        sources[-1].alerts = [Alert.from_json(each) for each in facts.get("alerts", ()) if each["source"] == name]
    ended_at = datetime.fromisoformat(facts["ended_at"])
    return Summary(run, Ending.FINISHED, RunOutcome(facts["outcome"]), facts["reason"], sources, ended_at)


def summarise(
    db: Database, run: RunRecord, ending: Ending = Ending.FINISHED, error: str = "", *, live: LiveCounts | None = None
) -> Summary:
    runs, (tally, pending_by_source) = Runs(db), live or (Tally(db, run.id), {})
    source_runs, known = runs.source_runs(run.id), runs.sources()
    follow_none = {keys["name"] for keys in run.job.get("sources", ()) if keys.get("max_depth") == 0}  # by choice
    sources = []
    for name in run.sources:
        if name not in pending_by_source:
            pending_by_source[name] = pending_in(db, known[name]) if name in known else 0
        counts = Counter({**tally.by_source[name], "pending": pending_by_source[name]})
        source = _summarise_source(runs, name, source_runs.get(name), counts)
        if (
            name in known
            and known[name].shape["fields"]
            and counts["new"]
            and not counts["records"] + counts["unchanged_rows"] + counts["unchanged"]
        ):
            source.warnings.append("no page gave a record; check the selectors in `rows` and `fields`")
        is_judged = not live and source.outcome is RunOutcome.COMPLETE and name not in follow_none
        if is_judged and runs.pass_count(name, source.pass_number or 0, _DEEP):
            source.too_deep = Frontier(db, known[name].id).count_too_deep()
            source.reason = _nothing_pending(source.too_deep)
        sources.append(source)
    if ending is Ending.BROKE_DOWN:
        return Summary(run, ending, RunOutcome.FAILED, error, sources)
    short = [source for source in sources if source.outcome is not RunOutcome.COMPLETE]
    usable = any(source.is_usable for source in sources)
    outcome = RunOutcome.COMPLETE if not short else RunOutcome.PARTIAL if usable else RunOutcome.FAILED
    reasons = [source.reason if len(sources) == 1 else f"{source.name}: {source.reason}" for source in short]
    if short and ending is not Ending.FINISHED:
        reasons.insert(0, "a signal stopped the run" if ending is Ending.INTERRUPTED else "the run was not resumed")
    reason = "; ".join(reasons) or _nothing_pending(sum(source.too_deep for source in sources))
    return Summary(run, ending, outcome, reason, sources)


def pending_in(db: Database, source: SourceRecord) -> int:
    """Also for a reader of a folder whose queue is in a cluster's database."""
    pointer = moved_to(db.execute)
    return pointer.pending.get(source.name, 0) if pointer else Frontier(db, source.id).pending


def _nothing_pending(too_deep: int) -> str:
    left = f", but {plural(too_deep, 'linked URL was', 'linked URLs were')} left beyond `max_depth`"
    return "nothing is pending" + left * bool(too_deep)


def _summarise_source(runs: Runs, name: str, source_run: SourceRunRecord | None, counts: Counter[str]) -> SourceSummary:
    shown = {count: counts[count] for count in COUNTS}
    if source_run is None:
        return SourceSummary(name, None, RunOutcome.PARTIAL, "the run ended before its turn", shown)
    # A run that only finds the last few URLs of a good pass missing has not failed.
    earlier = not source_run.put_off and runs.pass_count(name, source_run.pass_number, ANSWERS)
    usable = bool(counts[ANSWERS] or earlier or (counts[LISTINGS] and not counts["blocked"] and not source_run.put_off))
    is_content = usable or counts[IDLE]
    reasons = [] if is_content or not source_run.ended else [_nothing_usable(counts)]
    if counts["pending"] or not source_run.ended:
        reasons.append(_why_pending(source_run, counts["pending"]))
    if broken := runs.pass_count(name, source_run.pass_number, BROKEN_LISTINGS):
        reasons.append(f"{plural(broken, 'sitemap or listing', 'sitemaps or listings')} could not be read to the end")
    if unfinished := runs.pass_count(name, source_run.pass_number, PARTIAL_PAGES):
        reasons.append(f"{_UNFINISHED} on {plural(unfinished, 'page')}")
    reasons += runs.pass_count_names(name, source_run.pass_number, SHORTFALL)
    alerts = [Alert.from_json(json.loads(key.removeprefix(ALERT))) for key in sorted(counts) if key.startswith(ALERT)]
    reasons += [f"its records raised {plural(len(alerts), 'alert')}"] if alerts else []
    if not alerts and (withheld := runs.pass_count(name, source_run.pass_number, WITHHELD)):
        reasons.append(f"{plural(withheld, 'row')} {_WITHHELD_EARLIER}")
    outcome = RunOutcome.FAILED if not is_content else RunOutcome.PARTIAL if reasons else RunOutcome.COMPLETE
    summary = SourceSummary(
        name, source_run.pass_number, outcome, "; ".join(reasons) or "nothing is pending", shown, source_run.put_off
    )
    summary.is_usable, summary.alerts = usable or bool(alerts and is_content), alerts
    summary.warnings = [key.removeprefix(WARNING) for key in counts if key.startswith(WARNING)]
    skips = Counter({key.removeprefix(SKIPPED): n for key, n in counts.items() if key.startswith(SKIPPED)})
    summary.skip_reasons = dict(skips.most_common())
    summary.invalid_values = {key.removeprefix(INVALID): n for key, n in counts.items() if key.startswith(INVALID)}
    for column, count in summary.invalid_values.items():
        if any(alert.field == column for alert in alerts):
            continue
        summary.warnings.append(
            f'{plural(count, "value")} of the field "{column}" did not fit and became null; `data` has what came, and '
            "`regex` or `locale` may help"
        )
    if repeated := counts["repeated_keys"]:
        summary.warnings.append(
            f"{plural(repeated, 'record')} had the key of a different one in this pass; is `key` unique?"
        )
    return summary


def _nothing_usable(counts: Counter[str]) -> str:
    causes: list[str] = []
    for fate in ("blocked:", SKIPPED):
        kinds = sorted(((n, key.removeprefix(fate)) for key, n in counts.items() if key.startswith(fate)), reverse=True)
        if kinds and not causes:
            causes.append(f"{fate} " + ", ".join(f"{n:,} {kind}" for n, kind in kinds))
            causes += ["`access.allow_private` allows those"] * (kinds[0][1] == SkipReason.PRIVATE_ADDRESS)
    return "no URL gave a usable answer" + (f" ({'; '.join(causes)})" if causes else "")


def _why_pending(source_run: SourceRunRecord, pending: int) -> str:
    causes = [f"{source_run.cut_by} was reached"] if source_run.cut_by else []
    if len(source_run.put_off) == 1:
        causes += [f"{host} was put off ({reason})" for host, reason in source_run.put_off.items()]
    elif source_run.put_off:
        causes.append(f"{len(source_run.put_off):,} hosts were put off")
    return f"{plural(pending, 'URL is', 'URLs are')} pending" + (f" because {' and '.join(causes)}" if causes else "")
