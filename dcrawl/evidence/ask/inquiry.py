"""Rounds of searching, reading and claiming, within a budget."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from typing import NamedTuple

from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import BlockerType, RunOutcome, SkipReason
from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.ask.job import AskJob, as_query
from dcrawl.evidence.ask.prompts import Proposer
from dcrawl.evidence.claims.proposals import Proposal, QuoteRefused
from dcrawl.evidence.claims.standing import AssessedClaim, Evidence
from dcrawl.evidence.gate.coverage import Coverage, coverage_of
from dcrawl.evidence.llm.client import ModelFailed
from dcrawl.evidence.plans import plan_of
from dcrawl.evidence.reports.report import Findings
from dcrawl.evidence.search.filters import Filters
from dcrawl.evidence.search.hits import Hit
from dcrawl.evidence.search.index import MOST_WORDS, open_index
from dcrawl.evidence.search.passages import key_words, words
from dcrawl.store.folder import Folder, count_rows
from dcrawl.tables import BLOCKERS, DOCUMENTS, URLS

_BEST_PASSAGES = 8  # in a report with no answer, and for each sub-question in what a model is shown
_MOST_SUB_QUESTIONS = 4


class AskBudget(NamedTuple):
    """The most that one asking may spend."""

    searches: int
    reads: int
    seconds: float


DEPTHS = {"quick": AskBudget(2, 2, 60), "standard": AskBudget(3, 3, 120), "deep": AskBudget(8, 8, 300)}


class Inquiry:
    """One asking of a question: it searches and reads until nothing is lacking or the budget is spent."""

    def __init__(
        self,
        question: str,
        folder: Folder,
        ask_job: AskJob,
        proposer: Proposer | None,
        budget: AskBudget,
        add_claim: Callable[[Proposal], AssessedClaim],
        on_step: Callable[[str], None],
    ) -> None:
        self._question, self._folder, self._ask_job, self._proposer = question, folder, ask_job, proposer
        self._budget, self._add_claim, self._on_step = budget, add_claim, on_step
        self._started = time.monotonic()
        self._findings = Findings()
        self._shortfalls: list[str] = []
        self._shown: set[Hit] = set()
        self.queries: list[str] = []
        self.urls: list[str] = []

    def pursue(self) -> Findings:
        try:
            queries = self._first_queries()
            while self._round(queries):
                queries = self._further_queries()
            self._answer()
        except KeyboardInterrupt:
            if not self._folder.run_ids():
                raise
            self._shortfalls.append("a signal stopped it")
        findings = self._findings
        findings.passages = self._passages(self._question)[:_BEST_PASSAGES]
        if not count_rows(self._folder.parts(DOCUMENTS.name)):
            cause = self._shortfalls[0] if self._shortfalls else "the searches gave no address that could be read"
            findings.shortfall = (RunOutcome.FAILED, f"no page was collected: {cause}")
        elif self._shortfalls or not (findings.passages or findings.answer):
            causes = "; ".join(dict.fromkeys(self._shortfalls)) or "no page has a word of the question"
            findings.shortfall = (RunOutcome.PARTIAL, causes)
        return findings

    def _deadline(self, share: float) -> float:
        return self._started + share * self._budget.seconds

    def _seconds_to_collect(self) -> float:
        """With a model, the rest of the time is kept for its claims and its answer."""
        return self._deadline(0.6 if self._proposer else 0.95) - time.monotonic()

    def _first_queries(self) -> list[str]:
        was_asked = bool(self._folder.run_ids())
        if was_asked and (self._ask_job.has_plan or not self._proposer or self._evidence().counted):
            if self._gaps():
                self._claim()
            return self._further_queries() if self._gaps() else []
        if self._proposer:
            with self._consulting("plan"):
                parts = self._proposer.plan(min(_MOST_SUB_QUESTIONS, self._searches_for_round()), self._deadline(0.3))
                self._ask_job.set_plan([part.question for part in parts])
                if queries := self._new([part.query for part in parts]):
                    return queries
        return self._new([self._question])

    def _further_queries(self) -> list[str]:
        if not self._searches_for_round() or len(self.urls) >= self._budget.reads or self._seconds_to_collect() <= 0:
            return []
        if self._proposer:
            with self._consulting("queries"):
                return self._new(
                    self._proposer.queries(self._gaps(), self._tried(), self._searches_for_round(), self._deadline(0.6))
                )
        wanted = key_words(self._question)[:MOST_WORDS]
        with open_index(self._folder, Filters(documents_only=True)) as index:
            lacking = [word for word in wanted if not index.search(word, 1)]
        # Without a model, a gap is a word of the question that no page has. It goes first, with a few for context.
        narrowed = " ".join([*lacking, *[word for word in wanted if word not in lacking][:3]])
        return self._new([self._question, *[narrowed] * bool(lacking)])[:1]

    def _searches_for_round(self) -> int:
        """A round takes half of the searches that are left, so that some remain for what it fails to find."""
        return ceil((self._budget.searches - len(self.queries)) / 2)

    def _tried(self) -> list[str]:
        return list(dict.fromkeys([*self._ask_job.answered_queries(), *self.queries]))

    def _new(self, proposed: list[str]) -> list[str]:
        tried = {query.casefold() for query in self._tried()}
        fresh = {
            query.casefold(): query for query in map(as_query, proposed) if query and query.casefold() not in tried
        }
        return list(fresh.values())[: self._searches_for_round()]

    def _round(self, queries: list[str]) -> bool:
        """Returns whether another is worth having."""
        reads, searches = self._budget.reads - len(self.urls), self._budget.searches - len(self.queries)
        if self._folder.run_ids() and not (reads and self._gaps() and self._has_time()):
            return False
        if queries:
            self.queries += queries
            for query in queries:
                self._on_step(f"Searching: {query}")
            self._check_run("a search failed", self._ask_job.search(queries, self._seconds_to_collect()))
        untried = [link for link in self._ask_job.untried_links() if link.url not in self.urls]
        links = untried[: ceil(reads * len(queries) / searches) if queries else reads]
        if links and self._has_time():
            self.urls += [link.url for link in links]
            for link in links:
                self._on_step(f"Reading: {link.url}")
            self._check_run(None, self._ask_job.read(links, self._seconds_to_collect()))
            self._claim(queries)
        return bool(queries or links) and bool(self._gaps())

    def _has_time(self) -> bool:
        if self._seconds_to_collect() <= 0:
            self._shortfalls.append("the time ran out")
        return self._seconds_to_collect() > 0

    def _check_run(self, if_blocked: str | None, summary: Summary) -> None:
        """A page that is refused is an ordinary blocker. A search that is refused is a shortfall."""
        if summary.ending is Ending.BROKE_DOWN:
            raise StoreError(summary.reason)
        if if_blocked and summary.counts["blocked"]:
            blocker = next(self._folder.rows(BLOCKERS.name, ("type", "evidence"), summary.run.id))
            hint = "; for a server of your own, add --search-terms URL" if blocker["type"] == BlockerType.ROBOTS else ""
            self._shortfalls.append(f"{if_blocked} ({blocker['type']}: {blocker['evidence']}){hint}")
        elif summary.counts["pending"]:
            self._shortfalls.append("the time ran out" if self._seconds_to_collect() <= 0 else summary.reason)
        if any(
            row["reason"] == SkipReason.PRIVATE_ADDRESS
            for row in self._folder.rows(URLS.name, ("reason",), summary.run.id)
        ):
            self._findings.failures.append("A result at a private address was not read; --allow-private permits that.")

    def _evidence(self) -> Evidence:
        return Evidence(self._folder, plan_of(self._folder).research)

    def _gaps(self) -> list[Coverage]:
        coverage = coverage_of(self._evidence())
        return [each for each in coverage if each.status != "covered"]

    def _passages(self, topic: str) -> list[Hit]:
        """A search result's snippet is not the page, so only documents count."""
        query = " ".join(words(topic)[:MOST_WORDS])
        with open_index(self._folder, Filters(documents_only=True)) as index:
            return index.search(query, 4 * _BEST_PASSAGES) if query else []

    def _claim(self, queries: Sequence[str] = ()) -> None:
        """Passages are also sought by the queries, which may be in the pages' language when the question is not."""
        if self._proposer is None:
            return
        evidence = self._evidence()
        coverage = coverage_of(evidence)
        topics = [*(each.part.question for each in coverage), *queries]
        unseen = ([hit for hit in self._passages(topic) if hit not in self._shown] for topic in topics)
        hits = list(dict.fromkeys(hit for each in unseen for hit in each[:_BEST_PASSAGES]))
        if not hits:
            return
        with self._consulting("claims"):
            proposals = self._proposer.claims(coverage, evidence.claims, hits, self._deadline(0.8))
            self._shown.update(hits)
            has_criteria, labels = any(each.part.criteria for each in coverage), dict[str | None, str]()
            for each in proposals:
                filing = (each.question, each.criterion if has_criteria else None)
                opposed = each.contradicts and labels.get(each.contradicts, each.contradicts)
                if claim := self._add(
                    Proposal(each.claim or "", each.doc_id or "", each.quote or "", *filing, opposed)
                ):
                    labels[each.label] = claim.claim_id
                    self._on_step(f"Claim [{claim.n}]: {claim.claim}")

    def _add(self, proposal: Proposal) -> AssessedClaim | None:
        try:
            if any(hit.doc_id == proposal.doc_id for hit in self._shown):
                return self._add_claim(proposal)
            cause = "it names no document that the model was shown"
        except QuoteRefused as refusal:
            cause = f"its quote is not in {refusal.url}"
        except UsageError as error:
            cause = str(error)
        self._fail(f"A claim of the model's was refused: {cause}")
        return None

    def _answer(self) -> None:
        if self._proposer is None:
            return
        if not (claims := self._evidence().counted):
            self._shortfalls.append("there is no checked claim to answer from")
            return
        with self._consulting("answer"):
            self._findings.answer = self._proposer.answer(claims, self._gaps(), self._deadline(1))

    @contextmanager
    def _consulting(self, what: str) -> Iterator[None]:
        try:
            yield
        except ModelFailed as error:
            self._shortfalls.append(f"the model gave no {what}")
            self._fail(f"The model gave no {what}: {error}")

    def _fail(self, message: str) -> None:
        self._findings.failures.append(message)
        self._on_step(message)
