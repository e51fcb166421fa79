"""Asking with a model: rounds of searching, reading, scouting and reviewing, until the gate passes or they end."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import TypeVar

from dcrawl.evidence.ask.collecting import Collecting
from dcrawl.evidence.ask.evaluator import DraftClaim, Evaluator
from dcrawl.evidence.ask.job import AskJob
from dcrawl.evidence.ask.planning import official_hosts, propose_plan
from dcrawl.evidence.ask.planted import without_instructions
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import Roles
from dcrawl.evidence.ask.recording import LedgerWriter, record, withdraw_failed
from dcrawl.evidence.ask.scout import Scout, ScoutingTask
from dcrawl.evidence.ask.writer import AnswerWriter, has_passed
from dcrawl.evidence.claims.standing import AssessedClaim, Evidence
from dcrawl.evidence.gate.coverage import Coverage, coverage_of, unmet_criteria
from dcrawl.evidence.gate.gate import run_gate
from dcrawl.evidence.gate.steps import Action, steps_for
from dcrawl.evidence.search.filters import Filters
from dcrawl.evidence.search.index import open_index
from dcrawl.job.research import SubQuestion
from dcrawl.store.folder import Folder
from dcrawl.tables import DOCUMENTS

SIDE_BY_SIDE = 3
# The shares of the time by which each step must be done.
_COLLECTED_BY, _SCOUTED_BY, _REVIEWED_BY = 0.6, 0.72, 0.84
_WANTING: set[Action] = {"find_source", "meet_criterion"}
_T = TypeVar("_T")
_R = TypeVar("_R")


@dataclass
class _LineOfInquiry:
    """One sub-question's line of inquiry."""

    part: SubQuestion
    scout: Scout
    evaluator: Evaluator
    query: str  # the first to try
    sites: Sequence[str]


class Inquiry:
    """One asking of a question. Only the calls to the model go in other threads, since the folder has one writer."""

    def __init__(self, folder: Folder, job: AskJob, roles: Roles, ledger: LedgerWriter, progress: AskProgress) -> None:
        self._folder, self._job, self._roles, self._ledger, self._progress = folder, job, roles, ledger, progress
        self._collecting = Collecting(folder, job, progress, _COLLECTED_BY)
        self._research = job.research
        self._lines: dict[str, _LineOfInquiry] = {}

    def pursue(self) -> str | None:
        """Returns the answer."""
        self._plan()
        if self._folder.run_ids():  # What earlier askings collected may be enough.
            self._progress.round = run_gate(self._folder).rounds.used
            self._in_turn(lambda lines, waiting: self._examine(lines))
        for number in range(self._progress.round, self._research.revisions + 1):
            self._progress.round, before = number, self._folder.run_ids()
            self._in_turn(self._collect_and_examine)
            if self._folder.run_ids() == before:
                break
            gate = self._ledger.submit()
            self._progress.tell("round", None, f"The gate {'passed' if gate.passed else 'failed'}: {gate.verdict}.")
            if gate.passed or gate.rounds.is_spent:
                break
        if not (self._folder.run_ids() and self._folder.row_count(DOCUMENTS.name)):
            return None
        if not self._progress.reads_left and any(steps & _WANTING for steps in self._standing()[1].values()):
            self._progress.shortfalls.append("its reads were spent (ask again, or give more with --reads)")
        return AnswerWriter(self._roles, self._progress, self._research.question, self._evidence()).write()

    def _plan(self) -> None:
        """A plan that the job has already, from an earlier asking or from a person, is kept."""
        is_begun = self._research.sub_questions or (self._folder.run_ids() and self._evidence().standing)
        if proposed := {} if is_begun else propose_plan(self._roles, self._progress, self._research):
            self._job.plan(sub_questions=[keys for keys, _ in proposed.values()])
        research = self._research = self._job.research
        for part in research.parts:
            own = proposed[part.id][1] if part.id in proposed else None
            sites = official_hosts(own) if own else []
            scout = Scout(self._roles, self._progress, part, research.constraints, sites)
            evaluator = Evaluator(self._roles, self._progress, part.id, part.question)
            self._lines[part.id] = _LineOfInquiry(part, scout, evaluator, (own and own.query) or part.question, sites)
            after = f" (after {', '.join(part.depends_on)})" if part.depends_on else ""
            self._progress.tell("plan", part.id, part.question + after)

    def _in_turn(self, work: Callable[[list[_LineOfInquiry], int], None]) -> None:
        """Each sub-question that the gate has a step for, once those that it depends on have evidence.

        `work` is given up to three, and the number that still wait with them.
        """
        coverage, steps = self._standing()
        waiting = [line for name, line in self._lines.items() if steps[name]]
        while True:
            answered = {name for name, each in coverage.items() if each.claims} - {line.part.id for line in waiting}
            if not (ready := [line for line in waiting if answered >= set(line.part.depends_on)][:SIDE_BY_SIDE]):
                break
            work(ready, len(waiting))
            waiting, (coverage, _) = [line for line in waiting if line not in ready], self._standing()
            for each in (coverage[line.part.id] for line in ready if line.part.id in coverage):
                text = f"It is {each.status}" + f": {'; '.join(each.lacks)}" * bool(each.lacks)
                self._progress.tell("coverage", each.part.id, f"{text}.", status=each.status)
        for line in waiting:
            lacking = ", ".join(name for name in line.part.depends_on if name not in answered)
            self._progress.tell("coverage", line.part.id, f"It waits for evidence on {lacking}.", status="waiting")

    def _standing(self) -> tuple[dict[str, Coverage], dict[str, set[Action]]]:
        """By sub-question, its coverage and the gate's next steps."""
        if not self._folder.run_ids():
            return {}, {name: {"find_source"} for name in self._lines}
        evidence = self._evidence()
        coverage = {each.part.id: each for each in coverage_of(evidence)}
        return coverage, {name: {step.action for step in steps_for(each, evidence)} for name, each in coverage.items()}

    def _collect_and_examine(self, lines: list[_LineOfInquiry], waiting: int) -> None:
        """Some of the budget is kept for the other sub-questions, and for the rounds that may follow."""
        progress, (coverage, steps) = self._progress, self._standing()
        rounds = 1 + self._research.revisions - progress.round
        hungry = [line for line in lines if steps[line.part.id] & _WANTING]
        if hungry and progress.reads_left and self._collecting.has_time():
            most = max(1, progress.searches_left // (waiting * rounds))
            searching, queries = hungry[: progress.searches_left], dict[str, list[str]]()
            proposed = _side_by_side(partial(self._queries, coverage, self._collecting.tried(), most), searching)
            for line, own in zip(searching, proposed, strict=True):
                taken = [query for each in queries.values() for query in each]
                untried = self._collecting.untried([*own, line.query, line.part.question], taken)
                queries[line.part.id] = untried[: min(most, len(own) or 1)]
            self._collecting.search(queries)
            fair, spread = ceil(progress.reads_left / waiting), ceil(progress.reads_left / (waiting * rounds))
            lacking = {
                line.part.id: line.part.min_sources - (coverage[line.part.id].sources if coverage else 0)
                for line in hungry
            }
            shares = {name: min(fair, max(count, spread)) for name, count in lacking.items()}
            self._collecting.read(shares, {line.part.id: line.sites for line in hungry})
        if self._folder.run_ids():
            self._examine(lines)

    def _queries(self, coverage: dict[str, Coverage], tried: list[str], most: int, line: _LineOfInquiry) -> list[str]:
        """The model is shown no page: only the plan, and the claims that passed for what this depends on."""
        part, own = line.part, coverage.get(line.part.id)
        if not (part.depends_on or part.id in self._collecting.queries or line.query in tried):
            return []
        known = [claim.claim for name in part.depends_on for claim in coverage[name].claims if has_passed(claim)]
        needs = unmet_criteria(part, own.claims if own else [])
        about = {"sub_question": part.question, "needs": needs, "constraints": self._research.constraints}
        with self._progress.consulting(part.id, "planner", "queries"):
            return self._roles.queries(
                {**about, "tried": tried[-8:]}, known, most, self._progress.deadline(_COLLECTED_BY)
            )
        return []

    def _examine(self, lines: list[_LineOfInquiry]) -> None:
        coverage, steps = self._standing()
        work = []
        with open_index(self._folder, Filters(documents_only=True)) as index:  # A result's snippet is not the page.
            for line in lines:
                own, wanted = coverage[line.part.id], steps[line.part.id]
                unmet = unmet_criteria(line.part, own.claims)
                criteria: list[str | None] = [*(unmet or line.part.criteria)] or [None]
                queries, quoted = self._collecting.queries.get(line.part.id, []), {claim.doc_id for claim in own.claims}
                assignments = [
                    line.scout.assign(index, each, queries, quoted) for each in criteria if wanted & _WANTING
                ]
                work.append((line, own, assignments))
        found = _side_by_side(lambda each: self._scout_and_review(*each), work)
        set_aside = record(self._ledger, self._roles, self._progress, [pair for own in found for pair in own])
        withdraw_failed(self._ledger, self._roles, self._progress, self._evidence(), set_aside)
        if self._progress.is_stopped():
            raise KeyboardInterrupt

    def _scout_and_review(
        self, line: _LineOfInquiry, coverage: Coverage, assignments: list[ScoutingTask]
    ) -> list[tuple[str, DraftClaim]]:
        """Claims that an earlier call failed to review are reviewed with the new ones."""
        known = list(map(_as_candidate, coverage.claims))
        candidates = [_as_candidate(claim) for claim in coverage.not_counted if claim.standing == "unreviewed"]
        for assignment in assignments:
            candidates += line.scout.propose(assignment, self._progress.deadline(_SCOUTED_BY))
        first: dict[tuple[str, str, str | None], DraftClaim] = {}
        for each in (*known, *candidates):
            first.setdefault((each.doc_id, each.quote, each.criterion), each)
        fresh = [each for each in candidates if each.label.isdecimal() or each in first.values()]
        line.evaluator.review(fresh, known, self._progress.deadline(_REVIEWED_BY))
        return [(line.part.id, each) for each in fresh]

    def _evidence(self) -> Evidence:
        return Evidence(self._folder, self._research)


def _as_candidate(claim: AssessedClaim) -> DraftClaim:
    context = without_instructions(f"{claim.title or ''}\n{claim.sentence}".strip())
    return DraftClaim(str(claim.n), claim.claim, claim.quote, context, claim.doc_id, claim.criterion)


def _side_by_side(function: Callable[[_T], _R], inputs: Iterable[_T]) -> list[_R]:
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        return list(pool.map(function, inputs))
