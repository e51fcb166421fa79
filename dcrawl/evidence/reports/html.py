"""A report as one HTML file, which needs no other and asks for none."""

from collections.abc import Iterable
from html import escape

from dcrawl.audit.reports import fill
from dcrawl.evidence.reports.document import Node, Piece, claim_anchor

_TAGS = {"paragraph": "p", "code": "pre", "quote": "blockquote", "item": "li", "group": "div"}
_STYLES = {"strong": "strong", "em": "em", "code": "code", "mark": "mark", "flag": 'span class="flag"'}


def html_of(title: str, blocks: list[Node]) -> str:
    return "".join(fill("answer.html", {"title": title, "body": "\n".join(map(_block, blocks))}))


def _block(block: Node) -> str:
    if block.kind == "rule":
        return "<hr>"
    if block.kind == "table":
        head, *rows = block.children
        body = "\n".join(_row(row, "td") for row in rows)
        return f'<div class="scroll"><table><thead>{_row(head, "th")}</thead><tbody>\n{body}</tbody></table></div>'
    role = None if block.kind == "code" else block.role
    attributes = {"id": block.anchor, "class": role, "dir": None if block.kind in ("group", "code") else "auto"}
    if block.kind == "list":
        tag, attributes["start"] = ("ul", None) if block.number is None else ("ol", str(block.number))
    else:
        tag = _TAGS.get(block.kind, f"h{block.number}")
    written = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    content = _inline(block.pieces, "\n" if block.kind == "code" else "<br>") + "\n".join(map(_block, block.children))
    return f"<{tag}{written}>{content}</{tag}>"


def _row(row: Node, tag: str) -> str:
    cells = (f'<{tag} dir="auto" class="{escape(cell.role)}">{_inline(cell.pieces)}</{tag}>' for cell in row.children)
    return f"<tr>{''.join(cells)}</tr>"


def _inline(pieces: Iterable[Piece], line_end: str = "<br>") -> str:
    return "".join(map(_piece, pieces)).replace("\n", line_end)


def _piece(piece: Piece) -> str:
    text = escape(piece.text)
    if piece.cites is not None:
        return f'<a href="#{claim_anchor(piece.cites)}">{text}</a>'
    if piece.url:
        return f'<a href="{escape(piece.url)}" rel="noreferrer nofollow">{text}</a>'
    for style in piece.styles:
        text = f"<{_STYLES[style]}>{text}</{_STYLES[style].split()[0]}>"
    return text
