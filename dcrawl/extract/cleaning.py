"""Text in one normal form, so that equal content has equal hashes."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator

# Joiners (U+200C, U+200D) and direction marks stay: they change what Persian, Indic and emoji text means.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
SLICE_CHARACTERS = 1 << 20
_LINE_END = re.compile(r"\n|\r(?=\w)")  # Before anything else, a return may yet be half of a line's end.
_ANYWHERE = re.compile("")
_BLANK_LINES = re.compile(r"\n{3,}")


def clean_text(text: str) -> str:
    """NFC, without control or invisible characters, with single spaces and at most one blank line in a row."""
    return _tidy(text, _squeeze)


def clean_file_text(text: str) -> str:
    """As `clean_text`, but for a text file, whose spaces and tabs are its layout."""
    return _tidy(text, str.rstrip)


def _tidy(text: str, tidy_line: Callable[[str], str]) -> str:
    tidy = gap = ""
    for part in slices_of(text, _LINE_END):
        lines = _BLANK_LINES.sub("\n\n", gap + "\n".join(map(tidy_line, visible(part).splitlines())))
        kept = lines.rstrip("\n")
        tidy += kept if tidy else kept.lstrip("\n")  # It grows in place, where a join would need all of it twice.
        gap = lines[len(kept) :] + "\n"
    return tidy


def slices_of(text: str, boundary: re.Pattern[str] = _ANYWHERE) -> Iterator[str]:
    """Each ends with a `boundary`. All the lines or words of a long text would take many times its size."""
    start = 0
    while start < len(text):
        found = boundary.search(text, start + SLICE_CHARACTERS)
        end = found.end() if found else len(text)
        yield text[start:end]
        start = end


def visible(text: str) -> str:
    """NFC, without control or invisible characters."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", storable(text)))


def _squeeze(line: str) -> str:
    return " ".join(line.split())


def clean_line(text: str | None, limit: int | None = None) -> str | None:
    """Clean text on one line, cut to a length; None if nothing is left."""
    if not text:
        return None
    is_clean = text.isprintable() and "  " not in text and (text.isascii() or unicodedata.is_normalized("NFC", text))
    line = text.strip() if is_clean else " ".join(clean_text(text).split())
    return line[:limit].rstrip() or None


def storable(text: str) -> str:
    """The text with lone surrogates, which UTF-8 cannot hold, replaced."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def text_hash(text: str) -> str:
    digest = hashlib.sha256()
    for part in slices_of(text) if len(text) > SLICE_CHARACTERS else (text,):
        digest.update(part.encode(errors="replace"))
    return digest.hexdigest()
