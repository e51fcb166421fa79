"""What a reviewer says of a work, and what the decisions on one work at one stage come to."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import clean_line

MAX_NAME, MAX_REASON = 100, 500  # characters


class Stage(StrEnum):
    """What a reviewer reads."""

    ABSTRACT = auto()
    FULL_TEXT = auto()

    @property
    def label(self) -> str:
        return self.replace("_", "-")


class Ruling(StrEnum):
    """What a reviewer may say."""

    INCLUDE = auto()
    EXCLUDE = auto()
    UNSURE = auto()
    NOT_RETRIEVED = auto()
    UNDECIDED = auto()  # takes a decision back


class Outcome(StrEnum):
    """Where a work stands at a stage."""

    INCLUDED = auto()
    EXCLUDED = auto()
    NOT_RETRIEVED = auto()
    UNSURE = auto()  # only of a full text: an abstract that leaves doubt goes on
    DISPUTED = auto()
    AWAITING = auto()


class Via(StrEnum):
    """Where a decision was made."""

    COMMAND = auto()
    SHEET = auto()
    WORKSPACE = auto()


_OUTCOMES = {
    Stage.ABSTRACT: {
        Ruling.INCLUDE: Outcome.INCLUDED,
        Ruling.UNSURE: Outcome.INCLUDED,
        Ruling.EXCLUDE: Outcome.EXCLUDED,
    },
    Stage.FULL_TEXT: {
        Ruling.INCLUDE: Outcome.INCLUDED,
        Ruling.UNSURE: Outcome.UNSURE,
        Ruling.EXCLUDE: Outcome.EXCLUDED,
        Ruling.NOT_RETRIEVED: Outcome.NOT_RETRIEVED,
    },
}


def folded(text: str | None) -> str:
    """The same for the ways in which one name or reason may be typed."""
    return " ".join(unicodedata.normalize("NFKC", text or "").casefold().split()).rstrip(".")


def typed_line(what: str, text: str | None, most: int) -> str | None:
    line = clean_line(text)
    if line and len(line) > most:
        raise UsageError(f"{what} may have {most:,} characters, not {len(line):,}")
    return line


def reviewer_name(text: str | None) -> str:
    if not (name := typed_line("the reviewer's name", text, MAX_NAME)):
        raise UsageError("a decision needs the reviewer's name")
    return name


@dataclass(frozen=True)
class Vote:
    """One person's decision on a work at one stage."""

    stage: Stage
    ruling: Ruling
    by: str
    work: str  # its id then
    members: tuple[str, ...]  # of the work as they saw it, oldest first
    reason: str | None = None
    settles: bool = False  # It takes the place of all that was said before.
    via: Via = Via.COMMAND
    token: str | None = None  # from the workspace, so that one which is sent or sealed twice counts once
    sheet: str | None = None  # the name of the file that it was read from
    date: str | None = None  # once it is sealed
    run_id: str | None = None

    def __post_init__(self) -> None:
        if self.ruling is Ruling.NOT_RETRIEVED and self.stage is Stage.ABSTRACT:
            raise UsageError('"not retrieved" is said of a full text, not at the abstract stage')
        if self.ruling is Ruling.EXCLUDE and self.stage is Stage.FULL_TEXT and not self.reason:
            raise UsageError("excluding a full text needs a reason, which PRISMA reports")

    @cached_property
    def reviewer(self) -> str:
        return folded(self.by)

    @property
    def gist(self) -> tuple[Ruling, str]:
        return self.ruling, folded(self.reason)

    def as_json(self) -> dict[str, object]:
        said = {"decision": self.ruling, "reason": self.reason, "by": self.by, "settles": self.settles}
        return {"stage": self.stage, **said, "via": self.via, "date": self.date}


class WorkVotes:
    """The decisions on one work at one stage, oldest first.

    A decision replaces an earlier one only if its maker had that one's record before them. So those on two works that
    have since been merged both stand, until someone decides on the whole.
    """

    def __init__(self, stage: Stage, members: Collection[str], votes: Sequence[Vote], needed: int = 1) -> None:
        self.stage, self.history, self._members = stage, votes, members
        self.own = self.latest([vote for vote in votes if not vote.settles])
        self.settlements = self.latest([vote for vote in votes if vote.settles])
        self.counted = self._unsettled() if self.settlements else self.own
        self.reviewers = {vote.reviewer for vote in self.own}
        outcomes = {_OUTCOMES[stage][vote.ruling] for vote in self.counted}
        if len(outcomes) > 1:
            self.outcome = Outcome.DISPUTED
        elif self.settlements or len(self.reviewers) >= needed:
            self.outcome = outcomes.pop()
        else:
            self.outcome = Outcome.AWAITING

    def latest(self, votes: Sequence[Vote]) -> list[Vote]:
        """Those that no later one of these has replaced or taken back."""
        standing: list[Vote] = []
        for vote in votes:
            standing = [
                each
                for each in standing
                if not ((vote.settles or vote.reviewer == each.reviewer) and self._covers(vote, each))
            ]
            standing += [vote] * (vote.ruling is not Ruling.UNDECIDED)
        return standing

    def of(self, reviewer: str) -> list[Vote]:
        """More than one only after a merge."""
        return [vote for vote in self.own if vote.reviewer == reviewer]

    @property
    def reason(self) -> str | None:
        """None too if the reviewers gave different ones."""
        reasons = {folded(vote.reason): vote.reason for vote in self.counted if vote.reason}
        return reasons.popitem()[1] if len(reasons) == 1 else None

    @property
    def has_disagreement(self) -> bool:
        """It may leave the outcome certain: `include` against `unsure` on an abstract, or two reasons to exclude."""
        if self.stage is Stage.FULL_TEXT and {vote.ruling for vote in self.counted} == {Ruling.EXCLUDE}:
            return self.reason is None
        return len({vote.ruling for vote in self.counted}) > 1

    @property
    def can_be_settled(self) -> bool:
        """A full text of which all are unsure needs someone's last word too."""
        return self.has_disagreement or self.outcome is Outcome.UNSURE

    @property
    def is_merged(self) -> bool:
        """Whether some of the decisions that count were made on what were separate works."""
        votes = self.counted
        return any(not self._covers(one, other) and not self._covers(other, one) for one in votes for other in votes)

    def _unsettled(self) -> list[Vote]:
        live, counted = {id(vote) for vote in (*self.own, *self.settlements)}, list[Vote]()
        for vote in (each for each in self.history if id(each) in live):
            counted = [*(each for each in counted if not (vote.settles and self._covers(vote, each))), vote]
        return counted

    def _covers(self, later: Vote, earlier: Vote) -> bool:
        first = next((member for member in earlier.members if member in self._members), None)
        return first is None or first in later.members
