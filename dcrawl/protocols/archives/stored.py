"""An HTTP reply as an archive holds it, where the headers may describe a framing that has since been undone."""

import base64
import re
from contextlib import suppress
from typing import NamedTuple

from dcrawl.protocols.compression import GZIP_MAGIC, BadStream, CutStream, TooLarge, decode_content
from dcrawl.protocols.http import MAX_HEAD_BYTES, Head, MalformedReply, ReplyReader
from dcrawl.spooling.body import Body

FRAMED_DIGEST = "Dcrawl-Framed-Digest"  # in place of WARC-Payload-Digest, of a payload with its chunk framing
_HEAD_END = re.compile(rb"\r?\n\r?\n|\Z")
_INTERIM = re.compile(rb"(?:HTTP/\S+ 1\d\d[^\n]*\n(?:[^\r\n][^\n]*\n)*+\r?\n)+(?=HTTP/)")
_CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class Stored(NamedTuple):
    """An archived HTTP reply, at each stage of its decoding."""

    head: Head
    payload: Body  # all that follows the head
    entity: Body  # that, less any chunk framing
    body: Body  # and decompressed
    is_cut: bool = False

    def matches(self, digest: str) -> bool:
        """Tools differ on which of the three a payload digest covers, and on how it is written."""
        algorithm, _, written = digest.partition(":")
        name = algorithm.lower().replace("-", "")
        if name not in ("md5", "sha1", "sha256", "sha512"):
            return True
        sums = (data.digest(name) for data in (self.payload, self.entity, self.body))
        forms = (base64.b32encode, base64.b16encode, base64.b64encode, base64.urlsafe_b64encode)
        return any(
            form(each).decode().rstrip("=").lower() == written.rstrip("=").lower() for each in sums for form in forms
        )


def read_stored(block: Body, limit: int) -> Stored:
    """Raises MalformedReply if it is no HTTP reply, and TooLarge."""
    if interim := _INTERIM.match(block.read(0, MAX_HEAD_BYTES)):
        block = block.part(interim.end())
    end = _HEAD_END.search(start := block.read(0, MAX_HEAD_BYTES))
    assert end is not None
    head, payload = Head.parse(start[: end.end()]), block.part(end.end())
    entity, is_cut = _unchunked(payload) if head.chunked else (payload, False)
    coding = head.headers.get("content-encoding", "")
    is_cut = is_cut or _is_part(head) or (not coding and _declared_length(head) > len(payload))
    try:
        return Stored(head, payload, entity, decode_content(entity, coding, limit), is_cut)
    except TooLarge:
        raise
    except BadStream as error:
        # Only gzip has a signature. With the other codings, failing at once means that it was decoded already.
        was_coded = entity.startswith(GZIP_MAGIC) or (isinstance(error, CutStream) and bool(error.readable))
        return Stored(head, payload, entity, error.readable if was_coded else entity, is_cut or was_coded)


def _is_part(head: Head) -> bool:
    whole = re.search(r"\b0-(\d{1,18})/(\d{1,18})", head.headers.get("content-range", ""))
    return head.status == 206 and not (whole and int(whole[1]) + 1 == int(whole[2]))


def _declared_length(head: Head) -> int:
    with suppress(MalformedReply):
        return head.length or 0
    return 0


def as_stored(content_type: str, content: Body) -> Stored:
    """A resource that was archived without HTTP."""
    head = Head.parse(
        f"HTTP/1.1 200 OK\r\nContent-Type: {' '.join(content_type.split())}\r\n\r\n".encode(errors="replace")
    )
    return Stored(head, content, content, content)


def _unchunked(payload: Body) -> tuple[Body, bool]:
    reader = ReplyReader()
    with suppress(MalformedReply):
        reader.feed(_CHUNKED)
        reader.feed_all(payload)
        reader.close()
        if reader.complete or (reader.body and re.match(rb"[0-9a-fA-F]+[^\n]*\r\n", payload.read(0, MAX_HEAD_BYTES))):
            return reader.body, not reader.complete
    return payload, False
