"""A page's text blocks, and where each stands in it."""

from dataclasses import dataclass, field

from dcrawl.extract.tables import FoundTable
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.extract.text.elements import Visibility


@dataclass(slots=True)
class Container:
    """An element that holds blocks: those from `start` up to `end`."""

    tag: str
    names: str  # its classes, id and role
    parent: int  # its place among the containers; the first is the page, and its own parent
    visibility: Visibility  # the lowest of its own and its ancestors'
    start: int
    end: int = 0
    is_anchor: bool = False  # whether its name is only an id, which may come from its heading


@dataclass(slots=True)
class Placement:
    """What the markup says about one block."""

    container: int
    links: int = 0
    linked: int = 0  # characters in links
    inline_names: str = ""  # the tags and classes of its first few inline elements
    is_uncertain: bool = False  # whether something in it could not be read faithfully


@dataclass(slots=True)
class PageLayout:
    """All of a page's blocks, with a placement for each, and its containers in the order in which they open."""

    blocks: list[TextBlock] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    tables: list[FoundTable] = field(default_factory=list)  # if they were asked for; also those used for layout

    def shown(self) -> list[int]:
        """The places of the blocks that a reader can get to see."""
        containers, hidden = self.containers, Visibility.HIDDEN
        return [n for n, each in enumerate(self.placements) if containers[each.container].visibility is not hidden]
