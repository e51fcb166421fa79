"""`dcrawl why`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.inspecting import UrlFate

_HISTORY_SHOWN = 8


def declare(commands: Commands) -> None:
    parser = add_command(commands, "why", "say what became of a URL")
    add_folder(parser)
    parser.add_argument("url", metavar="URL", help="in any spelling that leads to the same page")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.inspecting import why

    fate = why(arguments.folder, arguments.url, most=None if arguments.json else _HISTORY_SHOWN)
    say_json(fate) if arguments.json else say(_lines(fate))
    return 0


def _lines(fate: "UrlFate") -> Iterator[str]:
    from dcrawl.api.inspecting import anchor

    yield f"{fate['url']}: {fate['outcome']}" + (f" ({fate['reason']})" if fate["reason"] else "")
    blocker, document = fate.get("blocker") or {}, fate.get("document") or {}
    tried = (attempts := fate.get("attempts")) and plural(attempts, "request")
    facts = {
        "Meaning": fate.get("meaning"),
        "Source": fate.get("source") and f"{fate['source']}, pass {fate['pass']}, depth {fate['depth']}",
        "Found on": fate.get("found_on"),
        "Tried": tried and tried + (f", HTTP {fate['status']}" if fate.get("status") else ""),
        "Shown by": blocker.get("evidence"),
        "Fallback": blocker.get("fallback"),
        "Picture": blocker.get("screenshot"),
        "Advice": blocker.get("advice"),
        "Document": document and f"{document['doc_id']} ({document['change']}) {document['title'] or ''}",
        "Repeats": document.get("later_original")
        or (document.get("duplicate_of") and f"{document['duplicate_of']} ({document['duplicate_kind']})"),
        "Flags": ", ".join(document.get("flags") or ()),
        "Archived": anchor(fate.get("warc_file"), fate.get("warc_offset")),
        "History": len(fate["history"]) > 1
        and "; ".join(f"{row['source']} pass {row['pass']} {row['outcome']}" for row in fate["history"]),
        "Leads to": fate.get("redirect_to"),
    }
    yield from (f"  {label + ':':<10}{value}" for label, value in facts.items() if value)
    if "target" in fate:
        yield from _lines(fate["target"])
