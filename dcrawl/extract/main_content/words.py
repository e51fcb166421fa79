"""The words by which a page, a container and a block are known, and what a linear model makes of them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dcrawl.extract.main_content.outline import Numbers, Outline, numbers

PAGE_TYPES = ("article", "documentation", "service", "forum", "collection", "listing", "product")

_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}")
_TEXT_WORD = re.compile(r"[^\W\d_]+|[$€£©%@|→»★]")
_OPENING = 60  # characters of a block


@lru_cache(maxsize=8192)
def name_words(names: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _NAME_WORD.findall(names[:300]))


def text_words(text: str) -> frozenset[str]:
    return frozenset(_TEXT_WORD.findall(text[:_OPENING].lower()))


def container_names(outline: Outline) -> list[str]:
    """The classes of `body` describe the page, and not where a block stands."""
    return ["" if each.tag == "body" else each.names for each in outline.containers]


def own_names(outline: Outline) -> list[str]:
    names = container_names(outline)
    return [f"{names[each.container]} {each.inline_names}" for each in outline.placements]


def page_words(outline: Outline) -> frozenset[str]:
    declared = {f"#{word}" for each in outline.head.declared for word in name_words(each)}
    body = {f".{word}" for each in outline.containers[1:2] for word in name_words(each.names)}
    return frozenset(declared | body).union(*map(name_words, {each.names for each in outline.containers}))


def share_of(word: str, words: frozenset[str]) -> float:
    """How much one of some words counts. Many words weigh little more than a few, and a page's own claims most."""
    return 0.5 if word[0] == "#" else float(len(words) ** -0.5)


class WordScores(NamedTuple):
    """Positive for what tends to be main content."""

    containers: Numbers
    own: Numbers  # for each block, by the names of its container and its inline elements
    texts: Numbers
    page_type: Numbers  # the chance of each of PAGE_TYPES


class Lexicon:
    """The weights of words."""

    def __init__(self, weights: Mapping[str, Mapping[str, float]], types: Mapping[str, Sequence[float]]) -> None:
        self._containers, self._own, self._texts = weights["containers"], weights["own"], weights["texts"]
        self._types = types

    def scores(self, outline: Outline) -> WordScores:
        return WordScores(
            _by_names(container_names(outline), self._containers),
            _by_names(own_names(outline), self._own),
            numbers(_score(text_words(text), self._texts) for text in outline.texts),
            self._page_type(page_words(outline)),
        )

    def _page_type(self, words: frozenset[str]) -> Numbers:
        known = sorted(words & self._types.keys())
        weights = np.array([self._types[""], *map(self._types.__getitem__, known)])
        odds: Numbers = np.exp(np.array([1, *(share_of(word, words) for word in known)]) @ weights)
        return odds / float(odds.sum())


def _by_names(names: Iterable[str], weights: Mapping[str, float]) -> Numbers:
    listed = list(names)
    scores = {each: _score(name_words(each), weights) for each in set(listed)}
    return numbers(map(scores.__getitem__, listed))


def _score(words: frozenset[str], weights: Mapping[str, float]) -> float:
    """The weights are whole hundredths, so their sum is the same in any order."""
    return float(sum(filter(None, map(weights.get, words))) / 100 * len(words) ** -0.5) if words else 0.0
