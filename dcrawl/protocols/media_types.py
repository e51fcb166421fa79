"""What kind of content some bytes are: by their signature, their declared type, or how they start."""

import re

from dcrawl.protocols.decoding import UTF_8, decode

GZIP, ZSTD, ZIP = "application/gzip", "application/zstd", "application/zip"
PDF, RTF = "application/pdf", "application/rtf"
OLE = "application/x-ole-storage"  # an Office file from before 2007, or a later one with a password
POST_TYPE = "application/vnd.dcrawl.post+json"  # of what is kept of an API's reply: one post, without its counts
HTML_TYPES = ("text/html", "application/xhtml+xml")

SIGNATURES = {
    GZIP: (b"\x1f\x8b",),
    ZSTD: (b"\x28\xb5\x2f\xfd",),
    ZIP: (b"PK\x03\x04",),
    OLE: (b"\xd0\xcf\x11\xe0",),
    PDF: (b"%PDF-",),
    RTF: (b"{\\rtf",),
    "image/png": (b"\x89PNG\r\n\x1a\n",),
    "image/jpeg": (b"\xff\xd8\xff",),
    "image/gif": (b"GIF87a", b"GIF89a"),
    "image/tiff": (b"II*\x00", b"MM\x00*"),
}
PICTURE_TYPES = tuple(kind for kind in SIGNATURES if kind.startswith("image/"))

_HTML_START = re.compile(
    r"(?:\s|<\?xml[^>]*>|<!--(?:(?!-->).)*+-->)*+"
    r"<(?:!doctype html|html|head|body|title|div|p|h1|table|script|meta)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_UNINFORMATIVE = ("", "application/octet-stream", "binary/octet-stream", "application/unknown", "*/*")


def sniff(body: bytes) -> str | None:
    """The type whose signature the bytes start with."""
    return next((kind for kind, starts in SIGNATURES.items() if body.startswith(starts)), None)


def media_type_of(body: bytes, content_type: str) -> str:
    """The declared type, unless it says nothing or the content plainly contradicts it."""
    declared = re.split(r"[;,]", content_type)[0].strip().lower()[:100]
    if declared not in _UNINFORMATIVE and not is_text(declared):
        return declared
    if sniffed := sniff(body):
        return sniffed
    if declared not in _UNINFORMATIVE:
        return declared
    start = decode(body[:2048], UTF_8).text
    if _HTML_START.match(start):
        return "text/html"
    return "application/octet-stream" if re.search(r"[\x00-\x08\x0e-\x1a]", start) else "text/plain"


def is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("/json", "+json", "/xml", "+xml"))
