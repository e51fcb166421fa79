"""What can be quoted from a document or record, and finding a quote in it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from dcrawl.extract.cleaning import clean_line
from dcrawl.items import Row
from dcrawl.store.index.keys import record_id
from dcrawl.tables import RECORD_COLUMNS

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_BUILT_IN = {column.name for column in RECORD_COLUMNS}
_LIGATURES = {"ﬃ": "ffi", "ﬄ": "ffl", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "…": "..."}
_MARKS = ("'‘’‚‛′ʼ`´‹›", '"“”„‟″«»', "-‐‑‒–—―−")
_PLAIN = str.maketrans({**_LIGATURES, **{mark: marks[0] for marks in _MARKS for mark in marks}})
_FORMS = {
    **{plain: f"(?:{re.escape(plain)}|{joined})" for joined, plain in _LIGATURES.items()},
    **{marks[0]: f"[{re.escape(marks)}]" for marks in _MARKS},
    " ": r"\s++",
    "ffi": "(?:ffi|ﬃ|ﬀi|fﬁ)",
    "ffl": "(?:ffl|ﬄ|ﬀl|fﬂ)",
    "--": "(?:--|[–—―])",
}
_PIECE = re.compile("|".join([*map(re.escape, sorted(_FORMS, key=len, reverse=True)), "."]))
_LETTER = f"[^\\W{UNSPACED}]"
_BRACKETED = r"\((?:[^()\n]|\([^()\n]{0,80}\)){1,80}\)"
# What means something else once a part of it is gone.
_NOTATION = re.compile(
    "|".join(
        [
            rf"[\w)\]]?(?:(?:\^|(?<=[\w)\]])_(?=[-+−–(]))(?:{_BRACKETED}|[-+−–]?\d+(?:[.,]\d+)?[-+−]?|[-+−–]?\w+|[-+−]))+",
            r"[\w)\]][⁺⁻₊₋⁰¹²³⁴-⁹]*[⁺⁻₊₋][⁰¹²³⁴-⁹₀-₉]*",
            r"(?<![\w.,])\d{1,3}(?: \d{3})+(?!\d)",
            r"\d(?:[/⁄]|[eE][-+−])\d",
            r"(?<!\w)[-−]\.?\d|(?<![\w.)\]])\.\d",
        ]
    )
)
_NEAR = 200  # characters within which notation is looked for
_STRUCK = re.compile(r"(?<!~)~~(?![\s~])[^\n]{1,2000}?(?<![\s~])~~(?!~)")


def find_quote(quote: str, text: str) -> str | None:
    """The text's own spelling of a quote, from which it differs at most in white space and typographic marks.

    A quote cannot start or end inside a word or number: "5 knots" is not in "2.5 knots", nor "legal" in "illegal",
    nor "10" in "10^6". Struck words cannot be quoted without their sign.
    """
    text = unicodedata.normalize("NFC", text)
    return next((found[0] for found in occurrences(quote, text) if is_whole(text, *found.span())), None)


def still_holds(evidence: str, text: str) -> bool:
    """For a claim that is made already, perhaps by a version that allowed more places to cut."""
    text = unicodedata.normalize("NFC", text)
    return any(_has_whole_words(text, *found.span()) for found in occurrences(evidence, text))


def occurrences(quote: str, text: str) -> Iterator[re.Match[str]]:
    """Wherever they start and end, and also where they overlap."""
    plain = (clean_line(quote) or "").translate(_PLAIN)
    if any(map(str.isalnum, plain)):
        pattern, start = re.compile("".join(_FORMS.get(each) or re.escape(each) for each in _PIECE.findall(plain))), 0
        while found := pattern.search(text, start):
            yield found
            start = found.start() + 1


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether this part of a text says by itself what it says in its place."""
    if not _has_whole_words(text, start, end) or _is_in_notation(text, start) or _is_in_notation(text, end):
        return False
    reach = max(start - 20 * _NEAR, 0)
    struck = _STRUCK.finditer(text, max(reach, text.rfind("\n", reach, start)), end + 20 * _NEAR)
    return not any(each.start() < start and end < each.end() for each in struck)


def _has_whole_words(text: str, start: int, end: int) -> bool:
    head, tail = (each.translate(_PLAIN) for each in (text[start], text[end - 1]))
    before = f"(?<!{_LETTER})" * bool(re.match(_LETTER, head)) + r"(?<!\d[.,])(?<!\W[-−])" * head[0].isdigit()
    after = f"(?!{_LETTER})" * bool(re.match(_LETTER, tail[-1])) + r"(?![.,]\d)" * tail[-1].isdigit()
    after += "(?!['’]t\\b)" * (tail == "n")  # "can" is not in "can't"
    return bool(re.compile(before).match(text, start) and re.compile(after).match(text, end))


def _is_in_notation(text: str, place: int) -> bool:
    starts = range(max(place - _NEAR, 0), place)
    return any((found := _NOTATION.match(text, start, place + _NEAR)) and found.end() > place for start in starts)


def id_of(row: Row) -> str:
    """A document's `doc_id`, or one of the same shape for a version of a record."""
    if "data" not in row:
        return str(row["doc_id"])
    return record_id(row["source"], row["key"], row["version"])


def text_of(row: Row) -> str:
    """A document's text. For a record, a line for each value of `data`, after any text field that `data` lacks."""
    if "data" not in row:
        return row["text"] or ""
    lines = "\n".join(_lines(json.loads(row["data"]), "")) if row["data"] else ""
    fields = {name: value for name, value in row.items() if name not in _BUILT_IN and isinstance(value, str)}
    return "".join(f"{name}: {value}\n" for name, value in fields.items() if value not in lines) + lines


def url_of(row: Row) -> str:
    return str(row["fetched_from" if "data" in row else "url"])


def _lines(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _lines(member, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for member in value:
            yield from _lines(member, path)
    elif value is not None and (line := clean_line(value if isinstance(value, str) else json.dumps(value))):
        yield f"{clean_line(path)}: {line}" if path else line
