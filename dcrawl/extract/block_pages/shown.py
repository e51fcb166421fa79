"""What a short page shows, with its content apart from its margins and its notices."""

import re
from enum import Enum, auto
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dcrawl.extract.block_pages.phrases import ABOUT_COOKIES, ACCEPT

LONGEST = 8000  # characters, after which the rest is not read
_UNSHOWN = frozenset({"script", "style", "template", "svg", "select", "textarea", "title", "-comment"})
_MARGIN_TAGS = frozenset({"nav", "aside", "footer"})
_MARGIN_MARKS = re.compile(
    r"navigation|contentinfo|sidebar|navbar|(?<![\w-])(?:site-)?(?:header|footer|menu|nav)(?!\S)"
)
_NOTICE_MARKS = re.compile(
    r"cookie|consent|gdpr|onetrust|didomi|usercentrics|sp_message|(?<![a-z])(?:cmp|cc-window|dialog|alertdialog|modal)"
    r"(?![a-z])|(?:outdated|unsupported|old)[-_]?browser|browser[-_]?(?:warning|upgrade)|announcement"
    r"|(?:site|global|top|promo|privacy|legal)[-_]?(?:notice|banner|alert)|skip[-_]?(?:link|nav|to)"
)
_WRAPPERS = frozenset({"body", "main", "article", "section", "h1", "h2", "h3", "p", "a", "span", "code"})
_HIDDEN = re.compile(r"display:\s*none")


class Zone(Enum):
    """A part of a page."""

    CONTENT = auto()
    MARGIN = auto()
    NOTICE = auto()  # about cookies, an old browser or the like
    FALLBACK = auto()  # for a browser without scripts


class Control(NamedTuple):
    """A link, button or field."""

    node: LexborNode
    zone: Zone
    is_hidden: bool

    @property
    def label(self) -> str:
        return " ".join((self.node.text() or self.node.attrs.get("value") or "").split())[:80]

    @property
    def kind(self) -> str | None:
        return (self.node.attrs.get("type") or "text").lower() if self.node.tag == "input" else self.node.tag


class ShownPage:
    """Reads at most the first `LONGEST` characters."""

    def __init__(self, tree: LexborHTMLParser) -> None:
        self._read(tree, set())
        if not self.is_long and (unmarked := self._unmarked_notices()):
            self._read(tree, unmarked)
        self.text = " ".join(text for zone, text in self._texts if zone is not Zone.FALLBACK)
        self.content, self.notices = self.within(Zone.CONTENT), self.within(Zone.NOTICE)

    def within(self, zone: Zone) -> str:
        return " ".join(text for own, text in self._texts if own is zone)

    @property
    def has_menu(self) -> bool:
        return sum(each.zone is Zone.MARGIN and each.kind == "a" for each in self.controls) >= 3

    @property
    def accepting(self) -> list[Control]:
        return [each for each in self.controls if ACCEPT.fullmatch(each.label)]

    def _read(self, tree: LexborHTMLParser, notices: set[int]) -> None:
        self._texts: list[tuple[Zone, str]] = []
        self.controls: list[Control] = []
        self.media = 0  # pictures, players and frames in the content
        self.is_long = False
        length, waiting = 0, [(tree.body, Zone.CONTENT, False)] if tree.body else []
        while waiting and not self.is_long:
            node, zone, is_hidden = waiting.pop()
            tag = node.tag
            if tag == "-text":
                if text := " ".join((node.text_content or "").split()):
                    self._texts.append((zone, text))
                    length += len(text)
                    self.is_long = length > LONGEST
                continue
            if tag in ("a", "button", "input", "textarea"):
                self.controls.append(Control(node, zone, is_hidden))
            self.media += zone is Zone.CONTENT and tag in ("img", "video", "audio", "iframe", "embed", "object")
            if tag not in _UNSHOWN and node.is_element_node:
                found = node.attributes
                zone = Zone.NOTICE if node.mem_id in notices else _zone_of(node, found, zone)
                is_hidden = is_hidden or "hidden" in found or bool(_HIDDEN.search(found.get("style") or ""))
                waiting += reversed([(child, zone, is_hidden) for child in node.iter(include_text=True)])

    def _unmarked_notices(self) -> set[int]:
        """Each is the smallest element that has both a button that accepts and words about cookies."""
        found = set()
        for control in [each for each in self.accepting if each.zone is not Zone.NOTICE][:5]:
            node = control.node.parent
            while node is not None and node.tag not in ("body", "main", "article"):
                if len(text := node.text()) > 80 and ABOUT_COOKIES.search(text):
                    found.add(node.mem_id)
                    break
                node = node.parent
        return found


def _zone_of(node: LexborNode, found: dict[str, str | None], outer: Zone) -> Zone:
    tag = node.tag
    if tag == "noscript":
        return Zone.FALLBACK
    if tag == "main" and outer is Zone.MARGIN:  # Its wrapper had a class such as `has-sidebar`.
        return Zone.CONTENT
    if outer is not Zone.CONTENT and outer is not Zone.MARGIN:
        return outer
    marks = f"{found.get('id') or ''} {found.get('class') or ''} {found.get('role') or ''}".lower()
    is_named = tag == "dialog" or (_NOTICE_MARKS.search(marks) and (tag not in _WRAPPERS or _is_overlay(marks)))
    if is_named and node.css_first("main, article") is None:
        return Zone.NOTICE
    is_margin = tag in _MARGIN_TAGS or tag == "header" or (tag == "div" and _MARGIN_MARKS.search(marks))
    return Zone.MARGIN if is_margin else outer


def _is_overlay(marks: str) -> bool:
    """A manual's section may have the id `cookies`, and a body the class `modal-open`."""
    return bool(re.search(r"banner|notice|dialog|skip|upgrade", marks)) and "open" not in marks
