"""How far two references agree in one field. None means that one of them does not say."""

import re
from enum import IntEnum

from rapidfuzz import fuzz
from rapidfuzz.distance import DamerauLevenshtein, Indel

from dcrawl.literature.works.features import SMALL_WORDS, Features

_OPPOSITES = ("in", "un", "non", "a", "anti", "wo", "fe", "dis", "ab", "im")
_MEETINGS = {"international", "conference", "symposium", "workshop", "congress", "ieee", "acm"}
_PAIRED = (("hyper", "hypo"), ("intra", "inter"), ("micro", "macro"), ("in", "de"), ("pre", "post"), ("in", "ex"))
_OTHER_REPORTS = frozenset(
    "protocol part update updated follow followup subgroup data dataset supplementary supplemental letter response "
    "editorial commentary".split()
)
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ions?|ed|s)$")
_VARIANTS = {"ae": "e", "oe": "e", "our": "or", "z": "s", "ph": "f", "k": "c", "y": "i"}
_VARIANT = re.compile("|".join(_VARIANTS))
_LONGEST_PAPER = 80  # pages. A longer range may be that of all the abstracts of a meeting.


class Likeness(IntEnum):
    """Of two titles."""

    NONE = 0
    SOME = 1  # Most of the words are the same.
    PART = 2  # One is the other with more before or after it, such as a subtitle.
    SPELLING = 3  # They differ only in spelling and small words.
    EQUAL = 4


def titles(a: Features, b: Features) -> Likeness:
    if not (a.title and b.title):
        return Likeness.NONE
    if a.title == b.title:
        return Likeness.EQUAL
    if a.other_title == b.title or b.other_title == a.title or (a.other_title and a.other_title == b.other_title):
        return Likeness.SPELLING
    if _is_headed(a, b) and not names_another_report(a, b):
        return Likeness.SPELLING
    ratio = fuzz.ratio(a.title, b.title)
    if ratio >= 85 and all(_is_respelling(*each) for each in differences(a, b)):
        return Likeness.SPELLING
    short, long = sorted((a.title, b.title), key=len)
    is_within = max(fuzz.ratio(short, long[: len(short)]), fuzz.ratio(short, long[-len(short) :])) >= 97
    if long.startswith(short) or (is_within and not has_other_words(a, b)):
        return Likeness.PART
    is_alike = ratio >= 75 or fuzz.token_set_ratio(" ".join(a.words), " ".join(b.words)) >= 80
    return Likeness.SOME if is_alike else Likeness.NONE


def _is_headed(a: Features, b: Features) -> bool:
    return a.under_heading == b.title or b.under_heading == a.title


def names_another_report(a: Features, b: Features) -> bool:
    """Whether one title adds to the other a part's number, or a word such as "protocol"."""
    added = tuple(word for each in differences(a, b) for side in each for word in side)
    return not _OTHER_REPORTS.isdisjoint(added) or (len(added) == 1 and bool(_labels(added)))


def differences(a: Features, b: Features) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Each stretch of words in which the titles differ, as each has it."""
    found, ends = [], (0, 0)
    for block in Indel.opcodes(a.words, b.words).as_matching_blocks():
        if (block.a, block.b) != ends:
            found.append((a.words[ends[0] : block.a], b.words[ends[1] : block.b]))
        ends = block.a + block.size, block.b + block.size
    return found


def _is_respelling(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    if "".join(ours) == "".join(theirs):
        return True
    if _labels(ours) != _labels(theirs):
        return False
    x, y = sorted(("".join(word for word in each if word not in SMALL_WORDS) for each in (ours, theirs)), key=len)
    if any(y == prefix + x for prefix in _OPPOSITES):
        return False
    if any(
        {x, y} == {one + x.removeprefix(p), other + x.removeprefix(p)} for one, other in _PAIRED for p in (one, other)
    ):
        return False
    return x == y or y == f"{x}s" or DamerauLevenshtein.distance(x, y) <= (len(y) >= 5) + len(y) // 9


def may_be_twins(a: Features, b: Features) -> bool:
    """Whether like titles differ by more than a slip, as those on omeprazole and on esomeprazole do."""
    if a.title == b.title or a.other_title or b.other_title or _is_headed(a, b):
        return False
    respelt = (each for each in differences(a, b) if "".join(each[0]) != "".join(each[1]))
    return not all(_is_slip(*sorted(map(_spelt, each), key=len)) for each in respelt)


def _spelt(words: tuple[str, ...]) -> str:
    """The same in British and American English, and whatever its ending."""
    letters = "".join(word for word in words if word not in SMALL_WORDS)
    return _VARIANT.sub(lambda found: _VARIANTS[found[0]], _ENDING.sub("", letters))


def _is_slip(short: str, long: str) -> bool:
    """A letter that was lost or moved. One that was replaced, or lost at the start, often makes another word."""
    if short == long:
        return True
    is_near = short[:1] == long[:1] and long.isascii() and DamerauLevenshtein.distance(short, long) == 1
    return is_near and (len(short) < len(long) or sorted(short) == sorted(long))


def _labels(words: tuple[str, ...]) -> list[str]:
    """The numbers and letters by which the papers of a series differ."""
    return [word for word in words if word.isdigit() or (len(word) == 1 and word.isascii() and word not in "as")]


def are_other_parts(a: Features, b: Features) -> bool:
    """Whether one title has a number or letter where the other has another, as parts I and II do."""
    if a.title == b.title:
        return False
    for ours, theirs in differences(a, b):
        x, y = (_labels(each) or (["a"] if each[:1] == ("a",) else []) for each in (ours, theirs))
        if x and y and "".join(x) != "".join(y) and ("a" not in (*x, *y) or min(len(ours), len(theirs)) == 1):
            return True
    return False


def have_other_signs(a: Features, b: Features) -> bool:
    """Whether one title has a plus where the other has a minus. A sign that one merely lacks may have been lost."""
    return any((word, not is_plus) in b.signs - a.signs for word, is_plus in a.signs - b.signs)


def has_other_words(a: Features, b: Features) -> bool:
    """Whether one title has a word where the other has another, and not merely more words."""
    return any(ours and theirs and not _is_respelling(ours, theirs) for ours, theirs in differences(a, b))


def authors(a: Features, b: Features) -> bool | None:
    """Lists get cut short and names get swapped, so it is enough that most of one list is in the other."""
    if not (a.families and b.families):
        return None
    if a.families == b.families:
        return True
    for ours, theirs in ((a, b), (b, a)):
        found = [_is_among(family, theirs) for family in ours.families]
        if 2 * sum(found) > len(found) or (found[0] and 2 * sum(found) == len(found)):
            return True
    if a.script and a.script == b.script:
        return False
    # One names a body, is in another script, or has all its authors in one line.
    return 2 * len(a.author_words & b.author_words) > min(len(a.author_words), len(b.author_words)) or None


def _is_among(family: str, other: Features) -> bool:
    if family in other.author_words:
        return True
    return len(family) > 3 and any(
        fuzz.ratio(family, each) > 80 or (len(each) > 3 and (each in family or family in each))
        for each in other.families
    )


def venues(a: Features, b: Features) -> bool | None:
    if not (a.venues and b.venues):
        return None
    are_meetings = a.kind == b.kind == "paper-conference"
    return any(_is_one_venue(ours, theirs, are_meetings) for ours in a.venues for theirs in b.venues)


def _is_one_venue(ours: tuple[str, ...], theirs: tuple[str, ...], are_meetings: bool) -> bool:
    """Either may be abbreviated, word by word or to its initials."""
    if ours == theirs or fuzz.ratio("".join(ours), "".join(theirs)) >= 93:
        return True
    short, long = sorted((ours, theirs), key=len)
    if long[0] in ("acm", "ieee") and long[1:] == short:
        return True
    if len(short) == 1 and len(long) > 1:
        return short[0] in "".join(word[0] for word in long) and len(short[0]) > 2
    if are_meetings:  # Each database has its own name for a conference.
        x, y = set(ours) - _MEETINGS, set(theirs) - _MEETINGS
        if 3 * len(x & y) >= 2 * min(len(x), len(y)):
            return True
    rest = iter(long)
    is_within = all(any(_abbreviates(word, other) for other in rest) for word in short)
    return is_within and (len(short) == len(long) or len(short) > 2)


def _abbreviates(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    letters = iter(long)
    return short[0] == long[0] and all(letter in letters for letter in short)


def pages(a: Features, b: Features) -> bool | None:
    """One that has no pages, or none yet, is often given those of its PDF, from 1. And two papers cannot overlap."""
    if not (a.first_page and b.first_page):
        return None
    if a.first_page == b.first_page:
        return True
    for counted, other in ((a, b), (b, a)):
        is_unpaged = not (counted.volume and other.last_page) or _span(other) == _span(counted)
        if counted.first_page == "1" and counted.last_page and is_unpaged and not other.is_in_supplement:
            return None
        if other.is_numbered and not counted.last_page and len(counted.first_page) < 3 and not counted.is_in_supplement:
            return None  # Web of Science gives the count of its pages.
        if _span(counted) > 2 and _span(other) > 2 and 0 < _start(other) - _start(counted) < _span(counted) - 1:
            return None
    return False


def _start(features: Features) -> int:
    return int(features.first_page[:9])


def _span(features: Features) -> int:
    first, last = features.first_page[:9], features.last_page[:9]
    return int(last) - int(first) if first.isdigit() and last.isdigit() else 0


def is_short(features: Features, pages: int = 2) -> bool:
    """Whether several abstracts or letters may start on its page."""
    return _span(features) < pages and not features.is_numbered


def is_one_paper(features: Features) -> bool:
    """Whether its pages can be those of one paper only."""
    return not is_short(features) and _span(features) < _LONGEST_PAPER


def values(ours: str | int, theirs: str | int) -> bool | None:
    return ours == theirs if ours and theirs else None
