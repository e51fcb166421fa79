"""What there is to tell of some runs: the events, and a message that says what changed or broke."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from dcrawl.audit.alerts.alert import Alert
from dcrawl.audit.changes import Difference
from dcrawl.enums import Change, RunOutcome
from dcrawl.errors import DcrawlError
from dcrawl.job.notify import Event
from dcrawl.store.folder import Folder
from dcrawl.wording import plural

RunFacts = dict[str, Any]  # a run.json

_CHANGES = (Change.NEW, Change.CHANGED, Change.DELETED)
_MOST_LOOKED_AT, _MOST_SHOWN, _MOST_DETAILS, _LONGEST_LINE = 200, 8, 4, 400
# What a chat service would make a mention of, or a link that hides its target.
_ACTIVE = re.compile(r"(?<![\w.])@(?=\w)|<(?=[!@#/a-zA-Z])|\](?=\()")


@dataclass(frozen=True)
class Notification:
    """One message."""

    events: frozenset[Event]
    title: str
    body: str


def failure_message(name: str, cause: str) -> Notification:
    """For a run that could not start, or that left no account of itself."""
    return Notification(frozenset({Event.FAILED}), f"dcrawl {name}: failed", _as_text(cause.splitlines()))


def run_message(folder: Folder, runs: list[RunFacts], *, with_changes: bool) -> Notification:
    """Of the last run, and of those before it that nobody has been told of."""
    *earlier, last = runs
    counts = sum((Counter(run["counts"]) for run in runs), Counter[str]())
    events = {Event(run["outcome"]) for run in runs} | {Event.ALERT for run in runs if run.get("alerts")}
    lines = [f"{last['outcome'].capitalize()}: {last['reason']}.", *_alerts(last)]
    if earlier:
        lines.append(f"This also covers {plural(len(earlier), 'earlier run')} of which no message reached you.")
        troubled = [run for run in earlier if run["outcome"] != RunOutcome.COMPLETE]
        for run in troubled[-_MOST_SHOWN:]:
            lines += [f"Run {run['run_id']} was {run['outcome']}: {run['reason']}.", *_alerts(run)]
    changes = _changes(folder, [run["run_id"] for run in runs], lines) if with_changes else []
    totals = Counter({kind: counts[kind] for kind in _CHANGES}) | Counter(each.change for each in changes)
    events |= {Event.CHANGE} if totals.total() else set()
    for difference in sorted(changes, key=lambda each: each.change is Change.NEW)[:_MOST_SHOWN]:
        lines += islice(difference.lines(), 1 + _MOST_DETAILS)
    if totals.total() > min(len(changes), _MOST_SHOWN):
        lines.append("`dcrawl diff` shows all the changes" + (", given --since." if earlier else "."))
    if last["outcome"] != RunOutcome.COMPLETE or counts["blocked"]:
        lines.append(last["next_step"])
    headline = [plural(len(last["alerts"]), "alert") if last["alerts"] else last["outcome"]]
    headline += [f"{totals[kind]:,} {kind}" for kind in _CHANGES if totals[kind]]
    headline += [f"{last['counts']['blocked']:,} blocked"] * bool(last["counts"]["blocked"])
    title = f"dcrawl {last['job']['name']}: {', '.join(headline)}"
    return Notification(frozenset(events), title, _as_text([*lines, f"Run {last['run_id']}"]))


def _alerts(run: RunFacts) -> Iterator[str]:
    for alert in run.get("alerts", ())[:_MOST_SHOWN]:
        yield f"Alert in {alert['source']}: {Alert.from_json(alert).finding}"


def _changes(folder: Folder, run_ids: list[str], remarks: list[str]) -> list[Difference]:
    from dcrawl.audit.page_changes import all_differences  # It loads the parsers of HTML.

    try:
        return list(all_differences(folder, run_ids, most=_MOST_LOOKED_AT))
    except (DcrawlError, OSError) as error:  # The folder may be what has failed.
        remarks.append(f"The changes could not be read: {error}")
        return []


def _as_text(lines: list[str]) -> str:
    """Much of it is a server's words."""
    short = (line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in lines)
    printable = ("".join(each if each.isprintable() else " " for each in line) for line in short)
    return _ACTIVE.sub("\\g<0>\u200b", "\n".join(printable))
