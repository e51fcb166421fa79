"""What the start of a PDF says about which paper it is."""

import re

from dcrawl.literature.references.titles import notice_in
from dcrawl.literature.references.values import without_closing_marks

_OPENING = 3000  # characters
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"?#]+")
_CITES = re.compile(
    r"(?i)\b(?:see|cf|cites?d|according|based|sources?|reported|shown?|found|et al)\b|\(\s*(?:doi|http)"
)
_PROSE = re.compile(r"\b(?:the|is|are|was|were|that|which|we|in|by|as|an?)\b")
_ALONE = re.compile(r"(?i)\s*(?:doi:?\s*)?(?:(?:https?://)?(?:dx\.)?doi\.org/)?10\.\S+\s*")


def front_matter(text: str) -> str:
    return re.split(r"(?im)^\W*(?:references|bibliography|works cited|further reading)\b", text[:_OPENING])[0]


def printed_dois(opening: str) -> set[str]:
    return {without_closing_marks(doi.lower()) for doi in _DOI.findall(opening)}


def own_doi(opening: str, *, is_strict: bool = False) -> str | None:
    """Its only DOI, unless that is in a sentence or it is a notice on another paper. Strictly, on a line by itself."""
    dois, lines = printed_dois(opening), list(filter(str.strip, opening.splitlines()))
    if len(dois) != 1 or any(map(notice_in, lines[:3])):
        return None
    at = next(number for number, line in enumerate(lines) if _DOI.search(line))
    before = lines[at - 1] if at and _ALONE.fullmatch(lines[at]) else ""
    is_cited = _CITES.search(lines[at]) or len(_PROSE.findall(lines[at])) > 1 or re.search(r"[:(]\s*$", before)
    ends_a_citation = _CITES.search(before) or re.search(r"\b(?:19|20)\d\d\b.*\d\.\s*$", before)
    return None if is_cited or (is_strict and (ends_a_citation or not _ALONE.fullmatch(lines[at]))) else dois.pop()
