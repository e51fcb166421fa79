"""A report as Markdown. Text is escaped only where it could be taken for markup, so the file reads well as it is."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from dcrawl.audit.reports import code_span
from dcrawl.evidence.reports.document import Node, Piece

_MARKUP = re.compile(r"[\\`*<~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=\bwww)\.|(?<=\[)\^")
# Brackets are text unless an address follows them, or a line defines them.
_LINK = re.compile(r"(`+).*?(?<!`)\1(?!`)|\\.|(?<=\])(\()")
_BLOCK_START = re.compile(r"(?m)^(?:(?=[#>+=|:-]|\[.*\]:)|\d+(?=[.)](?: |$)))")
_SIGNS = {"strong": "**", "mark": "**", "flag": "**", "em": "*"}
_RULERS = {"left": ":---", "center": ":---:", "right": "---:"}


def markdown_of(blocks: list[Node]) -> str:
    return "\n".join(_joined(blocks)) + "\n"


def _joined(blocks: list[Node], *, is_item: bool = False) -> Iterator[str]:
    is_other = False  # Two lists with one kind of marker would be read as one.
    for before, block in zip([None, *blocks], blocks, strict=False):
        is_other = not is_other and before is not None and before.kind == block.kind == "list"
        if before and not (
            is_item and before.kind == "paragraph" and block.kind == "list" and block.number in (None, 1)
        ):
            yield ""
        yield from _list(block, is_other=is_other) if block.kind == "list" else _lines(block)


def _lines(block: Node) -> Iterator[str]:
    if block.kind == "heading":
        yield "#" * (block.number or 1) + " " + re.sub(r"#$", r"\\#", _inline(block.pieces).replace("\n", " "))
    elif block.kind == "paragraph":
        yield from _BLOCK_START.sub(r"\g<0>\\", _inline(block.pieces)).replace("\n", "\\\n").split("\n")
    elif block.kind == "code":
        code, *remarks = block.pieces
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code.text)), default=0))
        yield from (fence + block.role, *code.text.split("\n"), fence, *["", _inline(remarks)] * bool(remarks))
    elif block.kind == "rule":
        yield "***"
    elif block.kind == "quote":
        yield from (f"> {line}" if line else ">" for line in _joined(block.children))
    elif block.kind == "table":
        head, *rows = ([_inline(cell.pieces).replace("|", "\\|") for cell in row.children] for row in block.children)
        yield f"| {' | '.join(head)} |"
        yield f"|{'|'.join(_RULERS.get(cell.role, '---') for cell in block.children[0].children)}|"
        yield from (f"| {' | '.join(cells)} |" for cells in rows)
    else:
        yield from _joined(block.children)


def _list(block: Node, *, is_other: bool) -> Iterator[str]:
    for place, item in enumerate(block.children):
        marker = "-+"[is_other] if block.number is None else f"{block.number + place}{'.)'[is_other]}"
        first, *rest = list(_joined(item.children, is_item=True)) or [""]
        yield f"{marker} {first}".rstrip()
        yield from (line and " " * (len(marker) + 1) + line for line in rest)


def _inline(pieces: Iterable[Piece]) -> str:
    line = ""
    for sign, run in groupby(pieces, lambda piece: "".join(sorted({_SIGNS.get(each, "") for each in piece.styles}))):
        text = "".join(_run(list(alike), kind) for kind, alike in groupby(run, _kind))
        # A sign does not open before a space, nor close after one.
        line += text.replace(text.strip(), f"{sign}{text.strip()}{sign}", 1) if text.strip() else text
    return re.sub(r" *\n *", "\n", _LINK.sub(lambda found: "\\(" if found[2] else found[0], line)).strip()


def _kind(piece: Piece) -> str:
    return "url" if piece.url else "code" if "code" in piece.styles else "text"


def _run(pieces: list[Piece], kind: str) -> str:
    text = "".join(piece.text for piece in pieces)
    if kind == "url" and re.fullmatch(r"[^\s<>`|\\]+", text) and "](" not in text:
        return f"<{text}>"
    return _MARKUP.sub(r"\\\g<0>", text) if kind == "text" else code_span(text)
