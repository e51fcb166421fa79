"""Removing a URL's content from a collection, for good."""

from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.locking import locked, seal_stopped_run
from dcrawl.api.placement import drop_leftover, reach_state
from dcrawl.audit import redaction
from dcrawl.audit.why import UNKNOWN, result_urls, why
from dcrawl.errors import UsageError
from dcrawl.evidence.search.cache import drop_index
from dcrawl.protocols.databases.addresses import is_database_url
from dcrawl.protocols.file_urls import LISTING_URL, is_file_url
from dcrawl.protocols.urls import MAX_REQUEST_LENGTH, resolve


@dataclass(frozen=True)
class RedactResult:
    """What a redaction removed, and what it left for a person to decide."""

    url: str
    urls: list[str]  # the URL's key, and those of where it redirected
    rows: int
    kept: dict[str, str]  # other URLs that may hold the content, each with its tie to this one


@storage_errors()
def redact(root: Path, url: str, reason: str) -> RedactResult:
    """`url` may have any spelling that leads to the page. The search index goes too, as it holds the text."""
    folder = existing_folder(root)
    if not reason.strip():
        raise UsageError("--reason must say something")
    fate = why(folder, url, 1)
    if is_database_url(known_as := fate["url"]):
        if fate["outcome"] == UNKNOWN:
            raise UsageError(f"{folder.root} has no result from {known_as}; a row's `fetched_from` names its result")
        if len(results := result_urls(folder, url)) > 1:
            raise UsageError(f"that database gave {len(results):,} results; name one, such as {known_as}")
    elif is_file_url(known_as):
        if fate["outcome"] == UNKNOWN or known_as.endswith(("/", ":")) or known_as == LISTING_URL:
            raise UsageError(f"{folder.root} has no file {url}; a document's `url` names its file")
    elif resolve(known_as, longest=MAX_REQUEST_LENGTH) is None:
        raise UsageError(f'"{url}" is not an http or https address')
    with locked(folder.root, check=lambda store: redaction.check_redactable(store, known_as)) as store:
        reach_state(store, None)
        drop_leftover(store, None)
        try:
            seal_stopped_run(store)
            done, kept = redaction.redact(store, known_as, reason)
        finally:
            drop_index(folder)
    return RedactResult(done.url, done.keys, done.rows, kept)
