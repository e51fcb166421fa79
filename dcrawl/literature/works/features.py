"""A reference in the form in which it is compared with another."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from dcrawl.literature.references.names import AuthorName
from dcrawl.literature.references.reference import UNTYPED, Describer, Reference
from dcrawl.literature.references.titles import (
    notice_in,
    notice_of_genre,
    original_title,
    squashed,
    without_notes,
    words_of,
)
from dcrawl.literature.references.values import ARXIV_DOI
from dcrawl.protocols.urls import key_of

SMALL_WORDS = frozenset(
    "a an the of and in on for to at by with from de la le les des du der die das und fur et y e di del".split()
)
_RETRACTED = re.compile(r"(?i)^\W*(?:retracted|withdrawn)(?: article)?\s*[:\]]\s*")
_TRANSLATED = re.compile(r"(.{20,}?)\.?\s*\[([^\[\]]{20,})\]\W*")
_MEETING = re.compile(r"(?i)(?:conference|meeting|congress) abstract|\[abstract")
_SUPPLEMENT = re.compile(r"(?i)supp|\bS\d")
_NUMBERS = {
    word: str(number)
    for words in ("i ii iii iv v vi vii viii ix x", "one two three four five six seven eight nine ten")
    for number, word in enumerate(words.split(), 1)
}
_FIRST_PAGES = re.compile(r"[a-z]{0,6}\.? ?0*(\d+)[a-z]*(?:-[a-z]{0,6}0*(\d+))?|([ivxlc]+)(?:-([ivxlc]+))?\b")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_AS_DATE = re.compile(rf"\b(?:{'|'.join(_MONTHS)})\b")  # A spreadsheet has made "01-Aug" of the pages 1-8.
_SECTION = re.compile(r"\D{3,30}?(?::| ?\.\.\.| -) (?=(?:\S+ ){6})")
_COLUMN = re.compile(
    r"(?i)\b(?:editor\w*|preface|foreword|news|highlights|this issue|abstracts|book reviews?|message)\b"
)
_SIGNED = re.compile(r"\b(\w+) ?\(?([+−–-])(?![\w+−–-])")
_LEAST_WORDS = 3
_MOST_ISSUES = 53  # in a year. Databases also put running numbers and the numbers of articles in that field.
_VENUE_NOISE = SMALL_WORDS | frozenset("proceedings proc annual th st nd rd".split())


class Features(NamedTuple):
    """Empty where the reference does not say."""

    words: tuple[str, ...]  # of the title
    title: str  # those, joined
    other_title: str  # in its original language
    under_heading: str  # the title without the name of a section before it, such as "Case report:"
    signs: frozenset[tuple[str, bool]]  # the words that end in one, as CD4+ does, and whether it is a plus
    is_translated: bool
    is_generic: bool  # Many papers may have its title, as "Editorial".
    notice: str  # what it is, if it is about another paper
    families: tuple[str, ...]
    script: str  # of its first person's name, if it names one
    author_words: frozenset[str]
    year: int
    venues: frozenset[tuple[str, ...]]  # the words of its name, in each language that is given
    volume: str
    issue: str
    first_page: str
    last_page: str
    is_numbered: bool  # In place of pages it has a number of its own, such as e012345.
    edition: str
    kind: str
    is_abstract: bool
    is_in_supplement: bool
    is_preprint: bool
    ids: frozenset[tuple[str, str]]  # its own
    versions: frozenset[tuple[str, str]]  # of its preprint, or of the paper that it became
    address: str


def features_of(reference: Reference) -> Features:
    written = _RETRACTED.sub("", without_notes((reference.title or "")[:2000]))
    both = _TRANSLATED.fullmatch(written) if "[" in written else None
    words = tuple(_NUMBERS.get(word, word) for word in words_of(both[1] if both else written))
    pages = _FIRST_PAGES.match(
        _AS_DATE.sub(lambda month: str(_MONTHS.index(month[0]) + 1), (reference.pages or "").lower())
    )
    first, last = (pages[1] or pages[3], pages[2] or pages[4] or "") if pages else ("", "")
    ids = {each for each in reference.identifiers.items() if each[0] != "isbn" and not each[1].startswith(ARXIV_DOI)}
    stated = {each for each in ids if each[0] == "doi" and reference.is_preprint and "arxiv" in reference.identifiers}
    place = f"{reference.volume} {reference.issue} {reference.pages}"
    authors, section = reference.authors[:30], _SECTION.match(written)
    volume, issue = _number(reference.volume), _number(reference.issue)
    return Features(
        words=words,
        title="".join(words),
        other_title=squashed(both[2] if both else original_title(reference.title or "")),
        under_heading=squashed(written[section.end() :]) if section else "",
        signs=frozenset((word, sign == "+") for word, sign in _SIGNED.findall(written.casefold())),
        is_generic=_is_generic(words),
        script=next(filter(None, map(_script, authors)), ""),
        is_translated=bool(both) or written.startswith("[") or written != (reference.title or ""),
        notice=notice_in(written) or notice_of_genre(reference.genre),
        families=tuple(filter(None, map(_family, authors))),
        author_words=frozenset(word for name in authors for word in words_of(str(name)) if len(word) > 1),
        year=reference.year or 0,
        venues=frozenset() if reference.kind in UNTYPED else _venues(reference.venue or ""),
        volume="" if volume == str(reference.year) else volume,
        issue=issue if len(issue) < 3 and int(issue or 0) <= _MOST_ISSUES else "",
        first_page=first,
        last_page="" if last == first else last,
        is_numbered=bool(first and not last and re.match(r"\D*\d{5}", reference.pages or "")),
        edition=_number(reference.edition),
        kind=reference.kind or "",
        is_abstract=bool(_MEETING.search(f"{reference.genre} {reference.title}")),
        is_in_supplement=bool(_SUPPLEMENT.search(place)),
        is_preprint=reference.is_preprint,
        ids=frozenset(ids - stated),
        versions=frozenset(stated | {("doi", doi) for doi in reference.versions}),
        address=key_of(reference.url) if reference.url and reference.describer is not Describer.IMPORT else "",
    )


def _is_generic(words: tuple[str, ...]) -> bool:
    own = [word for word in words if word not in SMALL_WORDS]
    is_unspaced = any(len(word) >= 8 and word[0] >= "\u0e00" for word in own)
    return not is_unspaced and (len(own) < _LEAST_WORDS or (len(own) < 9 and bool(_COLUMN.search(" ".join(words)))))


def _script(name: AuthorName) -> str:
    """Databases take a name in Chinese for one word, as they do a body's."""
    letter = next(filter(str.isalpha, name.family or name.literal), "")
    script = unicodedata.name(letter, "").partition(" ")[0] if letter else ""
    return script if name.family or (script != "LATIN" and len(name.literal) < 5) else ""


def _family(name: AuthorName) -> str:
    """Its last word, since databases disagree on where "de la" and a double name belong."""
    words = words_of(name.family or name.literal)
    return "".join(words) if name.literal else words[-1] if words else ""


@lru_cache(maxsize=4096)
def _venues(written: str) -> frozenset[tuple[str, ...]]:
    """Without a subtitle or a place in brackets."""
    names = (re.sub(r"(?<=.)[(\[].*?[)\]]|: .*", " ", name) for name in written[:500].split(" = "))
    kept = (tuple(word for word in words_of(name) if word not in _VENUE_NOISE and not word.isdigit()) for name in names)
    return frozenset(filter(None, kept))


def _number(text: str | None) -> str:
    found = re.search(r"[1-9]\d*", text or "")
    return found[0] if found else ""
