"""From what a run read of a source, and what earlier runs read, to its alerts."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.audit.alerts.alert import Alert, AlertType
from dcrawl.audit.alerts.drift import Drift, FillRate, Usual, drift_in, has_recovered
from dcrawl.job.sources.expect import Expect, Remedies
from dcrawl.wording import plural

ROWS = "(rows)"  # stands for a field that a page fills by having any row
LEAST_EARLIER_ROWS = 10


@dataclass
class FieldBaseline:
    """What earlier runs found of one field."""

    usual: Usual = field(default_factory=Usual)
    doubtful: FillRate = field(default_factory=FillRate)  # low readings that were too small to judge, added up
    alert: Alert | None = None  # that stands
    may_lack: int = 0  # rows, though it is required, since that was accepted


class PassTotal(NamedTuple):
    """The rows of a whole pass."""

    rows: int
    scope: str  # names what the job asked for
    refused: int  # pages, which may have had more


@dataclass
class Baseline:
    """What a source's records have been like. It is kept from run to run."""

    fields: dict[str, FieldBaseline] = field(default_factory=dict)
    total: PassTotal | None = None
    pass_alerts: list[Alert] = field(default_factory=list)  # which stand until the next whole pass
    rows_at_alert: dict[str, int] = field(default_factory=dict)  # by table, so that new rows do not dilute a deletion
    accepted_pass: int = 0
    accepted_rows: int | None = None  # in place of a greater `min_rows`

    def watched(self, expect: Expect) -> dict[str, bool]:
        """The fields whose absence may become an alert, and whether that is so only while no row has the field."""
        known = {name: past for name, past in self.fields.items() if past.usual.is_known and expect.drift}
        drifting = {name: past.usual.is_sparse for name, past in known.items() if name not in expect.optional}
        return drifting | dict.fromkeys(expect.required, False)


class TableSize(NamedTuple):
    """A table's rows, if all that the pass has read so far were published."""

    earlier: int  # current when the pass began
    deleted: int
    current: int


@dataclass(frozen=True, kw_only=True)
class Observations:
    """What one run read of a source."""

    source: str
    pass_number: int
    fields: Mapping[str, FillRate]
    misfits: Mapping[str, int]  # values that did not fit their type, by field
    samples: Mapping[str, str]  # by field, the URL of a row that lacks it
    example: str | None  # the URL of a page or reply that has had rows
    deletions: Mapping[str | None, str]  # by child table, or None for the source's own, a URL that shows one
    size: Callable[[str | None], TableSize]  # slow
    is_pass_over: bool
    is_pass_whole: bool
    total: PassTotal | None  # if every pass should find about as many rows
    deletes: bool  # what a whole pass lacks


@dataclass
class SourceJudgement:
    """The alerts and warnings of one run. A row is published unless it lacks a field that has an alert."""

    alerts: list[Alert] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    lacking: set[str] = field(default_factory=set)


def judge(
    seen: Observations, expect: Expect, remedies: Remedies, baseline: Baseline, *, accept: bool
) -> SourceJudgement:
    """Brings the baseline up to date too."""
    return _Judge(seen, expect, remedies, baseline, accept).judgement()


@dataclass
class _Judge:
    seen: Observations
    expect: Expect
    remedies: Remedies
    baseline: Baseline
    accept: bool
    result: SourceJudgement = field(default_factory=SourceJudgement)

    def judgement(self) -> SourceJudgement:
        fields = self.baseline.fields
        self.baseline.fields = {name: fields.get(name, FieldBaseline()) for name in self.seen.fields}
        for name, past in self.baseline.fields.items():
            reading = self.seen.fields[name]
            alert = self._drift(name, past, reading) or self._required(name, past, reading)
            if alert and self.accept:
                self._accepted(alert)
                lacking = reading.of - reading.filled if name in self.expect.required else 0
                self.baseline.fields[name] = FieldBaseline(Usual().after(reading), may_lack=lacking)
            elif alert:
                self.result.alerts.append(alert)
                self.result.lacking.add(name)
        self._judge_pass()
        return self.result

    def _drift(self, name: str, past: FieldBaseline, reading: FillRate) -> Alert | None:
        is_watched = self.expect.drift and name not in self.expect.optional and self.seen.pass_number > 1
        if is_watched and past.alert and not has_recovered(reading, past.usual):
            past.alert = self._drift_alert(name, past, reading) if reading.of else past.alert
            return past.alert
        is_low = is_watched and drift_in(reading, past.usual) is not Drift.NONE
        past.alert, so_far = None, reading.plus(past.doubtful)
        drift = drift_in(so_far, past.usual) if is_low else Drift.NONE
        if drift is Drift.CERTAIN and self._has_history():
            past.alert = self._drift_alert(name, past, so_far)
        elif drift is not Drift.NONE and not past.usual.is_sparse and reading.filled == 0:
            self.result.warnings.append(f"{self._fall(name, past, reading)}; that is too few rows for an alert")
        if drift is Drift.POSSIBLE and past.usual.is_known:
            past.doubtful = so_far
        elif reading.of and not past.alert:
            past.usual, past.doubtful = past.usual.after(reading), FillRate()
        return past.alert

    def _drift_alert(self, name: str, past: FieldBaseline, reading: FillRate) -> Alert:
        url = self.seen.samples.get(name) or (past.alert.url if past.alert else self.seen.example)
        shown = "rows" if name == ROWS else name
        return self._alert(AlertType.DRIFT, shown, url, self._fall(name, past, reading), self.remedies.drift)

    def _fall(self, name: str, past: FieldBaseline, reading: FillRate) -> str:
        usual = f"{past.usual.share:.0%}"
        if name == ROWS:
            return f"{reading.filled:,} of {plural(reading.of, 'page')} had a record, where {usual} used to"
        fall = f'the field "{name}" is filled in {reading.filled:,} of {plural(reading.of, "row")}, down from {usual}'
        misfits = self.seen.misfits.get(name)
        return fall + (f", since {plural(misfits, 'value')} did not fit its type" if misfits else "")

    def _required(self, name: str, past: FieldBaseline, reading: FillRate) -> Alert | None:
        lacking = reading.of - reading.filled
        if name not in self.expect.required or not (reading.lost or lacking > past.may_lack):
            return None
        problem = f'the required field "{name}" is missing from {lacking:,} of {plural(reading.of, "row")}'
        advice = f"Mend the field, or take it out of `required`. To publish such rows, {self.remedies.accept}."
        url = self.seen.samples.get(name, self.seen.example)
        return self._alert(AlertType.REQUIRED, name, url, problem, advice)

    def _judge_pass(self) -> None:
        seen, baseline = self.seen, self.baseline
        alerts = [*self._lost_rows(), *self._too_many_deleted(), *self._too_few_rows()]
        if alerts and alerts[0].type is AlertType.DRIFT:  # It is the cause of the others.
            del alerts[1:]
        if not (alerts or seen.is_pass_whole):
            alerts = baseline.pass_alerts
        if alerts and (self.accept or baseline.accepted_pass == seen.pass_number):
            for alert in alerts:
                self._accepted(alert)
            baseline.accepted_pass, alerts = seen.pass_number, []  # The pass may take more runs.
            if seen.is_pass_over:
                baseline.accepted_rows = seen.size(None).current
        baseline.pass_alerts = alerts
        self.result.alerts += alerts
        if seen.is_pass_whole and not alerts:
            baseline.total, baseline.rows_at_alert = seen.total or baseline.total, {}

    def _lost_rows(self) -> Iterator[Alert]:
        now, before = self.seen.total, self.baseline.total
        if not (now and self.expect.drift and self.seen.is_pass_whole and self.seen.pass_number > 1):
            return
        if before is None:  # An earlier release collected it, and kept no total.
            is_lost, earlier = now.rows == 0, ""
        else:
            # Where rows are deleted, `max_deleted` says how many may go.
            least = 1 if self.seen.deletes or before.scope != now.scope else before.rows / 2
            is_comparable = before.rows >= LEAST_EARLIER_ROWS and now.refused <= before.refused
            is_lost, earlier = is_comparable and now.rows < least, f", down from {before.rows:,}"
        if is_lost and self._has_history():
            problem = f"the pass found {plural(now.rows, 'row')}{earlier}"
            yield self._alert(AlertType.DRIFT, "rows", self.seen.example, problem, self.remedies.drift)

    def _too_many_deleted(self) -> Iterator[Alert]:
        if (most := self.expect.max_deleted) is None:
            return
        for child, url in sorted(self.seen.deletions.items(), key=lambda pair: pair[0] or ""):
            size = self.seen.size(child)
            earlier = max(size.deleted, min(size.earlier, self.baseline.rows_at_alert.get(child or "", size.earlier)))
            if earlier >= LEAST_EARLIER_ROWS and size.deleted > most * earlier:
                self.baseline.rows_at_alert[child or ""] = earlier
                problem = f"the pass would delete {size.deleted:,} of {plural(earlier, 'row')}"
                advice = f"If they are really gone, {self.remedies.accept}, or raise `max_deleted`."
                yield self._alert(AlertType.MAX_DELETED, child, url, problem + f" of {child}" * bool(child), advice)
                if child is None:  # Its children go with it.
                    return

    def _too_few_rows(self) -> Iterator[Alert]:
        least, baseline = self.expect.min_rows, self.baseline
        if not (least and self.seen.is_pass_over):
            return
        rows = self.seen.size(None).current
        if rows >= least:
            baseline.accepted_rows = None
        elif baseline.accepted_rows is None or rows < baseline.accepted_rows:
            url = self.seen.deletions.get(None) or self.seen.example
            problem = f"the pass leaves {plural(rows, 'row')}, and `min_rows` is {least:,}"
            advice = f"If there are really so few, {self.remedies.accept}, or lower `min_rows`."
            yield self._alert(AlertType.MIN_ROWS, None, url, problem, advice)

    def _has_history(self) -> bool:
        return self.seen.size(None).earlier >= LEAST_EARLIER_ROWS

    def _alert(self, kind: AlertType, name: str | None, url: str | None, problem: str, advice: str) -> Alert:
        return Alert(self.seen.source, kind, name, url, problem, advice)

    def _accepted(self, alert: Alert) -> None:
        self.result.warnings.append(f"taken as real: {alert.problem}")
