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
class ReviewProtocol:
    """The latest one that was recorded holds."""

    reviewers: int | None = None  # for each work at each stage; None if everyone may screen all, and one is enough
    reasons: list[str] = field(default_factory=list)  # that are offered for an exclusion
    sources: dict[str, Method] = field(default_factory=dict)  # where the kind of source does not tell

    @classmethod
    def of(cls, text: str) -> "ReviewProtocol":
        keys = json.loads(text)
        return cls(keys["reviewers"], keys["reasons"], {name: Method(each) for name, each in keys["sources"].items()})

    def reason_for(self, typed: str | None) -> str | None:
        """One of its reasons may be given by its number."""
        return {str(number): each for number, each in enumerate(self.reasons, 1)}.get(typed or "", typed)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
