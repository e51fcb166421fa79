"""From bytes to characters, and what kind of content the bytes are."""

import codecs
import re

import webencodings

_BOMS = ((codecs.BOM_UTF8, "utf-8-sig"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
_CHARSET = re.compile(r"charset\s*=\s*[\"']?\s*([\w:.-]+)", re.IGNORECASE)
_DECLARATION = re.compile(
    rb"<!--.*?(?:-->|\Z)|<meta\b[^<>]*?charset\s*=\s*[\"']?\s*([\w:.-]+)|<\?xml[^<>]*?encoding\s*=\s*[\"']([\w:.-]+)",
    re.IGNORECASE | re.DOTALL,
)
# Browsers read these labels as larger character sets than Python's codecs of the same name.
_SUPERSETS = {"shift_jis": "cp932", "euc-kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}
_MAGIC = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"PK\x03\x04": "application/zip",
    b"\x1f\x8b": "application/gzip",
}
_HTML_START = re.compile(
    r"(?:\s|<\?xml[^>]*>|<!--(?:(?!-->).)*+-->)*+"
    r"<(?:!doctype html|html|head|body|title|div|p|h1|table|script|meta)[\s>]",
    re.IGNORECASE | re.DOTALL,
)
_UNINFORMATIVE = ("", "application/octet-stream", "binary/octet-stream", "application/unknown", "*/*")
HTML_TYPES = ("text/html", "application/xhtml+xml")


def media_type_of(body: bytes, content_type: str) -> str:
    """The declared type, unless it says nothing or the content plainly contradicts it."""
    declared = re.split(r"[;,]", content_type)[0].strip().lower()[:100]
    if declared not in _UNINFORMATIVE and not is_text(declared):
        return declared
    if sniffed := next((name for magic, name in _MAGIC.items() if body.startswith(magic)), None):
        return sniffed
    if declared not in _UNINFORMATIVE:
        return declared
    start = body[:2048].decode(_by_bom(body) or "latin-1", errors="replace")
    if _HTML_START.match(start):
        return "text/html"
    return "application/octet-stream" if re.search(r"[\x00-\x08\x0e-\x1a]", start) else "text/plain"


def is_text(media_type: str) -> bool:
    return media_type.startswith("text/") or media_type.endswith(("/json", "+json", "/xml", "+xml"))


def decode(body: bytes, content_type: str, *, markup: bool = True) -> tuple[str, bool]:
    """The text, and whether it decoded without loss. The first of these decides: BOM, header, meta tag, detection."""
    header = _CHARSET.search(content_type)
    codec = _by_bom(body) or (header and _by_label(header[1])) or (markup and _by_markup(body)) or _detect(body)
    try:
        return body.decode(codec), True
    except UnicodeDecodeError:
        return body.decode(codec, errors="replace"), False


def _by_bom(body: bytes) -> str | None:
    return next((codec for mark, codec in _BOMS if body.startswith(mark)), None)


def _by_label(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        return None
    return _SUPERSETS.get(encoding.name) or str(encoding.codec_info.name)


def _by_markup(body: bytes) -> str | None:
    for match in _DECLARATION.finditer(body, 0, 16384):
        if (label := match[1] or match[2]) and (codec := _by_label(label.decode())):
            # A tag that could be read as ASCII cannot be in UTF-16.
            return "utf-8" if codec.startswith("utf-16") else codec
    return None


def _detect(body: bytes) -> str:
    replaced = body.decode(errors="replace")
    errors = replaced.count("\ufffd")
    if errors * 10 <= len(replaced) - len(replaced.encode("ascii", errors="ignore")):  # UTF-8, but for stray bytes
        return "utf-8"
    # Single accented letters among plain ones are Western text. Detectors guess badly on so little.
    high_runs = re.findall(rb"[\x80-\xff]+", body[:65536])
    if len(high_runs) < 20 and all(len(run) <= 2 for run in high_runs):
        return "cp1252"
    from charset_normalizer import from_bytes

    words = re.sub(rb"<[^<>]*>", b" ", body[:262144]) if b"\x00" not in body[:1024] else body
    matches = from_bytes(words)
    best = matches.best()
    if best is None:
        return "cp1252"
    western = any("cp1252" in m.could_be_from_charset and m.coherence >= best.coherence - 0.02 for m in matches)
    return "cp1252" if western else best.encoding
