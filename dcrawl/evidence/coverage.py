"""How well the checked claims cover each sub-question."""

from dataclasses import dataclass
from typing import Any, Literal

from dcrawl.audit.claims import Claim, faults, quoted_rows, read_claims
from dcrawl.audit.quotes import find_quote, text_of
from dcrawl.enums import Change
from dcrawl.items import Row
from dcrawl.job.research import Research, SubQuestion
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder, rows_where
from dcrawl.store.tables.current import lineage_of
from dcrawl.tables import DOCUMENTS

Status = Literal["covered", "thin", "contested", "missing"]


@dataclass(frozen=True)
class Coverage:
    """The claims that one sub-question has, and what it lacks."""

    part: SubQuestion
    status: Status
    claims: list[Claim]
    sources: int
    lacks: list[str]

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.part.id,
            "question": self.part.question,
            "status": self.status,
            "claims": [claim.number for claim in self.claims],
            "independent_sources": self.sources,
            "lacks": self.lacks,
        }


class Evidence:
    """A folder's claims whose quotes still hold, with the rows that they quote."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        stated = read_claims(folder)
        self.quoted = quoted_rows(folder, stated)
        faulty = {claim.id for claim, _ in faults(stated, self.quoted)}
        self.claims = [claim for claim in stated if claim.id not in faulty]
        by_id = {claim.id: claim for claim in self.claims}
        self.conflicts = [
            (by_id[other], claim) for claim in self.claims if (other := claim.notes.get("contradicts")) in by_id
        ]

    def coverage(self, research: Research | None) -> list[Coverage]:
        """Without a plan, the sub-questions are those that the claims name."""
        named = dict.fromkeys(claim.row["sub_question"] for claim in self.claims)
        parts = research.parts if research else [SubQuestion(id=name, question=name) for name in named]
        claims = {part.id: [claim for claim in self.claims if _filed(claim, research) == part.id] for part in parts}
        return [self._cover(part, claims) for part in parts]

    def outdated(self) -> list[Claim]:
        """The claims whose source has since been deleted, or changed so that the quote is gone."""
        newest: dict[tuple[str, str], Row] = {}
        edited: dict[tuple[str, str], int] = {}  # the last version that is not merely the same content read again
        wanted = {(claim.row["row_table"], lineage_of(self.quoted[claim.doc_id])) for claim in self.claims}
        for table in {table for table, _ in wanted}:

            def is_later(row: Row, table: str = table) -> bool:
                return row["version"] > 1 and (table, lineage_of(row)) in wanted

            small = ["version", "doc_id" if table == DOCUMENTS.name else "key"]
            for row in rows_where(self._folder.parts(table), small, is_later):
                newest[table, lineage_of(row)] = row
                if row["change"] != Change.REREAD:
                    edited[table, lineage_of(row)] = row["version"]

        def is_gone(claim: Claim) -> bool:
            quoted = self.quoted[claim.doc_id]
            source = claim.row["row_table"], lineage_of(quoted)
            is_edited = edited.get(source, 0) > quoted["version"]
            return is_edited and not find_quote(claim.row["evidence"], text_of(newest[source]))

        return list(filter(is_gone, self.claims))

    def _cover(self, part: SubQuestion, claims: dict[str, list[Claim]]) -> Coverage:
        own = claims[part.id]
        if not own:
            return Coverage(part, "missing", [], 0, ["it has no checked claim"])
        sources = _independent([self.quoted[claim.doc_id] for claim in own])
        met = {claim.notes.get("criterion") for claim in own}
        conflicts = [pair for pair in self.conflicts if pair[0] in own or pair[1] in own]
        lacks = [f"[{later.number}] contradicts [{earlier.number}]" for earlier, later in conflicts]
        lacks += [f"it has {sources} of {part.min_sources} independent sources"] * (sources < part.min_sources)
        lacks += [f'no claim meets "{criterion}"' for criterion in part.criteria if criterion not in met]
        lacks += [f"it depends on {other}, which has no claim" for other in part.depends_on if not claims[other]]
        return Coverage(part, "contested" if conflicts else "thin" if lacks else "covered", own, sources, lacks)


def _filed(claim: Claim, research: Research | None) -> str | None:
    """A claim that was made before there was a plan may name its sub-question by the text, or not at all."""
    if research is None:
        return str(claim.row["sub_question"])
    parts, named = research.parts, claim.notes.get("question", "").casefold()
    if not named and len(parts) == 1:
        return parts[0].id
    return next((part.id for part in parts if named in (part.id.casefold(), part.question.casefold())), None)


def _independent(rows: list[Row]) -> int:
    """Rows that share a mark are one source: versions, copies of an address, duplicates, and records of one DOI."""
    groups: list[set[str]] = []
    pages = {key_of(row["url"]) for row in rows if "data" not in row}
    for row in rows:
        if "data" in row:
            marks = {
                f"{row['source']} {row['key']}",
                str(row.get("doi") or "").lower(),
                key_of(str(row.get("link") or "")),
            }
            marks |= {key_of(row["fetched_from"])} & pages  # It was read from a page that is quoted too.
        else:
            twins = [row["duplicate_of"] or "", *(row.get("original_of") or ())]
            marks = {lineage_of(row), key_of(row["url"]), row.get("doi") or ""}
            marks |= {doc_id.rpartition("-")[0] for doc_id in twins}
        marks = {*marks, row["content_hash"]} - {"", None}
        groups = [group for group in groups if not group & marks] + [marks.union(*(g for g in groups if g & marks))]
    return len(groups)
