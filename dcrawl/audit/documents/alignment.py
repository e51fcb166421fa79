"""Finding in one text the places of another that has much the same words."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from difflib import SequenceMatcher

_LINE = re.compile(r"[^\n]*[^\W_][^\n]*")
_MARKUP = re.compile(r"^\s*\d+[.)] |\]\([^\s()]*\)|[\W_]")


def relocated(starts: Sequence[int], text: str, stored: str) -> list[int | None]:
    """Where the sections that start at these places in `text` start in `stored`, which an earlier version wrote.

    Lines are compared by their letters and digits. A section of which `stored` has no line gets None.
    """
    if text == stored or not starts:
        return list(starts)
    lines, stored_lines = list(_LINE.finditer(text)), list(_LINE.finditer(stored))
    keys, stored_keys = ([_key(line[0]) for line in each] for each in (lines, stored_lines))
    places: list[int | None] = [None] * len(starts)
    for kind, first, end, stored_first, stored_end in SequenceMatcher(None, keys, stored_keys).get_opcodes():
        for number in range(first, end):
            section = bisect_right(starts, lines[number].end() - 1) - 1
            if section < 0 or places[section] is not None:
                continue
            if kind == "equal":
                places[section] = stored_lines[stored_first + number - first].start()
                continue
            # As where a heading still had its "[edit]".
            nearby = range(stored_first, min(stored_end, stored_first + 50))
            if (like := next((n for n in nearby if _is_like(keys[number], stored_keys[n])), None)) is not None:
                places[section], stored_first = stored_lines[like].start(), like + 1
    return places


def _key(line: str) -> str:
    return _MARKUP.sub("", unicodedata.normalize("NFKC", line))


def _is_like(key: str, stored: str) -> bool:
    return bool(key) and stored.startswith(key) and len(stored) <= len(key) + 12
