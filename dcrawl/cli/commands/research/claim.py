"""`dcrawl claim`."""

from argparse import Namespace
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.commands.research.claims import details
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.errors import UsageError
from dcrawl.paths import local_path

if TYPE_CHECKING:
    from dcrawl.api.research.claiming import ClaimResult


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "claim",
        "add a claim to the ledger, if its quote is in the source",
        epilog="Exits 1, and shows the nearest passage, if it is not. With --file, the other claims are still added.",
    )
    add_folder(parser)
    parser.add_argument("text", nargs="?", metavar="TEXT", help="the claim, in your words")
    parser.add_argument("--doc", metavar="DOC", help="a doc_id from `dcrawl search`, or a URL")
    parser.add_argument("--quote", help="the source's words that support it")
    parser.add_argument("--file", type=local_path, metavar="FILE", help="many claims: JSON Lines with text, doc, quote")
    parser.add_argument("--question", metavar="ID", help="the sub-question that it serves")
    parser.add_argument(
        "--criterion", metavar="N", help="that sub-question's criterion which it meets, by number or text"
    )
    parser.add_argument("--contradicts", metavar="CLAIM", help="an earlier claim's number or id")
    parser.add_argument("--confidence", choices=("high", "medium", "low"), help="how sure you are")
    parser.add_argument("--by", metavar="NAME", help="its author")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.claiming import Proposal, QuoteRefused, claim

    own = {"TEXT": arguments.text, "--doc": arguments.doc, "--quote": arguments.quote}
    options = {name: getattr(arguments, name) for name in ("question", "criterion", "contradicts", "confidence", "by")}
    if arguments.file:
        if any(value is not None for value in own.values()):
            raise UsageError("with --file, each line has its own text, doc and quote")
        return _claim_file(arguments, options)
    if lacking := [name for name, value in own.items() if value is None]:
        raise UsageError(f"a claim needs {' and '.join(lacking)}; or give many with --file")
    try:
        result = claim(arguments.folder, Proposal(*own.values(), **options))
    except QuoteRefused as refusal:
        if arguments.json:
            error = "the quote is not in the document"
            say_json({"ok": False, "error": error, "url": refusal.url, "nearest": refusal.passage})
        raise
    say_json(result_json(result)) if arguments.json else _show(result)
    return 0


def result_json(result: "ClaimResult") -> dict[str, Any]:
    return {"ok": True, "new": result.is_new, **result.claim.as_json()}


def _claim_file(arguments: Namespace, defaults: dict[str, Any]) -> int:
    from dcrawl.api.research.claiming import Refusal, claim_many, read_proposals

    lines, read = zip(*read_proposals(arguments.file), strict=True)
    proposals = [
        replace(each, **{name: getattr(each, name) or usual for name, usual in defaults.items()}) for each in read
    ]
    results = list(zip(lines, claim_many(arguments.folder, proposals), strict=True))
    refused = sum(isinstance(result, Refusal) for _, result in results)
    if arguments.json:
        listed = [
            {"line": line, **({"ok": False, **asdict(each)} if isinstance(each, Refusal) else result_json(each))}
            for line, each in results
        ]
        say_json({"ok": not refused, "claims": listed})
    else:
        for line, each in results:
            tell(f"{arguments.file}:{line}: {each.error}") if isinstance(each, Refusal) else _show(each)
        if refused:
            tell(f"{refused:,} of {len(results):,} were refused. Mend those and try again; none is added twice.")
    return 1 if refused else 0


def _show(result: "ClaimResult") -> None:
    made, verb = result.claim, "Added" if result.is_new else "The ledger already has"
    say([f"{verb} claim [{made.n}], {made.claim_id}, from {made.url}"])
    say(f"    {line}" for line in details(made))
