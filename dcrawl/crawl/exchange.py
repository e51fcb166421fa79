"""One request and what came of it: decoded, masked and archived before anything else sees it."""

import gzip
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from dcrawl.items import Block, Capture
from dcrawl.masking import Secrets
from dcrawl.protocols.compression import GZIP_MAGIC, BadStream, CutStream, TooLarge, decode_content, gunzip
from dcrawl.protocols.http import Head, ReplyReader
from dcrawl.protocols.statuses import judge
from dcrawl.store.store import Store
from dcrawl.store.warc import WarcRecord, warc_fields
from dcrawl.vocabulary import BlockerType

_SET_COOKIE = re.compile(rb"(?im)^(set-cookie2?[ \t]*:(?:[^=;\r\n]*=)?)[^;\r\n]*")
_COOKIE = re.compile(rb"(?im)^cookie:[^\r\n]*")
_CREDENTIALS = re.compile(rb"(?im)^((?:proxy-)?authorization:)[^\r\n]*")
_FRAMING = re.compile(rb"(?im)^(?:content-encoding|transfer-encoding|content-length)[ \t]*:[^\n]*\n")


@dataclass
class Exchange:
    """Filled in as the request goes."""

    url: str
    reader: ReplyReader
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    request: bytes | None = None  # once it is sent
    address: str | None = None
    latency: float = 0.0
    failure: Block | None = None
    cut_by: str = "disconnect"  # WARC's word for why a reply is incomplete


@dataclass(frozen=True, slots=True)
class Reply:
    head: Head | None  # None if the request got no answer
    capture: Capture
    elapsed_ms: int
    block: Block | None
    is_whole: bool
    is_history: bool = False  # It is an archive's copy, so its status says nothing about the host that sent it.


def archive(exchange: Exchange, store: Store, secrets: Secrets, limit: int) -> tuple[Reply, bytes]:
    """Write an exchange to the WARC. Returns the reply and its body, or as much as could be read of it."""
    elapsed_ms = round((datetime.now(UTC) - exchange.started).total_seconds() * 1000)
    head, body, failure, redacted = exchange.reader.head, b"", exchange.failure, False
    records = []
    if head:
        body, failure = _decoded(exchange, head, limit)
        received = (head.raw, bytes(exchange.reader.payload))
        raw_head, payload, body = _masked(*received, body, secrets, limit, whole=failure is None)
        if redacted := (raw_head, payload) != received:
            head = Head.parse(raw_head)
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
    if exchange.request:
        sent = _masked_request(exchange.request, secrets)
        records.append(WarcRecord("request", exchange.started, "application/http; msgtype=request", sent))
    for record in records:
        record.headers["WARC-Target-URI"] = exchange.url
        if exchange.address:
            record.headers["WARC-IP-Address"] = exchange.address
        if record is not records[0]:
            record.headers["WARC-Concurrent-To"] = records[0].id
    with store.writing():
        place = store.warc.append(*records)
    capture = Capture(
        *place, exchange.started, None if failure else hashlib.sha256(body).hexdigest(), redacted, records[0].id
    )
    # A refusal or a redirect says what it has to say in its head, whatever became of its body.
    block = judge(head, body) if head and (not failure or head.status >= 300) else failure
    return Reply(head, capture, max(elapsed_ms, 0), block, failure is None), body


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
