"""`dcrawl init`."""

import shlex
from argparse import Namespace
from pathlib import Path

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say
from dcrawl.errors import UsageError
from dcrawl.paths import local_path


def declare(commands: Commands) -> None:
    parser = add_command(commands, "init", "write a commented job file", takes_json=False)
    parser.add_argument(
        "example",
        nargs="?",
        metavar="EXAMPLE",
        help="site (the default), listing, sitemap, api, feed, repository, journals, dois, pubmed, graphql, "
        "archive, database, files, research or identifiers",
    )
    parser.add_argument(
        "-o", "--output", type=local_path, default=Path("job.yaml"), metavar="FILE", help="default: job.yaml"
    )
    parser.add_argument(
        "--from",
        dest="config",
        type=local_path,
        metavar="FILE",
        help="take the limits of a D Research research.config.json",
    )


def execute(arguments: Namespace) -> int:
    from dcrawl.api.drafting import init, init_from_config

    if arguments.config and arguments.example:
        raise UsageError("give an example or --from, not both")
    if arguments.config:
        new = init_from_config(arguments.output, arguments.config)
    else:
        new = init(arguments.output, arguments.example or "site")
    say([f"Wrote {new.path}. Put your own URLs in it, then: dcrawl run {shlex.quote(str(new.path))}", *new.notes])
    if new.unused_keys:
        say([f"These keys of {arguments.config} were not used:", *(f"  {key}" for key in new.unused_keys)])
    return 0
