"""Having a model propose evidence for each criterion of a sub-question, from the passages that were collected."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from dcrawl.audit.quotes import find_quote
from dcrawl.evidence.ask.evaluator import DraftClaim
from dcrawl.evidence.ask.planted import WITHHELD, without_instructions
from dcrawl.evidence.ask.preference import is_preferred, preferred_first
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import ProposedClaim, Roles
from dcrawl.evidence.claims.support import numbers_lacking
from dcrawl.evidence.search.hits import Hit
from dcrawl.evidence.search.index import MOST_WORDS, SearchIndex
from dcrawl.evidence.search.passages import words
from dcrawl.job.research import SubQuestion
from dcrawl.protocols.urls import host_of

_PASSAGES = 8  # for one criterion in one round
_TITLE_LENGTH = 100


@dataclass(frozen=True)
class ScoutingTask:
    """What a scout is to find, and the passages to look in, best first."""

    criterion: str | None
    hits: list[Hit]


class Scout:
    """Looks for one sub-question's evidence. It is shown no passage twice for one criterion."""

    def __init__(
        self, roles: Roles, progress: AskProgress, part: SubQuestion, constraints: Sequence[str], sites: Sequence[str]
    ) -> None:
        """`sites` are the hosts that count as official for it."""
        self._roles, self._progress, self._part = roles, progress, part
        self._constraints, self._sites = list(constraints), sites
        self._shown: set[tuple[str | None, str, int]] = set()
        self._proposed = 0

    def assign(
        self, index: SearchIndex, criterion: str | None, queries: Sequence[str], quoted: Collection[str]
    ) -> ScoutingTask:
        """The queries may be in the pages' language when the question is not. Documents not yet `quoted` come first."""
        topic = " ".join(words(" ".join([criterion or "", *queries[-2:], self._part.question]))[:MOST_WORDS])
        found = index.search(topic, 4 * _PASSAGES + len(self._shown)) if topic else []
        hits = [hit for hit in found if (criterion, hit.doc_id, hit.start) not in self._shown]
        hits.sort(key=lambda hit: hit.doc_id in quoted)
        order = preferred_first([hit.url for hit in hits[:_PASSAGES]], self._sites)
        return ScoutingTask(criterion, [hits[place] for place in order])

    def propose(self, assignment: ScoutingTask, deadline: float) -> list[DraftClaim]:
        """In as many conversations as the context makes necessary. Only a quote from what it was shown is kept."""
        waiting, found = assignment.hits, list[DraftClaim]()
        if waiting:
            self._progress.tell("scout", self._part.id, f"Looking for: {assignment.criterion or self._part.question}")
        with self._progress.consulting(self._part.id, "scout", "claims"):
            while waiting:
                shown = self._propose_from(waiting, assignment.criterion, found, deadline)
                self._shown.update((assignment.criterion, hit.doc_id, hit.start) for hit in waiting[:shown])
                waiting = waiting[shown:]
        return found

    def _propose_from(self, hits: list[Hit], criterion: str | None, found: list[DraftClaim], deadline: float) -> int:
        passages = [self._as_data(number, hit) for number, hit in enumerate(hits, 1)]
        about = {"sub_question": self._part.question, "criterion": criterion, "constraints": self._constraints}
        proposals, shown = self._roles.scout(lambda count: {**about, "passages": passages[:count]}, len(hits), deadline)
        for proposal in proposals:
            if not (place := _place_of(proposal, passages[:shown])):
                self._refuse("its quote is not in the passages that the scout was shown")
                continue
            (passage, quote), self._proposed = place, self._proposed + 1
            hit, context = hits[passage["id"] - 1], f"{passage['title']}\n{passage['text']}".strip()
            if numbers_lacking(proposal.claim, f"{context}\n{self._part.question}"):
                self._refuse(f"it has a number that its passage of {hit.url} does not")
            else:
                label = f"{self._part.id} new {self._proposed}"
                found.append(DraftClaim(label, proposal.claim, quote, context, hit.doc_id, criterion))
        return shown

    def _refuse(self, cause: str) -> None:
        self._progress.fail(self._part.id, f"A claim was refused: {cause}.")

    def _as_data(self, number: int, hit: Hit) -> dict[str, Any]:
        text = without_instructions(hit.passage)
        if text != hit.passage:
            self._progress.fail(None, f"Lines of {hit.url} are addressed to an AI, and were kept from the model.")
        return {
            "id": number,
            "site": host_of(hit.url),
            "preferred": is_preferred(hit.url, self._sites),
            "title": without_instructions(hit.title or "")[:_TITLE_LENGTH],
            "text": text,
        }


def _place_of(proposal: ProposedClaim, passages: list[dict[str, Any]]) -> tuple[dict[str, Any], str] | None:
    """The passage that has its quote, and the quote as that spells it. Models often misnumber a passage."""
    for passage in sorted(passages, key=lambda each: str(each["id"]) != proposal.passage):
        if (quote := find_quote(proposal.quote, passage["text"])) and WITHHELD not in quote:
            return passage, quote
    return None
