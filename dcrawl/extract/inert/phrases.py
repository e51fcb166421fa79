"""Finding stored words in the page or file that they were read from, where they are spaced and split otherwise."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

_MOST_FOUND = 20
_LONGEST = 2000  # characters of a phrase that are looked for
_BETWEEN = r"[\W_]{0,40}?"
_SPACE = r"[\s\u00ad\u200b]*"


def spans_of(phrase: str, text: str) -> list[tuple[int, int]]:
    """Where it stands but for white space; or else but for marks, such as those that stand for a cell or a power."""
    written = unicodedata.normalize("NFC", phrase)[:_LONGEST]
    for gap, letters in ((_SPACE, "".join(written.split())), (_BETWEEN, "".join(filter(str.isalnum, written)))):
        if letters:
            found = [
                each.span() for each in islice(re.finditer(gap.join(map(_forms, letters)), text), 50 * _MOST_FOUND)
            ]
            if found:
                return ([span for span in found if _is_whole(text, *span)] or found)[:_MOST_FOUND]
    return []


def split_at(texts: Sequence[str], phrase: str) -> Iterator[list[tuple[str, bool]]]:
    """Each of some texts that follow each other, in pieces, with whether the piece is part of the phrase."""
    spans = spans_of(phrase, "".join(texts))
    ends = [end for _, end in spans]
    for text, start in zip(texts, accumulate(map(len, texts), initial=0), strict=False):
        pieces, done = [], 0
        for first, last in spans[bisect_right(ends, start) :]:
            if first >= start + len(text):
                break
            first, last = max(first - start, 0), last - start
            pieces += [(text[done:first], False), (text[first:last], True)]
            done = last
        yield [piece for piece in (*pieces, (text[done:], False)) if piece[0]]


def _forms(letter: str) -> str:
    apart = unicodedata.normalize("NFD", letter)
    return re.escape(letter) if apart == letter else f"(?:{re.escape(letter)}|{re.escape(apart)})"


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum())
