"""The numbers of a PRISMA 2020 flow diagram."""

from dataclasses import dataclass, field

from dcrawl.literature.screening.protocol import Method


@dataclass(frozen=True)
class Identified:
    """The records that one source gave."""

    source: str
    method: Method
    records: int


@dataclass
class FlowColumn:
    """One side of the diagram. Each step's number is the one before it, less what left the flow there."""

    sources: list[Identified] = field(default_factory=list)
    identified: int = 0
    duplicates: int = 0
    screened: int = 0
    excluded: int = 0
    awaiting_screening: int = 0  # with those in dispute
    sought: int = 0
    not_retrieved: int = 0
    assessed: int = 0
    reports_excluded: int = 0
    reasons: dict[str, int] = field(default_factory=dict)  # the commonest first
    awaiting_assessment: int = 0  # with those in dispute, or left unsure
    included: int = 0


@dataclass(frozen=True)
class Flow:
    """A work that both kinds of search found is counted with the databases, and as a duplicate with the others."""

    databases: FlowColumn  # and registers
    other_methods: FlowColumn
    studies: int
    reports: int
