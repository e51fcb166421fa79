"""Holding each statement of an answer against the claims that it cites."""

import re
from dataclasses import dataclass, field, replace

from dcrawl.audit.quotes import find_quote
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, cited
from dcrawl.evidence.claims.support import numbers_lacking
from dcrawl.evidence.claims.terms import differ_in_language, terms, word_counts
from dcrawl.evidence.reports.answers import Answer
from dcrawl.evidence.reports.document import Node, Piece
from dcrawl.evidence.reports.statements import AnswerStatement, statements_of
from dcrawl.job.research import MAX_LENGTH

_MOST_WORDS = 120  # in one statement
_ENOUGH_TERMS = 4  # for it to mean something that none of them is in the claims
_FEW = 1 / 6  # of a statement's terms


@dataclass(frozen=True)
class Objection:
    """A statement of an answer, and what is wrong or doubtful about it."""

    statement: str
    cause: str


@dataclass
class AnswerCheck:
    """The statements that lack support, and those whose words seem to go beyond the claims that they cite."""

    unsupported: list[Objection] = field(default_factory=list)
    doubtful: list[Objection] = field(default_factory=list)


def check_statements(answer: Answer, claims: list[AssessedClaim], questions: str = "") -> AnswerCheck:
    """Each unsupported one is also marked in the answer's blocks. `questions` has the plan's own words."""
    judge, found = _StatementJudge(answer, claims, questions), AnswerCheck()
    flagged: dict[Node, set[Piece]] = {}
    for statement in statements_of(answer.body):
        if cause := judge.fault(statement):
            found.unsupported.append(Objection(statement.text, cause))
            flagged.setdefault(statement.block, set()).add(statement.last)
        elif cause := judge.doubt(statement):
            found.doubtful.append(Objection(statement.text, cause))
    for block, ends in flagged.items():
        block.pieces = [each for piece in block.pieces for each in (_with_flag(piece) if piece in ends else [piece])]
    return found


def _with_flag(piece: Piece) -> list[Piece]:
    text = piece.text.rstrip()
    return [replace(piece, text=text), Piece(" "), Piece("[unsupported]", ("flag",)), Piece(piece.text[len(text) :])]


def _is_translated(statement: AnswerStatement, claims: list[AssessedClaim]) -> bool:
    return differ_in_language(statement.words, " ".join(claim.claim for claim in claims))


class _StatementJudge:
    def __init__(self, answer: Answer, claims: list[AssessedClaim], questions: str) -> None:
        self._claims, self._questions = {claim.n: claim for claim in claims}, questions
        self._cited = set(answer.body.citations())
        self._usable = {number: self._claims[number] for number in self._cited if not self._defect(number)}
        self._all_said = self._said_by(list(self._usable.values()))

    def fault(self, statement: AnswerStatement) -> str | None:
        if statement.kind in ("label", "lead-in"):
            # "Part 2" names a part; "Sold in 1902" says something.
            large = " ".join(re.findall(r"\d[\d,.]+\d", re.sub(r"^[\d.]+\s", "", statement.words)))
            if strange := numbers_lacking(large, self._all_said):
                return f"it has no citation, and no cited claim has {strange}"
        if statement.kind == "label" or self._is_verbatim(statement):
            return None
        if not statement.cites:
            return "it has no citation" + ", and says more than a title does" * (statement.block.kind == "heading")
        if not (claims := self._support(statement)):
            return self._defects(statement)
        if statement.kind in ("code", "lead-in"):
            return None
        if word_counts(statement.words)[0] > _MOST_WORDS:
            return "it is too long for one statement; cut it into sentences, and cite for each"
        wanted = terms(statement.words)
        if len(wanted) >= _ENOUGH_TERMS and wanted.isdisjoint(terms(self._said_by(claims))):
            return None if _is_translated(statement, claims) else f"it shares no word with {cited(claims)}"
        return None

    def doubt(self, statement: AnswerStatement) -> str | None:
        if statement.kind != "lead-in" and (defects := self._defects(statement)):
            return defects
        if not (claims := self._support(statement)) or self._is_verbatim(statement):
            return None
        said, wanted = self._said_by(claims), terms(statement.words)
        if statement.kind == "code":
            return f"it is code that is not in the quote of {cited(claims)}"
        if statement.kind == "lead-in" and len(wanted) < _ENOUGH_TERMS:
            return None
        if statement.kind != "lead-in" and (strange := numbers_lacking(statement.words, said)):
            return f"nothing in {cited(claims)} has {strange}"
        if len(wanted) < 2 or len(wanted & terms(said)) > _FEW * len(wanted):
            return None
        if _is_translated(statement, claims):
            return f"it seems to be in another language than {cited(claims)}, so their words were not compared"
        return f"few of its words are in {cited(claims)}"

    def _support(self, statement: AnswerStatement) -> list[AssessedClaim]:
        return [self._usable[number] for number in dict.fromkeys(statement.cites) if number in self._usable]

    def _is_verbatim(self, statement: AnswerStatement) -> bool:
        """A quotation or code needs no citation of its own if a claim that the answer cites has its very words."""
        words = statement.words.strip('"“”„«»「」.。… ')
        is_copied = statement.kind in ("quotation", "code") and len(words) <= 2 * MAX_LENGTH
        return is_copied and any(find_quote(words, claim.sentence) for claim in self._usable.values())

    def _said_by(self, claims: list[AssessedClaim]) -> str:
        return "\n".join(
            [
                self._questions,
                *(f"{each.claim}\n{each.sentence}\n{each.columns or ''}\n{each.title or ''}" for each in claims),
            ]
        )

    def _defects(self, statement: AnswerStatement) -> str:
        return "; ".join(filter(None, map(self._defect, list(dict.fromkeys(statement.cites))[:10])))

    def _defect(self, number: int) -> str | None:
        claim = self._claims.get(number)
        if claim is None:
            return f"[{number}] is no checked claim"
        if not claim.is_counted:
            return f"[{number}] {NOT_COUNTED[claim.standing]}"
        if claim.contradicted_by and self._cited.isdisjoint(claim.contradicted_by):
            return f"[{number}] is contradicted by [{claim.contradicted_by[0]}], which the answer does not cite"
        return None
