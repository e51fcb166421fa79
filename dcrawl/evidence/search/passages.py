"""Cutting text into passages, and reducing words to the form in which they are compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from heapq import nlargest
from math import log

from dcrawl.audit.quotes import UNSPACED

LENGTH = 600  # characters; about the 128 tokens that a small embedding model reads
_BREAKS = (re.compile(r"[.!?:]\n|\n\n"), re.compile(r"[.!?]\s|[。！？\n]"), re.compile(r"\s"))
_ACCENT = re.compile("[\u0300-\u036f]")
_STROKED = str.maketrans({"đ": "d", "ł": "l", "ø": "o", "ı": "i", "æ": "ae", "œ": "oe"})
# Python's \w leaves out the vowel signs of Indic scripts, which would cut their words apart.
_WORD = re.compile(f"[{UNSPACED}]|(?:[^\\W_{UNSPACED}]|[\u0900-\u0963\u0971-\u0dff])+")
STOP_WORDS = frozenset(
    "a an and are as at be by can did do does for from has have how i if in is it its me my of on or so that the their "
    "there this to was were what when where which who why will with".split()
)


def passages(text: str) -> Iterator[str]:
    """Unaltered pieces, so any part of one can be quoted."""
    return (text[start:end] for start, end in spans(text))


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each passage starts and ends. It ends with a paragraph or sentence if it can."""
    start = 0
    while start < len(text):
        end = start + LENGTH
        if end < len(text):
            ends = ([found.end() for found in kind.finditer(text, start + LENGTH // 2, end)] for kind in _BREAKS)
            end = next(filter(None, ends), [end])[-1]
        piece = text[start:end]
        if piece.strip():
            yield start + len(piece) - len(piece.lstrip()), start + len(piece.rstrip())
        start = end


def words(text: str) -> list[str]:
    """In lower case, with their accents. In a script without spaces, each character counts as a word."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def bare(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word))).translate(_STROKED)


def key_words(text: str) -> list[str]:
    every = list(dict.fromkeys(words(text)))
    return [word for word in every if word not in STOP_WORDS] or every


def nearest(quote: str, text: str) -> str:
    """The sentences of a text that are most like a quote."""
    starts = [0, *(found.end() for found in _BREAKS[1].finditer(text)), len(text)]
    wanted, candidates = set(map(bare, words(quote))), list[str]()
    for number, start in enumerate(starts[:-1]):
        ends = starts[number + 1 : number + 30]
        end = next((end for end in ends if end - start >= 0.8 * len(quote)), ends[-1])
        candidates += passages(text[start:end]) if end - start > LENGTH + len(quote) else [text[start:end].strip()]
    shared = {each: wanted & set(map(bare, words(each))) for each in candidates if each}
    counts = Counter(word for found in shared.values() for word in found)
    # A word that is all over the text says little about which sentence was meant.
    weights = {word: log(1 + len(shared) / count) for word, count in counts.items()}
    whole = sum(weights.values()) or 1
    share = {each: sum(weights[word] for word in sorted(found)) / whole for each, found in shared.items()}
    likely = nlargest(10, share, key=share.__getitem__)
    return max(
        likely, key=lambda each: share[each] + SequenceMatcher(None, quote, each, autojunk=False).ratio(), default=""
    )
