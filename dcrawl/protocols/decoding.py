"""From bytes to text, as a browser does it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from frostwork.encoding import autodetect_encoding
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, http_content_type_encoding

UTF_8 = "charset=utf-8"  # the content type of a format that is UTF-8 unless it has a byte order mark

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ASCII = bytes(range(128))
_ENOUGH_TO_GUESS = 20  # bytes outside ASCII
_WESTERN = "http://example.fr/"  # With no such hint, a lone £ is taken for a Polish Ł.
# A guess takes about one Western text in twelve for one of these, which share most of its letters.
_LATIN = ("cp1250", "cp1254", "cp1257", "cp1258", "iso8859-2", "iso8859-4", "iso8859-13")


class Decoded(NamedTuple):
    """A text, and whether there is reason to think that it is garbled."""

    text: str
    is_doubtful: bool

    def doubt_test(self) -> Callable[[str], bool]:
        """A test of whether the doubt touches a part of the text, such as one record."""
        if self.is_doubtful and "\ufffd" in self.text:
            return lambda part: "\ufffd" in part
        return lambda part: self.is_doubtful and not part.isascii()


def decode(body: bytes, content_type: str = "", *, url: str | None = None, markup: bool = True) -> Decoded:
    """By the byte order mark, the first charset in `content_type`, a declaration in the markup, or else a guess.

    Without `markup`, a `<meta charset>` in the body is only a quotation. The domain of `url` guides a guess.
    """
    return decode_with_encoding(body, content_type, url=url, markup=markup)[0]


def decode_with_encoding(body: bytes, content_type: str, *, url: str | None, markup: bool) -> tuple[Decoded, str]:
    url = _WESTERN if len(body.translate(None, _ASCII)) < _ENOUGH_TO_GUESS else url
    label = content_type if markup else f"{content_type}; charset={autodetect_encoding(body, url=url)}"
    encoding, text = html_to_unicode(label, body, url=url)
    if "\ufffd" in text and text.count("\ufffd") > body.count("\ufffd".encode()):
        is_doubtful = True
    elif encoding.startswith("utf-") or body.isascii():
        is_doubtful = False
    elif http_content_type_encoding(content_type):  # A server's word on a web page is final.
        is_doubtful = "html" not in content_type and _is_mostly_utf_8(body)
    else:
        is_guess = not (markup and html_body_declared_encoding(body))
        is_doubtful = _is_mostly_utf_8(body) or (is_guess and (encoding in _LATIN or "\0" in text))
    return Decoded(text, is_doubtful), encoding


def _is_mostly_utf_8(body: bytes) -> bool:
    """A wrong label or one stray byte is enough to have UTF-8 read as something else."""
    others = _NOT_ASCII.findall(body.decode(errors="replace"))
    return others.count("\ufffd") * 4 < len(others)
