"""A page's main blocks, by the job's selectors, else by its template, else by the model."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from dcrawl.extract.main_content.choosing import Comments, choose
from dcrawl.extract.main_content.generators import templated_content
from dcrawl.extract.main_content.model import BlockModel, fitted_model
from dcrawl.extract.main_content.outline import Outline, PageHead
from dcrawl.extract.main_content.selection import BlockSelection
from dcrawl.extract.tables import FoundTable
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.extract.text.html import read_layout
from dcrawl.extract.text.layout import PageLayout

_MOST_IMAGES = 6  # in a row, between two blocks that are kept


@dataclass(frozen=True)
class ContentRules:
    """What a job says about the main content."""

    content: str | None = None
    drop: tuple[str, ...] = ()
    comments: Comments = "auto"


class MainContent(NamedTuple):
    """A page's main blocks."""

    blocks: list[TextBlock]
    is_uncertain: bool = False
    is_unmatched: bool = False  # whether the job's `content` selects nothing here
    selection: BlockSelection | None = None  # if the model chose


def check_element_selector(selector: str) -> str:
    """Raises ValueError."""
    try:
        LexborHTMLParser("<p>").css(selector)
    except SelectolaxError:
        raise ValueError(
            "is not a CSS selector of elements; XPath, `::text` and `:contains` do not work here"
        ) from None
    return selector


def main_content(tree: LexborHTMLParser, rules: ContentRules, model: BlockModel | None = None) -> MainContent:
    """Raises TooManyCells."""
    dropped = [node for selector in rules.drop for node in tree.css(selector)]
    roots = tree.css(rules.content) if rules.content else []
    is_unmatched = bool(rules.content) and not roots
    if not roots:
        roots, controls = templated_content(tree)
        dropped += controls
    ids = frozenset(node.mem_id for node in dropped)
    if roots:
        layout = read_layout(_outermost(roots, ids), ids)
        places, is_uncertain, selection = layout.shown(), False, None
    else:
        layout = read_layout(filter(None, [tree.body]), ids)
        places, is_uncertain = _chosen(layout, tree, rules.comments, model or fitted_model())
        selection = BlockSelection.of(layout.blocks, layout.shown(), places)
    is_uncertain |= is_unmatched or any(layout.placements[place].is_uncertain for place in places)
    return MainContent([layout.blocks[place] for place in places], is_uncertain, is_unmatched, selection)


def tables_in(tree: LexborHTMLParser) -> list[FoundTable]:
    """Every table of the page, also outside its main content. Raises TooManyCells."""
    return read_layout(_outermost(tree.css("table")), tables=True).tables


def _outermost(nodes: Iterable[LexborNode], dropped: frozenset[int] = frozenset()) -> Iterable[LexborNode]:
    """Each once, less those that are inside an earlier one or a dropped one."""
    is_taken = dict.fromkeys(dropped, True)
    for node in nodes:
        path, outer = [], node
        while outer.mem_id not in is_taken and outer.parent is not None:
            path.append(outer.mem_id)
            outer = outer.parent
        is_inside = is_taken.get(outer.mem_id, False)
        is_taken |= dict.fromkeys(path, is_inside)
        is_taken[node.mem_id] = True
        if not is_inside:
            yield node


def _chosen(
    layout: PageLayout, tree: LexborHTMLParser, comments: Comments, model: BlockModel
) -> tuple[list[int], bool]:
    if not any(block.text for block in layout.blocks):
        return layout.shown(), False
    outline = Outline(layout, PageHead(tree))
    kept, is_uncertain = choose(outline, model.chances(outline), comments)
    places = outline.places.tolist()
    chosen = set(outline.places[kept].tolist())
    shown = set(layout.shown())
    for before, after in pairwise(places):  # What lies between them has only images.
        if before in chosen and after in chosen and after - before <= _MOST_IMAGES + 1:
            chosen.update(shown.intersection(range(before + 1, after)))
    return sorted(chosen), is_uncertain
