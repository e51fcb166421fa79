"""The ledger's rows: a checkable statement for each thing collected, and for each thing refused."""

from datetime import datetime
from functools import lru_cache

from dcrawl.audit.score import band, infer_source_type
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Capture, Document, Item, Record, Row, Scores
from dcrawl.job.source import Source
from dcrawl.protocols.urls import origin_of
from dcrawl.tables import BLOCKERS, DOCUMENTS, SCORE_AXES, records_name
from dcrawl.vocabulary import AccessMethod, BlockerType, Change, RobotsStatus

_EXCERPT = 300
_SNAPSHOT_STATUS = {Change.NEW: "intact", Change.CHANGED: "edited", Change.DELETED: "deleted"}
_ROBOTS_STATUS = {
    BlockerType.ROBOTS: RobotsStatus.DISALLOWED,
    BlockerType.ROBOTS_UNREACHABLE: RobotsStatus.UNKNOWN,
}


def anchor(warc_file: str | None, warc_offset: int | None) -> str | None:
    return f"{warc_file}#offset={warc_offset}" if warc_file else None


def evidence_for(item: Item) -> str | None:
    """A verbatim excerpt: of a record's data, or of a text from its first real paragraph."""
    if isinstance(item, Record):
        return "The source no longer has it." if item.data is None else item.data_json[:_EXCERPT]
    assert isinstance(item, Document)
    if item.deleted:
        return "The server answered that the page is gone."
    text = (item.text or "")[: 10 * _EXCERPT]
    paragraph = next((line for line in text.split("\n") if len(line) >= 80), None) or text
    return (paragraph if len(paragraph) <= _EXCERPT else paragraph[:_EXCERPT].rsplit(" ", 1)[0]).strip() or None


def item_claim(item: Item, source: Source, run_id: str) -> Row:
    assert item.scores is not None and item.change is not None
    if isinstance(item, Record):
        table, key, thing = records_name(source.name), item.key, f'the record "{item.key}"'
    else:
        assert isinstance(item, Document)
        table, key = DOCUMENTS.name, item.doc_id
        thing = f'"{item.title}"' if item.title else f"a file of type {item.media_type}"
    notes = f"change={item.change} version={item.version}"
    if item.flags:
        notes += f" flags={','.join(item.flags)}"
    if item.opt_outs:
        notes += f" opt_outs={','.join(item.opt_outs)}"
    gone = f"no longer had {thing}." if isinstance(item, Record) else "was gone."
    claim = _about_reply(source.name, run_id, item.url, item.capture).copy()
    claim["claim"] += gone if item.deleted else f"served {thing}."
    claim["claim_id"] = _claim_id("C", f"{table} {key} {item.version}")
    claim["source_title"], claim["source_type"], claim["date_published"] = (
        item.title,
        item.source_type,
        item.published_date,
    )
    claim["access_method"], claim["evidence"], claim["notes"] = item.access_method, evidence_for(item), notes
    claim["content_hash"], claim["snapshot_status"] = item.content_hash, _SNAPSHOT_STATUS[item.change]
    claim["license_spdx"], claim["robots_status"] = item.license, _permission(source, item.url)
    claim["row_table"], claim["row_key"], claim["row_version"] = table, key, item.version
    claim.update(_about_scores(item.scores))
    if item.access_method is AccessMethod.PUBLIC_API:
        claim["verifiability"] = "direct_api_deleted" if item.deleted else "direct_api"
    if isinstance(item, Document) and item.archived_at:
        claim.update(_about_archived(item, thing, source))
    return claim


@lru_cache(maxsize=4)
def _about_reply(source: str, run_id: str, url: str, capture: Capture) -> Row:
    """What the claims for all of a reply's records share, and how each starts."""
    return _shared(source, run_id, url, capture.fetched_at) | {
        "claim": f"On {_when(capture.fetched_at)}, {url} ",
        "quote_or_anchor": anchor(capture.warc_file, capture.warc_offset),
        "verifiability": None,
        "verifiability_note": "Fetched from the source itself; the reply is in the WARC record at the anchor.",
        "record_type": "claim",
    }


@lru_cache(maxsize=256)
def _about_scores(scores: Scores) -> Row:
    return {"confidence": band(scores.total), **{f"score_{axis}": getattr(scores, axis) for axis in SCORE_AXES}}


def _about_archived(document: Document, thing: str, source: Source) -> Row:
    assert document.archived_at is not None
    return {
        "claim": f"On {_when(document.archived_at)}, according to a web archive, {document.url} served {thing}.",
        "archive_url": document.archive_url,
        "verifiability": "archive_snapshot",
        "verifiability_note": "Read from a web archive's copy, which is in the WARC record at the anchor.",
        # The site's own robots.txt was read, if at all, by whoever made the copy.
        "robots_status": _permission(source, document.archive_url)
        if document.archive_url
        else RobotsStatus.NOT_CHECKED,
    }


def blocker_claim(blocker: Row, url_key: str, source: Source | None) -> Row:
    url, kind = blocker["url"], blocker["type"]
    outcome, _, detail = (blocker.get("fallback") or "").partition(": ")
    # A request is made only once robots.txt has allowed it.
    robots_status = _ROBOTS_STATUS.get(kind, _permission(source, url) if blocker["attempts"] else RobotsStatus.UNKNOWN)
    return _shared(blocker["source"], blocker["run_id"], url, blocker["blocked_at"]) | {
        "claim_id": _claim_id("B", f"{blocker['source']} {url_key} {blocker['pass']}"),
        "claim": f"On {_when(blocker['blocked_at'])}, {url} could not be collected ({kind}).",
        "source_type": (source and source.source_type) or infer_source_type(url),
        "access_method": AccessMethod.MANUAL_NEEDED,
        "evidence": blocker["evidence"],
        "quote_or_anchor": anchor(blocker["warc_file"], blocker["warc_offset"]),
        "confidence": "low",
        "notes": f"result=blocked reason={kind}" + (f" fallback_result={outcome} ({detail})" if outcome else ""),
        "snapshot_status": "unknown",
        "verifiability": "unverified",
        "verifiability_note": "The content was not obtained, so nothing is claimed about it.",
        "robots_status": robots_status,
        "record_type": "blocker",
        "row_table": BLOCKERS.name,
        "row_key": url,
    }


def _permission(source: Source | None, url: str) -> RobotsStatus:
    return RobotsStatus.NOT_APPLICABLE if source and source.is_invited_to(origin_of(url)) else RobotsStatus.ALLOWED


def _shared(source: str, run_id: str, url: str, accessed: datetime) -> Row:
    return {
        "sub_question": source,
        "source_url": url,
        "date_accessed": accessed.date().isoformat(),
        "contradiction": "none",
        "prov_activity_id": f"prov:{source}:{run_id}",
    }


def _claim_id(letter: str, about: str) -> str:
    """Made only from what the claim is about, so that work repeated after a crash gives the same id."""
    return f"{letter}-{text_hash(about)[:24]}"


def _when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d at %H:%M:%S UTC")
