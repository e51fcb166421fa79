"""Runs that repeat. Each is a process of its own, so none can leak into the next or end the schedule."""

import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

from cronsim import CronSim, CronSimError
from dateutil.tz import gettz

from dcrawl.api.collecting import RunRequest, job_and_sources
from dcrawl.api.monitoring import report_failure
from dcrawl.errors import UsageError
from dcrawl.job.values import seconds_in

_NAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_NAP_SECONDS = 0.2
_SET_BACK_SECONDS = 60


class ScheduleObserver(Protocol):
    """Is told how a schedule goes, and says when it is to end."""

    @property
    def wants_to_stop(self) -> bool: ...

    def waiting(self, due: datetime) -> None: ...

    def run_died(self, cause: str) -> None:
        """A signal ended a run's process. The next run resumes it."""

    def not_reported(self, problems: list[str]) -> None:
        """Why a notification or the metrics could not tell of a run that died, or could not start."""


class Schedule:
    """The times at which a job is to run. A bad job or `when` is refused at once."""

    def __init__(self, request: RunRequest, when: str) -> None:
        self._request, self._job = request, job_and_sources(request)[0]
        start = time.time()
        self._following = timetable(when, start)
        self._first = start if seconds_in(when) else self._following(start)

    def follow(self, command: Callable[[bool], Sequence[str]], observer: ScheduleObserver) -> None:
        """Execute `command(is_first)` at each time. A time during a run is skipped."""
        due, is_first = self._first, True
        while not observer.wants_to_stop:
            if due > time.time():
                observer.waiting(datetime.fromtimestamp(due, UTC))
            self._wait(due, observer)
            if not observer.wants_to_stop:
                self._run_once(command(is_first), observer)
                due, is_first = self._following(time.time()), False

    def _wait(self, due: float, observer: ScheduleObserver) -> None:
        seen = time.time()
        while not observer.wants_to_stop and (now := time.time()) < due:
            if now < seen - _SET_BACK_SECONDS:  # The clock was fast when `due` was worked out.
                due = min(due, self._following(now))
                observer.waiting(datetime.fromtimestamp(due, UTC))
            seen = now
            time.sleep(_NAP_SECONDS)

    def _run_once(self, command: Sequence[str], observer: ScheduleObserver) -> None:
        """What the run cannot report itself is reported by the job as it last could be read."""
        try:
            self._job = job_and_sources(self._request)[0]
        except UsageError as error:
            observer.not_reported(report_failure(self._job, str(error)))
        if cause := _death_of(command, observer):
            observer.run_died(cause)
            observer.not_reported(report_failure(self._job, f"The run died ({cause}); the next one resumes it."))


def timetable(when: str, start: float) -> Callable[[float], float]:
    """From a moment, the first run that is due after it. An interval starts at once; cron goes by local time."""
    when = _NAMES.get(when.strip().lower(), when.strip())
    if interval := seconds_in(when):
        return lambda now: start + interval * ((now - start) // interval + 1)

    def by_cron(now: float) -> float:
        return next(CronSim(when, datetime.fromtimestamp(now, gettz()))).timestamp()

    try:
        by_cron(start)
    except (CronSimError, StopIteration) as error:
        cause = f" ({error})" if len(when.split()) >= 5 and str(error) else ""
        raise UsageError(
            "--every takes an interval such as 30m, 6h or 1d, "
            f'or a cron expression such as "0 3 * * *", not "{when}"{cause}'
        ) from None
    return by_cron


def _death_of(command: Sequence[str], observer: ScheduleObserver) -> str | None:
    """Execute it. Returns the signal that ended it, if that was not the schedule's."""
    with subprocess.Popen(command) as process:
        while not observer.wants_to_stop and process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_NAP_SECONDS)
        process.terminate()
    return str(signal.strsignal(-process.returncode)) if process.returncode < 0 and not observer.wants_to_stop else None
