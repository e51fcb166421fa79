"""The names of authors. One that a source has split is never split again, and its spelling is never changed."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_PARTICLES = frozenset(
    "van von vom zu zur de der den del dela della delle degli di da das do dos du la le lo ter ten bin ibn al el "
    "st. op 't".split()
)
_SUFFIX = re.compile(r"(?:Jr|Sr|JR|SR|Jnr|II|III|IV|2nd|3rd|[4-9]th)\.?")
_BODY = re.compile(
    r"(?i)\b(?:office|group|groupe|grupo|consortium|collaborat\w+|committee|institut\w*|universi\w+|organi[sz]ation|"
    r"agency|societ[yàé]|association|council|department|ministry|team|project|cent(?:er|re)s?|foundation|network|"
    r"investigators|trialists|study|academy|college|commission|bureau|laborator(?:y|ies)|programme|initiative|"
    r"alliance|panel|task ?force|nations|union|administration|authority|hospital|federation|corporation|services?|"
    r"survey|library|museum|partnership|working party|world bank|contributors|\w*gesellschaft|inc|ltd|llc|gmbh)\b"
)
_PHRASE = re.compile(r" (?:of|for|on|the|and|&|für|pour) |^The |\d\d")
_INITIALS = re.compile(r"(?:[^\W\d_]\.?[ -]?){1,4}")
_NOBODY = re.compile(r"(?i)\W*(?:et\.? al|others|anon(?:ymous)?|no authors? (?:listed|name available)|n/a)?\W*")


class AuthorName(NamedTuple):
    """A person's or, with `literal`, a body's."""

    family: str = ""
    given: str = ""
    suffix: str = ""
    literal: str = ""
    is_guessed: bool = False  # It came whole, so where the family name starts is a guess.

    def __str__(self) -> str:
        return self.literal or ", ".join(filter(None, (self.family, self.given, self.suffix)))

    def spoken(self) -> str:
        return self.literal or " ".join(filter(None, (self.given, self.family, self.suffix)))

    def csl(self) -> dict[str, str]:
        return {part: value for part in ("family", "given", "suffix", "literal") if (value := getattr(self, part))}


def person(family: str, given: str | None = None, suffix: str | None = None) -> AuthorName:
    """From the parts that a source gives. Some put "Jr." at the end of either."""
    parts = [family, given or ""]
    for place, part in enumerate(parts):
        rest, _, last = part.rpartition(" ")
        if rest and not suffix and _SUFFIX.fullmatch(last):
            parts[place], suffix = rest.rstrip(", "), last
    family, given = parts[0], "" if parts[1] == "null" else parts[1]
    if given.isalpha() and given.isupper() and 1 < len(given) <= 3 and not family.isupper():
        given = " ".join(given)  # A style would take "JA" for one name, and print "J."
    return AuthorName(family, given, suffix or "")


def names_in(written: Iterable[str]) -> tuple[AuthorName, ...]:
    return tuple(name_of(each) for each in written if not _NOBODY.fullmatch(each))


def name_of(written: str) -> AuthorName:
    """From "Family, Given", "Family GM", "Given Family" or a body's name."""
    parts = [part.strip() for part in written.split(",")]
    if "@" in written:  # an account
        return AuthorName(literal=written)
    if not parts[-1] and not (len(parts) == 3 and _are_initials(parts[1])):  # EndNote's mark for a body
        return AuthorName(literal=written.rstrip(", "))
    parts = parts if parts[-1] else parts[:-1]
    suffix = next((part for part in parts[:0:-1] if _SUFFIX.fullmatch(part)), None)
    if suffix and (len(parts) > 2 or " " in parts[0]):
        parts.remove(suffix)
    else:
        suffix = None
    if len(parts) == 3 and parts[2].rstrip(".") == "Ed":  # ERIC's mark for an editor
        parts.pop()
    if len(parts) == 3 and len(parts[1].split()) == 1 and "." in parts[2] and _are_initials(parts[2]):
        parts[1:] = [" ".join(parts[1:])]  # as RefWorks writes it
    if len(parts) > 2 or not parts[0] or _is_body(parts):
        return AuthorName(literal=written)
    return person(parts[0], parts[1], suffix) if len(parts) == 2 else _whole(parts[0].split(), suffix)


def _is_body(parts: list[str]) -> bool:
    """Someone may be called Center or Council."""
    words = parts[0].split()
    if len(parts) == 2 and len(words) == 1:
        return bool(_BODY.search(parts[1]) or _PHRASE.search(parts[1]))
    if len(parts) == 1 and len(words) == 2 and any("." in word and _are_initials(word) for word in words):
        return False
    return len(words) > 6 or any(_BODY.search(part) or _PHRASE.search(part) for part in parts)


def _are_initials(word: str) -> bool:
    return word.isupper() and bool(_INITIALS.fullmatch(word))


def _whole(words: list[str], suffix: str | None) -> AuthorName:
    if len(words) > 2 and not suffix and _SUFFIX.fullmatch(words[-1]):
        suffix = words.pop()
    if len(words) == 1:
        return AuthorName(literal=words[0])
    end = len(words)
    while end > 1 and _are_initials(words[end - 1]) and (len(words[end - 1]) < 3 or not words[0].isupper()):
        end -= 1
    end -= end == len(words) and "." in words[-1] and _are_initials(words[-1])
    if end < len(words) and not _are_initials(words[0]):
        return person(" ".join(words[:end]), " ".join(words[end:]), suffix)
    last = len(words) - 1
    start = next((place for place in range(1, last) if words[place].lower() in _PARTICLES), last)
    return AuthorName(" ".join(words[start:]), " ".join(words[:start]), suffix or "", is_guessed=True)
