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
_LEAST_IN_BODY, _LEAST_FOR_HEADING = 0.25, 0.05  # chances
_MOST_OF_LIST, _MOST_OF_CONTENT = 0.6, 0.9
_SOME_PROSE, _LONGEST_QUESTION = 500, 2000  # characters
_MOST_EXPECTED_LOSS = 0.2


class KeptBlocks(NamedTuple):
    """Which of an outline's blocks are kept."""

    kept: Marks
    is_uncertain: bool  # whether much that may be content was left out


def choose(outline: Outline, learned: Numbers, comments: Comments = "auto") -> KeptBlocks:
    regions = Regions(outline)
    is_eligible = ~(regions.margin | regions.hidden)
    chances = _with_markup(outline, regions, learned, is_eligible)
    has_comments = _are_comments_content(outline, regions, chances, is_eligible) if comments == "auto" else comments
    if has_comments is False:
        chances = chances * ~regions.comment
    if not has_comments:
        is_eligible &= ~regions.comment
    mass = chances * outline.size
    for unwanted in (regions.hidden, regions.margin & (outline.link_share > 0.8) | regions.boilerplate):
        if mass[unwanted].sum() < mass.sum() / 4:  # Else scripts are to show the page, or it is a list of links.
            chances = chances * ~unwanted
    kept = (chances >= min(_threshold(outline, chances), chances.max())) & (chances > 0)
    kept = _without_gaps(outline, regions, kept, chances, is_eligible)
    # A short reply is marked up as the long ones are; a reply's buttons and dates are not.
    kept |= regions.comment & is_eligible & (outline.group_sums(outline.prose) > 0) & (outline.link_share < 0.5)
    kept |= _short_replies(outline, regions, kept, has_comments)
    kept = _with_lists_and_headings(outline, kept, chances, is_eligible)
    return KeptBlocks(kept, _is_much_left_out(outline, kept, chances, is_eligible))


def _with_markup(outline: Outline, regions: Regions, learned: Numbers, is_eligible: Marks) -> Numbers:
    """The model has learned from large sites. The plainer a page is, the more it is taken at its markup's word."""
    in_main = regions.main & is_eligible
    is_main_sound = in_main.any() and outline.prose[in_main].sum() >= outline.prose[is_eligible].sum() / 3
    is_content = in_main if is_main_sound else is_eligible if is_eligible.any() else ~regions.hidden
    plainness = np.exp(-((len({each.names for each in outline.containers}) / _PLAIN_PAGE) ** 3))
    chances: Numbers = plainness * is_content + (1 - plainness) * learned
    return chances


def _are_comments_content(outline: Outline, regions: Regions, chances: Numbers, is_eligible: Marks) -> bool | None:
    """Yes under a short opening, and no under a text that says that it is an article. None leaves it to the model."""
    declared = " ".join(outline.head.declared).lower()
    is_own = is_eligible & ~regions.comment
    if re.search("forum|question|discourse", declared):
        return None
    if re.search("article|blogposting", declared):
        return False if (outline.prose * chances)[is_own].sum() > _SOME_PROSE else None
    longest = np.clip(outline.prose[regions.comment].sum(), _SOME_PROSE / 2, _LONGEST_QUESTION)
    return True if outline.prose[is_own].sum() < longest else None


def _threshold(outline: Outline, chances: Numbers) -> float:
    """The one with the best expected F1, which is half of that F1."""
    order = np.argsort(-chances, kind="stable")
    right = np.cumsum((chances * outline.size)[order])
    return float((right / (np.cumsum(outline.size[order]) + right[-1])).max())


def _without_gaps(outline: Outline, regions: Regions, kept: Marks, chances: Numbers, is_eligible: Marks) -> Marks:
    """A missing warning, table or line of code misleads more than a stray line does."""
    held, size = outline.sums(outline.size * kept), outline.sums(outline.size * (kept | is_eligible))
    has_several = outline.end - outline.start > 1
    fit = 2 * held / (size + held[0] + 1)
    body = int(np.argmax(fit * has_several))
    in_body = outline.within(body) & (fit[body] > _DENSE)
    is_between = np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    # Containers come before those that they hold, so the last that has most of the content is the smallest.
    has_most = (held >= _MOST_OF_CONTENT * held[0]) & has_several
    around = outline.within(int(np.flatnonzero(has_most).max(initial=0)))
    has_header = np.array([block.has_header for block in outline.blocks])
    is_exact = outline.is_kind(BlockKind.CODE, BlockKind.FORMULA, BlockKind.TABLE) & (outline.link_share < 0.5)
    is_wanted = around & is_exact | (in_body | is_between) & has_header
    is_wanted |= in_body & (regions.note | is_between & (chances > _LEAST_IN_BODY))
    is_wanted |= regions.tab & is_between
    is_wanted |= regions.post & (outline.prose == 0) & _is_like_kept(outline, kept)
    filled: Marks = kept | is_wanted & is_eligible
    return filled


def _short_replies(outline: Outline, regions: Regions, kept: Marks, has_comments: bool | None) -> Marks:
    """At any depth, the paragraphs in an element like those of the kept replies; if none is long, in any."""
    is_paragraph = np.array([each.tag == "p" and not each.names for each in outline.containers])[outline.own]
    found: Marks = regions.comment & is_paragraph & ~(regions.margin | regions.hidden) & (outline.link_share < 0.5)
    if not outline.prose[found].any():
        return found & bool(has_comments)
    holders = np.array([each.names for each in outline.containers], object)[outline.parent[outline.own]]
    names = set(holders[found & kept]) - {""}
    found &= (outline.prose == 0) & np.fromiter(map(names.__contains__, holders), np.bool_)
    return found


def _is_like_kept(outline: Outline, kept: Marks) -> Marks:
    """Whether most of the text that is marked up as a block is, is kept."""
    share = outline.group_sums(outline.size * kept) / outline.group_sums(outline.size)
    is_alike: Marks = (share > _DENSE) & (outline.group_sums(kept) > 1)
    return is_alike


def _with_lists_and_headings(outline: Outline, kept: Marks, chances: Numbers, is_eligible: Marks) -> Marks:
    """A list that is mostly kept is kept whole. A heading belongs to what follows it, which may be a lower heading."""
    is_list = np.array([each.tag in ("ul", "ol", "dl") for each in outline.containers])
    is_mostly_kept = is_list & (outline.sums(kept) > _MOST_OF_LIST * (outline.end - outline.start))
    whole: Marks = kept | is_eligible & (outline.inherited(is_mostly_kept) > 0)
    level = outline.level
    is_heading = (level > 0) & is_eligible & (chances > _LEAST_FOR_HEADING)
    for place in np.flatnonzero(level == 1):  # The page's title has a column of its own.
        is_heading[place] &= outline.texts[place].lower() not in outline.head.title
    is_above = is_heading[:-1] & ((level[1:] == 0) | (level[1:] > level[:-1]))
    for _ in range(2):
        whole[:-1] |= is_above & whole[1:]
    return whole


def _is_much_left_out(outline: Outline, kept: Marks, chances: Numbers, is_eligible: Marks) -> bool:
    """By the prose that nothing marks as a margin, or by how much content the model expects among the rest."""
    mass = chances * outline.size
    left_out = outline.prose[is_eligible & ~kept].sum()
    is_likely = mass[~kept].sum() > max(mass.sum() * _MOST_EXPECTED_LOSS, _SOME_PROSE / 2)
    return bool(is_likely or left_out > max(outline.size[kept].sum() / 2, _SOME_PROSE))
