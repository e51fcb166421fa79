"""A run's figures as a file in Prometheus's text format, for node_exporter's textfile collector."""

import time
from contextlib import suppress
from pathlib import Path

from prometheus_client import CollectorRegistry, Gauge, write_to_textfile
from prometheus_client.parser import text_string_to_metric_families

from dcrawl.audit.summary import SourceSummary, Summary
from dcrawl.enums import RunOutcome

_LAST_COMPLETE = "last_complete_timestamp_seconds"
_START = b"# HELP dcrawl_"
# Each with its labels besides `collection`, since Prometheus sets `job` itself.
METRICS = {
    "run_outcome": (("outcome",), "1 for the last run's outcome, and 0 for the others."),
    "run_end_timestamp_seconds": ((), "When the last run ended."),
    _LAST_COMPLETE: ((), "When the last complete run ended; 0 if none has."),
    "run_duration_seconds": ((), "How long the last run collected."),
    "notifications_failed": ((), "Recipients that the last run could not reach."),
    "source_outcome": (("source", "outcome"), "1 for a source's outcome in the last run, and 0 for the others."),
    "requests": (("source",), "Requests in the last run."),
    "urls": (("source", "outcome"), "URLs that the last run settled."),
    "pending_urls": (("source",), "URLs that are left for a later run."),
    "rows": (("source", "table"), "Documents and records that the last run added."),
    "changes": (("source", "change"), "What the last run found new, changed or deleted, or withheld for an alert."),
    "alerts": (("source",), "Alerts of the last run."),
    "warnings": (("source",), "Warnings of the last run."),
    "hosts_put_off": (("source",), "Hosts that the last run left for later."),
}
_COUNTS = {
    "urls": ("fetched", "unchanged", "redirected", "blocked", "skipped"),
    "rows": ("documents", "records"),
    "changes": ("new", "changed", "deleted", "withheld"),
}


class _Figures:
    def __init__(self, collection: str) -> None:
        self.registry, self._collection = CollectorRegistry(), collection
        self._gauges = {
            name: Gauge(f"dcrawl_{name}", meaning, ("collection", *labels), registry=self.registry)
            for name, (labels, meaning) in METRICS.items()
        }

    def set(self, name: str, value: float, *labels: str) -> None:
        self._gauges[name].labels(self._collection, *labels).set(value)

    def set_source(self, source: SourceSummary) -> None:
        for outcome in RunOutcome:
            self.set("source_outcome", source.outcome is outcome, source.name, outcome)
        for name, counts in _COUNTS.items():
            for count in counts:
                self.set(name, source.counts[count], source.name, count)
        self.set("requests", source.counts["requests"], source.name)
        self.set("pending_urls", source.counts["pending"], source.name)
        for name, each in (("alerts", source.alerts), ("warnings", source.warnings), ("hosts_put_off", source.put_off)):
            self.set(name, len(each), source.name)


def write_metrics(path: Path, collection: str, summary: Summary | None, unsent: int) -> str | None:
    """Without a summary, the run failed before it had one. Returns what went wrong, if anything did."""
    figures, now, ended = _Figures(collection), time.time(), summary.outcome if summary else RunOutcome.FAILED
    for outcome in RunOutcome:
        figures.set("run_outcome", ended is outcome, outcome)
    figures.set("run_end_timestamp_seconds", now)
    figures.set("run_duration_seconds", summary.run.seconds if summary else 0)
    figures.set("notifications_failed", unsent)
    for source in summary.sources if summary else ():
        figures.set_source(source)
    try:
        if (earlier := _content_of(path)) is None:
            return f"the metrics were not written: {path} is another program's file"
        figures.set(_LAST_COMPLETE, now if ended is RunOutcome.COMPLETE else _last_complete(earlier, collection))
        path.parent.mkdir(parents=True, exist_ok=True)
        write_to_textfile(str(path), figures.registry)
    except OSError as error:
        return f"the metrics were not written to {path}: {error.strerror}"
    return None


def _content_of(path: Path) -> str | None:
    """None if it is not dcrawl's to replace."""
    if not path.is_file():
        return None if path.exists() else ""
    with path.open("rb") as file:
        start = file.read(len(_START))
        return (start + file.read()).decode(errors="replace") if _START.startswith(start) else None


def _last_complete(earlier: str, collection: str) -> float:
    with suppress(ValueError):
        for sample in (each for family in text_string_to_metric_families(earlier) for each in family.samples):
            if sample.name == f"dcrawl_{_LAST_COMPLETE}" and sample.labels.get("collection") == collection:
                return sample.value
    return 0
