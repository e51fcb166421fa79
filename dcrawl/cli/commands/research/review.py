"""`dcrawl review`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.commands.research.claim import result_json
from dcrawl.cli.commands.research.claims import claim_lines
from dcrawl.cli.printing import say, say_json


def declare(commands: Commands) -> None:
    parser = add_command(commands, "review", "record whether a claim's quote supports it")
    add_folder(parser)
    parser.add_argument("claim", metavar="N", help="the claim's number or id")
    parser.add_argument("--verdict", required=True, choices=("supports", "partly", "unsupported"))
    parser.add_argument("--by", required=True, metavar="NAME", help="the reviewer")
    parser.add_argument("--note", metavar="TEXT", help="why")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.claiming import Judgement, review

    result = review(arguments.folder, Judgement(arguments.claim, arguments.verdict, arguments.by, arguments.note))
    say_json(result_json(result)) if arguments.json else say(claim_lines(result.claim))
    return 0
