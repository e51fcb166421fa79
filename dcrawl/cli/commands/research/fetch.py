"""`dcrawl fetch`."""

from argparse import Namespace
from dataclasses import asdict

from dcrawl.cli.arguments import Commands, add_command, add_permissions
from dcrawl.cli.printing import say_document, say_json, tell
from dcrawl.paths import locate

_LENGTH = 12_000


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "fetch",
        "add one page to a collection, and print it as Markdown",
        epilog="Exits 1 if the page could not be had. `dcrawl show` prints the rest of a long one.",
    )
    parser.add_argument("target", type=locate, metavar="FOLDER|JOB", help="a collection, which may be new, or its job")
    parser.add_argument("url", metavar="URL", help="of a page, a PDF or another file, or of a public post")
    parser.add_argument("--length", type=int, default=_LENGTH, metavar="N", help=f"characters; default: {_LENGTH}")
    parser.add_argument("--end-stopped-run", action="store_true", help="seal the job's stopped run as it stands")
    add_permissions(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.fetching import FetchRequest, Permissions, fetch
    from dcrawl.api.showing import UNTRUSTED, show

    permissions = Permissions.given(arguments.allow_private, (), arguments.delay, arguments.contact)
    page = fetch(FetchRequest(arguments.target, arguments.url, permissions, arguments.end_stopped_run))
    part = show(page.folder, page.doc_id, "markdown", 0, max(arguments.length, 1)) if page.doc_id else None
    if arguments.json:
        shown = {"title": None, "text": None, "next_offset": None, "total": None}
        if part:
            shown = {name: getattr(part, "content" if name == "text" else name) for name in shown}
        warnings = [*page.warnings, *(part.warnings if part else ())]
        say_json({"notice": UNTRUSTED, **asdict(page), "folder": str(page.folder), **shown, "warnings": warnings})
    elif part:
        tell(f"{page.doc_id} {page.url} ({page.outcome}). {UNTRUSTED}")
        say_document(part.content)
        tell(*[f"{page.verifiability}: {page.verifiability_note}"] * bool(page.verifiability))
        tell(*(f"Warning: {warning}." for warning in (*page.warnings, *part.warnings)))
        tell(*[f"Its publisher has opted out: {', '.join(page.opt_outs)}."] * bool(page.opt_outs))
        if part.next_offset is not None:
            more = f"dcrawl show {page.folder} {page.doc_id} --markdown --offset {part.next_offset}"
            tell(f"There are {part.total:,} characters; go on with `{more} --length {arguments.length}`.")
    else:
        tell(
            f"{page.url}: {page.outcome} ({page.reason})",
            *(f"  {each}" for each in (page.evidence, *page.warnings, page.advice) if each),
        )
    return 0 if part else 1
