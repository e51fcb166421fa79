"""How a review is conducted: by how many reviewers, with which reasons, and what kind of search each source is."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum, auto
from typing import Any

MAX_REVIEWERS, MAX_REASONS = 10, 50


class Method(StrEnum):
    """How a source's records were identified, in PRISMA's words."""

    DATABASE = auto()
    REGISTER = auto()
    WEBSITE = auto()
    ORGANISATION = auto()
    CITATION_SEARCHING = auto()
    OTHER = auto()
    IGNORED = auto()  # It is no part of the review.


@dataclass(frozen=True)
class ExportedSearch:
    """What a person says of the search that an imported file came from."""

    query: str | None = None
    date: str | None = None
    service: str | None = None
    records: int | None = None  # that the file then had


@dataclass(frozen=True)
class ReviewProtocol:
    """The latest one that was recorded holds."""

    reviewers: int | None = None  # for each work at each stage; None if everyone may screen all, and one is enough
    reasons: list[str] = field(default_factory=list)  # that are offered for an exclusion
    sources: dict[str, Method] = field(default_factory=dict)  # where the kind of source does not tell
    searches: dict[str, ExportedSearch] = field(default_factory=dict)  # by file

    @classmethod
    def of(cls, text: str) -> "ReviewProtocol":
        keys = json.loads(text)
        sources = {name: Method(each) for name, each in keys["sources"].items()}
        searches = {file: ExportedSearch(**each) for file, each in keys.get("searches", {}).items()}
        return cls(keys["reviewers"], keys["reasons"], sources, searches)

    def reason_for(self, typed: str | None) -> str | None:
        """One of its reasons may be given by its number."""
        return {str(number): each for number, each in enumerate(self.reasons, 1)}.get(typed or "", typed)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
