"""`dcrawl redact`."""

from argparse import Namespace
from dataclasses import asdict
from itertools import islice

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json
from dcrawl.wording import plural

_MOST_SHOWN = 200


def declare(commands: Commands) -> None:
    parser = add_command(commands, "redact", "remove a URL's content from a collection, for good")
    add_folder(parser)
    parser.add_argument("url", metavar="URL")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="kept with the tombstone")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.keeping.redacting import redact

    done = redact(arguments.folder, arguments.url, arguments.reason)
    if arguments.json:
        say_json(asdict(done))
        return 0
    had = plural(done.rows, "row") if done.rows else "no rows"
    say([f"Redacted {', '.join(done.urls)}, which had {had}. It will not be fetched again."])
    if done.kept:
        say(["These are kept; redact each that must go too:"])
        say(f"  {other} {tie}" for other, tie in islice(done.kept.items(), _MOST_SHOWN))
    if len(done.kept) > _MOST_SHOWN:
        say([f"  and {len(done.kept) - _MOST_SHOWN:,} more"])
    return 0
