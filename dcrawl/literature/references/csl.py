"""A reference as an item of CSL-JSON."""

from typing import Any

from dcrawl.literature.references.reference import CONCERN, RETRACTION, WITHDRAWAL, Reference
from dcrawl.literature.references.values import is_preprint_server

CslItem = dict[str, Any]
WARNING_WORDS = {RETRACTION: "Retracted", WITHDRAWAL: "Withdrawn", CONCERN: "Subject to an expression of concern"}
_STAND_ALONE = ("book", "dataset", "software", "report", "thesis")


def csl_of(reference: Reference) -> CslItem:
    """It has no `id` yet."""
    ids, venue = reference.identifiers, reference.venue
    kind = "article" if reference.is_preprint else reference.kind or ("article-journal" if venue else "article")
    stands_alone, arxiv = kind in _STAND_ALONE or reference.is_preprint, ids.get("arxiv")
    is_on_arxiv = arxiv and reference.is_preprint
    is_published = bool(is_on_arxiv and venue and not is_preprint_server(venue))  # in its authors' own words
    item = {
        "type": kind,
        "title": reference.title,
        "author": [name.csl() for name in reference.authors],
        "editor": [name.csl() for name in reference.editors],
        "issued": reference.issued and {"date-parts": [list(reference.issued)]},
        "accessed": reference.accessed and {"date-parts": [list(reference.accessed)]},
        "container-title": None if stands_alone else venue,
        "publisher": "arXiv" if is_on_arxiv else _publisher(reference) if stands_alone else reference.publisher,
        "edition": reference.edition if reference.edition not in ("0", "1") else None,
        "volume": None if is_on_arxiv else reference.volume,
        "issue": reference.issue,
        "page": reference.pages,
        "number": is_on_arxiv and f"arXiv:{arxiv}",
        **{scheme.upper(): ids.get(scheme) for scheme in ("pmid", "pmcid", "doi", "isbn")},
        "URL": reference.url,
        "note": ". ".join(
            [*(WARNING_WORDS[each] for each in reference.warnings), *[f"Published in: {venue}"] * is_published]
        ),
        "custom": {name: value for name, value in (("arxiv", arxiv), ("warnings", list(reference.warnings))) if value},
    }
    return {name: value for name, value in item.items() if value}


def warnings_of(item: CslItem) -> list[str]:
    return [WARNING_WORDS[each] for each in item.get("custom", {}).get("warnings", ())]


def _publisher(reference: Reference) -> str | None:
    names = (reference.venue, reference.publisher) if reference.is_preprint else (reference.publisher, reference.venue)
    return names[0] or names[1]
