"""`dcrawl claim`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "claim",
        "add a claim to the ledger, if its quote is in the source",
        epilog="Exits 1, and shows the nearest passage, if it is not.",
    )
    add_folder(parser)
    parser.add_argument("text", metavar="TEXT", help="the claim, in your words")
    parser.add_argument("--doc", required=True, metavar="ID", help="a doc_id from `dcrawl search`")
    parser.add_argument("--quote", required=True, help="the source's words that support it")
    parser.add_argument("--question", metavar="ID", help="the sub-question that it serves")
    parser.add_argument(
        "--criterion", metavar="N", help="that sub-question's criterion which it meets, by number or text"
    )
    parser.add_argument("--contradicts", metavar="CLAIM", help="an earlier claim's number or id")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.claiming import Proposal, QuoteRefused, claim

    filing = (arguments.question, arguments.criterion, arguments.contradicts)
    try:
        result = claim(arguments.folder, Proposal(arguments.text, arguments.doc, arguments.quote, *filing))
    except QuoteRefused as refusal:
        if arguments.json:
            error = "the quote is not in the document"
            say_json({"ok": False, "error": error, "url": refusal.url, "nearest": refusal.passage})
        raise
    made, verb = result.claim, "Added" if result.is_new else "The ledger already has"
    if arguments.json:
        say_json({"ok": True, "new": result.is_new, **made.as_json()})
    else:
        say([f"{verb} claim [{made.number}], {made.id}, from {made.row['source_url']}"])
    return 0
