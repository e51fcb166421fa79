"""Adding a claim to the ledger, if its quote is in the document that it names."""

from dataclasses import dataclass
from typing import Any

from dcrawl.audit.claims import ID_PREFIX, NUMBER, Claim, finish_claim, notes_of, read_claims
from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.audit.documents.lookup import row_with_id
from dcrawl.audit.documents.views import DocumentView
from dcrawl.audit.ledger import anchor
from dcrawl.audit.quotes import find_quote, id_of, occurrences, text_of, url_of
from dcrawl.audit.score import band, infer_source_type, score
from dcrawl.enums import AccessMethod, RobotsStatus, SourceType
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.evidence.markdown_quotes import find_markdown_quote
from dcrawl.evidence.plans import Plan, collecting_runs
from dcrawl.evidence.search.passages import nearest
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.items import Row, canonical_json
from dcrawl.job.model import Score
from dcrawl.job.research import MAX_LENGTH, Research
from dcrawl.store.folder import Folder, rows_where
from dcrawl.store.store import Store
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import DOCUMENTS, LEDGER, SCORE_AXES, records_name


@dataclass(frozen=True)
class Proposal:
    """A claim that is yet to be checked."""

    text: str
    doc_id: str
    quote: str
    question: str | None = None  # a sub-question's id or text
    criterion: str | None = None  # its number or text
    contradicts: str | None = None  # an earlier claim's number or id


@dataclass(frozen=True)
class CheckedProposal:
    """A proposal whose quote was found in its source."""

    proposal: Proposal
    claim_id: str
    source: Row
    evidence: str  # the quote, as the source spells it
    contradicts: str | None  # a claim's id
    existing: Claim | None  # the same claim, if the ledger has it already


class QuoteRefused(DcrawlError):
    """The quote is not in the document. `passage` is the nearest that is."""

    def __init__(self, url: str, passage: str, note: str = "") -> None:
        hint = f"The nearest passage is:\n{passage}" if passage else "That version has no text."
        super().__init__(f"the quote is not in {url}, so nothing was claimed. {note}{hint}")
        self.url, self.passage, self.note = url, passage, note

    def __reduce__(self) -> tuple[type["QuoteRefused"], tuple[str, str, str]]:
        return type(self), (self.url, self.passage, self.note)


def fit_to_plan(plan: Plan, proposal: Proposal) -> Proposal:
    """With clean texts, and its sub-question and criterion as the plan names them."""
    plan.require_approval()
    text, quote = _bounded("the claim", proposal.text), _bounded("the quote", proposal.quote)
    question, criterion = _filed_under(plan.research, proposal.question, proposal.criterion)
    return Proposal(text, proposal.doc_id.strip().lower(), quote, question, criterion, proposal.contradicts)


def check_proposal(folder: Folder, proposal: Proposal) -> CheckedProposal:
    source = row_with_id(folder, proposal.doc_id)
    evidence = _evidence_in(folder, source, proposal.quote)
    claims = read_claims(folder)
    opposed = _claim_named(claims, proposal.contradicts).id if proposal.contradicts else None
    about = [proposal.text, id_of(source), evidence, proposal.question, proposal.criterion, opposed]
    claim_id = ID_PREFIX + text_hash(canonical_json(about))[:16]
    existing = next((claim for claim in claims if claim.id == claim_id), None)
    return CheckedProposal(proposal, claim_id, source, evidence, opposed, existing)


def add_claim(store: Store, checked: CheckedProposal) -> Claim:
    """As a sealed run of its own. The folder's last run must be sealed."""
    proposal, source, runs = checked.proposal, checked.source, store.state.runs.all()
    number = 1 + max(run.job.get(NUMBER, 0) for run in runs)
    job = {name: runs[-1].job[name] for name in ("name", "ledger_csv")}
    run = store.state.runs.new({**job, "sources": [], NUMBER: number}, [])
    run.starts = 1
    filing = {"question": proposal.question, "criterion": proposal.criterion, "contradicts": checked.contradicts}
    row = _about_source(store.folder, source, checked.evidence) | {
        "claim_id": checked.claim_id,
        "claim": proposal.text,
        "sub_question": proposal.question or source["source"],
        "contradiction": "direct" if checked.contradicts else "none",
        "notes": notes_of(n=number, doc=id_of(source), **filing),
        "prov_activity_id": f"prov:claim:{run.id}",
        "run_id": run.id,
    }
    store.parts.stage([encode_row(LEDGER, row)])
    store.state.runs.save(run)
    store.db.commit()
    finish_claim(store)
    return Claim(row)


def _bounded(what: str, text: str) -> str:
    line = clean_line(text) or ""
    if not 0 < len(line) <= MAX_LENGTH:
        raise UsageError(f"{what} must be 1 to {MAX_LENGTH:,} characters, not {len(line):,}")
    return line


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
    raise QuoteRefused(url_of(source), nearest(quote, view.text), note)


def _claim_named(claims: list[Claim], name: str) -> Claim:
    wanted = name.strip().strip("[]").lower()
    for claim in claims:
        if wanted in (claim.id.lower(), str(claim.number)):
            return claim
    raise UsageError(
        f'there is no claim "{name[:100]}" to contradict; give its number or id, as `dcrawl gate` lists them'
    )


def _about_source(folder: Folder, source: Row, evidence: str) -> Row:
    """The cells of the source's own ledger row, scored again for this evidence."""
    is_record = "data" in source
    table, key = (records_name(source["source"]), source["key"]) if is_record else (DOCUMENTS.name, source["doc_id"])
    place = {"row_table": table, "row_key": key, "row_version": source["version"]}
    job: dict[str, Any] = next((run["job"] for run in collecting_runs(folder) if run["run_id"] == source["run_id"]), {})
    own = rows_where(folder.parts(LEDGER.name), list(place), lambda row: row == place)
    row = next(own, None) or _about_duplicate(source, job) | place
    scores = score(
        Score.model_validate(job.get("score")),
        source_type=SourceType(row["source_type"]),
        url=row["source_url"],
        title=row["source_title"],
        published=row["date_published"],
        accessed=source["fetched_at"].date(),
        access_method=AccessMethod(row["access_method"]),
        anchor=row["quote_or_anchor"],
        evidence=evidence,
    )
    return row | {
        "evidence": evidence,
        "confidence": band(scores.total),
        "verifiability_note": "The evidence was found in the text of the WARC record at the anchor.",
        **{f"score_{axis}": getattr(scores, axis) for axis in SCORE_AXES},
    }


def _about_duplicate(document: Row, job: dict[str, Any]) -> Row:
    """A duplicate has no ledger row of its own."""
    declared = next(
        (each["source_type"] for each in job.get("sources", ()) if each["name"] == document["source"]), None
    )
    is_copy = document["archived_at"] is not None
    return {
        **{
            name: document[name] for name in ("source", "pass", "input", "access_method", "archive_url", "content_hash")
        },
        "source_title": document["title"],
        "source_url": document["url"],
        "source_type": declared or infer_source_type(document["url"], document["media_type"]),
        "date_published": document["published"] and document["published"].date().isoformat(),
        "date_accessed": document["fetched_at"].date().isoformat(),
        "quote_or_anchor": anchor(document["warc_file"], document["warc_offset"]),
        "snapshot_status": "edited" if document["change"] == "changed" else "intact",
        "verifiability": "archive_snapshot" if is_copy else None,
        "license_spdx": document["license"],
        "robots_status": RobotsStatus.NOT_CHECKED if is_copy else RobotsStatus.ALLOWED,
        "record_type": "claim",
    }
