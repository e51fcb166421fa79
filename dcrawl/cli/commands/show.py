"""`dcrawl show`."""

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say_document, say_json, tell

if TYPE_CHECKING:
    from dcrawl.api.showing import DocumentSlice


def declare(commands: Commands) -> None:
    parser = add_command(commands, "show", "print one document, as text or Markdown")
    add_folder(parser)
    parser.add_argument("doc", metavar="DOC", help="a doc_id, or a URL in any spelling that leads to the page")
    forms = parser.add_mutually_exclusive_group()
    for form, about in (
        ("markdown", "with its headings, links, tables and code marked"),
        ("outline", "its headings, and the offset of each in the text and in the Markdown"),
        ("links", "the addresses that it links to, menus included"),
        ("raw", "the bytes that it was made from"),
    ):
        forms.add_argument(f"--{form}", dest="form", action="store_const", const=form, default="text", help=about)
    parser.add_argument("--offset", type=int, default=0, metavar="N", help="start at this character, counted from 0")
    parser.add_argument("--length", type=int, metavar="N", help="print at most this many characters")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.showing import show, show_bytes

    folder, doc, span = arguments.folder, arguments.doc, (arguments.offset, arguments.length)
    if arguments.form == "raw" and not (arguments.json or sys.stdout.isatty()):
        sys.stdout.buffer.writelines((body := show_bytes(folder, doc, *span)).content.pieces())
        following, total = body.next_offset, f"{body.total:,} bytes"
    else:
        part = show(folder, doc, arguments.form, *span)
        if arguments.json:
            say_json(_as_json(part))
            return 0
        say_document(part.content)
        following, total = part.next_offset, f"{part.total:,} characters"
        tell(*(f"Warning: {warning}." for warning in part.warnings))
    if following is not None:
        tell(f"There are {total}; go on with --offset {following}.")
    return 0


def _as_json(part: "DocumentSlice[str]") -> dict[str, object]:
    about = {"doc_id": part.doc_id, "url": part.url, "title": part.title, "text": part.content}
    place = {"offset": part.offset, "next_offset": part.next_offset, "total": part.total}
    outline = {} if part.headings is None else {"headings": [each._asdict() for each in part.headings]}
    return {**about, **place, "flags": part.flags, "warnings": part.warnings, **outline}
