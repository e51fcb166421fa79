"""`dcrawl search`, `claim`, `gate`, `report` and `cite`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.audit.summary import plural
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.errors import UsageError
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked

if TYPE_CHECKING:
    from dcrawl.evidence.gate import Gate
    from dcrawl.evidence.report import Report


def search(arguments: Namespace) -> int:
    from dcrawl.evidence.search import open_index

    folder, query, embedder = Folder.existing(arguments.folder), " ".join(arguments.query), None
    if arguments.model and not arguments.semantic:
        raise UsageError("--model goes with --semantic")
    with open_index(folder) as index:
        hits = index.search(query, arguments.limit)  # A bad query is refused before any model is loaded.
        if arguments.semantic:
            from dcrawl.evidence.embeddings import DEFAULT_MODEL, Embedder

            embedder = Embedder(arguments.model or DEFAULT_MODEL)
            index.embed(embedder, lambda done, total: tell(f"Embedding passages: {done:,} of {total:,} done."))
            hits = index.search(query, arguments.limit, embedder)
    if arguments.json:
        say_json(list(map(asdict, hits)))
        return 0
    for hit in hits:
        say([_line(f"{hit.title or hit.source} <{hit.url}>"), f"  --doc {hit.doc_id}", f"  {_line(hit.passage)}", ""])
    if not hits:
        unpublished = " A run is going, and its rows are searched once it publishes them." if is_locked(folder) else ""
        tell(f"No passage has any of those words.{unpublished}")
    return 0


def claim(arguments: Namespace) -> int:
    from dcrawl.api import claiming
    from dcrawl.api.claiming import Proposal, QuoteRefused

    filing = (arguments.question, arguments.criterion, arguments.contradicts)
    try:
        result = claiming.claim(arguments.folder, Proposal(arguments.text, arguments.doc, arguments.quote, *filing))
    except QuoteRefused as refusal:
        if arguments.json:
            say_json(
                {
                    "ok": False,
                    "error": "the quote is not in the document",
                    "url": refusal.url,
                    "nearest": refusal.passage,
                }
            )
        raise
    made, is_new = result.claim, result.is_new
    verb = "Added" if is_new else "The ledger already has"
    if arguments.json:
        say_json({"ok": True, "new": is_new, **made.as_json()})
    else:
        say([f"{verb} claim [{made.number}], {made.id}, from {made.row['source_url']}"])
    return 0


def gate(arguments: Namespace) -> int:
    from dcrawl.evidence.gate import Gate

    result = Gate(Folder.existing(arguments.folder))
    say_json(result.as_json()) if arguments.json else say(_gate_lines(result))
    return 0 if result.passed else 1


def report(arguments: Namespace) -> int:
    from dcrawl.evidence.answers import read_answer
    from dcrawl.evidence.report import Findings, Report, destination

    folder = Folder.existing(arguments.folder)
    home = destination(folder.root, arguments.output)
    return deliver(Report(folder, Findings(arguments.answer and read_answer(arguments.answer))), home, arguments)


def deliver(made: "Report", home: Path, arguments: Namespace, **more: object) -> int:
    html, markdown = made.write(home)
    if arguments.json:
        say_json({**made.as_json(), "html": str(html), "markdown": str(markdown), **more})
    else:
        passing = "passed" if made.gate.passed else "has not passed"
        say([f"{made.outcome.capitalize()}: {made.reason}.", f"It {passing} the gate: {made.gate.verdict}."])
        say([f"Wrote {html} and {markdown}."])
    return made.outcome.exit_code


def cite(arguments: Namespace) -> int:
    from dcrawl.evidence.bibliography import bibtex, ris, style_file, styled
    from dcrawl.evidence.references import references
    from dcrawl.evidence.report import destination, write_file

    folder = Folder.existing(arguments.folder)
    home, style = destination(folder.root, arguments.output), arguments.style and style_file(arguments.style)
    items = references(folder, claimed_only=arguments.claimed)
    entries = styled(items, style) if style and items else []
    written = {"bib": bibtex(items), "ris": ris(items), "json": [json.dumps(items, indent=1, ensure_ascii=False), "\n"]}
    written |= {"txt": [f"{entry}\n" for entry in entries]} if style else {}
    paths = [str(write_file(home / f"references.{kind}", pieces)) for kind, pieces in written.items()]
    if arguments.json:
        say_json({"references": len(items), "files": paths, "styled": entries})
    else:
        say(entries)
        tell(f"Wrote {plural(len(items), 'reference')} to {', '.join(paths)}.")
    return 0


def _line(text: str) -> str:
    return " ".join(text.split())


def _gate_lines(result: "Gate") -> Iterator[str]:
    for each in result.coverage:
        part = each.part
        yield f"{each.status:<10}{part.id}" + (f": {part.question}" if part.question != part.id else "")
        yield from (f"{'':<12}[{claim.number}] {claim.row['claim']}" for claim in each.claims)
        yield from (f"{'':<12}! {lack}" for lack in each.lacks)
    yield from [""] * bool(result.coverage)
    yield from (f"{name:<10}{check.score}  {check.reason}" for name, check in result.checks.items())
    yield from (f"Not checked: {note}" for note in result.verification.not_checked)
    yield f"Passed: {result.verdict}." if result.passed else f"Not passed: {result.verdict}. It takes 8, and no 0."
