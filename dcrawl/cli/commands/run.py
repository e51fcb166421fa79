"""`dcrawl run`."""

import signal
import sys
from argparse import Namespace
from datetime import datetime
from functools import partial

from dcrawl.cli.arguments import RUN_EXIT_CODES, Commands, add_command, add_verbose
from dcrawl.cli.printing import say_json, tell
from dcrawl.paths import locate


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "run", "run or resume a job, or crawl some URLs with the defaults", epilog=RUN_EXIT_CODES
    )
    add_verbose(parser)
    parser.add_argument("targets", nargs="+", metavar="JOB|URL", help="a job file, or one or more URLs")
    parser.add_argument(
        "-o", "--output", type=locate, metavar="FOLDER", help="default: the job's output, or out/<host>"
    )
    parser.add_argument("--source", metavar="NAME", help="collect only this source")
    parser.add_argument("--restart", action="store_true", help="drop pending work and start a new pass; rows are kept")
    parser.add_argument("--accept", action="store_true", help="take as real the changes that would raise an alert")
    parser.add_argument(
        "--every",
        metavar="WHEN",
        help='keep running: at an interval such as 6h, or by a cron expression such as "0 3 * * *"',
    )


def execute(arguments: Namespace) -> int:
    from dcrawl.background import loading_libraries

    with loading_libraries():
        from dcrawl.api.collecting import RunRequest, job_or_urls, run
        from dcrawl.cli.display import Display

    target = job_or_urls(arguments.targets)
    request = RunRequest(target, arguments.output, arguments.source, arguments.restart, arguments.accept)
    if arguments.every is not None:
        from dcrawl.api.scheduling import Schedule

        schedule = Schedule(request, arguments.every)
        schedule.follow(partial(_single_run, arguments), _UntilSignalled())
        return 0
    display = Display(verbose=arguments.verbose)
    done = run(request, display)
    display.finished(done)
    if arguments.json:
        say_json(done.as_json())
    return done.summary.outcome.exit_code


def _single_run(arguments: Namespace, is_first: bool) -> list[str]:
    """This command without `--every`. Only the first run restarts or accepts."""
    values = {"--output": arguments.output, "--source": arguments.source}
    switches = {"--json": arguments.json, "--verbose": arguments.verbose}
    switches |= {"--restart": arguments.restart, "--accept": arguments.accept} if is_first else {}
    options = [f"{name}={value}" for name, value in values.items() if value]
    options += [name for name, is_on in switches.items() if is_on]
    return [sys.executable, "-P", "-m", "dcrawl", "run", *options, "--", *arguments.targets]


class _UntilSignalled:
    """Shows a schedule on stderr. A signal that is ignored, as under nohup, stays so."""

    def __init__(self) -> None:
        self.wants_to_stop = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, self._stop)

    def _stop(self, number: int, frame: object) -> None:
        self.wants_to_stop = True

    def waiting(self, due: datetime) -> None:
        tell(f"Next run at {due.astimezone():%Y-%m-%d %H:%M:%S %Z}.")

    def run_died(self, cause: str) -> None:
        tell(f"The run died ({cause}); the next one resumes it.")

    def not_reported(self, problems: list[str]) -> None:
        tell(*(f"Warning: {problem}." for problem in problems))
