"""How each claim stands, given its quote, its reviews, its withdrawal and the plan."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast

from dcrawl.audit.claims import (
    REVIEW,
    Claim,
    ResearchRow,
    faults,
    quoted_rows,
    read_claims,
    read_entries,
    read_withdrawals,
)
from dcrawl.audit.quotes import text_of
from dcrawl.evidence.claims.addresses import address_of, without_emails
from dcrawl.evidence.claims.context import contexts
from dcrawl.evidence.claims.sources import CitedSource, independent_sources, title_of
from dcrawl.evidence.claims.support import support_of
from dcrawl.evidence.claims.translations import Translation, read_translations
from dcrawl.items import Row
from dcrawl.job.research import Research
from dcrawl.store.folder import Folder
from dcrawl.tables import DOCUMENTS

Confidence = Literal["high", "medium", "low"]
Verdict = Literal["supports", "partly", "unsupported"]
Standing = Literal["counted", "slight", "unrelated", "unreviewed", "unsupported", "withdrawn"]

NOT_COUNTED: dict[Standing, str] = {
    "slight": "has too slight a quote",
    "unrelated": "shares no word with its quote",
    "unreviewed": "awaits the review that the plan requires",
    "unsupported": "was reviewed as unsupported",
    "withdrawn": "was withdrawn",
}


@dataclass(frozen=True)
class Review:
    """One reviewer's latest verdict on a claim."""

    by: str
    verdict: Verdict
    note: str | None
    is_by_author: bool


@dataclass(frozen=True)
class AssessedClaim:
    """A claim, its quote in its sentence, and how it stands. Only a `counted` one is evidence of anything."""

    n: int
    claim_id: str
    claim: str
    quote: str
    before: str  # the rest of the quote's sentence, table row or line of a record
    after: str
    columns: str | None  # the first row of its table
    doc_id: str
    url: str  # a record's DOI or page, and never the request that gave it
    title: str | None
    question: str
    criterion: str | None
    contradicts: str | None  # a claim's id
    contradicted_by: list[int]  # only claims that are counted
    anchor: str
    by: str | None
    confidence: Confidence | None  # its author's
    standing: Standing
    warnings: list[str]
    reviews: list[Review]
    withdrawn: str | None  # the reason
    translation: Translation | None

    @property
    def sentence(self) -> str:
        return self.before + self.quote + self.after

    @property
    def translation_warning(self) -> str | None:
        return self.translation.warning(self.quote) if self.translation else None

    @property
    def is_counted(self) -> bool:
        return self.standing == "counted"

    def as_json(self) -> dict[str, Any]:
        translation = self.translation and asdict(self.translation) | {"label": self.translation.label}
        return asdict(self) | {"sentence": self.sentence, "translation": translation}


class Evidence:
    """A folder's claims whose quotes still hold or that are withdrawn, as they stand under a plan."""

    def __init__(self, folder: Folder, research: Research | None, only: Collection[str] | None = None) -> None:
        """`only` has the ids of some claims, so that the sources of the others need not be read."""
        self.folder, self.research = folder, research
        every = read_claims(folder)
        self.stated = [
            each for each in every if only is None or each.id in only or each.notes.get("contradicts") in only
        ]
        self.quoted = quoted_rows(folder, self.stated)
        self._withdrawals, self._translations = read_withdrawals(folder), read_translations(folder)
        self._faulty = {claim.id for claim, _ in faults(self.stated, self.quoted)}
        left_out = self._faulty - self._withdrawals.keys()
        self._sound = {claim.id: claim for claim in self.stated if claim.id not in left_out}
        self._reviews = _reviews_by_gist(every, read_entries(folder, REVIEW))
        self._authors: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for claim in every:
            self._authors[claim.gist].add(person(claim.notes.get("by", "")))
        assessed = list(map(self._assess, self._sound.values()))
        opponents = defaultdict(list)
        for each in (each for each in assessed if each.is_counted):
            opponents[each.contradicts].append(each.n)
        self.claims = [replace(each, contradicted_by=opponents[each.claim_id]) for each in assessed]
        self.standing = [claim for claim in self.claims if claim.standing != "withdrawn"]
        self.counted = [claim for claim in self.claims if claim.is_counted]

    @cached_property
    def conflicts(self) -> list[tuple[AssessedClaim, AssessedClaim]]:
        """Pairs of counted claims, of which the second contradicts the first."""
        by_id = {claim.claim_id: claim for claim in self.counted}
        return [(by_id[claim.contradicts], claim) for claim in self.counted if claim.contradicts in by_id]

    @cached_property
    def sources(self) -> list[CitedSource]:
        """Those of the claims that are not withdrawn."""
        return independent_sources(self.folder, map(self.stated_as, self.standing), self.quoted)

    def stated_as(self, claim: AssessedClaim) -> Claim:
        return self._sound[claim.claim_id]

    def having(self, standing: Standing) -> list[AssessedClaim]:
        return [claim for claim in self.claims if claim.standing == standing]

    def _assess(self, claim: Claim) -> AssessedClaim:
        stated, notes = claim.row, claim.notes
        if claim.id in self._faulty:  # It was withdrawn, and the ledger is all that is left of its source.
            own = {"url": stated["source_url"], "title": stated["source_title"], "text": stated["evidence"]}
            row: Row = dict.fromkeys(DOCUMENTS.types) | own
        else:
            row = self.quoted[claim.doc_id]
        places = contexts(stated["evidence"], text_of(row), is_record="data" in row)
        title = title_of(claim, row)
        about = "\n".join(
            [f"{title} {stated['date_published']}", *(self.research.constraints if self.research else ())]
        )
        support = support_of(stated["claim"], stated["evidence"], places, about)
        reviews = self._reviews_of(claim)
        by_others = {review.verdict for review in reviews if not review.is_by_author}
        standing: Standing = "counted"
        if claim.id in self._withdrawals:
            standing = "withdrawn"
        elif any(review.verdict == "unsupported" for review in reviews):
            standing = "unsupported"
        elif support.fault == "slight" or (support.fault and not by_others):
            standing = support.fault
        elif self.research and self.research.require_review and not by_others:
            standing = "unreviewed"
        # A reader's word that the quote supports the claim outweighs any comparing of words.
        is_settled = standing == "counted" and ("supports" in by_others or support.fault)
        return AssessedClaim(
            n=claim.number,
            claim_id=claim.id,
            claim=stated["claim"],
            quote=stated["evidence"],
            before=without_emails(support.context.before),
            after=without_emails(support.context.after),
            columns=support.context.columns and without_emails(support.context.columns),
            doc_id=claim.doc_id,
            url=address_of(row, stated["access_method"]).url,
            title=title,
            question=stated["sub_question"],
            criterion=notes.get("criterion"),
            contradicts=notes.get("contradicts"),
            contradicted_by=[],
            anchor=stated["quote_or_anchor"],
            by=notes.get("by"),
            confidence=cast(Confidence | None, notes.get("confidence")),
            standing=standing,
            warnings=[] if is_settled else support.warnings,
            reviews=reviews,
            withdrawn=self._withdrawals.get(claim.id),
            translation=self._translations.get(claim.id),
        )

    def _reviews_of(self, claim: Claim) -> list[Review]:
        """Making a claim again, in the same words and with the same quote, sheds neither its reviews nor its author."""
        latest = {person(entry.notes["by"]): entry.notes for entry in self._reviews[claim.gist]}
        return [
            Review(notes["by"], cast(Verdict, notes["verdict"]), notes.get("note"), name in self._authors[claim.gist])
            for name, notes in latest.items()
        ]


def person(name: str) -> str:
    """The same for the ways in which one name may be typed."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def cited(claims: Iterable[AssessedClaim]) -> str:
    return " ".join(f"[{number}]" for number in sorted({claim.n for claim in claims}))


def _reviews_by_gist(claims: list[Claim], reviews: list[ResearchRow]) -> dict[tuple[str, ...], list[ResearchRow]]:
    gists, found = {claim.id: claim.gist for claim in claims}, defaultdict(list)
    for entry in reviews:
        found[gists.get(entry.notes["of"], ())].append(entry)
    return found
