"""What a recovery mended, and what it could not bring back. Its run keeps this as `recovery.json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, TypedDict

REPORT_NAME = "recovery.json"
LossKind = Literal["rows", "cells", "text", "replies", "claims", "files", "redaction"]


class LostRow(TypedDict):
    """Names a row without quoting it, so that a later redaction has nothing to remove here."""

    id: str | None  # a `doc_id`, a record's id or a `claim_id`
    url: str | None


@dataclass(frozen=True)
class Mended:
    """A file that was damaged, and what became of it."""

    path: str
    damage: str
    remedy: str


@dataclass(frozen=True)
class Loss:
    """Something that could not be brought back."""

    kind: LossKind
    path: str
    message: str
    rows: list[LostRow] = field(default_factory=list)  # those that are known


@dataclass
class Recovery:
    """The outcome of `dcrawl recover`. For a sound folder it is empty, and has no run."""

    run_id: str | None = None
    mended: list[Mended] = field(default_factory=list)
    lost: list[Loss] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # damaged files that may have held what was redacted

    def as_json(self) -> dict[str, Any]:
        return {"outcome": "partial" if self.lost else "complete", **asdict(self)}

    @classmethod
    def from_json(cls, facts: dict[str, Any]) -> Self:
        mended, lost = [Mended(**each) for each in facts["mended"]], [Loss(**each) for each in facts["lost"]]
        return cls(facts["run_id"], mended, lost, facts["set_aside"], facts["deleted"])

    def extend(self, later: "Recovery") -> None:
        self.run_id = later.run_id
        self.mended += later.mended
        self.lost += later.lost
        self.set_aside += later.set_aside
        self.deleted += later.deleted
