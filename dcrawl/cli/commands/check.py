"""`dcrawl check`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import local_path


def declare(commands: Commands) -> None:
    parser = add_command(commands, "check", "validate a job file, without any request")
    parser.add_argument("job", type=local_path, metavar="JOB", help="a job file, in YAML or JSON")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.errors import BadJob
    from dcrawl.api.jobs import check

    try:
        job = check(arguments.job)
    except BadJob as error:
        if arguments.json:
            say_json({"ok": False, "errors": error.mistakes})
        raise
    if arguments.json:
        say_json({"ok": True, "output": job.output, "job": job.keys})
        return 0
    say([f"{arguments.job} is valid. It writes to {job.output}."])
    for source in job.sources:
        pace = "" if source.delay is None else f", {source.delay:g} s between requests"
        say([f"  {source.name}: {source.description}{pace}"])
    say(f"The next run updates the stored rows of {each}." for each in job.field_changes)
    if not job.has_contact and any(source.delay is not None for source in job.sources):
        say(["It has no `contact`; with one, a site's operator can reach you instead of blocking you."])
    return 0
