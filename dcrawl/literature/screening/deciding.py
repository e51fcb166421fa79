"""Turning what people say, on the command line or in a sheet, into rows. What is said twice gives one."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dcrawl.errors import UsageError
from dcrawl.items import Row
from dcrawl.literature.screening.rows import StudyLink, link_row, vote_row
from dcrawl.literature.screening.sheet_reading import SheetRow, ruling_in, stage_in
from dcrawl.literature.screening.standing import Screening, study_names
from dcrawl.literature.screening.votes import (
    MAX_REASON,
    Outcome,
    Ruling,
    Stage,
    Via,
    Vote,
    folded,
    reviewer_name,
    typed_line,
)
from dcrawl.literature.works.model import Work

_WHY_NOT_YET = {
    Outcome.AWAITING: "still awaits a decision",
    Outcome.DISPUTED: "has a disagreement to be settled",
    Outcome.EXCLUDED: "was excluded",
}


@dataclass
class Decided:
    """What came of some decisions."""

    added: int = 0
    changed: int = 0  # of those: they take the place of an earlier one
    repeated: int = 0  # were recorded already
    studies: int = 0  # works that were given another study
    refused: list[str] = field(default_factory=list)  # each with its line in the sheet
    warnings: list[str] = field(default_factory=list)


class Deciding:
    """Checks each decision against those before it, and gathers the `rows` to add."""

    def __init__(self, screening: Screening) -> None:
        self._screening, self.rows, self.result = screening, list[Row](), Decided()

    def vote(self, work: Work, vote: Vote, *, is_stage_assumed: bool = False) -> None:
        votes = self._screening.votes_on(work, vote.stage)
        before = votes.settlements if vote.settles else votes.of(vote.reviewer)
        is_undo = vote.ruling is Ruling.UNDECIDED
        if not (is_undo or self._screening.has_reached(work, vote.stage)):
            why = _WHY_NOT_YET[self._screening.votes_on(work, Stage.ABSTRACT).outcome]
            raise UsageError(f"{work.id} has not reached the full-text stage: its abstract {why}")
        if is_stage_assumed:
            self._check_stage(work, vote, before)
        if vote.settles and not (is_undo or votes.can_be_settled or before):
            raise UsageError(f"{work.id} has no disagreement to settle at the {vote.stage.label} stage")
        is_open = (vote.settles and votes.has_disagreement) or any(map(self._screening.change_since, before))
        is_same = {each.gist for each in before} == {vote.gist} and not is_open
        if is_same or (is_undo and not before):
            self.result.repeated += 1
            return
        self._screening.add(vote)
        self.rows.append(vote_row(vote))
        self.result.added += 1
        self.result.changed += bool(before)

    def _check_stage(self, work: Work, vote: Vote, before: Sequence[Vote]) -> None:
        """A decision on a full text that lacks its stage must not replace the one on the abstract."""
        abstract, full_text = (self._screening.votes_on(work, stage) for stage in Stage)
        if vote.ruling is Ruling.UNDECIDED:
            is_doubtful = bool(full_text.settlements if vote.settles else full_text.of(vote.reviewer))
        elif vote.settles:
            is_doubtful = abstract.outcome is Outcome.INCLUDED and not abstract.has_disagreement and bool(full_text.own)
        else:
            is_doubtful = self._screening.is_past_abstract(work, vote.by)
        if not is_doubtful:
            return
        advice = f"{work.id} has passed the abstract stage; give --stage full-text for its full text"
        if {each.gist for each in before} != {vote.gist}:
            raise UsageError(f"{advice}, or --stage abstract to change the decision on its abstract")
        self.result.warnings.append(advice)

    def undo_departed(self, name: str, stage: Stage, by: str, *, settles: bool) -> bool:
        """Whether there was such a decision to take back, on a work that has left the collection."""
        standing = (vote for votes in self._screening.departed() for vote in (*votes.own, *votes.settlements))
        for vote in standing:
            is_own = settles or vote.reviewer == folded(by)
            if is_own and (vote.work, vote.stage, vote.settles) == (name, stage, settles):
                self.rows.append(vote_row(Vote(stage, Ruling.UNDECIDED, by, name, vote.members, settles=settles)))
                self.result.added += 1
                return True
        return False

    def link(self, work: Work, study: str | None, by: str) -> None:
        study = typed_line("a study's name", study, MAX_REASON)
        if {*map(folded, study_names(study))} != {*map(folded, self._screening.studies_of(work))}:
            self.rows.append(link_row(StudyLink(tuple(work.member_ids), study, by), work.id))
            self.result.studies += 1

    def read(self, rows: Sequence[SheetRow], sheet: str, by: str | None, stage: Stage | None) -> None:
        """A bad row keeps no other out."""
        faults, said = dict[str, str](), defaultdict[object, list[tuple[SheetRow, Work, Vote]]](list)
        for row in rows:
            try:
                work, vote = self._understood(row, sheet, by, stage)
                said[vote.stage, vote.reviewer, vote.members[0]].append((row, work, vote))
            except UsageError as error:
                faults[row.place] = str(error)
        # A sheet may have both stages, in any order.
        for same in sorted(said.values(), key=lambda same: same[0][2].stage is Stage.FULL_TEXT):
            row, work, vote = same[0]
            try:
                if len({each.gist for _, _, each in same}) > 1:
                    raise UsageError(
                        f"{work.id} has different decisions in {', '.join(each[0].place for each in same)}"
                    )
                self._take(row, work, vote)
            except UsageError as error:
                faults |= {each.place: str(error) for each, _, _ in same}
        self.result.refused = [f"{row.place}: {faults[row.place]}" for row in rows if row.place in faults]

    def _take(self, row: SheetRow, work: Work, vote: Vote) -> None:
        """Reading an old sheet again must neither undo a later decision nor end a conflict that a merge has caused."""
        votes = self._screening.votes_on(work, vote.stage)
        earlier = [each for each in votes.history if each.reviewer == vote.reviewer and not each.settles]
        standing = (each for each in votes.of(vote.reviewer) if not {*each.members}.isdisjoint(vote.members))
        if vote.gist in {each.gist for each in standing}:
            self.result.repeated += 1
        elif _is_outdated(vote, earlier):
            self.result.repeated += 1
            self.result.warnings.append(
                f"{row.place}: {vote.by} has changed this decision since, and the change stands"
            )
            return
        else:
            self.vote(work, vote)
        if not {*map(folded, study_names(row.cells.get("study")))} <= {*map(folded, self._screening.studies_of(work))}:
            self.link(work, row.cells["study"], vote.by)

    def _understood(self, row: SheetRow, sheet: str, by: str | None, stage: Stage | None) -> tuple[Work, Vote]:
        cells = row.cells
        if row.fault:
            raise UsageError(row.fault)
        if lacking := next((name for name in ("work_id", "decision") if name not in cells), None):
            raise UsageError(f"its {lacking} is empty")
        work = self._screening.works.named(cells["work_id"])
        titled = self._by_title.get(_letters(cells.get("title")), {work.id})
        if work.id not in titled:
            raise UsageError(f"its title is that of {min(titled)}, not of {work.id}; were only some columns sorted?")
        stated = stage_in(cells["stage"]) if "stage" in cells else None
        if stated and stage and stated is not stage:
            raise UsageError(f"it is for the {stated.label} stage, not the {stage.label} stage")
        if not (stage := stated or stage):
            raise UsageError("it does not say at which stage; give --stage")
        # A merge since the sheet was written must not let this decision replace one on the other part.
        seen = tuple(each for each in work.member_ids if each in cells.get("records", "").split())
        reason = self._screening.protocol.reason_for(typed_line("a reason", cells.get("reason"), MAX_REASON))
        who, ruling = _reviewer(cells.get("reviewer"), by), ruling_in(cells["decision"])
        return work, Vote(
            stage, ruling, who, work.id, seen or tuple(work.member_ids), reason, via=Via.SHEET, sheet=sheet
        )

    @cached_property
    def _by_title(self) -> dict[str, set[str]]:
        titled = defaultdict(set)
        for work in self._screening.works:
            if len(letters := _letters(work.title)) > 8:
                titled[letters].add(work.id)
        return titled


def _is_outdated(vote: Vote, earlier: Sequence[Vote]) -> bool:
    """Whether a sheet says what its reviewer once said, and has since changed somewhere else."""
    same = [each for each in earlier[:-1] if each.gist == vote.gist]
    if not same or earlier[-1].sheet == vote.sheet:
        return False
    return earlier[-1].via is not Via.SHEET or any(each.sheet == vote.sheet for each in same)


def _letters(title: str | None) -> str:
    """Those that any encoding keeps."""
    return re.sub(r"[^a-z0-9]", "", (title or "").lower())


def _reviewer(in_sheet: str | None, given: str | None) -> str:
    """A spreadsheet writes `?` for a letter that its encoding lacks."""
    if given and in_sheet and not re.fullmatch(re.escape(folded(in_sheet)).replace(r"\?", "."), folded(given)):
        raise UsageError(f'its reviewer is "{in_sheet[:100]}", not "{given}"')
    if not given and (not in_sheet or "?" in in_sheet):
        raise UsageError("it does not name its reviewer; give --by")
    return reviewer_name(given or in_sheet)
