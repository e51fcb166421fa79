"""Screening a collection's works: how it stands, deciding, and sheets to decide in."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.research.claiming import add_rows
from dcrawl.errors import UsageError
from dcrawl.evidence.reports.files import write_file
from dcrawl.extract.cleaning import storable
from dcrawl.items import Row
from dcrawl.literature.prisma.sources import SourceHistory
from dcrawl.literature.screening.agreement import Agreement, agreements
from dcrawl.literature.screening.deciding import Decided, Deciding
from dcrawl.literature.screening.journal import VoteJournal
from dcrawl.literature.screening.protocol import MAX_REASONS, MAX_REVIEWERS, ExportedSearch, Method, ReviewProtocol
from dcrawl.literature.screening.rows import protocol_row, read_all_rows, read_rows, vote_row
from dcrawl.literature.screening.sheet_reading import read_sheet
from dcrawl.literature.screening.sheet_writing import csv_sheet, sheet_row, xlsx_sheet
from dcrawl.literature.screening.standing import Screening
from dcrawl.literature.screening.votes import (
    MAX_REASON,
    Outcome,
    Ruling,
    Stage,
    Via,
    Vote,
    WorkVotes,
    folded,
    reviewer_name,
    typed_line,
)
from dcrawl.literature.works.model import Work
from dcrawl.literature.works.reading import read_works
from dcrawl.store.store import Store

__all__ = [
    "MAX_REVIEWERS", "Agreement", "Decided", "Method", "Outcome", "ReviewProtocol", "Ruling", "Screening", "Stage",
    "StageProgress", "Via", "Vote", "WorkVotes", "amend_protocol", "decide", "export_sheet", "folded", "import_sheet",
    "listed", "name_study", "progress", "reviewer_name", "screening", "seal",
]  # fmt: skip


@dataclass(frozen=True)
class StageProgress:
    """How far a stage has got."""

    stage: Stage
    works: int  # that have reached it
    outcomes: dict[Outcome, int]
    disagreements: int  # with the full texts that are left as unsure
    reviewers: dict[str, dict[str, int]]  # for each, the works that are `decided` and `to_do`
    agreement: list[Agreement]


@storage_errors()
def screening(root: Path) -> Screening:
    folder = existing_folder(root)
    return Screening(read_works(folder), read_all_rows(folder))


def progress(standing: Screening, stage: Stage) -> StageProgress:
    judged = [standing.votes_on(work, stage) for work in standing.at(stage)]
    outcomes, decided = (
        Counter(votes.outcome for votes in judged),
        Counter(n for votes in judged for n in votes.reviewers),
    )
    names = {vote.reviewer: vote.by for vote in reversed(standing.rows.votes)}
    return StageProgress(
        stage,
        len(judged),
        {outcome: outcomes[outcome] for outcome in Outcome},
        sum(votes.can_be_settled for votes in judged),
        {names[n]: {"decided": decided[n], "to_do": len(standing.queue(n, stage))} for n in sorted(decided)},
        agreements(stage, judged),
    )


def listed(standing: Screening, stage: Stage, by: str | None, *, everything: bool = False) -> list[Work]:
    """What a reviewer, or with no name anyone, has yet to decide. With `everything`, also what is decided."""
    by = by and reviewer_name(by)
    return standing.visible_to(by, stage) if everything else standing.queue(by, stage)


@storage_errors()
def decide(
    root: Path,
    names: Sequence[str],
    stage: Stage | None,
    ruling: Ruling,
    by: str,
    reason: str | None = None,
    *,
    settles: bool = False,
    via: Via = Via.COMMAND,
) -> Decided:
    """On all these works in one run, or on none. With no stage it is about abstracts, unless that is in doubt."""
    by, reason = reviewer_name(by), typed_line("a reason", reason, MAX_REASON)
    at = stage or Stage.ABSTRACT

    def say(deciding: Deciding, standing: Screening) -> None:
        for name in dict.fromkeys(names):
            if ruling is Ruling.UNDECIDED and deciding.undo_departed(name, at, by, settles=settles):
                continue
            work, why = standing.works.named(name), standing.protocol.reason_for(reason)
            vote = Vote(at, ruling, by, work.id, tuple(work.member_ids), why, settles, via)
            deciding.vote(work, vote, is_stage_assumed=stage is None)

    return _record(root, say)


@storage_errors()
def name_study(root: Path, names: Sequence[str], study: str | None, by: str) -> Decided:
    """Works with the same study are its reports. With none, each is a study of its own."""
    by = reviewer_name(by)

    def say(deciding: Deciding, standing: Screening) -> None:
        for work in dict.fromkeys(map(standing.works.named, names)):
            deciding.link(work, study, by)

    return _record(root, say)


@storage_errors()
def export_sheet(root: Path, path: Path, stage: Stage, by: str | None, *, everything: bool = False) -> int:
    """It has no decisions but that reviewer's own. Gives the number of works; for none, no file is written."""
    if (kind := path.suffix.lower()) not in (".csv", ".xlsx"):
        raise UsageError(f"{path} must end in .xlsx or .csv")
    if path.exists():
        raise UsageError(f"{path} exists, and may hold decisions; import it and remove it, or give another name")
    standing, by = screening(root), by and reviewer_name(by)
    rows = [sheet_row(standing, work, stage, by) for work in listed(standing, stage, by, everything=everything)]
    if rows:
        write_file(
            path, csv_sheet(stage, rows) if kind == ".csv" else [xlsx_sheet(stage, rows, standing.reasons(by or ""))]
        )
    return len(rows)


@storage_errors()
def import_sheet(root: Path, path: Path, by: str | None = None, stage: Stage | None = None) -> Decided:
    """`by` and `stage` are for a sheet that does not have them. A bad row is refused, and the others are recorded."""
    existing_folder(root)
    rows, by = read_sheet(path), by and reviewer_name(by)
    result = _record(root, lambda deciding, _: deciding.read(rows, storable(path.name), by, stage))
    result.refused, result.warnings = (
        [f"{path}, {line}" for line in each] for each in (result.refused, result.warnings)
    )
    return result


@storage_errors()
def amend_protocol(
    root: Path,
    *,
    reviewers: int | None = None,
    reasons: Sequence[str] | None = None,
    sources: Mapping[str, Method] | None = None,
    searches: Mapping[str, ExportedSearch] | None = None,
) -> ReviewProtocol:
    """What is None stays as it is, and so do the other sources and searches. 0 reviewers is the default again."""
    folder, sources, searches = existing_folder(root), dict(sources or {}), dict(searches or {})
    if not 0 <= (reviewers or 0) <= MAX_REVIEWERS or len(reasons or ()) > MAX_REASONS:
        raise UsageError(f"a protocol has at most {MAX_REVIEWERS} reviewers for a work, and {MAX_REASONS} reasons")
    known = SourceHistory(folder).names if sources else []
    if unknown := [name for name in sources if name not in known]:
        raise UsageError(f'the collection has no source "{unknown[0][:100]}"; it has {", ".join(known)}')
    lines = filter(None, (typed_line("a reason", each, MAX_REASON) for each in reasons or ()))
    changes: dict[str, Any] = {} if reasons is None else {"reasons": list({folded(n): n for n in lines}.values())}
    changes |= {} if reviewers is None else {"reviewers": reviewers or None}

    def prepare(store: Store) -> tuple[list[Row], ReviewProtocol]:
        before = read_rows(store.folder).protocol
        after = replace(before, **changes, sources=before.sources | sources, searches=before.searches | searches)
        return [protocol_row(after)] * (after != before), after

    return add_rows(root, "protocol", prepare) if changes or sources or searches else read_rows(folder).protocol


@storage_errors()
def seal(root: Path) -> int:
    """The decisions that the workspace has saved, as one run. Gives their number."""

    def prepare(store: Store) -> tuple[list[Row], int]:
        votes = read_rows(store.folder).lacking(unsealed)
        return list(map(vote_row, votes)), len(votes)

    with VoteJournal(existing_folder(root)).sealing() as unsealed:
        return add_rows(root, "decision", prepare) if unsealed else 0


def _record(root: Path, say: Callable[[Deciding, Screening], None]) -> Decided:
    """The workspace's decisions came earlier, so they are sealed first. Works are grouped before the folder is held."""
    folder = existing_folder(root)
    found = read_works(folder)

    def prepare(store: Store) -> tuple[list[Row], Decided]:
        sealed = read_rows(store.folder)
        standing = Screening(found, sealed.followed_by(unsealed))
        say(deciding := Deciding(standing), standing)
        return [*map(vote_row, sealed.lacking(unsealed)), *deciding.rows], deciding.result

    with VoteJournal(folder).sealing() as unsealed:
        return add_rows(root, "decision", prepare)
