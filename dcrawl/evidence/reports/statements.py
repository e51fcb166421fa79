"""The statements of an answer: its sentences, table rows and code, and those headings that assert something."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Literal

from dcrawl.evidence.claims.context import sentence_ends
from dcrawl.evidence.claims.terms import word_counts
from dcrawl.evidence.reports.document import Node, Piece

_LABEL_WORDS, _LEAD_IN_WORDS = 8, 12
_LONG = 200  # characters, past which quotation marks and brackets no longer hold several sentences together
_ASKS = re.compile(r"(?i)[\W\d]*(?:what|when|where|which|who|whether|why|how)\b")
_ASSERTS = re.compile(
    r"(?i)\b(?:is|are|was|were|has|have|had|will|can|cannot|does|did|must)\b|n['’]t\b|\w{3}[.!。！]$"
    r"|\w (?!used|based|cited|compared|consulted|covered|listed|needed)\w{2,}ed (?:in|on|by|at|the|a)\b"
)
_PROSE = re.compile(r"[^\W\d_][^\W_]*(?:[,;:.'’-]? ?\b[^\W_]++){5,}[.!]")
_ENCLOSING = re.compile(r"[\"“”„«»‘’'()\[\]]")


@dataclass(frozen=True)
class AnswerStatement:
    """Something that an answer says, with the citations that are meant for it."""

    text: str  # as written, with its own citations
    words: str  # without them
    cites: list[int]
    block: Node  # where it ends
    last: Piece
    # A label only names what follows it. A lead-in, such as words before a colon, has the citations of what follows it.
    kind: Literal["prose", "quotation", "code", "label", "lead-in"] = "prose"
    tail: str = ""  # its words after its last citation


def statements_of(body: Node) -> list[AnswerStatement]:
    """It cuts the blocks' pieces where sentences end, which changes nothing in how they read."""
    return list(_among(body.children, is_quoted=False, is_item=False))


def _among(blocks: list[Node], *, is_quoted: bool, is_item: bool) -> Iterator[AnswerStatement]:
    before: list[AnswerStatement] = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        if block.kind == "code":
            found = list(_in_code(block, [*(before[-1].cites if before else ()), *_attribution(after)]))
        elif block.kind == "table":
            found = [each for number, row in enumerate(block.children) for each in _in_row(row, is_head=not number)]
        elif block.children:
            is_inside = is_quoted or block.kind == "quote"
            found = list(_among(block.children, is_quoted=is_inside, is_item=block.kind == "item"))
        else:
            found = _in_text(block, after, is_quoted=is_quoted, is_item=is_item)
        if found and not found[-1].cites and _attribution(after):
            found[-1] = replace(found[-1], cites=_attribution(after))
        yield from found
        before = found


def _in_text(block: Node, after: Node | None, *, is_quoted: bool, is_item: bool) -> list[AnswerStatement]:
    found = [replace(each, kind="quotation") if is_quoted else each for each in _sentences(block)]
    if len(found) > 1 and _is_run_in_title(found[0], block):
        found[0] = replace(found[0], cites=block.citations(), kind="lead-in")
    if not found or found[-1].cites:
        return found
    last, introduces = found[-1], after is not None and after.kind in ("list", "table", "quote", "code")
    is_bold = all("strong" in piece.styles or not piece.text.strip(" :") for piece in block.pieces)
    may_be_label = block.kind == "heading" or (after is not None and is_bold) or (is_item and introduces)
    if block.kind == "heading" and _is_label(block.text):
        return [replace(last, text=block.text, words=block.text, kind="label")]  # "1. Dates" is not two sentences.
    if may_be_label and len(found) == 1 and _is_label(last.words):
        return [replace(last, kind="label")]
    if after and introduces and last.words.endswith((":", "：")) and word_counts(last.words)[0] <= _LEAD_IN_WORDS:
        found[-1] = replace(last, cites=after.citations(), kind="lead-in")
    return found


def _is_run_in_title(first: AnswerStatement, block: Node) -> bool:
    """As in "**Dates.** It opened in June [1]."."""
    pieces = block.pieces[: block.pieces.index(first.last) + 1]
    is_bold = all("strong" in piece.styles or not _says_something(piece.text) for piece in pieces)
    return is_bold and not first.cites and _is_label(first.words.rstrip(".。"))


def _is_label(text: str) -> bool:
    if _ASKS.match(text) or text.rstrip().endswith(("?", "？", "؟")):
        return word_counts(text)[0] <= 3 * _LABEL_WORDS and len(sentence_ends(re.sub(r"^[\W\d]+", "", text))) == 1
    return word_counts(text)[0] <= _LABEL_WORDS and not _ASSERTS.search(text)


def _attribution(block: Node | None) -> list[int]:
    """The citations of a paragraph that has nothing else, which are meant for what stands before it."""
    if block is None or block.kind != "paragraph":
        return []
    return (
        [] if any(piece.cites is None and _says_something(piece.text) for piece in block.pieces) else block.citations()
    )


def _in_code(block: Node, cites: list[int]) -> Iterator[AnswerStatement]:
    """It goes with the statement before it. Sentences that were only put in a code block get no such help."""
    lines = [line.strip() for line in block.text.split("\n") if _says_something(line)]
    if lines:
        is_prose = any(_PROSE.fullmatch(line) for line in lines)
        words = " ".join(lines)
        yield AnswerStatement(
            words, words, [] if is_prose else cites, block, block.pieces[-1], "quotation" if is_prose else "code"
        )


def _in_row(row: Node, *, is_head: bool) -> Iterator[AnswerStatement]:
    """A row is one statement, but a cell with several sentences needs a citation for each."""
    cells = [_sentences(cell) for cell in row.children]
    yield from (each for cell in cells if len(cell) > 1 for each in cell)
    if short := [cell[0] for cell in cells if len(cell) == 1]:
        is_section = len(short) == 1 < len(cells) and bool(cells[0]) and _is_label(short[0].words)
        names_columns = is_head and all(word_counts(each.words)[0] <= 4 or _is_label(each.words) for each in short)
        is_label = (is_section or names_columns) and not row.citations()
        text, words = " | ".join(cell.text for cell in row.children), " | ".join(each.words for each in short)
        yield AnswerStatement(
            text, words, row.citations(), short[-1].block, short[-1].last, "label" if is_label else "prose"
        )


def _sentences(block: Node) -> list[AnswerStatement]:
    """A citation after a full stop belongs to the sentence before it."""
    # Citations take no room here, and the stops in code end nothing.
    seen = [
        "" if each.cites is not None else "X" * len(each.text) if "code" in each.styles else each.text
        for each in block.pieces
    ]
    ends, place = list(_ends("".join(seen))), 0
    groups: list[list[Piece]] = [[] for _ in ends]
    for piece, length in zip(block.pieces, map(len, seen), strict=True):
        if not length or "code" in piece.styles:
            groups[bisect_left(ends, place + length)].append(piece)
        else:
            cuts = [place, *ends[bisect_left(ends, place + 1) : bisect_left(ends, place + length)], place + length]
            for start, end in pairwise(cuts):
                groups[bisect_left(ends, end)].append(replace(piece, text=piece.text[start - place : end - place]))
        place += length
    block.pieces = [piece for group in groups for piece in group]
    return [statement for group in groups if (statement := _statement(block, group))]


def _ends(text: str) -> Iterator[int]:
    start = 0
    for line in re.split(r"(?<=\n)|(?<=\s)(?=•)", text):
        for first, end in pairwise([0, *sentence_ends(line)]):
            inner = sentence_ends(_ENCLOSING.sub(" ", line[first:end])) if end - first > _LONG else [end - first]
            yield from (start + first + each for each in inner)
        start += len(line)


def _statement(block: Node, pieces: list[Piece]) -> AnswerStatement | None:
    words = " ".join("".join(piece.text for piece in pieces if piece.cites is None).split())
    if not _says_something(words):
        return None
    cites = [piece.cites for piece in pieces if piece.cites is not None]
    text = " ".join("".join(piece.text for piece in pieces).split())
    tail = [piece.text for piece in takewhile(lambda piece: piece.cites is None, reversed(pieces))]
    return AnswerStatement(text, words, cites, block, pieces[-1], tail="".join(reversed(tail)) if cites else "")


def _says_something(text: str) -> bool:
    return any(map(str.isalnum, text))
