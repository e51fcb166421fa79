"""A written answer: its Markdown read into blocks, with its citations picked out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from dcrawl.errors import UsageError
from dcrawl.evidence.reports.document import Kind, Node, Piece, Style, citation
from dcrawl.extract.cleaning import clean_file_text
from dcrawl.paths import read_argument
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import OLE, PDF, RTF, ZIP, sniff

MAX_BYTES = 1_000_000
MAX_CITATIONS = 50_000
_CITATION = re.compile(r"[\[［【]\^?\s*(\d{1,9}(?:\s*[,;，–-]\s*\d{1,9})*)\s*[\]］】]")
_LONGEST_RANGE = 1000
_SHORT_LINE = 45  # characters
# Links, images and HTML are left as text: whoever wrote the answer may have been reading a hostile page.
_PARSER = MarkdownIt("zero", {"maxNesting": 100}).enable(
    "heading lheading list blockquote fence hr table newline escape backticks emphasis".split()
)
_DEEPEST = 40  # The parser drops what is deeper than its own limit without a word.
_NOT_TEXT = {ZIP: "a Word or OpenDocument file", OLE: "a Word file", RTF: "RTF", PDF: "a PDF"}
_KINDS: dict[str, Kind] = {
    "heading": "heading", "paragraph": "paragraph", "blockquote": "quote", "bullet_list": "list",
    "ordered_list": "list", "list_item": "item", "table": "table", "tr": "row", "th": "cell", "td": "cell",
}  # fmt: skip
_STYLES: dict[str, Style] = {"strong": "strong", "em": "em"}


@dataclass(frozen=True)
class Answer:
    """A written answer, as its text and as a group of blocks."""

    text: str
    body: Node

    @classmethod
    def parse(cls, text: str) -> "Answer":
        if len(text) > MAX_BYTES:
            raise UsageError(f"the answer is larger than {MAX_BYTES:,} bytes")
        text = clean_file_text(text)
        cited = (number for listed in _CITATION.findall(text) for number in _numbers(listed))
        if list(islice(cited, MAX_CITATIONS, MAX_CITATIONS + 1)):
            raise UsageError(f"the answer has more than {MAX_CITATIONS:,} citations")
        return cls(text, _tree(_PARSER.parse(text), text.split("\n")))

    def fault(self, numbers: Collection[int]) -> str | None:
        """Why it cannot be shown at all, given the numbers of the checked claims."""
        cited = set(self.body.citations())
        if unknown := sorted(cited - set(numbers)):
            listed = " ".join(f"[{number}]" for number in unknown[:10])
            return f"it cites {listed}, and there is no such checked claim"
        return None if cited else "it cites no checked claim as [n]"


def read_answer(path: Path) -> str:
    raw = read_argument(path, MAX_BYTES)
    kind = _NOT_TEXT.get(sniff(raw) or "")
    text, is_doubtful = ("", False) if kind else decode(raw, markup=False)
    if kind or "\0" in text:
        raise UsageError(f"{path} is {kind or 'not text'}; save the answer as plain text or Markdown")
    if is_doubtful:
        raise UsageError(f"{path} is in an uncertain encoding; save it as UTF-8")
    if not text.strip():
        raise UsageError(f"{path} is empty")
    return text


def _tree(tokens: list[Token], lines: list[str]) -> Node:
    path = [Node("group", role="answer")]
    for token in tokens:
        kind = _KINDS.get(token.type.rpartition("_")[0])
        if kind and token.nesting > 0:
            path[-1].children.append(block := _opened(kind, token))
            path.append(block)
            if len(path) > _DEEPEST:
                raise UsageError("the answer's lists or quotations are nested too deeply")
            if kind == "row" and token.map:
                row_line = token.map[0]
        elif kind:
            if path.pop().kind == "row":
                _refuse_lost_cells(len(path[-1].children[0].children), lines[row_line], row_line + 1)
        elif token.type == "inline":
            path[-1].pieces = list(_pieces(token))
        elif token.type == "fence":
            # Words after the fence that name no language are a part of the text, which must not be lost.
            language = token.info.strip() if re.fullmatch(r"[\w+#.-]{0,30}", token.info.strip()) else ""
            code = token.content if language == token.info.strip() else f"{token.info.strip()}\n{token.content}"
            path[-1].children.append(Node("code", [Piece(code.rstrip("\n"), ("code",))], role=language))
        elif token.type == "hr":
            path[-1].children.append(Node("rule"))
    return path[0]


def _opened(kind: Kind, token: Token) -> Node:
    if kind == "heading":
        return Node(kind, number=int(token.tag[1]))
    if token.type == "ordered_list_open":
        return Node(kind, number=int(token.attrs.get("start", 1)))
    return Node(kind, role=str(token.attrs.get("style", "")).removeprefix("text-align:"))


def _refuse_lost_cells(columns: int, line: str, number: int) -> None:
    """Markdown drops the cells that a row has more than its table's head."""
    cells = re.split(r"(?<!\\)\|", re.sub(r"^[\s>]*(?:(?:[-+*]|\d+[.)])\s+(?=\|))?\|?", "", line))
    if any(map(str.strip, cells[columns:])):
        raise UsageError(
            f"line {number} of the answer has more cells than its table's head; write a bar in a cell as \\|"
        )


def _pieces(inline: Token) -> Iterator[Piece]:
    styles: tuple[Style, ...] = ()
    text, breaks = "", map(_line_break, pairwise(inline.content.split("\n")))
    for token in [*(inline.children or ()), Token("end", "", 0)]:
        if token.type in ("text", "softbreak", "hardbreak"):  # A citation may be wrapped over two lines.
            text += token.content if token.type == "text" else next(breaks, " ")
            continue
        for number, part in enumerate(_CITATION.split(text)):
            if number % 2:
                yield from map(citation, _numbers(part))
            elif part:
                yield Piece(part, styles)
        text = ""
        if token.type == "code_inline":
            yield Piece(token.content, (*styles, "code"))
        elif token.tag in _STYLES:
            styles = (*styles, _STYLES[token.tag]) if token.nesting > 0 else styles[:-1]


def _line_break(lines: tuple[str, str]) -> str:
    """A short line before a capital letter was ended on purpose, and not just wrapped."""
    line, following = lines
    is_meant = line.endswith("\\") or (len(line) < _SHORT_LINE and following.lstrip(" *")[:1].isupper())
    return "\n" if is_meant else " "


def _numbers(listed: str) -> Iterator[int]:
    for part in re.split("[,;，]", listed):
        ends = [int(end) for end in re.split("[–-]", part)]
        yield from range(ends[0], ends[1] + 1) if len(ends) == 2 and 0 < ends[1] - ends[0] < _LONGEST_RANGE else ends
