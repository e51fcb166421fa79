"""Finding stored words in the page or file that they were read from, where they are spaced and split otherwise."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice

_MOST_FOUND = 20
_MOST_TRIED = 1000
_KEPT = (re.compile(r"[^\s\u00ad\u200b]+"), re.compile(r"[^\W_]+"))


def spans_of(phrase: str, text: str) -> list[tuple[int, int]]:
    """Where it stands but for white space; or else but for marks, such as those that stand for a cell or a power."""
    for kept in _KEPT if phrase else ():
        runs = kept.findall(text)
        squeezed = "".join(runs)
        for form in ("NFC", "NFD"):
            sought = "".join(kept.findall(unicodedata.normalize(form, phrase)))
            if starts := list(islice(_occurrences(sought, squeezed), _MOST_TRIED)):
                place = partial(
                    _place, [run.start() for run in kept.finditer(text)], list(accumulate(map(len, runs), initial=0))
                )
                found = [(place(start), place(start + len(sought) - 1) + 1) for start in starts]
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


def _occurrences(sought: str, text: str) -> Iterator[int]:
    start = text.find(sought) if sought else -1
    while start >= 0:
        yield start
        start = text.find(sought, start + len(sought))


def _place(in_text: list[int], in_squeezed: list[int], index: int) -> int:
    """A character's place in the text, from where each run starts there and in the squeezed text."""
    run = bisect_right(in_squeezed, index) - 1
    return in_text[run] + index - in_squeezed[run]


def _is_whole(text: str, start: int, end: int) -> bool:
    return not (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum())
