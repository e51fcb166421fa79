"""One request and what came of it: archived, with any secret masked, before anything else sees it."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dcrawl.crawl.run.results import Place, Reply
from dcrawl.enums import BlockerType
from dcrawl.items import Block, Capture
from dcrawl.masking import Secrets
from dcrawl.protocols.body_masking import mask_body
from dcrawl.protocols.compression import GZIP_MAGIC, BadStream, CutStream, TooLarge, decode_content, gunzip, gzipped
from dcrawl.protocols.http import Head, ReplyReader
from dcrawl.protocols.statuses import JUDGED_BYTES, judge
from dcrawl.spooling.body import Body
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.revisit_index import ArchivedBody
from dcrawl.store.warc.writing import WarcRecord, warc_fields
from dcrawl.store.writer import Writer

_SET_COOKIE = re.compile(rb"(?im)^(set-cookie2?[ \t]*:(?:[^=;\r\n]*=)?)[^;\r\n]*")
_COOKIE = re.compile(rb"(?im)^cookie:[^\r\n]*")
_CREDENTIALS = re.compile(rb"(?im)^((?:proxy-)?authorization:)[^\r\n]*")
_VALIDATOR = re.compile(rb"(?im)^if-(?:none-match|modified-since):")
_RANGE = re.compile(rb"(?im)^range:[^\r\n]*")
_HEAD_LINE = re.compile(rb"(?m)^(HTTP/\S+ +[0-9]+|[^\s:]+[ \t]*:)?(.*)$")
_FRAMING = re.compile(rb"(?im)^(?:content-encoding|transfer-encoding|content-length)[ \t]*:[^\n]*\n")


@dataclass
class Exchange:
    """Filled in as the request goes."""

    url: str
    reader: ReplyReader
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    ended: datetime = field(default_factory=lambda: datetime.now(UTC))
    was_masked: bool = False  # already, as when it is read back from a WARC
    request: bytes | None = None  # once it is sent, with tokens for the job's secrets
    address: str | None = None
    latency: float = 0.0
    failure: Block | None = None
    cut_by: str = "disconnect"  # WARC's word for why a reply is incomplete

    @property
    def elapsed_ms(self) -> int:
        return max(round((self.ended - self.started).total_seconds() * 1000), 0)


def archive(exchange: Exchange, store: Writer, secrets: Secrets, limit: int) -> tuple[Reply, Body]:
    """Write an exchange to the WARC, masked. Returns the reply and what could be read of its body, as they came."""
    head, body, failure, redacted = exchange.reader.head, Body(), exchange.failure, exchange.was_masked
    records, stored_body = [], body
    if head:
        body, failure = _decoded(exchange, head, limit)
        received = (head.raw, exchange.reader.payload)
        raw_head, payload, stored_body = _masked(*received, body, secrets, limit, is_whole=failure is None)
        redacted |= (raw_head, payload) != received
        stored_head = _SET_COOKIE.sub(rb"\1masked", raw_head)
        response = WarcRecord("response", exchange.started, "application/http; msgtype=response", stored_head, payload)
        if not exchange.reader.complete:
            response.headers["WARC-Truncated"] = exchange.cut_by
        if redacted or stored_head != raw_head:
            response.headers["Dcrawl-Masked"] = "secrets" if redacted else "cookies"
        records.append(response)
    if failure:
        failure = Block(failure.type, secrets.mask_fragments(failure.evidence))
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
    body_hash = None if failure else stored_body.sha256()
    with store.writing():
        if head and head.status == 200 and body and body_hash:
            framing = " ".join(
                head.headers.get(name, "") for name in ("content-type", "content-encoding", "transfer-encoding")
            )
            place, body_place = append_once(
                store, records, fingerprint_of(exchange.url, question_in(sent)), f"{body_hash} {framing}"
            )
        else:
            place = body_place = store.warc.append(*records)
    capture = Capture(*body_place, exchange.started, body_hash, redacted, records[0].id)
    # A refusal or a redirect says what it has to say in its head, whatever became of its body.
    block = judge(head, body.read(0, JUDGED_BYTES)) if head and (not failure or head.status >= 300) else failure
    if head and head.status == 304 and _VALIDATOR.search(sent):
        block = None
    block = block and Block(block.type, secrets.mask_fragments(block.evidence))
    return Reply(head, capture, place, exchange.elapsed_ms, block, failure is None, secrets=secrets), body


def withhold(exchange: Exchange, store: Writer, secrets: Secrets, limit: int) -> tuple[Reply, Body]:
    """In place of `archive`, for a token request: the WARC says only that it was made, and with what status."""
    head = exchange.reader.head
    body, failure = _decoded(exchange, head, limit) if head else (Body(), exchange.failure)
    facts = warc_fields({"withheld": "a request for an access token", "status": str(head.status) if head else "none"})
    note = WarcRecord("metadata", exchange.started, "application/warc-fields", facts)
    note.headers["WARC-Target-URI"] = exchange.url
    with store.writing():
        place = store.warc.append(note)
    capture = Capture(*place, exchange.started, None, True, note.id)
    block = judge(head, body.read(0, JUDGED_BYTES)) if head and (not failure or head.status >= 300) else failure
    return Reply(head, capture, place, exchange.elapsed_ms, block, failure is None, secrets=secrets), body


def question_in(request: bytes) -> str:
    """What, besides its URL, decides a request's reply: its body, and any range."""
    head, _, body = request.partition(b"\r\n\r\n")
    asked = b"".join(_RANGE.findall(head)) + body
    return hashlib.sha256(asked).hexdigest()[:24] if asked else ""


def append_once(store: Writer, records: list[WarcRecord], request: int, body: str) -> tuple[Place, Place]:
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


def _decoded(exchange: Exchange, head: Head, limit: int) -> tuple[Body, Block | None]:
    try:
        return decode_content(exchange.reader.body, head.headers.get("content-encoding", ""), limit), exchange.failure
    except BadStream as error:
        kinds = {CutStream: BlockerType.TRUNCATED, TooLarge: BlockerType.TOO_LARGE}
        return error.readable, exchange.failure or Block(kinds.get(type(error), BlockerType.MALFORMED), str(error))


def _masked(
    head: bytes, payload: Body, body: Body, secrets: Secrets, limit: int, *, is_whole: bool
) -> tuple[bytes, Body, Body]:
    """Head, payload and body without secrets. A changed body is stored plain, since its framing no longer fits."""
    if not secrets:
        return head, payload, body
    head, clean = _masked_head(head, secrets), mask_body(secrets, body, is_whole=is_whole)
    if body.startswith(GZIP_MAGIC):
        with suppress(BadStream):
            inner = gunzip(body, limit)
            if (clean_inner := mask_body(secrets, inner)) is not inner:
                clean = gzipped(clean_inner)
    if clean is body and (payload is body or not secrets.is_in(payload.pieces())):
        return head, payload, body
    head = _FRAMING.sub(b"", head).rstrip(b"\r\n") + b"\r\nContent-Length: %d\r\n\r\n" % len(clean)
    return head, clean, clean


def _masked_head(head: bytes, secrets: Secrets) -> bytes:
    """The status, the names of fields and the framing echo nothing, and a reader of the WARC needs them."""
    return _HEAD_LINE.sub(
        lambda line: line[0] if _FRAMING.match(line[0] + b"\n") else (line[1] or b"") + secrets.mask_bytes(line[2]),
        head,
    )


def _masked_request(request: bytes, secrets: Secrets) -> bytes:
    """Its fields may have a secret from the job's raw settings, which no token ever stood for."""
    head, gap, body = request.partition(b"\r\n\r\n")
    start, line_end, fields = head.partition(b"\r\n")
    head = start + line_end + (_masked_head(fields, secrets) if secrets else fields)
    head = _COOKIE.sub(lambda line: re.sub(rb"=[^;]*", b"=masked", line[0]), head)
    return _CREDENTIALS.sub(rb"\1 masked", head) + gap + body
