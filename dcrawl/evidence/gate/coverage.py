"""How well the counted claims cover each sub-question."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, TypedDict

from dcrawl.audit.quotes import find_quote, text_of
from dcrawl.enums import Change
from dcrawl.evidence.claims.standing import AssessedClaim, Evidence
from dcrawl.items import Row
from dcrawl.job.research import SubQuestion
from dcrawl.store.index.keys import LINEAGE
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.tables.current import lineage_of

Status = Literal["covered", "thin", "contested", "missing"]


class CoverageJson(TypedDict):
    """A sub-question's coverage, with its claims by their numbers."""

    id: str
    question: str
    status: Status
    claims: list[int]
    not_counted: list[int]
    independent_sources: int
    lacks: list[str]


@dataclass(frozen=True)
class Coverage:
    """The claims that one sub-question has, and what it lacks. One that is `contested` lacks nothing."""

    part: SubQuestion
    status: Status
    claims: list[AssessedClaim]
    not_counted: list[AssessedClaim]  # and not withdrawn
    sources: int
    lacks: list[str]

    def as_json(self) -> CoverageJson:
        return {
            "id": self.part.id,
            "question": self.part.question,
            "status": self.status,
            "claims": [claim.n for claim in self.claims],
            "not_counted": [claim.n for claim in self.not_counted],
            "independent_sources": self.sources,
            "lacks": self.lacks,
        }


def coverage_of(evidence: Evidence) -> list[Coverage]:
    """Without a plan, the sub-questions are those that the claims name."""
    named = dict.fromkeys(claim.question for claim in evidence.standing)
    parts = evidence.research.parts if evidence.research else [SubQuestion(id=name, question=name) for name in named]
    filed: dict[str | None, list[AssessedClaim]] = {part.id: [] for part in parts}
    for claim in evidence.standing:
        filed.setdefault(_filed(claim, evidence), []).append(claim)
    answered = {name for name, claims in filed.items() if any(claim.is_counted for claim in claims)}
    return [_cover(evidence, part, filed[part.id], answered) for part in parts]


def source_count(evidence: Evidence, claims: list[AssessedClaim]) -> int:
    numbers = {claim.n for claim in claims}
    return sum(not numbers.isdisjoint(source.claims) for source in evidence.sources)


def unmet_criteria(part: SubQuestion, claims: list[AssessedClaim]) -> list[str]:
    return [criterion for criterion in part.criteria if all(claim.criterion != criterion for claim in claims)]


def outdated(evidence: Evidence) -> list[AssessedClaim]:
    """The counted claims whose source has since been deleted, or changed so that the quote is gone."""
    later: dict[str, list[Row]] = {}  # by `doc_id`: the newest version, if it was edited since
    for claim in evidence.counted:
        if claim.doc_id not in later:
            quoted, table = evidence.quoted[claim.doc_id], evidence.stated_as(claim).row["row_table"]
            versions = rows_with(evidence.folder, table, LINEAGE, [lineage_of(quoted)], newest_first=True)
            later[claim.doc_id] = _newest_if_edited(versions, quoted["version"])
    return [
        claim
        for claim in evidence.counted
        if any(not find_quote(claim.quote, text_of(row)) for row in later[claim.doc_id])
    ]


def _newest_if_edited(versions: Iterator[Row], since: int) -> list[Row]:
    """A version that is the same content read again is no edit."""
    newest = None
    for row in takewhile(lambda row: row["version"] > since, versions):
        newest = newest or row
        if row["change"] != Change.REREAD:
            return [newest]
    return []


def _cover(evidence: Evidence, part: SubQuestion, filed: list[AssessedClaim], answered: set[str | None]) -> Coverage:
    counted, others = [each for each in filed if each.is_counted], [each for each in filed if not each.is_counted]
    if not counted:
        return Coverage(part, "missing", [], others, 0, [f"it has no {'counted' if others else 'checked'} claim"])
    sources = source_count(evidence, counted)
    lacks = [f"it has {sources} of {part.min_sources} independent sources"] * (sources < part.min_sources)
    lacks += [f'no claim meets "{criterion}"' for criterion in unmet_criteria(part, counted)]
    lacks += [f"it depends on {other}, which has no claim" for other in part.depends_on if other not in answered]
    is_contested = any(claim in counted for pair in evidence.conflicts for claim in pair)
    return Coverage(
        part, "thin" if lacks else "contested" if is_contested else "covered", counted, others, sources, lacks
    )


def _filed(claim: AssessedClaim, evidence: Evidence) -> str | None:
    """A claim that was made before there was a plan may name its sub-question by the text, or not at all."""
    if evidence.research is None:
        return claim.question
    parts, named = evidence.research.parts, evidence.stated_as(claim).notes.get("question", "").casefold()
    if not named and len(parts) == 1:
        return parts[0].id
    return next((part.id for part in parts if named in (part.id.casefold(), part.question.casefold())), None)
