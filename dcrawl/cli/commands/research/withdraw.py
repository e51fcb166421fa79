"""`dcrawl withdraw`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.commands.research.claim import result_json
from dcrawl.cli.printing import say, say_json


def declare(commands: Commands) -> None:
    parser = add_command(commands, "withdraw", "take back a claim; the ledger keeps it, and gains a row that says so")
    add_folder(parser)
    parser.add_argument("claim", metavar="N", help="the claim's number or id")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why")
    parser.add_argument("--by", metavar="NAME", help="who withdraws it")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.claiming import withdraw

    result = withdraw(arguments.folder, arguments.claim, arguments.reason, arguments.by)
    claim, verb = result.claim, "Withdrew" if result.is_new else "Already withdrawn:"
    say_json(result_json(result)) if arguments.json else say([f"{verb} claim [{claim.n}]: {claim.claim}"])
    return 0
