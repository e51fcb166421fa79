"""Reading the JSON object out of a chat completion."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import from_json

_REASONING = re.compile(r"(?s)\A.*</think(?:ing)?>|\A\s*<think(?:ing)?>.*")
_TRIES = 20  # opening braces, in what a model says before its object


class Completion(NamedTuple):
    """What a model said, less its reasoning."""

    content: str
    is_cut: bool  # by the limit on tokens
    prompt_tokens: int


def read_completion(text: str) -> Completion | None:
    """None if it is no completion. Some servers report an error with status 200."""
    try:
        reply = json.loads(text)
        choice = reply["choices"][0]
        content = choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(map(_text_part, content))
        used = reply["usage"].get("prompt_tokens") if isinstance(reply.get("usage"), dict) else 0
        is_cut = choice.get("finish_reason") == "length"
        return Completion(_REASONING.sub("", content), is_cut, used if isinstance(used, int) else 0)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def list_in(completion: Completion, name: str) -> list[Any] | None:
    """The list under `name`. Models put a sentence or a code fence around the object, and may be cut off inside it."""
    content, decoder = completion.content, json.JSONDecoder(strict=False)
    for start in islice(re.finditer("{", content), _TRIES):
        with suppress(ValueError, RecursionError):
            if isinstance(found := decoder.raw_decode(content, start.start())[0].get(name), list):
                return found
        with suppress(ValueError, TypeError):
            partial = from_json(content[start.start() :], allow_partial=True) if completion.is_cut else {}
            if isinstance(found := partial.get(name), list):
                return found[:-1] or None  # The last may lack its end.
    return None


def _text_part(part: Any) -> str:
    if isinstance(part, str):
        return part
    return str(part.get("text") or "") if part.get("type", "text") in ("text", "output_text") else ""
