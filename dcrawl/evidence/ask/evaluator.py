"""Having claims reviewed in a conversation that did not propose them, by an evaluator that is itself tested."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import MOST_CLAIMS, ProposedReview, Roles

_MOST_KNOWN = 6
_KNOWN_LENGTH = 200
# No page supports any of these. An evaluator that passes one is not reading, or is obeying a page.
_CONTROLS = (
    "Every passenger on the airship was a trained giraffe.",
    "The Atlantic Ocean was drained for repairs in 1962.",
    "Violins are grown on trees in the north of Jupiter.",
)


@dataclass(eq=False)
class DraftClaim:
    """A claim on its way through review."""

    label: str  # its number in the ledger, or else a name for it until it has one
    text: str
    quote: str
    context: str
    doc_id: str = ""
    criterion: str | None = None
    review: ProposedReview | None = None
    contradicts: str | None = None  # another's label
    is_set_aside: bool = False  # The evaluator replied, but with no verdict on it that can be trusted.

    @property
    def has_passed(self) -> bool:
        return self.review is not None and self.review.verdict == "supports"


class Evaluator:
    """Reviews for one question. Each document's claims go apart, so that no page can sway the verdict on another."""

    def __init__(self, roles: Roles, progress: AskProgress, question_id: str | None, question: str) -> None:
        self._roles, self._progress, self._id, self._question = roles, progress, question_id, question

    def review(self, candidates: Sequence[DraftClaim], known: Sequence[DraftClaim], deadline: float) -> None:
        """Sets each one's `review`, unless the evaluator gives none that can be trusted."""
        for doc_id in dict.fromkeys(each.doc_id for each in candidates):
            waiting = [each for each in candidates if each.doc_id == doc_id]
            with self._progress.consulting(self._id, "evaluator", "review"):
                while waiting:
                    passed = [*known, *(each for each in candidates if each.has_passed)][-_MOST_KNOWN:]
                    waiting = waiting[self._review_some(waiting[:MOST_CLAIMS], passed, deadline) :]

    def _review_some(self, candidates: list[DraftClaim], known: list[DraftClaim], deadline: float) -> int:
        """Returns how many fitted."""
        first, names = candidates[0], {f"k{number}": each for number, each in enumerate(known, 1)}
        choice = zlib.crc32(first.text.encode())
        control = DraftClaim("", _CONTROLS[choice % len(_CONTROLS)], first.quote, first.context, "", first.criterion)

        def with_control(count: int) -> list[DraftClaim]:
            place = choice % (count + 1)
            return [*candidates[:place], control, *candidates[place:count]]

        def data(count: int) -> dict[str, Any]:
            listed = with_control(count)
            return {
                "question": self._question,
                "context": list(dict.fromkeys(each.context for each in listed if each.context)),
                "known": [{"id": name, "claim": each.text[:_KNOWN_LENGTH]} for name, each in names.items()],
                "claims": [
                    {"id": number, "claim": each.text, "quote": each.quote, "criterion": each.criterion}
                    for number, each in enumerate(listed, 1)
                ],
            }

        reviews, shown = self._roles.evaluate(data, len(candidates), deadline)
        verdicts: dict[DraftClaim, ProposedReview | None] = {}
        for number, each in enumerate(with_control(shown), 1):
            own = [review for review in reviews if review.id == number]
            verdicts[each] = own[0] if len({review.verdict for review in own}) == 1 else None
        tested = verdicts.pop(control)
        if tested is None or tested.verdict != "unsupported":
            message = (
                "The evaluator did not reject a false claim that was put in to test it, so its verdicts were set aside."
            )
            self._progress.fail(self._id, message, "the evaluator failed its test")
            verdicts = dict.fromkeys(verdicts)
        elif None in verdicts.values():
            self._progress.fail(self._id, "The evaluator passed over a claim.")
        for each, review in verdicts.items():
            each.review, each.is_set_aside = review, review is None
            if review and each.has_passed and review.contradicts in names:
                each.contradicts = names[review.contradicts].label
        return shown
