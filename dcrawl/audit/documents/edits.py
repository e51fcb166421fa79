"""What differs between two versions of a document or record, word by word."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, Literal, NamedTuple

from dcrawl.items import Row, canonical_json
from dcrawl.tables import RECORD_COLUMNS

Piece = tuple[Literal["same", "removed", "added"], str]
MOST_EDITS = 100
_MOST_COMPARED = 3000  # sentences or words; comparing takes up to the square of this
_SENTENCE = re.compile(r"\n+|(?<=[.!?。]) +")
_WORD = re.compile(r"\w+(?:[.,]\d+)*|\s+|.", re.DOTALL)
_BUILT_IN = {column.name for column in RECORD_COLUMNS}
_OF_DOCUMENTS = ("title", "url", "description", "authors", "published_raw", "tables")


class WordEdit(NamedTuple):
    """One field or passage that differs."""

    name: str
    pieces: list[Piece]


def edits_between(old: Row, new: Row) -> list[WordEdit]:
    """At most MOST_EDITS. A record goes by its fields, or by its `data` where they are the same."""
    if "data" not in new:
        about = _unequal({name: old[name] for name in _OF_DOCUMENTS}, {name: new[name] for name in _OF_DOCUMENTS})
        return [*about, *islice(_passages(old["text"] or "", new["text"] or ""), MOST_EDITS)][:MOST_EDITS]
    fields = list(_unequal(own_fields(old), own_fields(new)))
    known = [each.pieces for each in fields]
    others = _unequal(*(dict(_leaves(json.loads(row["data"] or "null"), "data")) for row in (old, new)))
    named = {f"data.{each.name}" for each in fields}
    return [
        *fields,
        *islice((each for each in others if each.name not in named and each.pieces not in known), MOST_EDITS),
    ][:MOST_EDITS]


def own_fields(record: Row) -> dict[str, Any]:
    return {name: value for name, value in record.items() if name not in _BUILT_IN}


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, member in value.items():
            yield from _leaves(member, f"{path}.{name}")
    else:
        yield path, value


def _unequal(old: dict[str, Any], new: dict[str, Any]) -> Iterator[WordEdit]:
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if before != after or type(before) is not type(after):
            if isinstance(before, str) and isinstance(after, str):
                yield WordEdit(name, _word_by_word(before, after))
            else:
                yield WordEdit(
                    name, _replaced(*("" if each is None else canonical_json(each) for each in (before, after)))
                )


def _passages(old: str, new: str) -> Iterator[WordEdit]:
    for is_same, before, after in _compared(*(list(filter(None, _SENTENCE.split(each))) for each in (old, new))):
        if not is_same:
            yield WordEdit("text", _word_by_word(" ".join(before), " ".join(after)))


def _word_by_word(old: str, new: str) -> list[Piece]:
    pieces: list[Piece] = []
    for is_same, before, after in _compared(_WORD.findall(old), _WORD.findall(new)):
        pieces += [("same", "".join(after))] if is_same else _replaced("".join(before), "".join(after))
    is_rewritten = 3 * sum(len(text) for kind, text in pieces if kind == "same") < min(len(old), len(new))
    return _replaced(old, new) if is_rewritten else pieces


def _replaced(old: str, new: str) -> list[Piece]:
    both: list[Piece] = [("removed", old), ("added", new)]
    return [piece for piece in both if piece[1]]


def _compared(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    """Stretches of each, with whether they are the same."""
    shorter = min(len(old), len(new))
    head = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    tail = next((at for at in range(shorter - head) if old[-1 - at] != new[-1 - at]), shorter - head)
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    if head:
        yield True, old[:head], new[:head]
    if max(len(before), len(after)) > _MOST_COMPARED:
        yield False, before, after
    else:
        for kind, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
            yield kind == "equal", before[start:end], after[first:last]
    if tail:
        yield True, old[-tail:], new[-tail:]
