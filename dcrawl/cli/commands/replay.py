"""`dcrawl replay`."""

from argparse import Namespace

from dcrawl.cli.arguments import RUN_EXIT_CODES, Commands, add_command, add_verbose
from dcrawl.cli.printing import alert_lines, counts_line, say_json, tell
from dcrawl.paths import local_path, locate
from dcrawl.wording import plural

_MOST_FAULTS = 10


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "replay", "rebuild the tables from the WARC in a job's output, offline", epilog=RUN_EXIT_CODES
    )
    add_verbose(parser)
    parser.add_argument("job", type=local_path, metavar="JOB", help="the job as it is to be now")
    parser.add_argument("-o", "--output", type=local_path, metavar="NEW", required=True, help="a new folder")
    parser.add_argument("--from", dest="recorded", type=locate, metavar="FOLDER", help="default: the job's output")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.collecting import replay
    from dcrawl.cli.display import Display, warning_lines

    display = Display(verbose=arguments.verbose, announces=False)
    done = replay(arguments.job, arguments.output, arguments.recorded, display)
    tell(f"Replayed {plural(len(done.passes), 'pass', 'passes')} into {done.output}: {counts_line(done.counts)}")
    faults = done.earlier_faults
    faults[_MOST_FAULTS:] = [f"and {len(faults) - _MOST_FAULTS:,} more"] * (len(faults) > _MOST_FAULTS)
    tell(*(f"  {fault}" for fault in faults), *alert_lines(done.as_json()["alerts"]))
    tell(*(f"  Left out: what `dcrawl {name[1:]}` added, as it is no source of the job." for name in done.left_out))
    tell(*warning_lines(done.warnings), f"The last is {done.summary.outcome}: {done.summary.reason}.")
    if arguments.json:
        say_json(done.as_json())
    return done.summary.outcome.exit_code
