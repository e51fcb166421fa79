"""Sentences, and the one in which a quote stands."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import sentencex

from dcrawl.audit.quotes import is_whole, occurrences
from dcrawl.evidence.claims.terms import likely_language

_REACH = 300  # characters that are shown on each side of a quote
_MOST_PLACES = 30
_TOPIC_LENGTH = 2000
# A single line end before a small letter is only where a PDF or a plain file wraps its lines.
_LINE_END = re.compile(r"\n(?![a-zß-ÿа-я])|(?<=\n)\n")
# Where the library sees an end that is none: inside a dotted name, and after abbreviations that it lacks.
_NO_END = re.compile(
    r"(?<=[A-Za-z]\.)[A-Za-z]|(?<=\b[A-Z][a-z]{2}\. )[a-z]"
    r"|(?<=\bapprox\. )|(?<=\b(?:i\.e|e\.g|viz)\. )|(?<=\b(?:incl|resp)\. )"
)


class Context(NamedTuple):
    """Where a quote stands: the rest of its sentence, table row or record's line."""

    before: str
    after: str
    is_value: bool = False  # whether it is a whole cell, or a whole value of a record
    topic: str = ""  # what a value is about: its table's first row, or its record
    columns: str | None = None  # that first row, if the quote is in another


def sentence_ends(text: str) -> list[int]:
    """Where each sentence of one line ends, with the space that follows it."""
    ends, place = [], 0
    for sentence in filter(None, map(str.strip, sentencex.segment(likely_language(text, 2) or "en", text))):
        if (start := text.find(sentence, place)) >= 0:
            ends.append(start)
            place = start + len(sentence)
    return [*(end for end in ends[1:] if not _NO_END.match(text, end)), len(text)]


def contexts(quote: str, text: str, *, is_record: bool) -> Iterator[Context]:
    """One for each of the first places that have the quote."""
    text = unicodedata.normalize("NFC", text)
    places = [found.span() for found in islice(occurrences(quote, text), 100 * _MOST_PLACES)]
    whole = list(islice((place for place in places if is_whole(text, *place)), _MOST_PLACES))
    for start, end in whole or places[:1]:  # An earlier release allowed more places to cut.
        yield _context(text, start, end, is_record=is_record)


def _context(text: str, start: int, end: int, *, is_record: bool) -> Context:
    left, right = text[max(start - 3 * _REACH, 0) : start], text[end : end + 3 * _REACH]
    quote, before, after = text[start:end], left.rpartition("\n")[2], right.partition("\n")[0]
    if is_record:
        is_value = not after and (not before or before.endswith(": "))
        return Context(*_shown(*_in_sentence(before, quote, after)), is_value, text[:_TOPIC_LENGTH])
    if "\t" in (before + quote + after).strip():
        table = text.rfind("\n\n", 0, start) + 1
        head = text[table : table + _TOPIC_LENGTH].lstrip("\n").partition("\n")[0]
        columns = _shown("", head)[1] if "\n" in text[table + 1 : start] and "\t" in head else None
        return Context(*_shown(before, after), before[-1:] in "\t" and after[:1] in "\t", head, columns)
    before, after = _LINE_END.split(left + quote[0])[-1][:-1], _LINE_END.split(right)[0]
    return Context(*_shown(*_in_sentence(before, quote, after)))


def _in_sentence(before: str, quote: str, after: str) -> tuple[str, str]:
    line = (before + quote + after).replace("\n", " ")
    ends, past = sentence_ends(line), len(before + quote)
    first = max((each for each in ends if each <= len(before)), default=0)
    return line[first : len(before)], line[past : min(each for each in ends if each >= past)]


def _shown(before: str, after: str) -> tuple[str, str]:
    before, after = (re.sub(r"\s+", " ", part.replace("\t", " | ")) for part in (before, after))
    return (
        f"…{before[-_REACH:]}" if len(before) > _REACH else before.lstrip(),
        f"{after[:_REACH]}…" if len(after) > _REACH else after.rstrip(),
    )
