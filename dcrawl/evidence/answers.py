"""A written answer: Markdown reduced to plain blocks, with its citations picked out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import clean_file_text
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import OLE, PDF, RTF, ZIP, sniff

MAX_BYTES = 1_000_000
_CITATION = re.compile(r"[\[［【]\^?\s*(\d{1,9}(?:\s*[,;，–-]\s*\d{1,9})*)\s*[\]］】]")
_LONGEST_RANGE = 1000
# Links, images and HTML are left as text: whoever wrote the answer may have been reading a hostile page.
_PARSER = MarkdownIt("zero").enable(["heading", "list", "fence", "newline", "escape", "backticks", "emphasis", "table"])
_NOT_TEXT = {ZIP: "a Word or OpenDocument file", OLE: "a Word file", RTF: "RTF", PDF: "a PDF"}


class Piece(NamedTuple):
    """A run of text in one style, or one citation."""

    style: Literal["text", "strong", "em", "code", "cite"]
    text: str


class AnswerBlock(NamedTuple):
    """A paragraph, heading, list item or code block of an answer."""

    kind: Literal["paragraph", "heading", "item", "code"]
    pieces: list[Piece]
    marker: str = ""  # of an item


@dataclass(frozen=True)
class Answer:
    """A written answer, as its text and as blocks."""

    text: str
    blocks: list[AnswerBlock]

    @classmethod
    def parse(cls, text: str) -> "Answer":
        text = clean_file_text(text)
        return cls(text, list(_blocks(_PARSER.parse(text))))

    def fault(self, numbers: Collection[int]) -> str | None:
        """Why it cannot be shown, given the numbers of the checked claims."""
        cited = {int(piece.text) for block in self.blocks for piece in block.pieces if piece.style == "cite"}
        if unknown := sorted(cited - set(numbers)):
            listed = " ".join(f"[{number}]" for number in unknown[:10])
            return f"it cites {listed}, and there is no such checked claim"
        return None if cited else "it cites no checked claim as [n]"


def read_answer(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    if len(raw) > MAX_BYTES:
        raise UsageError(f"{path} is larger than {MAX_BYTES:,} bytes")
    kind = _NOT_TEXT.get(sniff(raw) or "")
    text, is_doubtful = ("", False) if kind else decode(raw, markup=False)
    if kind or "\0" in text:
        raise UsageError(f"{path} is {kind or 'not text'}; save the answer as plain text or Markdown")
    if is_doubtful:
        raise UsageError(f"{path} is in an uncertain encoding; save it as UTF-8")
    if not text.strip():
        raise UsageError(f"{path} is empty")
    return text


def _blocks(tokens: list[Token]) -> Iterator[AnswerBlock]:
    """A table's row becomes an item."""
    marker = ""
    row: list[Piece] | None = None
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "list_item_open":
            marker = f"{token.info}." if token.info else "-"
        elif token.type == "fence":
            yield AnswerBlock("code", [Piece("code", token.content.rstrip("\n"))])
        elif token.type == "tr_open":
            row = []
        elif token.type == "tr_close":
            yield AnswerBlock("item", row or [], "-")
            row = None
        elif token.type == "inline" and row is not None:
            row += [*[Piece("text", " | ")] * bool(row), *_pieces(token)]
        elif token.type == "inline":
            is_heading = before is not None and before.type == "heading_open"
            yield AnswerBlock(
                "heading" if is_heading else "item" if marker else "paragraph", list(_pieces(token)), marker
            )
            marker = ""


def _pieces(inline: Token) -> Iterator[Piece]:
    style: Literal["text", "strong", "em"] = "text"
    text = ""
    for token in [*(inline.children or ()), Token("end", "", 0)]:
        if token.type in ("text", "softbreak", "hardbreak"):  # A citation may be wrapped over two lines.
            text += token.content if token.type == "text" else " "
            continue
        for number, part in enumerate(_CITATION.split(text)):
            if number % 2:
                yield from (Piece("cite", str(cited)) for cited in _numbers(part))
            elif part:
                yield Piece(style, part)
        text = ""
        if token.type == "code_inline":
            yield Piece("code", token.content)
        else:
            style = "strong" if token.type == "strong_open" else "em" if token.type == "em_open" else "text"


def _numbers(listed: str) -> Iterator[int]:
    for part in re.split("[,;，]", listed):
        ends = [int(end) for end in re.split("[–-]", part)]
        yield from range(ends[0], ends[1] + 1) if len(ends) == 2 and 0 < ends[1] - ends[0] < _LONGEST_RANGE else ends
