"""Five mechanical scores for a source of evidence. They rank sources for a reader; they do not measure truth."""

import re
from collections.abc import Mapping
from datetime import date
from functools import cache, lru_cache
from typing import TypeVar

from dcrawl.enums import AccessMethod, SourceType
from dcrawl.items import Scores
from dcrawl.job.model import Score
from dcrawl.protocols.urls import host_of

_T = TypeVar("_T")
_S = SourceType

TYPE_POINTS = {
    **dict.fromkeys((_S.PRIMARY, _S.DATASET, _S.CODE, _S.FILING), 5),
    **dict.fromkeys((_S.OFFICIAL, _S.PAPER), 4),
    **dict.fromkeys((_S.PDF, _S.SECONDARY), 2),
    _S.COMMUNITY: 1,
    _S.UNKNOWN: 0,
}
INDEPENDENCE_POINTS = {
    **dict.fromkeys((_S.OFFICIAL, _S.COMMUNITY), 2),
    **dict.fromkeys((_S.PAPER, _S.PRIMARY, _S.DATASET, _S.CODE), 4),
}
_RECENCY_POINTS = [5] * 2 + [4] * 2 + [3] * 4 + [2] * 8  # by age in whole years

# Second-level names such as go.jp are reserved only in some countries; elsewhere anyone can register them.
_GOVERNMENT = [
    *"gov mil int europa.eu gc.ca canada.ca gouv.fr bund.de admin.ch gv.at govt.nz un.org".split(),
    *(f"gov.{country}" for country in "ar au br cn co hk ie il in it my ng ph pk pl pt sg tr tw ua uk vn za".split()),
    *(f"go.{country}" for country in "cr id jp ke kr th tz ug".split()),
    *(f"gob.{country}" for country in "ar bo cl ec es mx pe".split()),
]
_ACADEMIC = [
    "edu",
    *(f"edu.{country}" for country in "ar au br cn co hk in mx my ng pk pl sg tr tw ua vn".split()),
    *(f"ac.{country}" for country in "at be cn id il in jp ke kr nz th uk za".split()),
]
_STANDARDS = "w3.org ietf.org rfc-editor.org iana.org iso.org unicode.org whatwg.org ieee.org".split()
_SCHOLARLY = "doi.org crossref.org datacite.org orcid.org openalex.org arxiv.org semanticscholar.org core.ac.uk".split()
AUTHORITY_POINTS = {
    "org": 3,
    **dict.fromkeys((*_ACADEMIC, *_SCHOLARLY), 4),
    **dict.fromkeys((*_GOVERNMENT, *_STANDARDS), 5),
}
_TYPE_BY_DOMAIN = {
    **dict.fromkeys((*_GOVERNMENT, *_STANDARDS), _S.OFFICIAL),
    **dict.fromkeys(("arxiv.org", "doi.org", "pubmed.ncbi.nlm.nih.gov", "biorxiv.org", "medrxiv.org"), _S.PAPER),
    **dict.fromkeys(("github.com", "gitlab.com", "codeberg.org"), _S.CODE),
    **dict.fromkeys(("reddit.com", "stackoverflow.com", "stackexchange.com", "news.ycombinator.com"), _S.COMMUNITY),
    "wikipedia.org": _S.SECONDARY,
}
_TYPE_BY_MEDIA = {"application/pdf": _S.PDF, "text/csv": _S.DATASET}
_PROMOTIONAL = re.compile(
    r"\W(?:press[-_ ]releases?|sponsored|advertorial|pricing|case[-_ ]studies|testimonials|promo)\b"
)
_scores = cache(Scores)  # There are few, and making one costs more than finding it.
_REPEATABLE = {AccessMethod.FETCH, AccessMethod.PLAYWRIGHT, AccessMethod.PUBLIC_FILE, AccessMethod.PUBLIC_API}


@lru_cache(maxsize=8)
def infer_source_type(url: str, media_type: str | None = None) -> SourceType:
    return _by_suffix(host_of(url), _TYPE_BY_DOMAIN) or _TYPE_BY_MEDIA.get(media_type or "", _S.UNKNOWN)


class Scorer:
    """Scores the items of one archived reply, for which most of the points are the same."""

    def __init__(
        self, overrides: Score, source_type: SourceType, url: str, accessed: date, access_method: AccessMethod
    ) -> None:
        own = _by_suffix(host_of(url), {name.lstrip("*."): points for name, points in overrides.authority.items()})
        self._authority = authority_of(url) if own is None else own
        independence = overrides.independence.get(source_type, INDEPENDENCE_POINTS.get(source_type, 3))
        self._independence = min(independence, 2) if _is_promotional(url) else independence
        self._type = overrides.type.get(source_type, TYPE_POINTS[source_type])
        self._year, self._day = accessed.year, accessed.isoformat()[5:]
        self._methodology = bool(url) + (access_method in _REPEATABLE)

    def score(self, title: str | None, published: str | None, evidence: str | None, has_anchor: bool) -> Scores:
        independence = 2 if self._independence > 2 and title and _is_promotional(title) else self._independence
        methodology = self._methodology + 2 * has_anchor + (len(evidence or "") > 30)
        return _scores(self._type, self._authority, self._recency(published), methodology, independence)

    def _recency(self, published: str | None) -> int:
        """A date that lacks its month or day counts from the start of its year or month."""
        if not published:
            return 1
        years = self._year - int(published[:4]) - (self._day < published[5:])
        return _RECENCY_POINTS[years] if 0 <= years < len(_RECENCY_POINTS) else 1


def score(
    overrides: Score,
    *,
    source_type: SourceType,
    url: str,
    title: str | None,
    published: str | None,
    accessed: date,
    access_method: AccessMethod,
    anchor: str | None,
    evidence: str | None,
) -> Scores:
    return Scorer(overrides, source_type, url, accessed, access_method).score(title, published, evidence, bool(anchor))


def authority_of(url: str) -> int:
    return _by_suffix(host_of(url), AUTHORITY_POINTS) or 2


def _is_promotional(text: str) -> bool:
    return bool(_PROMOTIONAL.search(f" {text.lower()}"))


def band(total: int) -> str:
    return "high" if total >= 20 else "medium" if total >= 13 else "low"


def _by_suffix(host: str, table: Mapping[str, _T]) -> _T | None:
    labels = host.split(".")
    return next((table[name] for i in range(len(labels)) if (name := ".".join(labels[i:])) in table), None)
