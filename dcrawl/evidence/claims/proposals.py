"""Checking a proposed claim: that it fits the plan, and that its quote is in the document that it names."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import get_args

from dcrawl.audit.claims import CLAIM, Claim, read_claims, read_withdrawals
from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.audit.documents.lookup import row_named
from dcrawl.audit.documents.views import DocumentView
from dcrawl.audit.quotes import find_quote, id_of, occurrences, text_of
from dcrawl.enums import AccessMethod
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.evidence.claims.addresses import address_of
from dcrawl.evidence.claims.markdown_quotes import find_markdown_quote
from dcrawl.evidence.claims.standing import Confidence
from dcrawl.evidence.claims.translations import MAX_TRANSLATION
from dcrawl.evidence.search.passages import nearest
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.items import Row, canonical_json
from dcrawl.job.research import MAX_LENGTH, Research
from dcrawl.store.folder import Folder

MAX_NAME = 200


@dataclass(frozen=True)
class Proposal:
    """A claim that is yet to be checked."""

    text: str
    doc_id: str  # or a URL
    quote: str
    question: str | None = None  # a sub-question's id or text
    criterion: str | None = None  # its number or text
    contradicts: str | None = None  # an earlier claim's number or id, or an earlier proposal's label
    confidence: Confidence | None = None
    by: str | None = None  # its author
    label: str | None = None  # names it to the proposals that are made with it, and is not kept
    translation: str | None = None  # of the quote


@dataclass(frozen=True)
class CheckedProposal:
    """A proposal whose quote was found in its source."""

    proposal: Proposal  # with clean texts, and its sub-question and criterion as the plan names them
    claim_id: str
    source: Row
    evidence: str  # the quote, as the source spells it
    contradicts: str | None  # a claim's id
    is_new: bool


class QuoteRefused(DcrawlError):
    """The quote is not in the document. `passage` is the nearest that is."""

    def __init__(self, url: str, passage: str, note: str = "") -> None:
        hint = f"The nearest passage is:\n{passage}" if passage else "That version has no text."
        super().__init__(f"the quote is not in {url}, so nothing was claimed. {note}{hint}")
        self.url, self.passage, self.note = url, passage, note

    def __reduce__(self) -> tuple[type["QuoteRefused"], tuple[str, str, str]]:
        return type(self), (self.url, self.passage, self.note)


class ProposalChecker:
    """Checks proposals in turn. A later one may contradict or repeat an earlier one."""

    def __init__(self, folder: Folder, research: Research | None, *, revives: bool) -> None:
        """Unless it `revives`, a claim that was withdrawn stays so: a file may be given again with old lines in it."""
        self._folder, self._research, self._revives = folder, research, revives
        self._row_named = lru_cache(maxsize=16)(partial(row_named, folder))
        self._withdrawn = read_withdrawals(folder)
        stated = read_claims(folder)
        # Without a plan, a claim that names no sub-question is under its source's name.
        self._questions = {
            each.id: each.notes.get("question") if research else each.row["sub_question"] for each in stated
        }
        self._ids = {name: each.id for each in stated for name in (each.id.lower(), str(each.number))}
        self._labels: dict[str, str] = {}

    def check(self, proposal: Proposal, number: int | None) -> CheckedProposal:
        """Later proposals may call it by `number`, if it is new. Raises QuoteRefused or UsageError."""
        opposed = self._opposed(proposal.contradicts)
        proposal = self._fitted(proposal, opposed)
        source = self._row_named(proposal.doc_id)
        evidence = _evidence_in(self._folder, source, proposal.quote)
        claim_id = self._id_for(
            [proposal.text, id_of(source), evidence, proposal.question, proposal.criterion, opposed]
        )
        if is_new := claim_id not in self._questions:
            self._questions[claim_id] = proposal.question or (None if self._research else source["source"])
            self._ids |= {str(number): claim_id} if number else {}
        self._labels |= {_plain_name(proposal.label): claim_id} if proposal.label else {}
        return CheckedProposal(proposal, claim_id, source, evidence, opposed, is_new)

    def _id_for(self, about: list[str | None]) -> str:
        """A claim that is made again after its withdrawal is a new one."""
        claim_id = f"{CLAIM}-{text_hash(canonical_json(about))[:16]}"
        if claim_id not in self._withdrawn:
            return claim_id
        later = self._id_for([*about, claim_id])
        return later if self._revives or later in self._questions else claim_id

    def _opposed(self, name: str | None) -> str | None:
        found = self._labels.get(_plain_name(name)) or self._ids.get(_plain_name(name)) if name else None
        if name and not found:
            raise _no_such_claim(name, "contradict")
        return found

    def _fitted(self, proposal: Proposal, opposed: str | None) -> Proposal:
        text, quote = bounded("the claim", proposal.text), bounded("the quote", proposal.quote)
        if proposal.confidence not in (None, *get_args(Confidence)):
            raise UsageError(f'the confidence must be high, medium or low, not "{str(proposal.confidence)[:100]}"')
        by = None if proposal.by is None else bounded("the author's name", proposal.by, MAX_NAME)
        if self._research and self._research.require_review and not by:
            raise UsageError("the plan requires review by someone other than a claim's author, so name it with --by")
        # A correction serves the question of what it corrects, while the plan has that.
        inherited = self._questions[opposed] if opposed else None
        if self._research and inherited not in [part.id for part in self._research.parts]:
            inherited = None
        question, criterion = _filed_under(self._research, proposal.question or inherited, proposal.criterion)
        if proposal.translation is not None:
            proposal = replace(proposal, translation=bounded("the translation", proposal.translation, MAX_TRANSLATION))
        return replace(proposal, text=text, quote=quote, question=question, criterion=criterion, by=by)


def claim_named(claims: list[Claim], name: int | str, purpose: str) -> Claim:
    """By its number or id."""
    for claim in claims:
        if _plain_name(str(name)) in (claim.id.lower(), str(claim.number)):
            return claim
    raise _no_such_claim(str(name), purpose)


def bounded(what: str, text: str, most: int = MAX_LENGTH) -> str:
    line = clean_line(text) or ""
    if not 0 < len(line) <= most:
        raise UsageError(f"{what} must be 1 to {most:,} characters, not {len(line):,}")
    return line


def _plain_name(name: str) -> str:
    return name.strip().strip("[]").lower()


def _no_such_claim(name: str, purpose: str) -> UsageError:
    return UsageError(f'there is no claim "{name[:100]}" to {purpose}; `dcrawl claims` lists their numbers')


def _filed_under(
    research: Research | None, question: str | None, criterion: str | None
) -> tuple[str | None, str | None]:
    """A sub-question's id and a criterion's text. Without a plan, they are whatever was typed."""
    question, criterion = clean_line(question, MAX_LENGTH), clean_line(criterion, MAX_LENGTH)
    if research is None:
        return question, criterion
    parts = research.parts
    named = [
        part for part in parts if question and question.casefold() in (part.id.casefold(), part.question.casefold())
    ]
    if not named and (question or len(parts) > 1):
        if not (question or criterion):
            return None, None
        problem = f'the plan has no sub-question "{question}"' if question else "--criterion needs --question"
        raise UsageError(f"{problem}; choose from {', '.join(part.id for part in parts)}")
    part = (named or parts)[0]
    if criterion is None:
        return part.id, None
    choices = {str(n): each for n, each in enumerate(part.criteria, 1)} | {
        each.casefold(): each for each in part.criteria
    }
    if criterion.casefold() not in choices:
        listed = "; ".join(f"{n} ({each})" for n, each in enumerate(part.criteria, 1))
        raise UsageError(
            f'{part.id} has no criterion "{criterion}"; ' + (f"choose from {listed}" if listed else "it has none")
        )
    return part.id, choices[criterion.casefold()]


def _evidence_in(folder: Folder, source: Row, quote: str) -> str:
    """The source's own spelling of words from its text, or from its Markdown. Raises QuoteRefused."""
    if evidence := find_quote(quote, text_of(source)):
        return evidence
    view = DocumentView(source, ArchivedDocuments(folder))
    if evidence := find_markdown_quote(quote, view.markdown, view.plain_markdown, view.text):
        return evidence
    note = ""
    if find_markdown_quote(quote, view.markdown, view.plain_markdown, view.plain_markdown):
        note = "The Markdown has it, but the stored text, which claims are checked against, does not. "
    elif any(occurrences(quote, view.text)):
        note = "It is there only as part of a longer word or number, or as struck text. "
    raise QuoteRefused(address_of(source, AccessMethod.PUBLIC_API).url, nearest(quote, view.text), note)
