"""Screening's sealed rows: decisions, the studies that reports belong to, and the protocol."""

import json
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from dcrawl.items import Row
from dcrawl.literature.decisions import Decision, decision_row, read_decisions
from dcrawl.literature.screening.journal import VoteJournal
from dcrawl.literature.screening.protocol import ReviewProtocol
from dcrawl.literature.screening.votes import Ruling, Stage, Via, Vote
from dcrawl.store.folder import Folder

_VOTE, _STUDY, _PROTOCOL = "screen", "study", "protocol"
_STATED = {
    Ruling.INCLUDE: "was included",
    Ruling.EXCLUDE: "was excluded",
    Ruling.UNSURE: "was marked as unsure",
    Ruling.NOT_RETRIEVED: "was not retrieved",
    Ruling.UNDECIDED: "had a decision taken back",
}


class StudyLink(NamedTuple):
    """Says of which study a work is a report."""

    members: tuple[str, ...]
    study: str | None  # None makes it a study of its own again
    by: str


@dataclass(frozen=True)
class ScreeningRows:
    """All that a folder has, oldest first."""

    votes: list[Vote] = field(default_factory=list)
    links: list[StudyLink] = field(default_factory=list)
    protocol: ReviewProtocol = field(default_factory=ReviewProtocol)

    def followed_by(self, unsealed: list[Vote]) -> "ScreeningRows":
        return replace(self, votes=[*self.votes, *self.lacking(unsealed)])

    def lacking(self, votes: list[Vote]) -> list[Vote]:
        """Those that are not among its own, each once."""
        known = {vote.token for vote in self.votes}
        return list({vote.token: vote for vote in votes if vote.token not in known}.values())


def read_rows(folder: Folder) -> ScreeningRows:
    """The sealed ones."""
    protocols = [ReviewProtocol.of(each.values["protocol"]) for each in read_decisions(folder, _PROTOCOL)[-1:]]
    links = [
        StudyLink(each.members, each.values.get("study"), each.values["by"]) for each in read_decisions(folder, _STUDY)
    ]
    return ScreeningRows(list(map(_vote, read_decisions(folder, _VOTE))), links, *protocols)


def read_all_rows(folder: Folder) -> ScreeningRows:
    """With the decisions that are not sealed yet. Those are read first, so that a seal meanwhile loses none."""
    unsealed = VoteJournal(folder).read()
    return read_rows(Folder(folder.root, folder.key)).followed_by(unsealed)


def vote_row(vote: Vote) -> Row:
    return decision_row(
        _VOTE,
        f"Work {vote.work} {_STATED[vote.ruling]} at the {vote.stage.label} stage.",
        vote.members,
        work=vote.work,
        stage=vote.stage,
        verdict=vote.ruling,
        reason=vote.reason,
        by=vote.by,
        settles="true" if vote.settles else None,
        via=vote.via,
        token=vote.token,
        sheet=vote.sheet,
    )


def link_row(link: StudyLink, work_id: str) -> Row:
    statement = f"Work {work_id} was given {'the name of its study' if link.study else 'no study'}."
    return decision_row(_STUDY, statement, link.members, work=work_id, study=link.study, by=link.by)


def protocol_row(protocol: ReviewProtocol) -> Row:
    keys = json.dumps(protocol.as_json(), ensure_ascii=False)
    return decision_row(_PROTOCOL, "The review's protocol was set.", (), protocol=keys)


def _vote(decision: Decision) -> Vote:
    said = decision.values
    return Vote(
        Stage(said["stage"]),
        Ruling(said["verdict"]),
        said["by"],
        said["work"],
        decision.members,
        said.get("reason"),
        "settles" in said,
        Via(said["via"]),
        said.get("token"),
        said.get("sheet"),
        decision.date,
        decision.run_id,
    )
