"""Writing the answer from the claims that passed review. The writer sees no page, and dcrawl puts in the citations."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from dcrawl.evidence.ask.evaluator import DraftClaim, Evaluator
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import ProposedStatement, Roles
from dcrawl.evidence.claims.context import sentence_ends
from dcrawl.evidence.claims.standing import AssessedClaim, Evidence, cited
from dcrawl.evidence.reports.answers import Answer
from dcrawl.evidence.reports.report import judge_answer
from dcrawl.protocols.urls import host_of
from dcrawl.wording import plural

_WRITTEN_BY = 0.92  # of the time; the rest is for reviewing what was written
_CITATION = re.compile(r"\s*(?<![\w)\]])(?:\[[\d, -]+\])+")
# A page's footnote, or an index, would read as a citation even with its brackets escaped.
_BRACKETED = re.compile(r"(`[^`]+`)|(?:[\[【［][\s^]*\d[^\[\]【】`]*[\]】］])+")
_MARKUP = re.compile(r"(`[^`]+`)|[\\*`\[\]<|~&]|(?<![^\W_])_|_(?![^\W_])|^[#>+=-]|(?<=^\d)[.)](?= )")


def has_passed(claim: AssessedClaim) -> bool:
    verdicts = {review.verdict for review in claim.reviews if not review.is_by_author}
    return claim.is_counted and verdicts == {"supports"}


class AnswerWriter:
    """A statement stays only if the report's checks and the evaluator both pass it."""

    def __init__(self, roles: Roles, progress: AskProgress, question: str, evidence: Evidence) -> None:
        self._roles, self._progress, self._question, self._evidence = roles, progress, question, evidence
        passed = sorted(filter(has_passed, evidence.claims), key=lambda claim: claim.question)
        self._claims = {claim.n: claim for claim in passed}

    def write(self) -> str | None:
        """Where that leaves a sub-question or one side of a conflict unsaid, its claims stand in their own words."""
        if not self._claims:
            self._progress.shortfalls.append("no claim passed review, so there is nothing to answer from")
            return None
        self._progress.tell("answer", None, f"Writing the answer from {plural(len(self._claims), 'claim')}.")
        drafted = self._drafted()
        sound = {DraftClaim("", each.text, self._said(each), ""): each for each in drafted if self._is_sound(each)}
        Evaluator(self._roles, self._progress, None, self._question).review(list(sound), [], self._progress.deadline(1))
        kept = [statement for candidate, statement in sound.items() if candidate.has_passed]
        if dropped := len(drafted) - len(kept):
            self._progress.fail(
                None, f"Left out as not shown to be supported: {plural(dropped, 'statement')} of the writer's."
            )
        own_words = (ProposedStatement(text=claim.claim, claims=[claim.n]) for claim in self._unsaid(kept))
        merged: dict[str, ProposedStatement] = {}
        for each in (*kept, *own_words):
            merged.setdefault(each.text, each).claims += each.claims
        return "\n\n".join(map(_with_citations, merged.values()))

    def _drafted(self) -> list[ProposedStatement]:
        waiting, drafted = list(map(self._as_data, self._claims.values())), list[ProposedStatement]()

        def data(count: int) -> dict[str, Any]:
            return {"question": self._question, "claims": waiting[:count]}

        with self._progress.consulting(None, "writer", "answer"):
            while waiting:
                statements, shown = self._roles.write(data, len(waiting), self._progress.deadline(_WRITTEN_BY))
                drafted += (each.model_copy(update={"text": _CITATION.sub("", each.text)}) for each in statements)
                del waiting[:shown]
        return drafted

    def _as_data(self, claim: AssessedClaim) -> dict[str, Any]:
        about = {"n": claim.n, "claim": claim.claim, "site": host_of(claim.url)}
        return about | ({"conflicts_with": opposed} if (opposed := self._opposed(claim)) else {})

    def _opposed(self, claim: AssessedClaim) -> list[int]:
        pairs = (pair for pair in self._evidence.conflicts if claim in pair)
        return [each.n for pair in pairs for each in pair if each != claim and each.n in self._claims]

    def _said(self, statement: ProposedStatement) -> str:
        claims = (self._claims[number] for number in dict.fromkeys(statement.claims))
        return " ".join(f"{claim.claim} ({host_of(claim.url)})" for claim in claims)

    def _is_sound(self, statement: ProposedStatement) -> bool:
        if not (statement.claims and self._claims.keys() >= set(statement.claims) and re.search(r"\w", statement.text)):
            return False
        # Both sides of a conflict will be in the whole answer, as the last paragraph has it here.
        answer = Answer.parse(f"{_with_citations(statement)}\n\n{cited(self._claims.values())}")
        check = judge_answer(answer, self._evidence)
        return not (answer.fault(set(self._claims)) or check.unsupported or check.doubtful)

    def _unsaid(self, kept: Sequence[ProposedStatement]) -> list[AssessedClaim]:
        used = {number for statement in kept for number in statement.claims}
        served = {(self._claims[number].question, self._claims[number].criterion) for number in used}
        return [
            claim
            for claim in self._claims.values()
            if claim.n not in used and ((claim.question, claim.criterion) not in served or self._opposed(claim))
        ]


def _with_citations(statement: ProposedStatement) -> str:
    """As Markdown in which a model's words are only words, with the citations in each sentence."""
    text = _BRACKETED.sub(lambda found: found[1] or f"`{found[0]}`", statement.text.strip())
    text = _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", text)
    citations = "".join(f"[{number}]" for number in sorted(set(statement.claims)))
    sentences = (text[start:end].strip() for start, end in pairwise([0, *sentence_ends(text)]))
    return " ".join(re.sub(r"([.!?。]?)$", rf" {citations}\1", each, count=1) for each in sentences if each)
