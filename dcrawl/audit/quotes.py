"""What can be quoted from a document or record, and finding a quote in it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.items import Row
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


def find_quote(quote: str, text: str) -> str | None:
    """The text's own spelling of a quote, from which it differs at most in white space and typographic marks.

    A quote cannot start or end inside a word or number: "5 knots" is not in "2.5 knots", nor "legal" in "illegal".
    """
    plain = (clean_line(quote) or "").translate(_PLAIN)
    if not any(map(str.isalnum, plain)):
        return None
    pattern = "".join(_FORMS.get(piece) or re.escape(piece) for piece in _PIECE.findall(plain))
    before = f"(?<!{_LETTER})" * bool(re.match(_LETTER, plain)) + r"(?<!\d[.,])(?<!\W[-−])" * plain[0].isdigit()
    after = f"(?!{_LETTER})" * bool(re.match(_LETTER, plain[-1])) + r"(?![.,]\d)" * plain[-1].isdigit()
    after += "(?!['’]t\\b)" * plain.endswith("n")  # "can" is not in "can't"
    found = re.search(before + pattern + after, unicodedata.normalize("NFC", text))
    return found[0] if found else None


def id_of(row: Row) -> str:
    """A document's `doc_id`, or one of the same shape for a version of a record."""
    if "data" not in row:
        return str(row["doc_id"])
    return f"r{text_hash(row['source'] + ' ' + row['key'])[:23]}-{row['version']}"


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
