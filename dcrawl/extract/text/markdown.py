"""Text blocks as Markdown: CommonMark, with GitHub's tables, struck text and `$` for formulas."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from dcrawl.extract.cleaning import clean_line, visible
from dcrawl.extract.text.blocks import (
    BULLET,
    LINE_BREAK,
    QUOTATION,
    BlockKind,
    Indent,
    Mark,
    Style,
    TextBlock,
    Verbatim,
    pieces_of,
)
from dcrawl.protocols.urls import resolve

_DEEPEST = 8  # levels of lists and quotations; Markdown's readers stop at about ten
_SPECIAL = re.compile(r"[\\`*\[\]]|(?<![^\W_])_|_(?![^\W_])|<(?=\S|$)|&(?=#?\w+;|#?\w*$)|~(?=~|$)|(?<![^~])~|!$")
_LINE_START = re.compile(r"^(?:(\d{1,9})(?=[.)](?: |$))|(?=[#>|]|[-+](?: |$)|[-=:][-=:| ]*\\?$))", re.MULTILINE)
_ITEM_NUMBER = re.compile(r"[0-9]{1,9}[.)]")
_DELIMITERS = {Style.STRONG: "**", Style.EMPHASIS: "*"}

_Span = tuple[Mark, list["str | _Span"]]


def markdown(blocks: Iterable[TextBlock], base: str) -> str:
    """`base` is the address against which links and images are made absolute."""
    return "".join(gap + text for _, gap, text in markdown_parts(blocks, base))


def markdown_parts(blocks: Iterable[TextBlock], base: str) -> Iterator[tuple[TextBlock, str, str]]:
    """Each block that shows something, what stands between it and the last, and how it is written."""
    marked: set[Indent] = set()
    is_first, after_item = True, 0  # the depth of the last block, if it was an item of one line
    for block in blocks:
        if not (body := _body(block, base)):
            continue
        outer, opening, margin, starts_item = "", "", "", False
        for depth, indent in enumerate(block.indents):
            is_new = indent not in marked
            marked.add(indent)
            is_native = indent.marker in (BULLET, QUOTATION) or _ITEM_NUMBER.fullmatch(indent.marker)
            if is_new and (depth >= _DEEPEST or not is_native):
                body = _labelled(body, indent.marker, block.kind)
            if depth < _DEEPEST:
                marker = f"{indent.marker if is_native else BULLET} "
                hanging = marker if indent.marker == QUOTATION else " " * len(marker)
                opening, margin = opening + (marker if is_new else hanging), margin + hanging
                outer = outer if is_new else margin
                starts_item |= is_new and indent.marker != QUOTATION
        first, *rest = body.split("\n")
        text = "\n".join([opening + first, *(margin + line if line else margin.rstrip() for line in rest)])
        # Only a list that starts at 1 may follow a paragraph without an empty line.
        is_tight = starts_item and after_item >= len(block.indents)
        is_tight |= starts_item and after_item > 0 and block.indents[-1].marker in (BULLET, "1.")
        yield block, "" if is_first else "\n" if is_tight else f"\n{outer.rstrip()}\n", text
        is_first, after_item = False, len(block.indents) if starts_item and not rest else 0


def _labelled(body: str, marker: str, kind: BlockKind) -> str:
    if marker in (BULLET, QUOTATION):
        return body
    return _as_lines(_escaped(marker)) + (" " if kind is BlockKind.PARAGRAPH else "\n\n") + body


def _body(block: TextBlock, base: str) -> str:
    match block.kind:
        case BlockKind.CODE:
            fence = _fence(block.text, 3)
            return f"{fence}{block.language}\n{block.text}\n{fence}"
        case BlockKind.FORMULA:
            return f"$$\n{_inert(block.text)}\n$$"
        case BlockKind.TABLE:
            return _table(block, base)
        case BlockKind.HEADING:
            line = re.sub(r"#+$", r"\\\g<0>", _inline(block, base).replace("\n", " "))
            return line and f"{'#' * min(block.level, 6)} {line}"
        case BlockKind.PARAGRAPH:
            return _as_lines(_inline(block, base)).replace("\n", "  \n")


def _as_lines(text: str) -> str:
    return _LINE_START.sub(lambda start: f"{start[1] or ''}\\", text)


def _table(block: TextBlock, base: str) -> str:
    rows = [[_inline(cell, base).replace("|", r"\|").replace("\n", " ") for cell in row] for row in block.rows]
    if not rows:
        return ""
    header = rows.pop(0) if block.has_header else [""] * len(rows[0])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _inline(block: TextBlock, base: str) -> str:
    top: list[str | _Span] = []
    open_spans, styles = [top], list[Style]()
    for piece in pieces_of(block):
        if not isinstance(piece, Mark):
            held = open_spans[-1]
            if held and type(piece) is str and type(held[-1]) is str:
                held[-1] += piece
            else:
                held.append(piece)
        elif piece.style is Style.IMAGE:
            open_spans[-1].append((piece, []))
        elif piece.style is Style.END:
            del open_spans[max(len(open_spans) - 1, 1) :], styles[-1:]
        else:  # Markdown cannot show a style inside itself, or any inside code.
            inner: list[str | _Span] = open_spans[-1]
            if piece.style not in styles and Style.CODE not in styles:
                open_spans[-1].append((piece, inner := []))
            open_spans.append(inner)
            styles.append(piece.style)
    lines = " ".join(_written(top, base).split()).split(LINE_BREAK)
    return "\n".join(filter(None, map(clean_line, lines)))


def _written(spans: list[str | _Span], base: str) -> str:
    parts = [_piece(span) if isinstance(span, str) else _span(*span, base) for span in spans]
    for place, span in enumerate(spans):
        sign = None if isinstance(span, str) else _DELIMITERS.get(span[0].style)
        if not (sign and (inner := parts[place].strip(f" {LINE_BREAK}"))):
            continue
        start, _, end = parts[place].partition(inner)
        before = start or next(filter(None, map(parts.__getitem__, range(place - 1, -1, -1))), " ")
        after = end or next(filter(None, map(parts.__getitem__, range(place + 1, len(parts)))), " ")
        if _can_delimit(before[-1], inner[0]) and _can_delimit(after[0], inner[-1]):
            parts[place] = f"{start}{sign}{inner}{sign}{end}"
    return _joined(filter(None, parts))


def _joined(parts: Iterable[str]) -> str:
    """The fences of two code spans that touch would be read as one, so the spans are merged, or else kept apart."""
    joined: list[str] = []
    for part in parts:
        if joined and joined[-1][-1] == part[0] == "`":
            if "``" in joined[-1][-2:] + " " + part[:2] or joined[-1].endswith("\\`"):
                joined.append("<!-- -->")
            else:
                joined[-1], part = joined[-1][:-1], part[1:]
        joined.append(part)
    return "".join(joined)


def _can_delimit(outside: str, inside: str) -> bool:
    """Whether an asterisk between these characters is read as emphasis. If not, the emphasis is left out."""
    return "*" not in (outside, inside) and (inside.isalnum() or outside in f" {LINE_BREAK}" or _is_mark(outside))


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("P")


def _span(mark: Mark, spans: list[str | _Span], base: str) -> str:
    if mark.style is Style.IMAGE:
        address = _address(mark.target, base)
        return f"![{_escaped(clean_line(mark.label) or '')}]({address})" if address else ""
    if mark.style is Style.CODE:
        written = _spaced("".join(span for span in spans if isinstance(span, str)).replace(LINE_BREAK, " "))
    else:
        written = _written(spans, base)
    if mark.style in _DELIMITERS or not (inner := written.strip(f" {LINE_BREAK}")):
        return written
    start, _, end = written.partition(inner)
    if mark.style is Style.CODE:
        fence, gap = _fence(inner, 1), " " * ("`" in (inner[0], inner[-1]))
        return f"{start}{fence}{gap}{inner}{gap}{fence}{end}"
    address = _address(mark.target, base)
    return f"{start}[{inner}]({address}){end}" if address else written


def _piece(piece: str) -> str:
    return _inert(piece) if isinstance(piece, Verbatim) else _escaped(_spaced(piece))


def _spaced(text: str) -> str:
    return LINE_BREAK.join(re.sub(r"\s+", " ", visible(line)) for line in text.split(LINE_BREAK))


def _escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def _inert(tex: str) -> str:
    """To a reader that knows no formulas, one must not be HTML or a link. TeX ignores the spaces."""
    return re.sub(r"<(?=[^\s=])|\](?=[(:])|`(?=`)|~(?=~~)", r"\g<0> ", tex)


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def _address(reference: str, base: str) -> str | None:
    """None for an address that could run something, or that holds the data itself."""
    reference, _, fragment = reference.strip().partition("#")
    if reference.lower().startswith("mailto:"):
        address = reference
    elif found := resolve(reference or base, base, keep_noise=True):
        address = found.url
    else:
        return None
    return quote(f"{address}#{fragment}" if fragment else address, safe="%/:?#@!$&'*+,;=", errors="replace")
