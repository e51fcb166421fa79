"""A page's statements for machines: its meta tags and JSON-LD, and which of those are about the page itself."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.json_ld import json_ld_of
from dcrawl.extract.metadata.byline import Byline, marks_of

Thing = dict[str, Any]

_ARTICLE_TYPE = re.compile(r"Article|BlogPosting|Report\b")
_WORK_TYPE = re.compile(r"Article|Posting|Report\b|Recipe|HowTo\b|Question|Dataset|Thesis|CreativeWork\b|Episode")
_POST_PATH = re.compile(r"blog|news|post|article|stor(?:y|ies)|insight|/(?:[a-z0-9]{1,20}-){4}")
_THREAD_PATH = re.compile(r"forum|communit|discuss|thread|topic|/questions/|/t/")
_PAGE_TYPE = re.compile(r"Page\b")
# A search costs much the same whatever it looks for, so there is one for all.
_TELLING = (
    "meta, title, base, h1, time, article, [itemprop], script[type*=application i], "
    "[rel]:is([rel~=canonical i], [rel~=license i], [rel~=author i])"
)
_BY_CLASS = "[class]:is([class*=date], [class*=ublished], [class*=author-name], [class*=author__name])"
_TAG = re.compile(r"</?[a-z][a-z0-9]{0,9}(?: [^<>]{0,500})?/?>")


class Markup:
    """One parsed page. What takes more work is done once, and only if it is asked for."""

    def __init__(self, tree: LexborHTMLParser, url: str) -> None:
        self._tree, self.url = tree, url
        self.elements: defaultdict[str | None, list[LexborNode]] = defaultdict(list)  # by tag
        self._telling = {node.mem_id: node for node in tree.css(_TELLING)}.values()
        for node in self._telling:
            self.elements[node.tag].append(node)
        self.values: dict[str, list[str]] = {}  # of the meta tags, by lower-case name
        for node in self.elements["meta"]:
            self._add_tag(node)
        self.tags = {name: ", ".join(all_) if name == "robots" else all_[0] for name, all_ in self.values.items()}
        scripts = [((node.attrs.get("type") or "").lower(), node) for node in self.elements["script"]]
        self.script_types = [kind for kind, _ in scripts]
        self.json_ld = [node.text() for kind, node in scripts if "application/ld+json" in kind]
        self.things = [each for top in json_ld_of(self.json_ld) for each in (top, *_objects(top.get("@graph")))]
        self.articles = [thing for thing in self.things if _ARTICLE_TYPE.search(type_of(thing))]
        title = next((node for node in self.elements["title"] if not _is_in_svg(node)), None)
        self.title = (title and title.text().strip()) or self.tags.get("og:title")

    def _add_tag(self, node: LexborNode) -> None:
        found = node.attributes
        if not (content := (found.get("content") or "").strip()):
            return
        name = (found.get("name") or found.get("property") or found.get("http-equiv") or "").strip().lower()
        # A refresh in <noscript> leads to the "please enable JavaScript" page.
        if name and not (name == "refresh" and node.parent and node.parent.tag == "noscript"):
            self.values.setdefault(name, []).append(content)
        if "name" in found and (other := (found.get("property") or "").strip().lower()) not in ("", name):
            self.values.setdefault(other, []).append(content)

    def tagged(self, *names: str) -> Iterator[str]:
        return (self.tags[name] for name in names if name in self.tags)

    def stated(self, name: str) -> Iterator[str]:
        """The texts that JSON-LD gives for a property of the page."""
        return (text for thing in self.subjects for text in texts_of(thing.get(name)))

    def resolved(self, value: Any) -> list[Any]:
        """A property's values, with each reference replaced by the object that it names."""
        values = value if isinstance(value, list) else [value]
        return [
            self._by_id.get(str(each.get("@id")), each) if isinstance(each, dict) and "name" not in each else each
            for each in values
        ]

    @cached_property
    def subjects(self) -> list[Thing]:
        """The JSON-LD objects that are the page or its one work, and not its reviews, comments, videos or teasers."""
        pages = [thing for thing in self.things if _PAGE_TYPE.search(type_of(thing))]
        inner = [each for page in pages if "FAQ" not in type_of(page) for each in _objects(page.get("mainEntity"))]
        works = [thing for thing in (*self.things, *inner) if _WORK_TYPE.search(type_of(thing))]
        if len({address for work in works if (address := _address_of(work))}) > 1:
            own = _without_ends(self.url)
            works = [work for work in works if _address_of(work) == own]
        return works + pages

    @cached_property
    def byline(self) -> Byline:
        return Byline(
            self._tree, self.elements["h1"], self.url, [*filter(None, [self.title]), *self.tagged("og:title")]
        )

    @cached_property
    def is_article(self) -> bool:
        is_declared = self.articles or "article" in self.tags.get("og:type", "").lower()
        return bool(is_declared or "article:published_time" in self.tags or self.elements["article"])

    @property
    def may_be_article(self) -> bool:
        is_declared = self.articles or "article" in self.tags.get("og:type", "").lower()
        return bool(is_declared or len(self.elements["article"]) == 1 or _POST_PATH.search(self.url))

    @property
    def is_thread(self) -> bool:
        kinds = " ".join(map(type_of, self.things))
        return bool(re.search("Forum|SocialMedia|QAPage", kinds) or _THREAD_PATH.search(self.url))

    @cached_property
    def marked(self) -> list[tuple[str, LexborNode]]:
        """The elements whose classes tell of a date or an author, with those. Only prose is worth a second search."""
        if not self.may_be_article:
            return []
        return [(marks_of(node), node) for node in self._tree.css(_BY_CLASS)[:100]]

    def microdata(self, name: str) -> Iterator[LexborNode]:
        """The elements that give a property of the page."""
        return (node for node in self._properties.get(name.lower(), [])[:5] if self.byline.is_about_page(node))

    @cached_property
    def _properties(self) -> dict[str, list[LexborNode]]:
        nodes: dict[str, list[LexborNode]] = {}
        for node in self._telling:
            for name in (node.attributes.get("itemprop") or "").lower().split():
                nodes.setdefault(name, []).append(node)
        return nodes

    @cached_property
    def _by_id(self) -> dict[str, Thing]:
        return {thing["@id"]: thing for thing in self.things if isinstance(thing.get("@id"), str)}


def type_of(thing: Thing) -> str:
    return " ".join(texts_of(thing.get("@type")))


def texts_of(value: Any) -> Iterator[str]:
    for each in value if isinstance(value, list) else [value]:
        if isinstance(text := each.get("@value") if isinstance(each, dict) else each, str) and text.strip():
            yield text


def plain(text: str, limit: int = 2000) -> str:
    """One clean line. Templates often escape a value twice, or leave tags in it."""
    return clean_line(_TAG.sub(" ", html.unescape(text[: 4 * limit])), limit) or ""


def _objects(value: Any) -> list[Thing]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _address_of(work: Thing) -> str | None:
    page = work.get("mainEntityOfPage")
    given = [work.get("url"), page.get("@id") if isinstance(page, dict) else page]
    return next(map(_without_ends, texts_of(given)), None)


def _without_ends(url: str) -> str:
    """The path alone, since markup is careless about the scheme, `www` and a last slash."""
    return re.sub(r"^(?:https?:)?//[^/]*|[?#].*", "", url.strip()).rstrip("/")


def _is_in_svg(node: LexborNode | None) -> bool:
    while node is not None and node.tag != "svg":
        node = node.parent
    return node is not None
