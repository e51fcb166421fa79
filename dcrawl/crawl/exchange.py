"""One request and what came of it: decoded, masked and archived before anything else sees it."""

import gzip
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dcrawl.enums import BlockerType
from dcrawl.items import Block, Capture
from dcrawl.masking import Secrets
from dcrawl.protocols.compression import GZIP_MAGIC, BadStream, CutStream, TooLarge, decode_content, gunzip
from dcrawl.protocols.http import Head, ReplyReader
from dcrawl.protocols.statuses import judge
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.revisit_index import ArchivedBody
from dcrawl.store.warc.writing import WarcRecord, warc_fields
from dcrawl.store.writer import Writer

_SET_COOKIE = re.compile(rb"(?im)^(set-cookie2?[ \t]*:(?:[^=;\r\n]*=)?)[^;\r\n]*")
_COOKIE = re.compile(rb"(?im)^cookie:[^\r\n]*")
_CREDENTIALS = re.compile(rb"(?im)^((?:proxy-)?authorization:)[^\r\n]*")
_VALIDATOR = re.compile(rb"(?im)^if-(?:none-match|modified-since):")
_RANGE = re.compile(rb"(?im)^range:[^\r\n]*")
Place = tuple[str, int]  # a WARC file and an offset in it
_FRAMING = re.compile(rb"(?im)^(?:content-encoding|transfer-encoding|content-length)[ \t]*:[^\n]*\n")


@dataclass
class Exchange:
    """Filled in as the request goes."""

    url: str
    reader: ReplyReader
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    ended: datetime = field(default_factory=lambda: datetime.now(UTC))
    was_masked: bool = False  # already, as when it is read back from a WARC
    request: bytes | None = None  # once it is sent
    address: str | None = None
    latency: float = 0.0
    failure: Block | None = None
    cut_by: str = "disconnect"  # WARC's word for why a reply is incomplete


@dataclass(frozen=True, slots=True)
class Reply:
    head: Head | None  # None if the request got no answer
    capture: Capture  # It points to the body, which for a revisit is in an earlier record.
    place: Place
    elapsed_ms: int
    block: Block | None
    is_whole: bool
    is_history: bool = False  # It is an archive's copy, so its status says nothing about the host that sent it.


def archive(exchange: Exchange, store: Writer, secrets: Secrets, limit: int) -> tuple[Reply, bytes]:
    """Write an exchange to the WARC. Returns the reply and its body, or as much as could be read of it."""
    elapsed_ms = max(round((exchange.ended - exchange.started).total_seconds() * 1000), 0)
    head, body, failure, redacted = exchange.reader.head, b"", exchange.failure, exchange.was_masked
    records = []
    if head:
        body, failure = _decoded(exchange, head, limit)
        received = (head.raw, bytes(exchange.reader.payload))
        raw_head, payload, body = _masked(*received, body, secrets, limit, whole=failure is None)
        if (raw_head, payload) != received:
            head, redacted = Head.parse(raw_head), True
        stored_head = _SET_COOKIE.sub(rb"\1masked", raw_head)
        response = WarcRecord("response", exchange.started, "application/http; msgtype=response", stored_head, payload)
        if not exchange.reader.complete:
            response.headers["WARC-Truncated"] = exchange.cut_by
        if redacted or stored_head != raw_head:
            response.headers["Dcrawl-Masked"] = "secrets" if redacted else "cookies"
        records.append(response)
    if failure:
        failure = Block(failure.type, secrets.mask(failure.evidence))
        facts = warc_fields({"failure": failure.type, "detail": failure.evidence})
        records.append(WarcRecord("metadata", exchange.started, "application/warc-fields", facts))
    sent = _masked_request(exchange.request, secrets) if exchange.request else b""
    if sent:
        records.append(WarcRecord("request", exchange.started, "application/http; msgtype=request", sent))
    for record in records:
        record.headers["WARC-Target-URI"] = exchange.url
        if exchange.address:
            record.headers["WARC-IP-Address"] = exchange.address
        if record is not records[0]:
            record.headers["WARC-Concurrent-To"] = records[0].id
    body_hash = None if failure else hashlib.sha256(body).hexdigest()
    with store.writing():
        if head and head.status == 200 and body and body_hash:
            framing = " ".join(
                head.headers.get(name, "") for name in ("content-type", "content-encoding", "transfer-encoding")
            )
            place, body_place = _append_once(
                store, records, fingerprint_of(exchange.url, question_in(sent)), f"{body_hash} {framing}"
            )
        else:
            place = body_place = store.warc.append(*records)
    capture = Capture(*body_place, exchange.started, body_hash, redacted, records[0].id)
    # A refusal or a redirect says what it has to say in its head, whatever became of its body.
    block = judge(head, body) if head and (not failure or head.status >= 300) else failure
    if head and head.status == 304 and _VALIDATOR.search(sent):
        block = None
    return Reply(head, capture, place, elapsed_ms, block, failure is None), body


def question_in(request: bytes) -> str:
    """What, besides its URL, decides a request's reply: its body, and any range."""
    head, _, body = request.partition(b"\r\n\r\n")
    asked = b"".join(_RANGE.findall(head)) + body
    return hashlib.sha256(asked).hexdigest()[:24] if asked else ""


def _append_once(store: Writer, records: list[WarcRecord], request: int, body: str) -> tuple[Place, Place]:
    """Write a reply, as a revisit if the WARC has its body. Returns its place, and that of the body."""
    reply, last = records[0], store.state.revisit_index.last(request)
    if last is None or last.body != body:
        place = store.warc.append(*records)
        store.state.revisit_index.save(request, ArchivedBody(body, *place, reply.id, reply.stamp, reply.payload_digest))
        return place, place
    reply.type, reply.payload = "revisit", None
    reply.headers |= {
        "WARC-Profile": "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest",
        "WARC-Refers-To": last.record_id,
        "WARC-Refers-To-Target-URI": reply.headers["WARC-Target-URI"],
        "WARC-Refers-To-Date": last.date,
        "WARC-Payload-Digest": last.digest,
    }
    return store.warc.append(*records), (last.warc_file, last.warc_offset)


def _decoded(exchange: Exchange, head: Head, limit: int) -> tuple[bytes, Block | None]:
    try:
        return decode_content(exchange.reader.body, head.headers.get("content-encoding", ""), limit), exchange.failure
    except BadStream as error:
        kinds = {CutStream: BlockerType.TRUNCATED, TooLarge: BlockerType.TOO_LARGE}
        return error.readable, exchange.failure or Block(kinds.get(type(error), BlockerType.MALFORMED), str(error))


def _masked(
    head: bytes, payload: bytes, body: bytes, secrets: Secrets, limit: int, *, whole: bool
) -> tuple[bytes, ...]:
    """Head, payload and body without secrets. A changed body is stored plain, since its framing no longer fits."""
    if not secrets:
        return head, payload, body
    head, clean = secrets.mask_bytes(head), secrets.mask_bytes(body) if whole else secrets.mask_tail(body)
    if body.startswith(GZIP_MAGIC):
        with suppress(BadStream):
            inner = gunzip(body, limit)
            if (clean_inner := secrets.mask_bytes(inner)) != inner:
                clean = gzip.compress(clean_inner, mtime=0)
    if clean == body and secrets.mask_bytes(payload) == payload:
        return head, payload, body
    head = _FRAMING.sub(b"", head).rstrip(b"\r\n") + b"\r\nContent-Length: %d\r\n\r\n" % len(clean)
    return head, clean, clean


def _masked_request(request: bytes, secrets: Secrets) -> bytes:
    head, gap, body = secrets.mask_bytes(request).partition(b"\r\n\r\n")
    head = _COOKIE.sub(lambda line: re.sub(rb"=[^;]*", b"=masked", line[0]), head)
    return _CREDENTIALS.sub(rb"\1 masked", head) + gap + body
