"""Cutting a document's text into pieces of a bounded size, at its headings and blocks."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dcrawl.audit.documents.views import Heading

_PARAGRAPH_START = re.compile(r"\n\n+")
_BREAKS = tuple(map(re.compile, (r"\n\n", r"\n", r"[.!?]\s|[。！？]", r"(?<!\d)\s", r"\s", r"[,;，、]")))
_BLANK = re.compile(r"(?:[^\S\n]*\n)*+(?:(?<=[^\n])\s*)?")  # A line keeps its indentation.


class Chunk(NamedTuple):
    """A part of a text, and the headings that it stands under, from the outermost."""

    headings: list[str]
    start: int
    end: int


def chunks_of(text: str, headings: Sequence[Heading], block_starts: Sequence[int] | None, size: int) -> Iterator[Chunk]:
    """In order, with only white space between them. Without `block_starts`, a block ends at an empty line."""
    starts = block_starts or [found.end() for found in _PARAGRAPH_START.finditer(text)]
    for path, start, body, end in _sections(text, headings):
        while (start := _past_blanks(text, start, end)) < end:
            cut = end if end - start <= size else _cut(text, starts, max(start, body), start, start + size)
            if piece := text[start:cut].rstrip():
                yield Chunk(path, start, start + len(piece))
            start = cut


def _sections(text: str, headings: Sequence[Heading]) -> Iterator[tuple[list[str], int, int, int]]:
    """The headings above each, and its start, that of its body, and its end. A bare heading joins its subsection."""
    above: list[Heading] = []
    path: list[str] = []
    start = body = level = 0
    for heading in headings:
        above = [*(each for each in above if each.level < heading.level), heading]
        if heading.offset is None:
            continue
        if heading.offset > body or heading.level <= level:
            yield path, start, body, heading.offset
            start = heading.offset
        path, level = [each.text for each in above], heading.level
        body = _past_blanks(text, text.find("\n", heading.offset) + 1 or len(text), len(text))
    yield path, start, body, len(text)


def _cut(text: str, block_starts: Sequence[int], body: int, start: int, limit: int) -> int:
    """Before the last block that starts in reach, or what introduces that; else after a line, a sentence or a word."""
    last = bisect_right(block_starts, limit) - 1
    if last >= 0 and block_starts[last] > body:
        introduces = text[max(block_starts[last] - 4, 0) : block_starts[last]].rstrip().endswith(":")
        return block_starts[last - 1 if introduces and last and block_starts[last - 1] > body else last]
    for kind in _BREAKS:
        if ends := [found.end() for found in kind.finditer(text, (start + limit) // 2, limit)]:
            return ends[-1]
    return limit


def _past_blanks(text: str, start: int, end: int) -> int:
    blank = _BLANK.match(text, start, end)
    return blank.end() if blank else start
