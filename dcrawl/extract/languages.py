"""A text's language."""

import re
from functools import cache
from typing import Any

_PRIMARY_SUBTAG = re.compile(r"([a-z]{2,3})(?:[-_]|$)")
_NO_LANGUAGE = ("und", "mul", "zxx")
_ENGLISH = frozenset("the and of that with this from which are not be it or if can when have has its you".split())
_SAMPLE = 1000
_LEAST_BYTES = 40
_LEAST_CONFIDENCE = 0.6


def language_of(declared: str | None, text: str | None) -> str | None:
    """The ISO 639 code that the source declares, else the one detected in the text, else None."""
    tag = _PRIMARY_SUBTAG.match((declared or "").strip().lower())
    if tag and tag[1] not in _NO_LANGUAGE:
        return tag[1]
    sample = (text or "")[:_SAMPLE]
    if len(sample.encode(errors="replace")) < _LEAST_BYTES:
        return None
    # Its small words give English away, which spares most runs the model's half second and 100 MB.
    english = [word for word in sample.lower().split() if word in _ENGLISH]
    if len(set(english)) >= 2 and len(english) > len(sample.split()) / 10:
        return "en"
    language, confidence = _identifier().classify(sample)
    return str(language) if confidence >= _LEAST_CONFIDENCE and language not in _NO_LANGUAGE else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
