"""An alert: a broken expectation, and what to do about it."""

from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any, Self


class AlertType(StrEnum):
    """The key of `expect` that was broken."""

    DRIFT = "drift"
    REQUIRED = "required"
    MIN_ROWS = "min_rows"
    MAX_DELETED = "max_deleted"


@dataclass(frozen=True)
class Alert:
    """Why a source's records cannot be trusted as they came."""

    source: str
    type: AlertType
    field: str | None
    url: str | None  # a page or reply that shows it
    problem: str
    advice: str

    @property
    def finding(self) -> str:
        return self.problem + (f" (see {self.url})" if self.url else "")

    @property
    def message(self) -> str:
        return f"{self.finding}. {self.advice}"

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"message": self.message}

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        return cls(**{each.name: facts[each.name] for each in fields(cls)} | {"type": AlertType(facts["type"])})
