"""What a page's markup says outright of each block."""

from collections.abc import Callable

import numpy as np

from dcrawl.extract.main_content.outline import Marks, Outline
from dcrawl.extract.main_content.words import name_words
from dcrawl.extract.text.elements import Visibility
from dcrawl.extract.text.layout import Container

_MARGIN_WORDS = frozenset(
    "nav navbar navigation navheader navfooter menu sidebar footer contentinfo complementary masthead breadcrumb "
    "breadcrumbs cookie cookies consent dialog modal popup share sharing social newsletter subscribe pagination pager "
    "ad ads advert advertisement sponsored promo skip".split()
)
_FURTHER_READING = frozenset({"related", "recommended", "recommendations", "popular", "trending", "teaser", "teasers"})
_NOTES = frozenset({"footnote", "footnotes", "endnote", "endnotes", "fn", "references", "admonition", "callout"})
_THREAD = frozenset({"comment", "comments", "commentlist", "commentarea", "disqus", "replies", "reply"})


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
        is_margin |= self._where(lambda each: each.tag in ("header", "footer", "aside")) & ~in_content & ~is_wrapper
        is_margin |= is_part & self._named(_MARGIN_WORDS)
        is_margin |= ~is_wrapper & self._named(_FURTHER_READING) & (is_part | (2 * prose < size))
        self.margin: Marks = self._within(is_margin)

        is_comment = self._named(frozenset({"comment"})) & (outline.sums(outline.level == 1) == 0)
        is_comment &= self._where(lambda each: each.tag not in ("body", "section", "main"))
        is_thread = self._named(_THREAD) & (outline.sums(outline.level == 1) == 0) & (size < size[0])
        self.comment: Marks = self._within(is_thread & (outline.sums(self._within(is_comment)) > 0))

    def _where(self, test: Callable[[Container], bool]) -> Marks:
        return np.fromiter(map(test, self._outline.containers), np.bool_)

    def _named(self, words: frozenset[str]) -> Marks:
        return ~np.fromiter(map(words.isdisjoint, self._words), np.bool_)

    def _within(self, containers: Marks) -> Marks:
        return self._outline.inherited(containers) > 0

    def _under(self, containers: Marks) -> Marks:
        """The containers that are in one of some others, or are one."""
        return containers[self._outline.nearest(containers)]
