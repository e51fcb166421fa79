"""`dcrawl schema`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say_json


def declare(commands: Commands) -> None:
    add_command(commands, "schema", "print the job file's JSON Schema, for an editor", takes_json=False)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.drafting import schema

    say_json(schema())
    return 0
