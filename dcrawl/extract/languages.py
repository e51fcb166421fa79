"""A text's language."""

import re

from resiliparse.parse.lang import detect_fast

_PRIMARY_SUBTAG = re.compile(r"([a-z]{2,3})(?:[-_]|$)")
_SCRIPTS = (("ja", r"[\u3040-\u30ff]"), ("ko", r"[\uac00-\ud7af]"), ("zh", r"[\u4e00-\u9fff]"))
_SAMPLE = 2000
_MIN_CHARACTERS = 40


def language_of(declared: str | None, text: str | None) -> str | None:
    """The ISO 639 code that the source declares, else the one detected in the text, else None."""
    tag = _PRIMARY_SUBTAG.match((declared or "").strip().lower())
    if tag and tag[1] not in ("und", "mul", "zxx"):
        return tag[1]
    sample = (text or "")[:_SAMPLE]
    # The detector compares letter patterns, which tell it little about these scripts.
    for language, script in _SCRIPTS:
        if len(re.findall(script, sample)) > len(sample) / 6:
            return language
    if len(sample) < _MIN_CHARACTERS:
        return None
    language, _ = detect_fast(sample)
    return None if language == "unknown" else language
