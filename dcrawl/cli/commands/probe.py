"""`dcrawl probe`."""

import sys
from argparse import Namespace
from dataclasses import asdict

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json, tell


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "probe", "say what an address is, and print a job for it", epilog="Exits 1 if it is blocked."
    )
    parser.add_argument("url", metavar="URL", help="a site, sitemap, feed, OAI-PMH endpoint or API")


def execute(arguments: Namespace) -> int:
    import logging

    from dcrawl.api.drafting import BlockedAddress, preset_hints, probe

    logging.getLogger().addHandler(logging.NullHandler())
    found = probe(arguments.url)
    if isinstance(found, BlockedAddress):
        block = found.block
        if arguments.json:
            say_json({"type": None, "blocker": {**asdict(block), "advice": found.advice}, "preset": found.preset})
        tell(f"{arguments.url}: blocked ({block.type}): {block.evidence}", found.advice, *preset_hints(found.preset))
        return 1
    say_json({**asdict(found.finding), "preset": found.preset}) if arguments.json else say(found.job.splitlines())
    for warning in () if arguments.json or sys.stdout.isatty() else found.finding.warnings:  # The job may go to a file.
        tell(f"Warning: {warning}")
    return 0
