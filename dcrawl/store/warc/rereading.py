"""A stored document's body as its run read it, to be read again with today's code."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from dcrawl.extract.page import Page, PageRules, read_page, read_rendered
from dcrawl.items import Row
from dcrawl.job.recorded.rules import READERS, recorded_rules
from dcrawl.protocols.archives.wayback import original_headers
from dcrawl.protocols.media_types import POST_TYPE
from dcrawl.spooling.body import Body
from dcrawl.store.folder import Folder
from dcrawl.store.warc.bodies import Bodies, Place


class StoredBody(NamedTuple):
    """What `read_page` was given. For a rendered page, that is its DOM."""

    body: Body
    url: str
    headers: Mapping[str, str]
    is_rendered: bool


def stored_body(bodies: Bodies, place: Place, url: str, *, is_copy: bool = False) -> StoredBody | None:
    """None if it is lost, damaged or redacted. `is_copy` says that it came from a web archive."""
    record = bodies.record(place)
    if record is None or (reply := bodies.reply_in(record)) is None:
        return None
    is_memento = is_copy and "WARC-Source-URI" not in record.headers  # Else it was taken from a file, as it was.
    headers = original_headers(reply.head.headers) if is_memento else reply.head.headers
    is_rendered = record.headers.get("WARC-Type") == "conversion" and headers.get("content-type") != POST_TYPE
    return StoredBody(reply.body, url, headers, is_rendered)


def body_of(bodies: Bodies, document: Row) -> StoredBody | None:
    """That of a row of `documents`, which needs `url`, `archived_at`, `warc_file` and `warc_offset`."""
    place = Place(document["warc_file"], document["warc_offset"])
    return stored_body(bodies, place, document["url"], is_copy=document["archived_at"] is not None)


def read_again(stored: StoredBody, rules: PageRules) -> Page:
    if stored.is_rendered:
        return read_rendered(stored.body, stored.url, stored.headers, "utf-8", rules)
    return read_page(stored.body, stored.url, stored.headers, rules)


class RecordedRuns:
    """How a folder's runs read their pages."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.job_of = lru_cache(maxsize=256)(self._read_job)
        self.rules_of = lru_cache(maxsize=256)(self._read_rules)

    def have_read_alike(self, source: str, one_run: str, other_run: str) -> bool:
        """Whether with the same code and `extract` keys."""
        one, other = (self.job_of(run_id).get(READERS, {}).get(source) for run_id in (one_run, other_run))
        return one is not None and one == other

    def _read_job(self, run_id: str) -> dict[str, Any]:
        job: dict[str, Any] = (self._folder.run_json(run_id) or {}).get("job", {})
        return job

    def _read_rules(self, run_id: str, source: str, *, with_records: bool = False) -> PageRules:
        return recorded_rules(self.job_of(run_id), source, with_records=with_records)
