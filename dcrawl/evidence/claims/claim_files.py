"""Many claims in a file of JSON Lines."""

import json
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dcrawl.errors import UsageError
from dcrawl.evidence.claims.proposals import Proposal
from dcrawl.paths import read_argument
from dcrawl.protocols.decoding import decode

MAX_BYTES = 20_000_000
# With the names that `claim --json` and `search --json` give the same things.
_FIELDS = {"text": "text", "claim": "text", "doc": "doc_id", "doc_id": "doc_id", "url": "doc_id"} | {
    name: name for name in ("quote", "question", "criterion", "contradicts", "confidence", "by", "label", "translation")
}
_REQUIRED = {"text": "text", "doc_id": "doc", "quote": "quote"}


def read_proposals(path: Path) -> list[tuple[int, Proposal]]:
    """Each with the line on which it starts. The objects may also be in a JSON list, or take several lines."""
    raw = read_argument(path, MAX_BYTES)
    text, is_doubtful = decode(raw, markup=False)
    if is_doubtful:
        raise UsageError(f"{path} is in an uncertain encoding; save it as UTF-8")
    found = [(line, _proposal(value, f"{path}:{line}")) for line, value in _values(text, path)]
    if not found:
        raise UsageError(f"{path} has no claim")
    return found


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    decoder, line, start = json.JSONDecoder(parse_float=str, parse_int=str), 1, 0
    while start < len(text):
        end = start + 1
        if not (text[start].isspace() or text[start] in "[,]"):
            try:
                value, end = decoder.raw_decode(text, start)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "nested too deeply").removesuffix(" at")
                raise UsageError(f"{path}:{line}: this is not JSON ({cause}); each line is one object") from None
            yield line, value
        line, start = line + text.count("\n", start, end), end


def _proposal(value: Any, place: str) -> Proposal:
    if not isinstance(value, dict):
        raise UsageError(f"{place}: a claim is an object with text, doc and quote")
    given: dict[str, Any] = {}
    for key, member in sorted(value.items()):  # So a `doc_id` comes before a `url`, and wins.
        if key not in _FIELDS:
            hint = "".join(f'; did you mean "{each}"?' for each in get_close_matches(key.lower(), _FIELDS, 1))
            raise UsageError(f'{place}: unknown key "{key[:100]}"{hint}')
        if not isinstance(member, str | None):
            raise UsageError(f'{place}: "{key}" must be text')
        if member:
            given.setdefault(_FIELDS[key], member)
    if lacking := [key for name, key in _REQUIRED.items() if name not in given]:
        raise UsageError(f'{place}: the claim has no "{lacking[0]}"')
    return Proposal(**given)
