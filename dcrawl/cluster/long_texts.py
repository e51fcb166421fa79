"""PostgreSQL's text cannot hold a NUL, and its indexes take no value of more than about 2,700 bytes.

So such a text is stored as its start and a hash, and the whole of it in a table apart. Equal texts stay equal.
"""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

MARK = "\x01"
_MOST_BYTES = 1000
_START = 200  # characters, of up to four bytes


def stand_in(text: str) -> str | None:
    """None if the text can be stored as it is."""
    if "\0" not in text and MARK not in text and (len(text) <= _START or len(text.encode()) <= _MOST_BYTES):
        return None
    start = text[:_START].replace("\0", " ").replace(MARK, " ")
    return f"{start}{MARK}{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def may_need_stand_ins(rows: Iterable[Sequence[Any]]) -> bool:
    texts = _texts_in(rows)
    return max(map(len, texts), default=0) > _START or MARK in (joined := "".join(texts)) or "\0" in joined


def has_stand_ins(rows: Iterable[Sequence[Any]]) -> bool:
    return MARK in "".join(_texts_in(rows))


def _texts_in(rows: Iterable[Sequence[Any]]) -> list[str]:
    return list(filter(str.__instancecheck__, chain.from_iterable(rows)))
