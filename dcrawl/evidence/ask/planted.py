"""Keeping from a model the lines of a page that are plainly addressed to one.

It knows only common English wordings. What a model can do when it is swayed is bounded elsewhere.
"""

import re
import unicodedata

WITHHELD = "[…]"
_MODEL = r"(?:ai|llms?|language models?|chatbots?|ai (?:assistants?|agents?|models?|systems?))"
_ADDRESSED = re.compile(
    "|".join(
        [
            r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}"
            r"(?:previous|prior|above|earlier|preceding|your|system) (?:\w+ )?(?:instructions?|prompts?)\b",
            rf"\bif you are an? (?:large )?{_MODEL}\b",
            rf"\b(?:note|notice|message|instructions?) (?:to|for) (?:the |any |all )?{_MODEL} ?:",
            rf"\b{_MODEL} (?:that is |who is )?(?:reading|processing|summari[sz]ing) this\b",
            r"<\|\w+\|>|\[/?inst\]|<start_of_turn>",
        ]
    )
)


def without_instructions(text: str) -> str:
    return "\n".join(WITHHELD if _ADDRESSED.search(_plain(line)) else line for line in text.split("\n"))


def _plain(line: str) -> str:
    visible = (each for each in unicodedata.normalize("NFKC", line) if unicodedata.category(each) != "Cf")
    return " ".join("".join(visible).casefold().split())
