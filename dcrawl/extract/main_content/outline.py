"""A page's blocks and containers as arrays."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.text.blocks import BlockKind
from dcrawl.extract.text.layout import PageLayout

Numbers = NDArray[np.float64]
Places = NDArray[np.intp]
Marks = NDArray[np.bool_]

_DECLARED_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w{1,40})"')
_DESCRIBING = 'meta[name="description" i], meta[property="og:description"]'
_DECLARING = 'meta[property="og:type"], meta[name="generator" i]'


class PageHead:
    """What a page says of itself. Its address is not used, so that copies of a page have the same text."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        title = tree.css_first("title")
        self.title = " ".join(title.text().lower().split()) if title else ""
        head = tree.head or tree
        self.descriptions = [" ".join((tag.attributes.get("content") or "").split()) for tag in head.css(_DESCRIBING)]
        self.declared = [tag.attributes.get("content") or "" for tag in head.css(_DECLARING)]
        for script in tree.css('script[type="application/ld+json"]'):
            self.declared += _DECLARED_TYPE.findall(script.text())


class Outline:
    """Only the blocks that have text. Sums over containers and over ancestors each take one pass."""

    def __init__(self, layout: PageLayout, head: PageHead) -> None:
        self.head = head
        has_text = [bool(block.text) for block in layout.blocks]
        self.places: Places = np.flatnonzero(has_text)  # among all the layout's blocks
        self.blocks = [block for block in layout.blocks if block.text]
        self.placements = [each for each, is_kept in zip(layout.placements, has_text, strict=True) if is_kept]
        self.texts = [block.text for block in self.blocks]
        self.containers = layout.containers
        self.count = len(self.blocks)

        before = np.concatenate([[0], np.cumsum(has_text)]).astype(np.intp)
        self.start: Places = before[[each.start for each in self.containers]]
        self.end: Places = before[[each.end for each in self.containers]]
        self.parent: Places = np.array([each.parent for each in self.containers])
        self.own: Places = np.array([each.container for each in self.placements], np.intp)

        self.size = numbers(map(_size, self.texts))
        linked = numbers(each.linked for each in self.placements) / numbers(map(len, self.texts))
        self.link_share: Numbers = np.minimum(linked, 1)
        self.kind: Places = np.array([block.kind.value for block in self.blocks], np.intp)
        self.level = numbers(block.level for block in self.blocks)
        self.prose: Numbers = np.maximum(self.size * (1 - self.link_share) - 40, 0) * (self.level == 0)
        self.heading: Places = np.maximum.accumulate(np.where(self.level > 0, np.arange(self.count), 0))
        self.ancestors = self._ancestors()
        self.sibling_group, self.group = self._groups()

    def is_kind(self, *kinds: BlockKind) -> Marks:
        return np.isin(self.kind, [kind.value for kind in kinds])

    def within(self, container: int) -> Marks:
        order = np.arange(self.count)
        is_within: Marks = (self.start[container] <= order) & (order < self.end[container])
        return is_within

    def sums(self, values: NDArray[Any]) -> Numbers:
        """For each container, the sum over its blocks."""
        running = np.concatenate([[0.0], np.cumsum(values)])
        sums: Numbers = running[self.end] - running[self.start]
        return sums

    def inherited(self, values: NDArray[Any]) -> Numbers:
        """For each block, the sum over the containers that it is in."""
        steps = np.bincount(self.start, values, self.count + 1) - np.bincount(self.end, values, self.count + 1)
        return np.cumsum(steps[:-1]).round(6)

    def group_sums(self, values: NDArray[Any]) -> Numbers:
        """For each block, the sum over those that are marked up as it is."""
        return np.bincount(self.group, values)[self.group].astype(np.float64)

    def _ancestors(self) -> list[Places]:
        """For each block: the three nearest containers that each hold more; the nearest of some size; the widest
        that has under half of the prose."""
        length, prose = self.end - self.start, self.sums(self.prose + self.size / 10)
        wider = self.nearest(length[self.parent] > length)  # itself or a wrapper of it
        near = [self.nearest(length > 1)[self.own]]
        for _ in range(2):
            near.append(self.parent[wider[near[-1]]])
        sized = self.nearest(self.sums(self.size) > 1500)[near[0]]
        return [*near, sized, self.nearest(prose[self.parent] > prose[0] / 2)[self.own]]

    def nearest(self, is_wanted: Marks) -> Places:
        """For each container, itself or its nearest ancestor that is wanted; else the page."""
        found = np.where(is_wanted, np.arange(len(self.parent)), self.parent)
        while ((further := found[found]) != found).any():
            found = further
        return found

    def _groups(self) -> tuple[Numbers, Places]:
        """How many like siblings each container has; and a number for each block's path from the root."""
        paths: dict[tuple[int, str, str], int] = {}
        path_of = [0] * len(self.containers)
        for place, each in enumerate(self.containers):
            first_name = each.names.partition(" ")[0].rstrip("0123456789")
            path_of[place] = paths.setdefault((path_of[each.parent], each.tag, first_name), len(paths))
        siblings = list(zip(self.parent.tolist(), path_of, strict=True))
        alike = Counter(siblings)
        return numbers(map(alike.__getitem__, siblings)), np.array(path_of, np.intp)[self.own]


def numbers(values: Iterable[float]) -> Numbers:
    return np.fromiter(values, np.float64)


def _size(text: str) -> float:
    """In characters, of which a Chinese or Japanese one says as much as several Latin ones."""
    is_dense = not text.isascii() and text[len(text) // 2] >= "\u2e80" and text.count(" ") * 12 < len(text)
    return len(text) * 2.5 if is_dense else len(text)
