"""`dcrawl demo`."""

from argparse import Namespace
from pathlib import Path

from dcrawl.cli.arguments import Commands, add_command, add_verbose
from dcrawl.cli.printing import say_json
from dcrawl.paths import local_path


def declare(commands: Commands) -> None:
    parser = add_command(commands, "demo", "crawl a bundled sample web on this machine")
    add_verbose(parser)
    parser.add_argument(
        "-o", "--output", type=local_path, default=Path("out/demo"), metavar="FOLDER", help="default: out/demo"
    )


def execute(arguments: Namespace) -> int:
    from dcrawl.api.collecting import demo
    from dcrawl.cli.display import Display

    display = Display(verbose=arguments.verbose)
    done = demo(arguments.output, display)
    display.finished(done)
    if arguments.json:
        say_json(done.as_json())
    return done.summary.outcome.exit_code
