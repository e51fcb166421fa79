"""`dcrawl snowball`."""

from argparse import Namespace

from dcrawl.cli.arguments import RUN_EXIT_CODES, Commands, add_command, add_verbose
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.paths import local_path, locate
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "snowball", "follow the references and citations of works through OpenAlex", epilog=RUN_EXIT_CODES
    )
    add_verbose(parser)
    parser.add_argument("job", type=local_path, metavar="JOB", help="the collection's job file")
    parser.add_argument("works", nargs="*", metavar="WORK", help="a work's id or DOI; default: those included so far")
    parser.add_argument(
        "--direction", choices=("both", "references", "citations"), default="both", help="default: both"
    )
    parser.add_argument("--depth", type=int, default=1, metavar="N", help="steps from a chosen work; default: 1")
    parser.add_argument(
        "--max-records", type=int, default=1000, metavar="N", help="the budget: new works in this run; default: 1000"
    )
    parser.add_argument("--restart", action="store_true", help="drop what an earlier snowball left; rows are kept")
    parser.add_argument("-o", "--output", type=locate, metavar="FOLDER", help="default: the job's output")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.literature.snowballing import SnowballRequest, snowball
    from dcrawl.cli.display import Display

    names = ("job", "works", "depth", "direction", "max_records", "restart", "output")
    display = Display(verbose=arguments.verbose)
    done = snowball(SnowballRequest(*(getattr(arguments, name) for name in names)), display)
    display.finished(done.run)
    tell(*(f"Not followed, as it has no DOI, PMID or OpenAlex id: {work}" for work in done.unidentified))
    if arguments.json:
        say_json(done.as_json())
    else:
        added = f"{plural(done.new_records, 'record')} of works and {plural(done.new_edges, 'edge')}"
        say([f"Added {added}, from {plural(done.chosen, 'chosen work') if done.chosen else 'what was pending'}."])
    return done.outcome.exit_code
