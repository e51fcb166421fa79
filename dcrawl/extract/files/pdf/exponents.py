"""Raised and lowered text in a PDF, which says only where each character is and how large."""

import re
from itertools import pairwise

from dcrawl.extract.files.pdf.characters import PageCharacters
from dcrawl.extract.text import notation

# These are shares of the size of the text that a script belongs to.
_LARGEST, _SMALLEST, _RAISED, _LOWERED, _GAP = 0.9, 0.4, (0.15, 0.65), (-0.45, -0.05), 0.25
_LONGEST = 20  # characters
_SAME_LINE = 0.3  # points
_LARGE_OPERATORS = re.compile(rb"CMEX\d|MathExt|[tp]xex|MTEX", re.IGNORECASE)  # fonts


def mark_scripts(page: PageCharacters) -> bool:
    """Writes a 10 and a raised 6 as `10^6`. False if the page has a formula that a line of text cannot show."""
    origins = page.origins
    order = list(origins)
    heights = [y for _, y in origins.values()]
    steps = [place for place, (a, b) in enumerate(pairwise(heights), 1) if abs(a - b) > _SAME_LINE]
    base, is_faithful = None, True
    for start, end in pairwise([*steps, len(order)]):
        last, first, following = order[start - 1], order[start], order[end] if end < len(order) else None
        is_short = end - start <= _LONGEST
        if is_short and _LARGE_OPERATORS.search(page.font(first)):
            is_faithful = False
        base = last if base is None else base  # A subscript and an exponent may have one base.
        if not is_short or not (shift := _shift(page, base, last, first, order[end - 1])):
            base = None
            continue
        _join(page, last, first, "")
        after = ""
        if following is not None and abs(origins[following][1] - origins[base][1]) <= _SAME_LINE:
            gap = origins[following][0] - page.box(order[end - 1])[2]
            _join(page, order[end - 1], following, " " * (gap > 0.15 * page.size(base)))
            after = "".join(page.texts[order[end - 1] + 1 : following + 1])
        _rewrite(page, range(first, order[end - 1] + 1), shift, page.texts[last], after)
    return is_faithful


def _shift(page: PageCharacters, base: int, last: int, first: int, final: int) -> int:
    """1 if the characters from `first` to `final` are raised, -1 if lowered."""
    (base_x, base_y), (x, y), size = page.origins[base], page.origins[first], page.size(base)
    if not size or not _SMALLEST <= max(page.size(first), page.size(final)) / size <= _LARGEST:
        return 0
    if not base_x < x < page.box(last)[2] + _GAP * size or page.direction(base)[0] < 0.999:
        return 0
    height = (y - base_y) / size
    return (_RAISED[0] <= height <= _RAISED[1]) - (_LOWERED[0] <= height <= _LOWERED[1])


def _join(page: PageCharacters, left: int, right: int, gap: str) -> None:
    """PDFium takes a step up or down for a new line."""
    for index in range(left + 1, right):
        if page.is_generated(index):
            page.texts[index] = ""
    if right > left + 1 and not any(page.texts[left + 1 : right]):
        page.texts[left + 1] = gap


def _rewrite(page: PageCharacters, script: range, shift: int, before: str, after: str) -> None:
    text = "".join(page.texts[script.start : script.stop])
    written = notation.raised(text, before, after) if shift > 0 else notation.lowered(text, after)
    opening, found, closing = written.rpartition(text)
    if found:
        page.texts[script[0]] = opening + page.texts[script[0]]
        page.texts[script[-1]] += closing
    else:
        page.texts[script.start : script.stop] = [written] + [""] * (len(script) - 1)
