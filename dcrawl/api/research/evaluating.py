"""Offline tasks for an agent: their web, their questions, and the marks that its ledgers earn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from dcrawl.api.errors import storage_errors
from dcrawl.api.inspecting import verify
from dcrawl.api.research.claiming import claims
from dcrawl.api.workspace.library import library
from dcrawl.api.workspace.root import Root
from dcrawl.demo.evals.scoring import LedgerClaim, TaskMark, mark
from dcrawl.demo.evals.tasks import BRIEF, tasks
from dcrawl.demo.evals.web import EvalServer
from dcrawl.demo.server import running
from dcrawl.enums import UrlOutcome
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.store.folder import Folder
from dcrawl.tables import URLS

__all__ = ["AgentScore", "TaskSheet", "score", "serving", "task_sheet"]


@dataclass(frozen=True)
class TaskSheet:
    """What an agent is given. It has no key."""

    brief: str
    questions: dict[str, str]  # by id


@dataclass(frozen=True)
class AgentScore:
    """The marks of the collections in one folder."""

    folder: str
    total: float  # out of one for each task
    by_kind: dict[str, float]  # the mean
    tasks: dict[str, TaskMark]
    warnings: list[str]


@contextmanager
def serving(port: int) -> Iterator[str]:
    """Gives the web's origin, on loopback."""
    try:
        server = EvalServer(port)
    except (OSError, OverflowError) as error:
        raise UsageError(f"cannot listen on port {port} ({error}); choose another with --port") from None
    with running(server):
        yield server.origin


def task_sheet(port: int) -> TaskSheet:
    return TaskSheet(BRIEF.format(origin=f"http://127.0.0.1:{port}"), {task.id: task.question for task in tasks()})


@storage_errors()
def score(folder: Path) -> AgentScore:
    """A collection that does not verify earns nothing."""
    every, warnings = {task.id: task for task in tasks()}, []
    stated: dict[str, list[LedgerClaim]] = {name: [] for name in every}
    asked: dict[str, dict[str, str | None]] = {name: {} for name in every}
    if not (found := [entry.folder for entry in library(Root(folder)) if entry.exists]):
        raise UsageError(f"{folder} holds no collection; give the folder that the agent worked in")
    for collection in found:
        try:
            if verify(collection).problem_count:
                raise DcrawlError("it fails `dcrawl verify`")
            filed, fates = list(_claims_in(collection)), _fates_in(collection)
        except DcrawlError as error:
            warnings.append(f"{collection} was left out: {error}")
            continue
        own = collection.name if collection.name in every else None
        for name in [own] if own else every:
            asked[name] |= fates
            stated[name] += [claim for question, claim in filed if own or question == name]
        if strays := [question for question, _ in filed if not own and question not in every]:
            warnings.append(f"{collection} is not named after a task, and {len(strays)} of its claims name none")
    marks = {name: mark(task, stated[name], asked[name]) for name, task in every.items()}
    kinds = {
        task.kind: [marks[name].score for name in every if every[name].kind == task.kind] for task in every.values()
    }
    by_kind: dict[str, float] = {kind: _mean(scores) for kind, scores in kinds.items()}
    return AgentScore(str(folder), round(sum(each.score for each in marks.values()), 2), by_kind, marks, warnings)


def _claims_in(collection: Path) -> Iterator[tuple[str | None, LedgerClaim]]:
    """Each with its sub-question."""
    standing = [claim for claim in claims(collection) if claim.withdrawn is None]
    for claim in standing:
        opposed = (
            each for each in standing if claim.contradicts == each.claim_id or each.contradicts == claim.claim_id
        )
        stated = claim.claim, claim.sentence, _path_of(claim.url), frozenset(each.claim_id for each in opposed)
        counts = claim.standing in ("counted", "unreviewed")
        yield claim.question, LedgerClaim(claim.n, claim.claim_id, *stated, counts)


def _fates_in(collection: Path) -> dict[str, str | None]:
    rows = Folder(collection).rows(URLS.name, ("url", "outcome", "reason"))
    asked = (row for row in rows if row["outcome"] != UrlOutcome.SKIPPED)
    return {_path_of(row["url"]): row["reason"] if row["outcome"] == UrlOutcome.BLOCKED else None for row in asked}


def _path_of(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()


def _mean(scores: Sequence[float]) -> float:
    return round(sum(scores) / len(scores), 2)
