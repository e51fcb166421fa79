"""An HTML list while it is read, and the markers that a browser gives its items."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Self

from selectolax.lexbor import LexborNode

from dcrawl.extract.text.blocks import BULLET, Indent
from dcrawl.extract.text.elements import Attributes, has_markers, is_undisplayed, numbering_of, whole_number
from dcrawl.extract.text.notation import list_number


@dataclass(slots=True)
class OpenList:
    """What is known of a list while it is read."""

    numbers: Iterator[int] | None  # None for bullets
    kind: str = "1"
    step: int = 1
    has_markers: bool = True
    item: Indent | None = None  # the last

    @classmethod
    def of(cls, node: LexborNode, tag: str, attributes: Attributes) -> Self:
        if tag != "ol":
            return cls(None, has_markers=has_markers(attributes))
        step = -1 if "reversed" in attributes else 1
        first = 1 if step > 0 else sum(item.tag == "li" for item in node.iter())
        numbers = count(whole_number(attributes.get("start"), first), step)
        return cls(numbers, numbering_of(attributes), step, has_markers(attributes))

    def next_marker(self, attributes: Attributes) -> str | None:
        """That of the next item, which has these attributes."""
        if self.numbers is None:
            return BULLET if self.has_markers else None
        if "value" in attributes:
            self.numbers = count(whole_number(attributes["value"], next(self.numbers)), self.step)
        if not self.has_markers or is_undisplayed(attributes):
            return None
        number = list_number(next(self.numbers), self.kind)
        return f"{number}." if has_markers(attributes) else None
