"""The transport for a `files` source. It answers with the listing of its paths, or with one file."""

import asyncio
import mimetypes
import os
import stat
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.download.capture import append_once
from dcrawl.crawl.download.meta import REPLY, SHARE
from dcrawl.crawl.download.responses import response_with
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.enums import BlockerType
from dcrawl.items import Block, Capture
from dcrawl.job.file_listing import FileLister, block_for, stamp_of
from dcrawl.job.model import Job
from dcrawl.job.sources.files import FilesSource
from dcrawl.paths import is_remote
from dcrawl.protocols.file_urls import LISTING_URL, path_of
from dcrawl.protocols.media_types import HTML_TYPES, OLE, ZIP, is_text, media_type_of
from dcrawl.spooling.body import PIECE_BYTES, Body
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.warc.writing import WarcRecord, warc_fields
from dcrawl.store.writer import Writer

SCHEME, REQUEST_URL = "file", "file:///"  # Scrapy takes no relative address, so that goes in the request's meta.
FILE_REQUEST = "dcrawl_file_request"
_ATTEMPTS, _PAUSE_SECONDS = 3, 0.2
_OFFICE, _OPEN = "application/vnd.openxmlformats-officedocument", "application/vnd.oasis.opendocument"
# A damaged file with one of these names is a blocker, and not taken for whatever it now looks like.
_TYPES_BY_ENDING = {
    **dict.fromkeys((".html", ".htm"), "text/html"),
    **dict.fromkeys((".md", ".markdown"), "text/markdown"),
    ".xhtml": "application/xhtml+xml",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".json": "application/json",
    ".xml": "application/xml",
    ".eml": "message/rfc822",
    ".pdf": "application/pdf",
    ".epub": "application/epub+zip",
    ".xls": "application/vnd.ms-excel",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".odt": f"{_OPEN}.text",
    ".ods": f"{_OPEN}.spreadsheet",
    ".odp": f"{_OPEN}.presentation",
}
_UNKNOWN = "application/octet-stream"


class FileRequest(NamedTuple):
    """A file, or the listing."""

    url: str
    stored_as: str | None = None
    size: int = 0  # as it was listed
    mounts: tuple[str, ...] = ()  # those of the last listing


@dataclass
class FileReply:
    """A file's bytes, or why there are none."""

    body: Body = field(default_factory=Body)
    media_type: str = ""
    failure: Block | None = None
    read_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    elapsed_ms: int = 0


class FileTransport(Transport):
    """Reads in other threads, as a disk may be slow."""

    def __init__(self, job: Job, source: FilesSource, store: Writer) -> None:
        self._job, self._source, self._store = job, source, store

    async def fetch(self, request: Request, slot: Slot) -> Response:
        wanted, began = request.meta[FILE_REQUEST], time.monotonic()
        if wanted.url == LISTING_URL:
            answer = await self._list(wanted)
        else:
            request.meta[SHARE].grow_to(min(wanted.size, self._job.limits.max_body_bytes))
            await request.meta[SHARE].room()
            path = path_of(wanted.stored_as or wanted.url, self._job.base)
            answer = await asyncio.to_thread(read_file, path, self._job.limits.max_body_bytes)
        answer.elapsed_ms = round((time.monotonic() - began) * 1000)
        return respond(request, answer, self._source.name, self._store)

    async def _list(self, wanted: FileRequest) -> FileReply:
        job, answer = self._job, FileReply(media_type="application/json")
        lister = FileLister(job.base, None if is_remote(job.folder) else job.folder, wanted.mounts)
        try:
            listing = await asyncio.to_thread(lister.find, self._source.patterns)
        finally:
            lister.stopping.set()
        answer.body = Body(listing.model_dump_json().encode())
        return answer


def read_file(path: Path, limit: int) -> FileReply:
    """All of it as it was at one moment, or nothing."""
    too_large = Block(BlockerType.TOO_LARGE, f"the file has more than the limit of {limit:,} bytes")
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt * _PAUSE_SECONDS)
        try:
            # Opening a pipe that has taken the file's place would wait for ever.
            with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
                before = os.fstat(file.fileno())
                if not stat.S_ISREG(before.st_mode):
                    return FileReply(failure=Block(BlockerType.NOT_FOUND, "it is no longer a file"))
                if before.st_size > limit:
                    return FileReply(failure=too_large)
                body = Body()
                while piece := file.read(min(PIECE_BYTES, before.st_size + 1 - len(body))):
                    body.write(piece)
                if len(body) == before.st_size and stamp_of(os.fstat(file.fileno())) == stamp_of(before):
                    return FileReply(body, type_of_file(body.read(0, PIECE_BYTES), path.name))
        except OSError as error:
            return FileReply(failure=block_for(error))
    return FileReply(failure=Block(BlockerType.TRUNCATED, f"it changed while it was read, {_ATTEMPTS} times over"))


def type_of_file(body: bytes, name: str) -> str:
    """By content, and by name where that leaves a choice. Extraction looks inside packages."""
    by_content, ending = media_type_of(body, ""), Path(name).suffix.lower()
    if by_content not in (_UNKNOWN, ZIP, OLE, "text/plain", *HTML_TYPES):
        return by_content
    if ending in _TYPES_BY_ENDING or is_text(by_content):
        return _TYPES_BY_ENDING.get(ending, by_content)
    return _built_in_types().get(ending, by_content)


@cache
def _built_in_types() -> dict[str, str]:
    """Without the system's own, so that every machine gives the same."""
    return mimetypes.MimeTypes().types_map[True]


def failure_record(url: str, failure: Block, moment: datetime) -> WarcRecord:
    facts = warc_fields({"failure": failure.type, "detail": failure.evidence})
    return WarcRecord("metadata", moment, "application/warc-fields", facts, headers={"WARC-Target-URI": url})


def respond(request: Request, answer: FileReply, source: str, store: Writer) -> Response:
    """Archive an answer, and make it the request's response, also if it is a failure."""
    url, body_hash = request.meta[FILE_REQUEST].url, None
    with store.writing():
        if answer.failure:
            record = failure_record(url, answer.failure, answer.read_at)
            place = body_place = store.warc.append(record)
        else:
            body_hash = answer.body.sha256()
            record = WarcRecord(
                "resource", answer.read_at, answer.media_type, b"", answer.body, {"WARC-Target-URI": url}
            )
            asked = fingerprint_of(url, source if url == LISTING_URL else "")
            place, body_place = append_once(store, [record], asked, f"{body_hash} {answer.media_type}")
    capture = Capture(*body_place, answer.read_at, body_hash, False, record.id)
    request.meta[REPLY] = Reply(None, capture, place, answer.elapsed_ms, answer.failure, is_whole=True)
    return response_with(Response, answer.body, url=request.url, headers={"Content-Type": answer.media_type})
