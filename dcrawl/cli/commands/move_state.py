"""`dcrawl move-state`."""

from argparse import Namespace
from dataclasses import asdict

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import locate
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    epilog = "The folder then needs no database. A run with a `cluster` moves the state there again."
    summary = "move a folder's state back from a cluster's database"
    parser = add_command(commands, "move-state", summary, epilog=epilog)
    parser.add_argument("job", type=locate, metavar="JOB", help="the job file, or its output folder")
    parser.add_argument("-o", "--output", type=locate, metavar="FOLDER", help="in place of the job's output folder")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.keeping.moving import move_state

    done = move_state(arguments.job, arguments.output)
    if arguments.json:
        say_json(asdict(done))
    elif done.moved:
        say([f"The state is now in {done.output}, with {plural(done.pending, 'URL')} pending."])
    else:
        say([f"The state is in {done.output} already."])
    return 0
