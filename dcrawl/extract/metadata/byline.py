"""The short texts around a page's headline, where people are told who wrote it and when."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dcrawl.protocols.urls import key_of, resolve

PROSE = 160  # characters from which a text is a paragraph
_AFTER, _BEFORE = 40, 8  # texts
_MOST_NODES = 500
_UNREAD = frozenset(
    "script style svg nav select textarea template noscript figcaption footer form table pre blockquote".split()
)
_OTHERS = re.compile(
    r"(?<![a-z])(?:comments?|reply|replies|related|recent|latest|popular|recommended|trending|testimonials?|reviews?"
    r"|reviewer|teaser|promo|navbar|menu|breadcrumbs?)(?![a-z])"
)
_OTHER_ITEMS = re.compile(r"Comment|Review|Answer|Product|Event|Book|Movie|VideoObject|ImageObject|ListItem")
_LINKED_HEADINGS = ":is(h2, h3, h4) a[href], a[href]:has(h2, h3, h4)"


class ShownText(NamedTuple):
    """A text, and the element that holds it."""

    text: str
    element: LexborNode


class Byline:
    """Reads outwards from the headline, so that its cost does not grow with the page."""

    def __init__(self, tree: LexborHTMLParser, top: list[LexborNode], url: str, titles: list[str]) -> None:
        self._url = url
        self.headline = _headline(tree, top, [_letters(title) for title in titles])
        self._holders = {node.mem_id for node in _ancestors(self.headline)}

    @cached_property
    def after(self) -> list[ShownText]:
        """Up to the second paragraph, as the first may be a summary."""
        lines, paragraphs = [], 0
        for line in islice(_lines_from(self.headline, forwards=True), _AFTER):
            paragraphs += len(line.text) >= PROSE
            if paragraphs == 2:
                break
            lines.append(line)
        return lines

    @cached_property
    def before(self) -> list[ShownText]:
        """In reading order, and only within the headline's own part of the page: a masthead may show today's date."""
        parts = [node for node in _ancestors(self.headline) if node.tag not in ("body", "html", "-document")][:5]
        if (end := next((n for n, node in enumerate(parts) if node.tag in ("article", "main")), None)) is not None:
            parts = parts[: end + 1]
        within = parts[-1].mem_id if parts else None
        lines = list(islice(_lines_from(self.headline, forwards=False, within=within), _BEFORE))
        return [line for line in reversed(lines) if not self._is_in_masthead(line.element)]

    def is_about_page(self, node: LexborNode) -> bool:
        """False in a comment, a review, a menu, or the teaser of another page."""
        for depth, part in enumerate(_ancestors(node)):
            if part.mem_id in self._holders or part.tag in ("body", "head"):
                break
            found = part.attributes
            if part.tag == "nav" or (_OTHERS.search(_own_marks(found)) and not _counts_comments(part)):
                return False
            if depth and _OTHER_ITEMS.search(found.get("itemtype") or ""):
                return False
            if 0 < depth <= 5 and self._is_teaser(part):
                return False
        return True

    def is_in_list(self, node: LexborNode) -> bool:
        """Whether several entries each have its like. A thread is no list: its first post speaks for the page."""
        like = _look_of(node)
        for part in islice(_ancestors(node.parent), 6):
            if (
                part.mem_id in self._holders
                or part.parent is None
                or re.search(r"\b(?:post|message)\b", marks_of(part))
            ):
                break
            look = _look_of(part)
            entries = [each for each in islice(part.parent.iter(), 12) if _look_of(each) == look]
            is_entry = len(entries) > 2 and len(part.text(strip=True)) > len(node.text(strip=True)) + 30
            if is_entry and sum(like in map(_look_of, islice(each.traverse(), 60)) for each in entries[:4]) > 2:
                return True
        return False

    def _is_teaser(self, part: LexborNode) -> bool:
        link = part if part.tag == "a" and part.css_first("h2, h3, h4, img") else part.css_first(_LINKED_HEADINGS)
        reference = (link and link.attrs.get("href")) or "#"
        if reference.startswith("#") or re.search(
            r"/(?:authors?|(?:user)?profile|team|people|users?|members?)/", reference
        ):
            return False
        target = resolve(reference, self._url)
        return bool(target and target.key != key_of(self._url)) and len(part.text(strip=True)) < 1000

    def _is_in_masthead(self, node: LexborNode) -> bool:
        for part in _ancestors(node):
            if part.mem_id in self._holders:
                break
            if part.tag == "header" or re.search(r"top-?bar|masthead|site-?header", marks_of(part)):
                return True
        return False


def lines_at(node: LexborNode) -> list[ShownText]:
    """An element's first texts, after the two before it, which may be their label."""
    before = list(islice(_lines_from(node, forwards=False), 2))
    inside = (each for each in islice(node.traverse(include_text=True), 40) if each.tag == "-text")
    texts = ((" ".join((each.text_content or "").split()), each.parent) for each in inside)
    return [*reversed(before), *(ShownText(text, parent) for text, parent in texts if text and parent)]


def marks_of(node: LexborNode) -> str:
    found = node.attributes
    return f"{found.get('class') or ''} {found.get('id') or ''} {found.get('rel') or ''}".lower()


def _counts_comments(part: LexborNode) -> bool:
    """A byline may end in "3 Comments", and have its class from that."""
    return bool(re.fullmatch(r".{0,60}\b\d+ comments?", " ".join(part.text()[:1000].split()), re.IGNORECASE))


def _look_of(node: LexborNode) -> tuple[str | None, str | None]:
    return node.tag, node.attrs.get("class") if node.is_element_node else None


def _own_marks(found: dict[str, str | None]) -> str:
    """Less the classes that tell of a post's topics and settings."""
    words = f"{found.get('class') or ''} {found.get('id') or ''}".lower()
    return re.sub(r"(?<!\S)(?:tag|category|has|no|with)-\S+", "", words)


def _headline(tree: LexborHTMLParser, top: list[LexborNode], titles: list[str]) -> LexborNode | None:
    """The longest heading that the title has, since an `h1` may be the site's name. Else the longest `h1`."""
    headings = _with_letters(top[:12])
    titled = [each for each in headings if any(_is_most_of(each[0], title) for title in titles)]
    if not titled and all(any(text in title for title in titles) for text, _ in headings[:1]):
        lower = _with_letters(tree.css("h2, h3")[:16])
        titled = [each for each in lower if any(_is_most_of(each[0], title) for title in titles)]
    if not titled and sum(node.css_first("a[href]") is not None for _, node in headings) > 2:
        return None  # Each is the headline of another page.
    return max(titled or headings[:3], key=lambda each: len(each[0]), default=("", None))[1]


def _with_letters(headings: list[LexborNode]) -> list[tuple[str, LexborNode]]:
    return [(text, node) for node in headings if (text := _letters(node.text()))]


def _is_most_of(heading: str, title: str) -> bool:
    shorter, longer = sorted((heading, title), key=len)
    return shorter in longer and len(shorter) > (0.4 if shorter is heading else 0.7) * len(longer)


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text[:500].lower())


def _ancestors(node: LexborNode | None) -> Iterator[LexborNode]:
    """It comes first itself."""
    while node is not None and node.is_element_node:
        yield node
        node = node.parent


def _lines_from(node: LexborNode | None, *, forwards: bool, within: int | None = None) -> Iterator[ShownText]:
    may_enter = False
    for _ in range(_MOST_NODES):
        if node is None:
            return
        following = (node.first_child if forwards else node.last_child) if may_enter else None
        while following is None:
            if node is None or node.mem_id == within:
                return
            if (following := node.next if forwards else node.prev) is None:
                node = node.parent
        node, tag = following, following.tag
        may_enter = tag not in _UNREAD
        if tag == "-text" and (text := (node.text_content or "").strip()) and (parent := node.parent):
            yield ShownText(" ".join(text[: 4 * PROSE].split()), parent)
