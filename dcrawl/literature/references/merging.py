"""One reference of several, with each field from the source that has it best."""

import re
from collections.abc import Iterable, Sequence

from dcrawl.literature.references.names import AuthorName
from dcrawl.literature.references.reference import UNTYPED, Describer, Reference
from dcrawl.literature.references.titles import squashed, without_notes
from dcrawl.literature.references.values import ARXIV_DOI

_SUBTITLE = re.compile(r"[:?.]\s+\w|\s[-–—]\s")


def merged(references: Iterable[Reference]) -> Reference:
    """A published version comes before a preprint, and any record before what a file says of itself."""
    every = sorted(references, key=lambda each: (each.describer >= Describer.PAGE, each.is_preprint, each.describer))
    first = every[0]
    # A preprint's year or a web site's name must not stand in for the journal's.
    peers = [each for each in every if _standing(each) == _standing(first)]
    described = [each for each in every if each.describer < Describer.PAGE] or every
    placed = [each for each in peers if each.volume] + peers  # Until it has a volume, its year and pages may change.
    pages = [each.pages for each in placed if each.pages]
    printed = [each for each in peers if each.volume and not each.is_dated_online]
    return Reference(
        first.describer,
        kind=_first(each.kind for each in peers if each.kind not in UNTYPED) or first.kind,
        title=_title([each.title for each in peers if each.title] or [each.title for each in every if each.title]),
        authors=_names([each.authors for each in peers]) or _names([each.authors for each in described]),
        editors=_names([each.editors for each in peers]),
        issued=next((each.issued for each in (*printed, *placed, *described) if each.issued), ()),
        accessed=first.accessed,
        venue=_best_written(each.venue for each in peers),
        volume=_first(each.volume for each in placed),
        issue=_first(each.issue for each in placed),
        pages=_first(each for each in pages if each.startswith(f"{pages[0]}-")) or _first(pages),
        edition=_first(each.edition for each in peers),
        publisher=_best_written(each.publisher for each in peers),
        abstract=max((each.abstract or "" for each in peers), key=len) or _first(each.abstract for each in every),
        url=_first(each.url for each in every),
        identifiers=_identifiers(every),
        files=tuple(dict.fromkeys(url for each in every for url in each.files)),
        genre=_first(each.genre for each in peers) or "",
        is_preprint=first.is_preprint,
        warnings=tuple(sorted({warning for each in every for warning in each.warnings}, reverse=True)),
    )


def _standing(reference: Reference) -> tuple[bool, bool]:
    return reference.describer >= Describer.PAGE, reference.is_preprint


def _first(values: Iterable[str | None]) -> str | None:
    return next(filter(None, values), None)


def _is_spoilt(text: str) -> bool:
    return text.isupper() or "\ufffd" in text


def _best_written(texts: Iterable[str | None]) -> str | None:
    return min(filter(None, texts), key=_is_spoilt, default=None)


def _title(titles: list[str]) -> str | None:
    """With its subtitle, if any source has that."""
    titles = sorted(map(without_notes, titles), key=lambda title: (_is_spoilt(title), title.startswith("[")))
    if len(titles) < 2:
        return _first(titles)
    main = squashed(titles[0])
    longer = (each for each in titles if any(squashed(each[: cut.start()]) == main for cut in _SUBTITLE.finditer(each)))
    return _first(each for each in longer if not _is_spoilt(each)) or titles[0]


def _names(lists: Sequence[tuple[AuthorName, ...]]) -> tuple[AuthorName, ...]:
    """A list that is not cut short, in which the source itself says which name is the family's."""
    most = max(map(len, lists), default=0)

    def merit(names: tuple[AuthorName, ...]) -> tuple[int, ...]:
        people = [name for name in names if name.family]
        return (
            2 * len(names) > most,
            not any(name.is_guessed for name in people),
            not any(len(name.family) > 3 and _is_spoilt(name.family) for name in people),
            len(names),
            any(letter.islower() for name in people for letter in name.given),
            sum(bool(name.suffix) or not name.family.isascii() for name in people),
        )

    return max(filter(None, lists), key=merit, default=())


def _identifiers(references: list[Reference]) -> dict[str, str]:
    found: dict[str, str] = {}
    for reference in references:
        found = reference.identifiers | found
    dois = [each.identifiers["doi"] for each in references if "doi" in each.identifiers]
    return found | ({"doi": min(dois, key=lambda doi: doi.startswith(ARXIV_DOI))} if dois else {})
