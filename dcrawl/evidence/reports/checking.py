"""Holding each statement of an answer against the claims that it cites."""

import re
from dataclasses import dataclass, field, replace

from dcrawl.audit.quotes import find_quote
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, cited
from dcrawl.evidence.claims.support import denial_lacking, numbers_lacking
from dcrawl.evidence.claims.terms import differ_in_language, terms, word_counts, words_outside
from dcrawl.evidence.reports.answers import Answer
from dcrawl.evidence.reports.document import Node, Piece
from dcrawl.evidence.reports.statements import AnswerStatement, statements_of
from dcrawl.job.research import MAX_LENGTH

_MOST_WORDS = 120  # in one statement
# Words by which an answer arranges itself and names its sources. They assert nothing about its subject.
_FRAMING = terms(
    "according account agree answer article author background caveat claim code compare comparison conclusion confirm "
    "conflict context date detail differ disagree document evidence example fact figure finding first follow give "
    "however important key later limitation list main manual next note official one overview page paper part point "
    "question recommendation record report result said say second section see short show site source state step study "
    "summary table thing topic two use versus vs way yes"
)
_CLAUSE_END = re.compile(r"(?i)[,;:|()—–…，；：（）]|\s(?:-|and|but|while|because|after|before|until|which)\s")
_FIGURE = re.compile(r"\d{1,3}(?:\s\d{3})+(?!\d)|\d[\d,.]*\d")  # One digit is often only a count of what is listed.
_OTHER_LANGUAGE = "it seems to be in another language than"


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
    """They are also marked in the answer's blocks. `questions` has the plan's own words."""
    judge, found = _StatementJudge(answer, claims, questions), AnswerCheck()
    flags: dict[Node, dict[Piece, str]] = {}
    for statement in statements_of(answer.body):
        if cause := judge.fault(statement):
            found.unsupported.append(Objection(statement.text, cause))
            flags.setdefault(statement.block, {})[statement.last] = "[unsupported]"
        elif cause := judge.doubt(statement):
            found.doubtful.append(Objection(statement.text, cause))
            # Those two are doubted only because they cannot be compared.
            if statement.kind != "code" and not cause.startswith(_OTHER_LANGUAGE):
                flags.setdefault(statement.block, {})[statement.last] = "[in doubt]"
    for block, ends in flags.items():
        block.pieces = [each for piece in block.pieces for each in _with_flag(piece, ends.get(piece))]
    return found


def _with_flag(piece: Piece, flag: str | None) -> list[Piece]:
    if flag is None:
        return [piece]
    text = piece.text.rstrip()
    return [replace(piece, text=text), Piece(" "), Piece(flag, ("flag",)), Piece(piece.text[len(text) :])]


def _is_foreign_to(text: str, known: set[str], least: int = 2) -> bool:
    """Whether it has that many content words, and none of them is known."""
    wanted = terms(text)
    return wanted.isdisjoint(known) and len(wanted - _FRAMING) >= least


def _new_words(text: str, known: set[str]) -> list[str]:
    """Those that are not known, if they are most of its content words."""
    wanted = terms(text) - (_FRAMING - known)
    return words_outside(text, known | _FRAMING) if len(wanted - known) > len(wanted) / 2 else []


def _is_translated(statement: AnswerStatement, claims: list[AssessedClaim]) -> bool:
    return differ_in_language(statement.words, " ".join(claim.claim for claim in claims))


class _StatementJudge:
    def __init__(self, answer: Answer, claims: list[AssessedClaim], questions: str) -> None:
        self._claims, self._questions = {claim.n: claim for claim in claims}, questions
        self._cited = set(answer.body.citations())
        self._usable = {number: self._claims[number] for number in self._cited if not self._defect(number)}
        self._all_said = self._said_by(list(self._usable.values()))
        self._all_terms = terms(self._all_said)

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
        figures = _FIGURE.findall(re.sub(r"https?://\S+", " ", statement.words))
        if strange := numbers_lacking(" ; ".join(figures), self._all_said):
            return f"no cited claim has {strange}"
        known = terms(self._said_by(claims))
        if _is_foreign_to(statement.words, known):
            cause = f"it shares no word with {cited(claims)}"
        elif _CLAUSE_END.search(f" {statement.tail} ") and _is_foreign_to(statement.tail, known):
            cause = f"what follows its last citation shares no word with {cited(claims)}"
        else:
            return None
        return None if _is_translated(statement, claims) else cause

    def doubt(self, statement: AnswerStatement) -> str | None:
        if statement.kind in ("label", "lead-in"):
            return self._doubt_of_title(statement)
        if defects := self._defects(statement):
            return defects
        if not (claims := self._support(statement)) or self._is_verbatim(statement):
            return None
        said = self._said_by(claims)
        if statement.kind == "code":
            return f"it is code that is not in the quote of {cited(claims)}"
        if strange := numbers_lacking(statement.words, said):
            return f"nothing in {cited(claims)} has {strange}"
        known = terms(said)
        # A row's first cell names it, in words of the writer's own.
        words = statement.words.split(" | ", 1)[-1] if statement.block.kind == "cell" else statement.words
        clauses = (each for each in _CLAUSE_END.split(words) if _is_foreign_to(each, known))
        if new := _new_words(words, known) or _new_words(next(clauses, ""), known):
            if _is_translated(statement, claims):
                return f"{_OTHER_LANGUAGE} {cited(claims)}, so their words were not compared"
            return f"nothing in {cited(claims)} has {', '.join(new[:5])}"
        denial = denial_lacking(words, " ".join(f"{each.claim} {each.sentence}" for each in claims))
        return denial and f'it denies something by "{denial}", and nothing in {cited(claims)} does'

    def _doubt_of_title(self, statement: AnswerStatement) -> str | None:
        """A headline can assert without any verb that is known here, so its words are all there is to go by."""
        for part in statement.words.split(" | "):
            if word_counts(part)[0] > 2 and len(new := _new_words(part, self._all_terms)) > 1:
                is_translated = _is_translated(statement, list(self._usable.values()))
                return None if is_translated else f"no cited claim has {', '.join(new[:5])}"
        return None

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
