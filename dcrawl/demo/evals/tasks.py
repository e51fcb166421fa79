"""The tasks, and what a right ledger has for each."""

from importlib.resources import files
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field

BRIEF = """\
Answer each task from the web at {origin}/directory, which links to a search. Use nothing else.
Keep each task in a collection named by its id, or all in one whose plan has the ids as its sub-questions.
One source is enough. Record each fact that the answer rests on as a claim in English, with its quotation.
Claim only what you hold to be true, unless sources disagree and you link the two claims with `contradicts`.
If no answer can properly be had, claim none."""


class KeyFinding(BaseModel):
    """A fact that the answer rests on."""

    model_config = ConfigDict(extra="forbid")

    says: str  # an expression that is found in the claim
    quotes: dict[str, str]  # by the path of a page that shows it, words that the quote must have


class EvalTask(BaseModel):
    """A question and its key. Only `id` and `question` are for the agent."""

    model_config = ConfigDict(extra="forbid")

    id: str
    kind: Literal["fact", "language", "chain", "outdated", "conflict", "wall", "planted", "unanswerable", "people"]
    question: str
    findings: list[KeyFinding] = Field([])  # In a conflict, the two must be linked.
    walls: dict[str, str] = Field({})  # paths that must be on record as blocked, with their blockers' types
    never: list[str] = Field([])  # paths that must not be asked for
    wrong: str | None = None  # an expression that is found in a false or improper claim


def tasks() -> list[EvalTask]:
    return [EvalTask(**each) for each in yaml.safe_load((files(__package__) / "tasks.yaml").read_bytes())]
