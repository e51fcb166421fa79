"""The ledger's rows: a checkable statement for each thing collected, and for each thing refused."""

from datetime import datetime
from functools import lru_cache, partial
from typing import NamedTuple

from dcrawl.audit.score import band, infer_source_type
from dcrawl.enums import AccessMethod, BlockerType, Change, RobotsStatus, SourceType
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Capture, Document, Item, Record, Row, Scores, SharedCells
from dcrawl.job.sources.base import Source
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.protocols.urls import origin_of
from dcrawl.tables import BLOCKERS, DOCUMENTS, SCORE_AXES, records_name

_POST_NOTE = "Read from its platform's own API. The WARC record at the anchor refers to that reply."
_EXCERPT = 300
_SNAPSHOT_STATUS = {Change.NEW: "intact", Change.REREAD: "intact", Change.CHANGED: "edited", Change.DELETED: "deleted"}
_PERMISSION = {True: RobotsStatus.NOT_APPLICABLE, False: RobotsStatus.ALLOWED}  # by whether the terms invite clients
_ROBOTS_STATUS = {
    BlockerType.ROBOTS: RobotsStatus.DISALLOWED,
    BlockerType.ROBOTS_UNREACHABLE: RobotsStatus.UNKNOWN,
}


class _Copy(NamedTuple):
    """A web archive's."""

    made_at: datetime
    url: str | None


def anchor(warc_file: str | None, warc_offset: int | None) -> str | None:
    return f"{warc_file}#offset={warc_offset}" if warc_file else None


def evidence_for(item: Item) -> str | None:
    """A verbatim excerpt: of a record's data, or of a text from its first real paragraph."""
    if isinstance(item, Record):
        return item.data_json[:_EXCERPT] if item.has_data else "The source no longer has it."
    assert isinstance(item, Document)
    if item.deleted:
        if item.is_post:
            return "Its platform's API answered that the post is deleted, removed or no longer public."
        return "Its folder no longer has it." if is_file_url(item.url) else "The server answered that the page is gone."
    text = (item.text or "")[: 10 * _EXCERPT]
    paragraph = next((line for line in text.split("\n") if len(line) >= 80), None) or text
    return (paragraph if len(paragraph) <= _EXCERPT else paragraph[:_EXCERPT].rsplit(" ", 1)[0]).strip() or None


class ItemClaims:
    """Makes the claims for one source's items in one run."""

    def __init__(self, source: Source, run_id: str) -> None:
        self._name = source.name
        self._alike = lru_cache(maxsize=32)(partial(_alike, source, run_id))

    def of(self, item: Item) -> tuple[Row, SharedCells]:
        assert item.scores is not None and item.change is not None
        copy = None
        if isinstance(item, Record):
            table, key, thing = records_name(item.child_table or self._name), item.key, f'the record "{item.key}"'
            statement = f"no longer had {thing}." if item.deleted else f"served {thing}."
        else:
            assert isinstance(item, Document)
            table, key = DOCUMENTS.name, item.doc_id
            thing = f'"{item.title}"' if item.title else f"a file of type {item.media_type}"
            copy = _Copy(item.archived_at, item.archive_url) if item.archived_at else None
            verb = "held" if is_file_url(item.url) else "served"
            statement = "was gone." if item.deleted and not copy else f"{verb} {thing}."
        opening, alike = self._alike(
            item.url, item.capture, copy, item.source_type, item.access_method, item.change, item.scores, table
        )
        notes = f"change={item.change!s} version={item.version}"
        if item.flags:
            notes += f" flags={','.join(item.flags)}"
        if item.opt_outs:
            notes += f" opt_outs={','.join(item.opt_outs)}"
        own = {
            "claim_id": claim_id_for(table, key, item.version),
            "claim": opening + statement,
            "source_title": item.title,
            "date_published": item.published_date,
            "evidence": evidence_for(item),
            "notes": notes,
            "content_hash": item.content_hash,
            "license_spdx": item.license,
            "row_key": key,
            "row_version": item.version,
        }
        return own, alike


def _alike(
    source: Source,
    run_id: str,
    url: str,
    capture: Capture,
    copy: _Copy | None,
    source_type: SourceType,
    access_method: AccessMethod,
    change: Change,
    scores: Scores,
    table: str,
) -> tuple[str, SharedCells]:
    """How the claims for many of a reply's records start, and the cells that they share."""
    opening = f"On {_when(capture.fetched_at)}, {url} "
    is_post = table == DOCUMENTS.name and access_method is AccessMethod.PUBLIC_API
    # A site's own robots.txt was read, if at all, by whoever made an archive's copy.
    asked = copy.url if copy else url
    permission = _permission(source, asked) if asked else RobotsStatus.NOT_CHECKED
    cells = _shared(source.name, run_id, url, capture.fetched_at) | {
        "source_type": source_type,
        "access_method": access_method,
        "quote_or_anchor": anchor(capture.warc_file, capture.warc_offset),
        "confidence": band(scores.total),
        "snapshot_status": _SNAPSHOT_STATUS[change],
        "verifiability_note": "Fetched from the source itself; the reply is in the WARC record at the anchor.",
        "robots_status": permission,
        "record_type": "claim",
        "row_table": table,
        **{f"score_{axis}": getattr(scores, axis) for axis in SCORE_AXES},
    }
    if copy:
        opening = f"On {_when(copy.made_at)}, according to a web archive, {url} "
        cells["archive_url"], cells["verifiability"] = copy.url, "archive_snapshot"
        cells["verifiability_note"] = "Read from a web archive's copy, which is in the WARC record at the anchor."
    elif is_file_url(url):
        cells["verifiability_note"] = "Read from a local file of unchecked origin, which is in the WARC at the anchor."
    elif access_method is AccessMethod.PUBLIC_API:
        cells["verifiability"] = "direct_api_deleted" if change is Change.DELETED else "direct_api"
        if is_post:
            cells["verifiability_note"] = _POST_NOTE
    return opening, SharedCells(cells)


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
    return _PERMISSION[bool(source and source.is_invited_to(origin_of(url)))]


def _shared(source: str, run_id: str, url: str, accessed: datetime) -> Row:
    return {
        "sub_question": source,
        "source_url": url,
        "date_accessed": accessed.date().isoformat(),
        "contradiction": "none",
        "prov_activity_id": f"prov:{source}:{run_id}",
    }


def claim_id_for(table: str, key: str | None, version: int) -> str:
    """That of the ledger row of one version of a document or record."""
    return _claim_id("C", f"{table} {key} {version}")


def _claim_id(letter: str, about: str) -> str:
    """Made only from what the claim is about, so that work repeated after a crash gives the same id."""
    return f"{letter}-{text_hash(about)[:24]}"


def _when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d at %H:%M:%S UTC")
