"""Keeping from a model the lines of a page that are plainly addressed to one.

It knows only common English wordings. What a model can do when it is swayed is bounded elsewhere.
"""

import re
import unicodedata
from itertools import pairwise

from dcrawl.evidence.claims.context import sentence_ends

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
    return "\n".join(_cut(line) if _ADDRESSED.search(_plain(line)) else line for line in text.split("\n"))


def _cut(line: str) -> str:
    """From the sentence that addresses a model to the end of the line, since the order itself follows."""
    sentences = pairwise([0, *sentence_ends(line)])
    return line[: next((start for start, end in sentences if _ADDRESSED.search(_plain(line[start:end]))), 0)] + WITHHELD


def _plain(line: str) -> str:
    visible = (each for each in unicodedata.normalize("NFKC", line) if unicodedata.category(each) != "Cf")
    return " ".join("".join(visible).casefold().split())
