"""Screening in the workspace: works in batches, and decisions that are saved at once and sealed later."""

import json
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.literature.screening import Screening, Stage
from dcrawl.errors import UsageError
from dcrawl.literature.screening.journal import VoteJournal
from dcrawl.literature.screening.votes import MAX_REASON, Ruling, Via, Vote, folded, reviewer_name, typed_line
from dcrawl.literature.works.model import Work
from dcrawl.store.adoption import require_key
from dcrawl.store.lock import is_locked

BATCH = 1000  # works that a page is given at a time
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)


def batch_for(standing: Screening, by: str, stage: Stage, *, decided: bool, after: str = "") -> dict[str, Any]:
    """The works that a reviewer has to decide, or has decided. It says nothing of anyone else's decisions."""
    reviewer = folded(reviewer_name(by))
    done = [work for work in standing.visible_to(by, stage) if reviewer in standing.votes_on(work, stage).reviewers]
    due = standing.queue(by, stage)
    works = done if decided else due
    if last := standing.works.find(after) if after else None:
        places = {work: place for place, work in enumerate(standing.works)}
        works = [work for work in works if places[work] > places[last]]
    cards = [_card(work, standing.votes_on(work, stage).of(reviewer)) for work in works[:BATCH]]
    return {"works": cards, "has_more": len(works) > BATCH, "done": len(done), "total": len(done) + len(due)}


@storage_errors()
def save(root: Path, sent: str = "[]") -> None:
    """Decisions as a page sends them. They are on disk once this returns, also while a run holds the folder."""
    folder = existing_folder(root)
    require_key(folder, "screening")
    try:
        votes = list(map(_vote, json.loads(sent)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UsageError("these are no decisions of the screening screen; load it again") from None
    if votes:
        VoteJournal(folder).append(votes)


@storage_errors()
def saving_state(root: Path) -> dict[str, Any]:
    folder = existing_folder(root)
    with VoteJournal(folder).at_rest() as unsealed:  # Else a seal would pass for a run.
        return {"unsealed": len({vote.token for vote in unsealed}), "is_held": is_locked(folder)}


def _vote(said: dict[str, Any]) -> Vote:
    work, token, members = said["work"], said["token"], tuple(said["members"])
    if not (members and isinstance(said["members"], list) and all(map(_ID.fullmatch, (work, token, *members)))):
        raise ValueError("not an id")
    stage, ruling, by = Stage(said["stage"]), Ruling(said["decision"]), reviewer_name(said["by"])
    reason = typed_line("a reason", said.get("reason"), MAX_REASON)
    return Vote(stage, ruling, by, work, members, reason, via=Via.WORKSPACE, token=token)


def _card(work: Work, own: list[Vote]) -> dict[str, Any]:
    return {
        "id": work.id,
        "members": work.member_ids,
        "title": work.title or "[no title]",
        "byline": byline(work),
        "abstract": work.abstract,
        "is_retracted": work.is_retracted,
        "link": link_of(work),
        "documents": [member.doc_id for member in work.documents],
        "decision": own[-1].ruling if own else Ruling.UNDECIDED,
        "reason": own[-1].reason if own else None,
    }


def byline(work: Work) -> str:
    authors = "; ".join(work.authors[:6]) + " et al." * (len(work.authors) > 6)
    return " · ".join(filter(None, [authors, work.venue, str(work.year or "")]))


def link_of(work: Work) -> str | None:
    """Only ever to the web, whatever a source says."""
    if doi := work.identifiers.get("doi"):
        return f"https://doi.org/{quote(doi)}"
    return work.url if re.match(r"(?i)https?://", work.url or "") else None
