"""The links in a page's content, and how they differ between two versions of it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.links import base_url
from dcrawl.extract.main_content.reading import ContentRules, main_content
from dcrawl.extract.text.plain import plain_text
from dcrawl.protocols.urls import resolve

_CONTENT = "main, [role=main]"
_MARGIN_TAGS = frozenset({"nav", "aside", "footer", "template", "noscript"})
_MARGIN_ROLES = frozenset({"navigation", "complementary", "banner", "contentinfo", "search", "dialog"})
_MARGIN_NAMES = re.compile(
    r"(?<![a-z])(?:side-?bar|nav|navbar|navigation|menu|footer|masthead|breadcrumbs?|pagination|pager|share|sharing"
    r"|social|related|recommended|recommendations|trending|popular|promo|sponsored|ads?|advert\w*|banner|cookies?)"
    r"(?![a-z])",
    re.IGNORECASE,
)
# These differ from one serving to the next, or say where the click came from. `resolve` drops the usual trackers.
_ROTATING = re.compile(
    r"(?:_|t|ts|timestamp|cb|cache_?bust(?:er)?|nocache|rand(?:om)?|rnd|ref|ref_\w*|referr?er|source|campaign|trk"
    r"|track(?:ing)?\w*|click_?id|spm|\w*nonce|\w*token|_?[cx]srf\w*|sid|sess(?:ion)?_?(?:id|key)?|sig|signature|expires"
    r"|policy|key-pair-id|x-(?:amz|goog)-[\w-]+|(?:pk|mtm)_\w+)(?:=|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class LinkChange:
    """A link that was added, removed, or given another target."""

    text: str
    before: str | None
    after: str | None


class ContentLinks:
    """A page's links, less those of its menus, sidebars and adverts."""

    def __init__(self, html: str, url: str) -> None:
        self._tree = tree = LexborHTMLParser(html)
        base, content = base_url(tree, url), tree.css_first(_CONTENT)
        self._is_marked = content is not None
        self.links: dict[tuple[str, str], str] = {}  # each one's address, by its text and its target
        for node in (content or tree).css("a[href], area[href]"):
            reference = (node.attributes.get("href") or "").strip()
            if not reference.startswith("#") and (found := resolve(reference, base)) and not _in_margin(node, content):
                self.links.setdefault((_text_of(node), _target(found.key)), found.url)

    def is_read_as_content(self, text: str) -> bool:
        """Where no element marks the content, a link may be in a sidebar that nothing names."""
        return self._is_marked or (bool(text) and text in self._main_text)

    @cached_property
    def _main_text(self) -> str:
        return " ".join(plain_text(main_content(self._tree, ContentRules()).blocks).split())


def changed_links(old: ContentLinks, new: ContentLinks) -> list[LinkChange]:
    """A link whose words alone have changed is left out, as is one that has only moved."""
    gone, come = _only_in(old, new), _only_in(new, old)
    old_targets, new_targets = ({target for _, target in page.links} for page in (old, new))
    changes = []
    for text in {**gone, **come}:
        before, after = gone.get(text, {}), come.get(text, {})
        if len(before) == len(after) == 1:
            changes.append(LinkChange(text, *before.values(), *after.values()))
            continue
        removed = [url for target, url in before.items() if target not in new_targets]
        added = [url for target, url in after.items() if target not in old_targets]
        changes += [LinkChange(text, url, None) for url in removed if old.is_read_as_content(text)]
        changes += [LinkChange(text, None, url) for url in added if new.is_read_as_content(text)]
    return changes


def _only_in(page: ContentLinks, other: ContentLinks) -> dict[str, dict[str, str]]:
    """Addresses, by their text and then their target."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for (text, target), url in page.links.items():
        if (text, target) not in other.links:
            found[text][target] = url
    return found


def _in_margin(link: LexborNode, content: LexborNode | None) -> bool:
    if "sponsored" in (link.attributes.get("rel") or "").lower():
        return True
    node: LexborNode | None = link
    while node is not None and node.tag not in ("body", "html") and not (content and node.mem_id == content.mem_id):
        attributes = node.attributes
        if (
            node.tag in _MARGIN_TAGS
            or attributes.get("role") in _MARGIN_ROLES
            or (node.tag == "header" and not content)
        ):
            return True
        # A wrapper such as `with-sidebar` holds the content too.
        if _MARGIN_NAMES.search(f"{attributes.get('id')} {attributes.get('class')}") and not node.css_first("h1"):
            return True
        node = node.parent
    return False


def _text_of(link: LexborNode) -> str:
    picture = link.css_first("img[alt]")
    other = picture.attributes["alt"] if picture else link.attributes.get("aria-label") or link.attributes.get("alt")
    return clean_line(link.text(), 200) or clean_line(other, 200) or ""


def _target(key: str) -> str:
    address, _, query = key.partition("?")
    return f"{address}?{'&'.join(pair for pair in query.split('&') if not _ROTATING.match(pair))}"
