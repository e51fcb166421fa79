"""The ledger rows of claims, withdrawals, reviews and failed submissions, and adding some as one sealed run."""

from datetime import UTC, datetime
from typing import Any

from dcrawl.audit.claims import (
    NUMBER,
    REASON,
    REVIEW,
    SUBMISSION,
    TRANSLATION,
    WITHDRAWAL,
    Claim,
    finish_claim,
    notes_of,
)
from dcrawl.audit.ledger import anchor
from dcrawl.audit.quotes import id_of
from dcrawl.audit.score import band, infer_source_type, score
from dcrawl.enums import AccessMethod, RobotsStatus, SourceType
from dcrawl.evidence.claims.proposals import CheckedProposal
from dcrawl.evidence.claims.translations import Translation
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.job.model import Score
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import LEDGER_ROW
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.store import Store
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import DOCUMENTS, LEDGER, SCORE_AXES, records_name


def last_number(store: Store) -> int:
    """The highest that a claim has had. It is kept with the runs, since a redaction frees none."""
    run = store.state.runs.latest_with(NUMBER)
    return run.job[NUMBER] if run else 0


def record(store: Store, rows: list[Row], reason: str) -> None:
    """The folder's last run must be sealed. A row that is no claim has a `kind`, with which its id will start."""
    latest = store.state.runs.latest()
    assert latest is not None
    job = {name: latest.job[name] for name in ("name", "ledger_csv")}
    highest = last_number(store) + sum("kind" not in row for row in rows)
    run = store.state.runs.new({**job, "sources": [], NUMBER: highest, REASON: reason}, [])
    run.starts = 1
    own = {"prov_activity_id": f"prov:claim:{run.id}", "run_id": run.id}
    for place, row in enumerate(rows):
        kind = row.pop("kind", None)
        named = {"claim_id": f"{kind}-{text_hash(f'{run.id} {place}')[:16]}"} if kind else {}
        store.parts.stage([encode_row(LEDGER, row | named | own)])
    store.state.runs.save(run)
    store.db.commit()
    finish_claim(store)


def claim_row(folder: Folder, checked: CheckedProposal, number: int) -> Row:
    proposal, source = checked.proposal, checked.source
    filing = {"question": proposal.question, "criterion": proposal.criterion, "contradicts": checked.contradicts}
    row = _about_source(folder, source, checked.evidence)
    return row | {
        "claim_id": checked.claim_id,
        "claim": proposal.text,
        "sub_question": proposal.question or source["source"],
        "contradiction": "direct" if checked.contradicts else "none",
        "confidence": proposal.confidence or row["confidence"],
        "notes": notes_of(n=number, doc=id_of(source), **filing, by=proposal.by, confidence=proposal.confidence),
    }


def withdrawal_row(claim: Claim, reason: str, by: str | None) -> Row:
    return _about_claim(claim, WITHDRAWAL, f"Claim {claim.number} was withdrawn.", by=by, reason=reason)


def review_row(claim: Claim, verdict: str, by: str, note: str | None) -> Row:
    statement = f"Claim {claim.number} was reviewed, with the verdict: {verdict}."
    return _about_claim(claim, REVIEW, statement, verdict=verdict, by=by, note=note)


def translation_row(claim: Claim, translation: Translation) -> Row:
    """Its `evidence` is the original, like the claim's."""
    statement = f"The quote of claim {claim.number} was translated{' by a model' * bool(translation.model)}."
    made = {"by": translation.by, "model": translation.model, "language": translation.language}
    return _about_claim(claim, TRANSLATION, statement, **made, translation=translation.text)


def submission_row(number: int, gate_score: int) -> Row:
    """It is about no source, but the ledger's format wants every row to have one."""
    return dict.fromkeys(LEDGER.types) | {
        "kind": SUBMISSION,
        "claim": f"Submission {number} did not pass the gate, with {gate_score} of 10.",
        "source_url": "urn:dcrawl:gate",
        "source_type": SourceType.UNKNOWN,
        "date_accessed": datetime.now(UTC).date().isoformat(),
        "access_method": AccessMethod.MANUAL_NEEDED,
        "contradiction": "none",
        "confidence": "low",
        "notes": notes_of(submission=number),
        "robots_status": RobotsStatus.NOT_APPLICABLE,
        "record_type": "process",
    }


def _about_claim(claim: Claim, kind: str, statement: str, **notes: str | None) -> Row:
    """It has the claim's `source_url`, so that a redaction takes it together with the claim."""
    return claim.row | {
        "kind": kind,
        "claim": statement,
        "contradiction": "none",
        "notes": notes_of(of=claim.id, **notes),
        "record_type": "process",
    }


def _about_source(folder: Folder, source: Row, evidence: str) -> Row:
    """The cells of the source's own ledger row, scored again for this evidence."""
    is_record = "data" in source
    table, key = (records_name(source["source"]), source["key"]) if is_record else (DOCUMENTS.name, source["doc_id"])
    place = {"row_table": table, "row_key": key, "row_version": source["version"]}
    job: dict[str, Any] = folder.needed_run_json(source["run_id"]).get("job", {})
    same_key = rows_with(folder, LEDGER.name, LEDGER_ROW, [key], newest_first=True)
    own = (row for row in same_key if row["claim_id"].startswith("C-") and place.items() <= row.items())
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
