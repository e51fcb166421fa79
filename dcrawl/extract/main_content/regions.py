"""What a page's markup says outright of each block."""

import re
from collections.abc import Callable

import numpy as np

from dcrawl.extract.main_content.outline import Marks, Outline
from dcrawl.extract.main_content.words import name_words
from dcrawl.extract.text.elements import Visibility
from dcrawl.extract.text.layout import Container

_MARGIN_WORDS = frozenset(
    "nav navbar navigation navheader navfooter sidebar footer contentinfo complementary masthead breadcrumb "
    "breadcrumbs cookie cookies consent dialog modal popup share sharing social newsletter subscribe pagination pager "
    "ad ads advert advertisement sponsored promo skip".split()
)
_FURTHER_READING = frozenset({"related", "recommended", "recommendations", "popular", "trending", "teaser", "teasers"})
_NOTES = frozenset({"footnote", "footnotes", "endnote", "endnotes", "fn", "references", "admonition", "callout"})
_THREAD = frozenset({"comment", "comments", "commentlist", "commentarea", "disqus", "replies", "reply"})
_WAY_ON = re.compile(
    r"(?:(?:prev|previous|next|up|home)\s*){1,4}|(?:skip|jump) to (?:main )?(?:navigation|content|search)|"
    r"(?:next|previous): .*, up: .*",
    re.IGNORECASE,
)
_LONGEST_NOTICE = 200  # characters


class Regions:
    """Each attribute has a truth value for each block."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        containers = outline.containers
        self._words = [name_words(each.names) for each in containers]
        prose, size = outline.sums(outline.prose), outline.sums(outline.size)
        is_main = self._where(lambda each: each.tag == "main" or "main" in each.names.split())
        is_article = self._where(lambda each: each.tag == "article")
        # A wrapper such as `has-sidebar` holds the content too; a section of a manual may be called `cookies`.
        is_wrapper = (prose > prose[0] / 2) | (outline.sums(outline.inherited(is_main) > 0) > 0) & ~self._under(is_main)
        is_part = ~is_wrapper & self._where(lambda each: each.tag not in ("section", "body") and each.tag[0] != "h")

        self.main: Marks = outline.inherited(is_main) > 0
        self.hidden: Marks = np.array([each.visibility is Visibility.HIDDEN for each in containers])[outline.own]
        self.note: Marks = self._within(self._named(_NOTES) & ~is_wrapper)
        in_content = self._under(is_main | is_article)
        is_margin = self._where(lambda each: each.tag in ("nav", "dialog"))
        linked = outline.sums(outline.link_share * outline.size)
        is_edge = self._where(lambda each: each.tag in ("header", "footer", "aside")) & ~in_content & ~is_wrapper
        is_edge &= ~self._named(_NOTES | {"note", "tip", "warning"})
        is_edge &= ~self._under(self._where(lambda each: each.tag in ("blockquote", "figure")))
        is_named = is_part & (self._named(_MARGIN_WORDS) | self._named(frozenset({"menu"})) & (linked > 0))
        is_named |= ~is_wrapper & self._named(_FURTHER_READING) & (is_part | (2 * prose < size))
        is_named &= ~(self._titled_by_id(is_named) & (5 * linked < size))
        is_tabs = self._named(frozenset({"tablist"})) & in_content
        self.boilerplate = self._is_boilerplate()
        self.margin: Marks = self._within(is_margin | is_edge | is_named & ~is_tabs) | self.boilerplate

        self.tab: Marks = self._within(is_tabs & (outline.sums(outline.prose) == 0))
        self.post: Marks = self._within(self._named(frozenset({"post", "message"})) & (outline.sibling_group > 2))

        is_comment = self._named(frozenset({"comment"})) & (outline.sums(outline.level == 1) == 0)
        is_comment &= self._where(lambda each: each.tag not in ("body", "section", "main"))
        is_thread = self._named(_THREAD) & (outline.sums(outline.level == 1) == 0) & (size < size[0])
        self.comment: Marks = self._within(is_thread & (outline.sums(self._within(is_comment)) > 0))

    def _titled_by_id(self, candidates: Marks) -> Marks:
        """Those whose name only repeats their heading, as `related-work` does."""
        outline, found = self._outline, np.zeros_like(candidates)
        for place in np.flatnonzero(candidates & (outline.end > outline.start)):
            first = outline.start[place]
            if outline.containers[place].is_anchor and outline.level[first]:
                own = name_words(outline.containers[place].names.rpartition(" ")[2])
                found[place] = own <= name_words(outline.texts[first])
        return found

    def _is_boilerplate(self) -> Marks:
        """Links such as "Prev Up Next", and a `noscript` that only asks for scripts."""
        outline = self._outline
        is_short = outline.sums(outline.size) < _LONGEST_NOTICE
        in_noscript = self._within(self._where(lambda each: each.tag == "noscript") & is_short)
        found = np.zeros_like(in_noscript)
        for place in np.flatnonzero((outline.size < _LONGEST_NOTICE) & (in_noscript | (outline.link_share > 0.3))):
            text = outline.texts[place]
            found[place] = "javascript" in text.lower() if in_noscript[place] else bool(_WAY_ON.fullmatch(text))
        return found

    def _where(self, test: Callable[[Container], bool]) -> Marks:
        return np.fromiter(map(test, self._outline.containers), np.bool_)

    def _named(self, words: frozenset[str]) -> Marks:
        return ~np.fromiter(map(words.isdisjoint, self._words), np.bool_)

    def _within(self, containers: Marks) -> Marks:
        return self._outline.inherited(containers) > 0

    def _under(self, containers: Marks) -> Marks:
        """The containers that are in one of some others, or are one."""
        return containers[self._outline.nearest(containers)]
