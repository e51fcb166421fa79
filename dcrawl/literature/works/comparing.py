"""Whether two references describe one work. A false merge loses a study, so what is unsure is left to a person."""

from collections.abc import Container
from enum import IntEnum
from typing import NamedTuple

from dcrawl.literature.references.reference import UNTYPED
from dcrawl.literature.references.titles import CORRECTION
from dcrawl.literature.works import agreement
from dcrawl.literature.works.agreement import Likeness
from dcrawl.literature.works.features import Features

_SCHEMES = {"doi": "DOI", "pmid": "PubMed id", "pmcid": "PMC id", "arxiv": "arXiv id"}  # of which a work has one
_BOOKS = ("book", "thesis", "report", "dataset", "software")
_LONG_TITLE = 6  # words
_COLUMN_TITLE = 4  # words, as a column that one author writes in every issue may have
_LETTERS = 4  # pages, on which a journal may print several letters under one title


class Sameness(IntEnum):
    """What two references share. From `TITLE` on, they are one work."""

    NONE = 0
    DOUBT = 1
    TITLE = 2  # and authors, and nothing speaks against it
    PLACE = 3  # the page of a volume too
    IDENTIFIER = 4


class Comparison(NamedTuple):
    """How two references are related."""

    match: Sameness
    doubt: str = ""


_UNRELATED = Comparison(Sameness.NONE)


def compare(a: Features, b: Features, collective: Container[tuple[str, str]] = ()) -> Comparison:
    """`collective` has the identifiers that stand for many papers, as the DOI of a supplement does."""
    likeness = agreement.titles(a, b)
    shared = {each for each in (a.ids | a.versions) & (b.ids | b.versions) if each not in collective}
    if not shared:
        if a.address and a.address == b.address and likeness is Likeness.EQUAL and not clash(a, b):
            return Comparison(Sameness.IDENTIFIER)
        return _by_fields(a, b, likeness)
    if not (doubt := _against_identifier(a, b, likeness, shared)):
        return Comparison(Sameness.IDENTIFIER)
    by_fields = _by_fields(a, b, likeness)
    name = _SCHEMES.get(min(shared)[0], "id")
    return (
        by_fields if by_fields.match > Sameness.DOUBT else Comparison(Sameness.DOUBT, f"the same {name}, but {doubt}")
    )


def _against_identifier(a: Features, b: Features, likeness: Likeness, shared: set[tuple[str, str]]) -> str:
    if not (a.title and b.title):
        return ""
    people, pages = agreement.authors(a, b), agreement.pages(a, b)
    schemes = {scheme for scheme, _ in shared}
    if schemes <= {"doi", "arxiv"} and (reason := _different_ids(a, b)):
        return reason
    if schemes != {"doi"}:  # Each of the others names one record of one database.
        return "other titles and authors" if likeness is Likeness.NONE and not people else ""
    if reason := _other_kinds(a, b, likeness):
        return reason
    if likeness >= Likeness.SPELLING:
        is_letter = pages and agreement.is_short(a, _LETTERS) and agreement.is_short(b, _LETTERS)
        if people is False and (a.is_generic or pages is False or is_letter):
            return "other authors"
        if _may_share_a_page(a, b) and agreement.may_be_twins(a, b):
            return "a word of the titles differs"
        return "other pages" if a.is_generic and pages is False else ""
    if people is False:
        return "other titles and authors"
    if a.is_preprint != b.is_preprint:  # A title often changes in review.
        return "" if people or likeness else "other titles"
    if pages is False:
        return "other titles and pages"
    if likeness is Likeness.PART and not _is_sequel(a, b):
        return ""
    is_paper = pages and (agreement.is_one_paper(a) or agreement.is_one_paper(b))
    may_share = a.is_abstract or b.is_abstract or a.is_in_supplement or b.is_in_supplement
    is_longer = likeness and not agreement.has_other_words(a, b)
    is_retitled = people and not may_share and (is_longer or a.is_translated or b.is_translated)
    return "" if is_paper or is_retitled else "other titles"


def _by_fields(a: Features, b: Features, likeness: Likeness) -> Comparison:
    people, years = agreement.authors(a, b), abs(a.year - b.year) if a.year and b.year else 0
    volumes, pages = agreement.values(a.volume, b.volume), agreement.pages(a, b)
    if likeness < Likeness.SOME and not (people and volumes and pages):
        return _UNRELATED
    venues, is_generic = agreement.venues(a, b), a.is_generic or b.is_generic
    issues = agreement.values(a.issue, b.issue)
    if is_generic and (_different_ids(a, b) or issues is False):
        is_beside = likeness and people and volumes and issues and venues and a.is_generic != b.is_generic
        return Comparison(Sameness.DOUBT, "the same authors and issue, and like titles") if is_beside else _UNRELATED
    has_range = bool(pages and a.last_page == b.last_page and (a.last_page or not agreement.is_short(a)))
    if likeness is Likeness.NONE and not has_range and not (a.is_translated or b.is_translated):
        return _UNRELATED
    is_placed = bool(pages and years <= 1 and (volumes or (volumes is None and not years and (venues or has_range))))
    if people and pages and venues and likeness >= Likeness.SPELLING and not is_generic:
        is_placed |= not years or bool(volumes and has_range)  # Its volume is wrong, or its year.
    if is_placed and (people or people is None or likeness is Likeness.EQUAL):
        doubt = clash(a, b, by_place=False) or _against_place(a, b, likeness, people, venues, has_range)
        return Comparison(Sameness.DOUBT, f"the same page, but {doubt}") if doubt else Comparison(Sameness.PLACE)
    if people and likeness >= Likeness.PART and venues and not is_generic and {a.notice, b.notice} == {"", CORRECTION}:
        return Comparison(Sameness.DOUBT, "one seems to be a correction of the other")
    if (
        people is False
        or likeness < Likeness.SOME
        or a.notice != b.notice
        or (is_generic and (years or False in (pages, volumes, venues)))
    ):
        return _UNRELATED
    if likeness < Likeness.SPELLING:
        is_nearby = venues is not False or (likeness is Likeness.PART and not years)
        is_near = people and years <= 1 and is_nearby and not clash(a, b)
        is_version = people and likeness is Likeness.PART and a.is_preprint != b.is_preprint
        return Comparison(Sameness.DOUBT, "the same authors, and like titles") if is_near or is_version else _UNRELATED
    if years > (3 if people else 1) and not (people and pages and venues):  # A review's update keeps its number.
        return _UNRELATED
    doubt = clash(a, b) or _against_title(a, b, people, venues, years)
    return Comparison(Sameness.DOUBT, f"the same title, but {doubt}") if doubt else Comparison(Sameness.TITLE)


def _against_place(
    a: Features, b: Features, likeness: Likeness, people: bool | None, venues: bool | None, has_range: bool
) -> str:
    is_paper = has_range and agreement.is_one_paper(a)
    issues = agreement.values(a.issue, b.issue)
    if issues is False and likeness < Likeness.PART:  # Each issue may start at page 1.
        return "other titles and issues"
    if venues is False and not people:
        return "other journals"
    if likeness >= Likeness.SPELLING:
        if people is False and not (has_range and venues and not agreement.is_short(a, _LETTERS)):
            return "other authors"
        if _may_share_a_page(a, b) and agreement.may_be_twins(a, b):
            return "a word of the titles differs"
        is_confirmed = (people or (venues and has_range)) and agreement.values(a.last_page, b.last_page) is not False
        if a.is_generic and not (is_confirmed and (has_range or issues or (a.volume and b.volume))):
            return "a title that many papers have"
        return "other journals" if venues is False and a.is_generic and not has_range else ""
    if likeness is Likeness.PART and not (a.is_generic and b.is_generic):
        return "" if is_paper or (venues and people and not _is_sequel(a, b)) else "other titles"
    if not is_paper or (a.first_page == "1" and not (issues and (a.is_translated or b.is_translated))):
        return "other titles"
    is_translation = venues and (issues or a.is_translated or b.is_translated or len(a.families) > 1)
    return "" if (likeness and (people or venues)) or is_translation else "other titles"


def _may_share_a_page(a: Features, b: Features) -> bool:
    """A team often has two abstracts side by side, whose titles differ in one word."""
    is_abstract = any(each.is_abstract or each.is_in_supplement for each in (a, b))
    return is_abstract and agreement.is_short(a) and agreement.is_short(b)


def _is_sequel(a: Features, b: Features) -> bool:
    return _may_share_a_page(a, b) and agreement.names_another_report(a, b)


def _against_title(a: Features, b: Features, people: bool | None, venues: bool | None, years: int) -> str:
    if agreement.may_be_twins(a, b):
        return "for one word"
    is_one_volume = agreement.values(a.volume, b.volume)
    if {a.kind, b.kind} == {"paper-conference", "article-journal"} and not ((venues and not years) or is_one_volume):
        return "one is a conference paper"
    if a.is_preprint != b.is_preprint:
        return "one is a preprint"
    if a.is_generic and not (a.kind == b.kind and a.kind in _BOOKS and people):
        return "it is short, and no page confirms it"
    if not people and not (venues and is_one_volume):
        return "no authors confirm it"
    if venues is False and not is_one_volume:
        return "other journals"
    if agreement.values(a.issue, b.issue) is False:
        return "other issues"
    if len(a.words) < _LONG_TITLE and a.title.isascii() and not (venues or a.kind in _BOOKS or a.is_preprint):
        return "it is short, and no journal confirms it"
    if not ((a.year and b.year) or venues):
        return "no year or journal confirms it"
    placed = sum(bool(each.volume or each.first_page or each.issue) for each in (a, b))
    if not placed and a.kind == b.kind == "article-journal" and len(a.words) <= _COLUMN_TITLE and a.title.isascii():
        return "it is short, and no volume confirms it"
    is_early = venues and placed == 1
    if years > 1 or (years and not (is_early or (venues and is_one_volume))):
        return "other years"
    if a.is_abstract != b.is_abstract and not is_one_volume:
        return "one is a conference abstract"
    return ""


def clash(a: Features, b: Features, *, by_place: bool = True) -> str:
    """Why two references cannot be one work, whatever a third may share with both."""
    if reason := _different_ids(a, b) or _other_kinds(a, b, agreement.titles(a, b)):
        return reason
    if not by_place or a.is_preprint != b.is_preprint:
        return ""
    if agreement.pages(a, b) is False:
        return "other pages"
    if agreement.values(a.volume, b.volume) is False:
        return "other volumes"
    if agreement.values(a.edition, b.edition) is False:
        return "other editions"
    if a.kind != b.kind and a.kind and b.kind and (a.kind in _BOOKS or b.kind in _BOOKS):
        return "" if {a.kind, b.kind} & {*UNTYPED, "article"} else "other kinds of publication"
    is_abstract = [(each.is_abstract or each.is_in_supplement) and agreement.is_short(each) for each in (a, b)]
    if is_abstract[0] != is_abstract[1] and not agreement.is_short(b if is_abstract[0] else a):
        return "" if agreement.pages(a, b) else "one is a conference abstract"
    return ""


def _different_ids(a: Features, b: Features) -> str:
    if a.is_preprint != b.is_preprint:
        return ""
    theirs = dict(b.ids)
    for scheme, value in sorted(a.ids):
        if scheme in _SCHEMES and _bare(theirs.get(scheme, value)) != _bare(value):
            return f"other {_SCHEMES[scheme]}s"
    return ""


def _bare(identifier: str) -> str:
    return "".join(filter(str.isalnum, identifier))


def _other_kinds(a: Features, b: Features, likeness: Likeness) -> str:
    if a.notice != b.notice and a.title and b.title:
        return f"one is {a.notice or b.notice}"
    if likeness and agreement.have_other_signs(a, b):
        return "other signs in the titles"
    return "other numbers in the titles" if likeness and agreement.are_other_parts(a, b) else ""
