"""Finding the selector of a listing's link to its next page."""

import re
from collections.abc import Iterator, Sequence

from dcrawl.extract.datasets.selectors import next_pages
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.locators import Locator
from dcrawl.extract.locating.markup import Element, SelectorPair
from dcrawl.extract.locating.mending import Mend
from dcrawl.extract.locating.spots import Fragment
from dcrawl.protocols.urls import host_of, key_of, resolve

_NEXT_TEXT = re.compile(
    r"(?i)(?:go to (?:the )?)?(?:next|older|more results|load more|show more|weiter|nächste|(?:page )?suivante?"
    r"|siguiente|successiv[ao]|volgende|próxim[ao]|nästa|następna|далее|следующая|次へ|下一页|다음)"
    r"(?: (?:page|posts|entries|results|seite|\d+))?\W*|[›>→]"
)
_BACKWARDS = frozenset(("prev", "previous", "last", "first", "slide", "carousel", "post", "article"))
_QUOTABLE = re.compile(r"[^\"'\\$\d]{1,20}")


def next_link_selector(page: Fragment) -> str | None:
    """For a page that is seen for the first time."""
    links = [link for link in _links(page) if _says_next(link)]
    links.sort(key=lambda link: "next" not in (link.get("rel") or "").lower().split())
    for link in links or filter(_is_second_page, _links(page)):
        for selection in _selections(link, page):
            if _targets(page, selection.css) == {_target(link, page)}:
                return selection.css
    return None


def mend_next_page(selector: str, pages: Sequence[Fragment], earlier: Sequence[Fragment]) -> Mend | None:
    """None if it works, or the listing has no next pages now. `earlier` has the newest versions first."""
    led_to: dict[str, set[str]] = {}
    for page in earlier:
        if targets := _targets(page, selector):
            led_to.setdefault(page.url, targets)
    expected: dict[Fragment, list[Element]] = {}
    for page in (page for page in pages if page.url in led_to):
        links = [link for link in _links(page) if _target(link, page) in led_to[page.url]]
        if links := links or [link for link in _links(page) if _says_next(link)]:
            expected[page] = links
    if sum(not _targets(page, selector) for page in expected) <= len(expected) / 2:
        return None
    wanted = {page: {_target(link, page) for link in links} for page, links in expected.items()}
    options = {each for page in list(expected)[:3] for link in expected[page] for each in _selections(link, page)}
    for option in sorted(options, key=lambda each: (each.cost, each.css)):
        found = {page: _targets(page, option.css) for page in pages}
        # On a page that was the last, it may lead on, but not back.
        met = {key_of(page.url) for page in expected}
        if all(
            found[page] and found[page] <= wanted[page] if page in wanted else not found[page] & met for page in pages
        ):
            return Mend((), Locator(option.css), len(expected), len(expected))
    return Mend((), None, reason="the pages still link to their next ones, but no selector picks only those links")


def _links(page: Fragment) -> list[Element]:
    links = page.node.root.xpath("//a[@href] | //link[@href][@rel]")
    return [link for link in links if (target := _target(link, page)) and host_of(target) == host_of(page.url)]


def _target(link: Element, page: Fragment) -> str:
    found = resolve(link.get("href"), page.base)
    return found.key if found and found.key != key_of(page.url) else ""


def _targets(page: Fragment, selector: str) -> set[str]:
    found = (resolve(reference, page.base) for reference in next_pages(page.node, selector))
    return {each.key for each in found if each} - {key_of(page.url)}


def _says_next(link: Element) -> bool:
    marks = " ".join(f"{each.get('class', '')} {each.get('rel', '')}" for each in (link, link.getparent()))
    words, texts = set(markup.words_in(marks)), (markup.text_of(link), link.get("aria-label"), link.get("title"))
    return not words & _BACKWARDS and ("next" in words or any(_NEXT_TEXT.fullmatch(text or "") for text in texts))


def _is_second_page(link: Element) -> bool:
    return markup.text_of(link) == "2" and any(_after_present(link))


def _selections(link: Element, page: Fragment) -> list[SelectorPair]:
    """Only those that say why it is the next: a place among the numbers is another page's on the next."""
    found = list(_after_present(link))
    if _says_next(link):
        named = markup.selections(link, page.node.root)
        found += (each for each in named if not re.search(r":(?:nth|last|not|contains)", each.css))
        found = [each._replace(cost=each.cost + (0 if re.search("(?i)next|older", each.css) else 5)) for each in found]
        if _QUOTABLE.fullmatch(text := markup.text_of(link)):
            found.append(SelectorPair(f'a:contains("{text}")', "", 6.0 if len(text) > 1 else 7.0))
    return sorted(found, key=lambda each: each.cost)


def _after_present(link: Element) -> Iterator[SelectorPair]:
    """By the mark of the present page, in a row of numbers."""
    number = markup.text_of(link)
    for item in (link, link.getparent()) if number.isdecimal() and len(number) < 7 else ():
        before = next(item.itersiblings("*", preceding=True), None)
        if before is not None and markup.text_of(before) == str(int(number) - 1):
            own = {each.css for each in markup.own_selections(item)}
            outer = markup.own_selections(item.getparent())[0]
            for mark in (each for each in markup.own_selections(before) if each.css not in own):
                after = mark.then(" + ", SelectorPair(item.tag, item.tag, 0), mark.cost + 3)
                yield outer.then(" ", after, after.cost + outer.cost / 10)
