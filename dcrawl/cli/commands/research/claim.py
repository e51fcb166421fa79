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
    from dcrawl.api.research.translating import Translator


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
    parser.add_argument("--translation", metavar="TEXT", help="your translation of the quote, to be shown beside it")
    parser.add_argument("--translate", metavar="LANGUAGE", help="have the model translate each quote that has none")
    parser.add_argument("--model", metavar="NAME", help="for --translate, in place of the one that is set up")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.claiming import Proposal, QuoteRefused, claim

    own = {"TEXT": arguments.text, "--doc": arguments.doc, "--quote": arguments.quote}
    options = {name: getattr(arguments, name) for name in ("question", "criterion", "contradicts", "confidence", "by")}
    translator = _translator(arguments)
    if arguments.file:
        if any(value is not None for value in (*own.values(), arguments.translation)):
            raise UsageError("with --file, each line has its own text, doc, quote and translation")
        return _claim_file(arguments, options, translator)
    if lacking := [name for name, value in own.items() if value is None]:
        raise UsageError(f"a claim needs {' and '.join(lacking)}; or give many with --file")
    try:
        result = claim(arguments.folder, Proposal(*own.values(), **options | {"translation": arguments.translation}))
    except QuoteRefused as refusal:
        if arguments.json:
            error = "the quote is not in the document"
            say_json({"ok": False, "error": error, "url": refusal.url, "nearest": refusal.passage})
        raise
    if translator:
        translated = translator.translated(arguments.folder, [result.claim])
        result = replace(result, claim=translated.get(result.claim.claim_id, result.claim))
    say_json(result_json(result)) if arguments.json else _show(result)
    return _tell_failures(translator)


def _translator(arguments: Namespace) -> "Translator | None":
    if arguments.translate is None:
        if arguments.model:
            raise UsageError("--model is for --translate")
        return None
    if arguments.translation is not None:
        raise UsageError("give your own words in --translation, or a language in --translate, but not both")
    from dcrawl.api.research.translating import Translator

    translator = Translator(arguments.translate, arguments.model)
    tell(*translator.notes)
    return translator


def _tell_failures(translator: "Translator | None") -> int:
    if not (translator and translator.failures):
        return 0
    tell(*(f"Warning: {failure}." for failure in translator.failures))
    tell("The claims are in the ledger. The same command again adds only the translations that are lacking.")
    return 1


def result_json(result: "ClaimResult") -> dict[str, Any]:
    return {"ok": True, "new": result.is_new, **result.claim.as_json()}


def _claim_file(arguments: Namespace, defaults: dict[str, Any], translator: "Translator | None") -> int:
    from dcrawl.api.research.claiming import Refusal, claim_many, read_proposals

    lines, read = zip(*read_proposals(arguments.file), strict=True)
    proposals = [
        replace(each, **{name: getattr(each, name) or usual for name, usual in defaults.items()}) for each in read
    ]
    made = claim_many(arguments.folder, proposals)
    if translator:
        new = translator.translated(arguments.folder, [each.claim for each in made if not isinstance(each, Refusal)])
        made = [
            each if isinstance(each, Refusal) else replace(each, claim=new.get(each.claim.claim_id, each.claim))
            for each in made
        ]
    results = list(zip(lines, made, strict=True))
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
    return _tell_failures(translator) or int(bool(refused))


def _show(result: "ClaimResult") -> None:
    made, verb = result.claim, "Added" if result.is_new else "The ledger already has"
    say([f"{verb} claim [{made.n}], {made.claim_id}, from {made.url}"])
    say(f"    {line}" for line in details(made))
