"""`dcrawl run --every`. Each run is a process of its own, so none can leak into the next or end the schedule."""

import signal
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
from dateutil.tz import gettz

from dcrawl.cli.printing import tell
from dcrawl.errors import UsageError
from dcrawl.job.values import seconds_in

_NAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_NAP_SECONDS = 0.2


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


def repeat(arguments: Namespace) -> int:
    """Returns when a signal says to stop. A time that passes during a run is skipped."""
    due = time.time()
    following = timetable(arguments.every, due)
    due = due if seconds_in(arguments.every) else following(due)
    options = {"--output": arguments.output, "--source": arguments.source}
    command = [
        sys.executable,
        "-P",
        "-m",
        "dcrawl",
        "run",
        *(f"{name}={value}" for name, value in options.items() if value),
    ]
    command += [f"--{name}" for name in ("json", "verbose") if getattr(arguments, name)]
    stop: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, frame: stop.append(received))
    restart = ["--restart"] * arguments.restart
    while not stop:
        if due > time.time():
            tell(f"Next run at {datetime.fromtimestamp(due, UTC).astimezone():%Y-%m-%d %H:%M:%S %Z}.")
        while not stop and time.time() < due:
            time.sleep(_NAP_SECONDS)
        if not stop:
            _run_once([*command, *restart, "--", *arguments.targets], stop)
            due, restart = following(time.time()), []
    return 0


def _run_once(command: list[str], stop: list[int]) -> None:
    with subprocess.Popen(command) as process:
        while not stop and process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_NAP_SECONDS)
        process.terminate()
    if process.returncode < 0 and not stop:
        tell(f"The run died ({signal.strsignal(-process.returncode)}); the next one resumes it.")
