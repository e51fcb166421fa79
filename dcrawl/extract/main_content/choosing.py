"""From each block's chance of being main content to the blocks that are kept."""

import re
from typing import Literal, NamedTuple

import numpy as np

from dcrawl.extract.main_content.outline import Marks, Numbers, Outline
from dcrawl.extract.main_content.regions import Regions
from dcrawl.extract.text.blocks import BlockKind

Comments = Literal["auto", True, False]

_PLAIN_PAGE = 30  # distinct class names of containers; nineteen in twenty of the model's pages have more
_DENSE = 0.75  # the F1 from which one container is taken for the content's body
_LEAST_IN_BODY, _LEAST_FOR_HEADING = 0.2, 0.05  # chances
_MOST_OF_LIST = 0.6
_LONGEST_QUESTION, _LEAST_MISSED = 2000, 500  # characters of prose


class KeptBlocks(NamedTuple):
    """Which of an outline's blocks are kept."""

    kept: Marks
    is_uncertain: bool  # whether much prose that may be content was left out


def choose(outline: Outline, learned: Numbers, comments: Comments = "auto") -> KeptBlocks:
    regions = Regions(outline)
    is_thread = comments is True or (comments == "auto" and _is_discussion(outline, regions))
    is_eligible = ~(regions.margin | regions.hidden) & (is_thread | ~regions.comment)
    chances = _with_markup(outline, regions, learned, is_eligible)
    if comments is False or (
        not is_thread and _is_article(outline) and outline.prose[is_eligible].sum() > _LEAST_MISSED
    ):
        chances = chances * ~regions.comment
    mass = chances * outline.size
    if mass[regions.hidden].sum() < mass.sum() / 4:  # Else scripts are to show the page.
        chances = chances * ~regions.hidden
    kept = chances >= min(_threshold(outline, chances), chances.max())
    kept = _without_gaps(outline, regions, kept, chances, is_eligible)
    if is_thread:
        kept |= regions.comment & is_eligible & (outline.prose > 0)
    return KeptBlocks(kept, _is_much_left_out(outline, regions, kept, is_eligible))


def _is_discussion(outline: Outline, regions: Regions) -> bool:
    """Whether the comments are the content: the page does not call itself an article, and has little else."""
    own = outline.prose[~(regions.comment | regions.margin | regions.hidden)].sum()
    return bool(not _is_article(outline) and own < min(outline.prose[regions.comment].sum(), _LONGEST_QUESTION))


def _is_article(outline: Outline) -> bool:
    declared = " ".join(outline.head.declared).lower()
    return bool(re.search("article|blogposting", declared)) and not re.search("forum|question|discourse", declared)


def _with_markup(outline: Outline, regions: Regions, learned: Numbers, is_eligible: Marks) -> Numbers:
    """The model has learned from large sites. The plainer a page is, the more it is taken at its markup's word."""
    in_main = regions.main & is_eligible
    is_content = (
        in_main
        if outline.prose[in_main].sum() >= outline.prose[is_eligible].sum() / 3 and in_main.any()
        else is_eligible
    )
    if not is_content.any():
        is_content = ~regions.hidden
    plainness = np.exp(-((len({each.names for each in outline.containers}) / _PLAIN_PAGE) ** 3))
    chances: Numbers = plainness * is_content + (1 - plainness) * learned
    return chances


def _threshold(outline: Outline, chances: Numbers) -> float:
    """The one with the best expected F1, which is half of that F1."""
    order = np.argsort(-chances, kind="stable")
    right = np.cumsum((chances * outline.size)[order])
    return float((right / (np.cumsum(outline.size[order]) + right[-1])).max())


def _without_gaps(outline: Outline, regions: Regions, kept: Marks, chances: Numbers, is_eligible: Marks) -> Marks:
    """A missing step, warning or line of code misleads more than a stray line does."""
    held, size = outline.sums(outline.size * kept), outline.sums(outline.size * (kept | is_eligible))
    fit = 2 * held / (size + held[0])
    body = int(np.argmax(fit * (outline.end - outline.start > 1)))
    order = np.arange(outline.count)
    in_body = (outline.start[body] <= order) & (order < outline.end[body]) & is_eligible & (fit[body] > _DENSE)
    is_between = np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    is_exact = outline.is_kind(BlockKind.CODE, BlockKind.FORMULA, BlockKind.TABLE) & (outline.link_share < 0.9)
    filled: Marks = kept | in_body & (is_exact | regions.note | is_between & (chances > _LEAST_IN_BODY))

    is_list = np.array([each.tag in ("ul", "ol", "dl") for each in outline.containers])
    is_mostly_kept = is_list & (outline.sums(filled) > _MOST_OF_LIST * (outline.end - outline.start))
    filled |= is_eligible & (outline.inherited(is_mostly_kept) > 0)
    is_heading = outline.level > 1
    for place in np.flatnonzero(outline.level == 1):  # The page's title has a column of its own.
        is_heading[place] = outline.texts[place].lower() not in outline.head.title
    for _ in range(2):  # A heading belongs to what follows it, which may be a lower heading.
        is_above = is_heading[:-1] & ((outline.level[1:] == 0) | (outline.level[1:] > outline.level[:-1]))
        filled[:-1] |= is_above & filled[1:] & is_eligible[:-1] & (chances[:-1] > _LEAST_FOR_HEADING)
    return filled


def _is_much_left_out(outline: Outline, regions: Regions, kept: Marks, is_eligible: Marks) -> bool:
    left_out = outline.prose[is_eligible & ~kept].sum()
    return bool(left_out > max(outline.size[kept].sum() / 2, _LEAST_MISSED))
