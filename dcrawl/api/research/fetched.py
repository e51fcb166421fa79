"""What became of a fetch, by the rows of its run."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from dcrawl.audit.advice import SKIP_MEANINGS
from dcrawl.audit.summary import Summary
from dcrawl.enums import AccessMethod, BlockerType, Change, SkipReason, UrlOutcome
from dcrawl.items import Row
from dcrawl.protocols import urls
from dcrawl.protocols.post_urls import known_post
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import REQUESTED_URL, URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.state.runs import FETCH_SOURCE
from dcrawl.tables import BLOCKERS, DOCUMENTS, URLS


@dataclass(frozen=True)
class FetchedPage:
    """What became of the address."""

    folder: Path
    url: str  # after any redirects
    outcome: Literal["fetched", "unchanged", "blocked", "skipped", "pending"]
    doc_id: str | None = None  # None if there is no page
    reason: str | None = None  # a blocker's type, or a reason for skipping
    evidence: str | None = None
    advice: str | None = None
    opt_outs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    verifiability: str | None = None  # of a post, in the ledger's words
    verifiability_note: str | None = None


def fetched_page(folder: Folder, asked: str, summary: Summary) -> FetchedPage:
    rows = list(folder.rows(URLS.name, ("url", "outcome", "reason", "status", "redirect_to"), summary.run.id))
    # A post's own address leads on without a request.
    if post := next((row["url"] for row in rows if row["redirect_to"] and not row["status"]), None):
        return replace(_fate(folder, asked, summary, rows, post), url=post, warnings=summary.sources[0].warnings)
    guess = like_a_post.api_url("", "") if (like_a_post := known_post(asked)) and like_a_post.platform else None
    return _fate(folder, asked, summary, [row for row in rows if row["url"] != guess], None)


def _fate(folder: Folder, asked: str, summary: Summary, rows: list[Row], post: str | None) -> FetchedPage:
    last = next((row for row in rows if row["outcome"] != UrlOutcome.REDIRECTED), None)
    blockers = folder.rows(BLOCKERS.name, ("url", "type", "evidence", "advice"), summary.run.id)
    for blocker in (each for each in blockers if any(each["url"] == row["url"] for row in rows)):
        told = {"reason": blocker["type"], "evidence": blocker["evidence"], "advice": blocker["advice"]}
        return FetchedPage(folder.root, blocker["url"], "blocked", **told)
    if last is None:
        cause = "; ".join(f"{host}: {why}" for host, why in summary.sources[0].put_off.items()) or summary.reason
        return FetchedPage(folder.root, asked, "pending", None, "put_off", cause, "Ask again later, or go elsewhere.")
    url, host = last["url"], urls.host_of(last["url"])
    if last["outcome"] == UrlOutcome.SKIPPED:
        advice = SKIP_MEANINGS[SkipReason(last["reason"])]
        if last["reason"] == SkipReason.PRIVATE_ADDRESS:
            advice = f"Its host has a private address. Only the user may allow that, with --allow-private {host}."
        return FetchedPage(folder.root, url, "skipped", reason=last["reason"], advice=advice)
    return _stored(folder, post or url, last["outcome"])


def _stored(folder: Folder, url: str, outcome: Literal["fetched", "unchanged"]) -> FetchedPage:
    """An archive may have a post under another spelling."""
    columns = ("doc_id", "source", "opt_outs", "change", "access_method", "archived_at", "archive_url")
    stored = (
        row
        for key in (REQUESTED_URL, URL)
        for row in rows_with(folder, DOCUMENTS.name, key, [urls.key_of(url)], columns)
    )
    own = [row for row in stored if row["source"] == FETCH_SOURCE]
    document = own[-1]
    if document["change"] == Change.DELETED:
        before = next(row["doc_id"] for row in reversed(own) if row["change"] != Change.DELETED)
        evidence = "its platform's API says that the post is deleted, removed or no longer public"
        advice = f"Its last version is {before}, which can still be shown and quoted."
        page = FetchedPage(folder.root, url, "blocked", None, BlockerType.NOT_FOUND, evidence, advice)
        return replace(page, verifiability="direct_api_deleted")
    page = FetchedPage(folder.root, url, outcome, document["doc_id"], opt_outs=document["opt_outs"] or [])
    if document["archived_at"]:
        note = (
            f"Read from a web archive's copy of {document['archived_at']:%Y-%m-%d}, {document['archive_url']}. Its "
            "live site is never asked, so it may since have been edited or deleted."
        )
        return replace(page, verifiability="archive_snapshot", verifiability_note=note)
    if document["access_method"] == AccessMethod.PUBLIC_API:
        return replace(page, verifiability="direct_api", verifiability_note="Read from its platform's own API.")
    return page
