"""The page that a job is built on: one that a probe has just read, or the newest that a collection has archived."""

import json
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from dcrawl.api import drafting
from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.run_process import call_in_process
from dcrawl.api.workspace.root import Root
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.extract.datasets.selectors import NestedTooDeeply
from dcrawl.extract.locating.spots import Fragment, html_page
from dcrawl.paths import notes_on
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import HTML_TYPES, media_type_of
from dcrawl.protocols.urls import key_of, resolve, with_scheme
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.warc.replies import ArchivedReplies, ArchivedReply
from dcrawl.tables import URLS, records_name

__all__ = ["Fragment", "ProbedPage", "first_urls", "newest_reply", "parsed", "probe_page", "probed_page", "versions_of"]

_KEPT_SECONDS = 7 * 86400
_LARGEST = 20_000_000  # bytes
_MOST_TRIED = 20


@dataclass(frozen=True)
class ProbedPage:
    """What a probe found. It is kept for some days, in the user's cache, under its `id`."""

    id: str
    job: str
    reply: ArchivedReply


@storage_errors()
def probe_page(root: Root, url: str) -> ProbedPage:
    """In a process of its own. Raises DcrawlError, with advice, if the address is blocked."""
    if not url.strip() or re.search(r"\$\{|\{\{|~(hidden|secret)\.|\s", url.strip()) or not resolve(with_scheme(url)):
        raise UsageError("give the http or https address of one page, such as https://example.org/news")
    found = call_in_process(partial(drafting.probe, url.strip()))
    if isinstance(found, drafting.BlockedAddress):
        raise DcrawlError(
            f"it is blocked ({found.block.type.replace('_', ' ')}): {found.block.evidence}\n{found.advice}"
        )
    assert found.reply
    home, name = notes_on(root.path), secrets.token_hex(8)
    for earlier in home.glob("*.probed"):
        with suppress(OSError):
            if abs(time.time() - earlier.stat().st_mtime) > _KEPT_SECONDS:
                earlier.unlink()
    head = json.dumps([found.job, found.reply.url, found.reply.content_type])
    (home / f"{name}.probed").write_bytes(head.encode() + b"\n" + found.reply.body)
    return probed_page(root, name)


def probed_page(root: Root, name: str) -> ProbedPage:
    with suppress(OSError, ValueError):
        if re.fullmatch(r"[0-9a-f]+", name):
            head, _, body = (notes_on(root.path) / f"{name}.probed").read_bytes().partition(b"\n")
            job, url, content_type = json.loads(head)
            return ProbedPage(name, job, ArchivedReply(url, content_type, body))
    raise UsageError("the page that was read for this job is no longer kept; read it again")


@storage_errors()
def newest_reply(root: Path, source: str, url: str = "") -> ArchivedReply | None:
    """That of a source for a URL. With none, that for a page which gave rows, or else for its first page."""
    folder = existing_folder(root)
    refuse_half_redacted(folder)
    if url:
        return _newest(folder, source, url)
    replies = (_newest(folder, source, each) for each in first_urls(folder, source))
    return next((each for each in replies if each and _is_page(each)), None)


def parsed(reply: ArchivedReply) -> Fragment | None:
    """None if it is no HTML that selectors can read."""
    with suppress(NestedTooDeeply):
        if _is_page(reply):
            return html_page(decode(reply.body, reply.content_type, url=reply.url).text, reply.url)
    return None


def _is_page(reply: ArchivedReply) -> bool:
    return len(reply.body) <= _LARGEST and media_type_of(reply.body, reply.content_type) in HTML_TYPES


def first_urls(folder: Folder, source: str) -> Iterator[str]:
    table = records_name(source)
    records = folder.rows(table, ("fetched_from",)) if table in folder.table_names() else ()
    asked = (row for row in folder.rows(URLS.name, ("source", "url", "status")) if row["source"] == source)
    urls = chain(
        (row["fetched_from"] for row in islice(records, 1)), (row["url"] for row in asked if row["status"] == 200)
    )
    return islice(urls, _MOST_TRIED)


def _newest(folder: Folder, source: str, url: str) -> ArchivedReply | None:
    return next(versions_of(folder, source, url), None)


def versions_of(folder: Folder, source: str, url: str) -> Iterator[ArchivedReply | None]:
    """What a source was given each time that it asked, newest first. One that is no longer there is None."""
    columns = ("source", "run_id", "url", "status", "warc_file", "warc_offset")
    found, replies = resolve(with_scheme(url), keep_noise=True), ArchivedReplies(folder, rendered=True)
    rows = rows_with(folder, URLS.name, URL, [key_of(found.url)] if found else [], columns)
    history = [row for row in rows if row["source"] == source and row["warc_file"] and row["status"] in (200, 203, 304)]
    return (replies.last_of(history[:end]) for end in range(len(history), 0, -1))
